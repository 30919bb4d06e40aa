package scheduler

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// trial is one way to make room for an ask, on a clone of its own.
type trial struct {
	*partition
	real    *projections.State
	app     *projections.App
	ask     *projections.Ask
	victims []*projections.Container
	// within is set if the victims are to come from the ask's own queue.
	within *contest
	// count is of all the trials in one plan.
	count *int
}

func (t *trial) fork() *trial {
	*t.count++
	fork := *t
	fork.partition = t.on(t.s.Clone())
	fork.victims = slices.Clip(t.victims)
	return &fork
}

func (t *trial) adopt(fork *trial) { t.s, t.victims = fork.s, fork.victims }

// withoutNotice counts the victims that have had no notice yet.
func (t *trial) withoutNotice() (count int) {
	for _, victim := range t.victims {
		if victim.KillAt == 0 {
			count++
		}
	}
	return count
}

// take ends a container, if it may be taken. An ApplicationMaster goes only with all its tasks.
func (t *trial) take(victim *projections.Container) bool {
	if !victim.Master {
		return t.end(victim)
	}
	if !t.mayTake(victim) || t.s.App(victim.App).Containers > maxScanPerBorrower {
		return false
	}
	whole := t.fork()
	for _, container := range slices.Backward(slices.Collect(t.s.ContainersOf(victim.App))) {
		if !whole.end(container) {
			return false
		}
	}
	t.adopt(whole)
	return true
}

func (t *trial) end(victim *projections.Container) bool {
	if !t.mayTake(victim) {
		return false
	}
	dryRun{t.s}.end(victim)
	t.victims = append(t.victims, victim)
	return true
}

func (t *trial) takeFirst(victims iter.Seq[*projections.Container]) bool {
	for victim := range victims {
		if t.take(victim) {
			return true
		}
	}
	return false
}

// clearMaximum ends containers beneath each ancestor whose maximum is in the way.
func (t *trial) clearMaximum() bool {
	for {
		limit := t.queueMaximum(t.app.Queue, t.ask.Resource)
		if limit == nil {
			return true
		}
		if !t.takeFirst(t.candidates(limit.fullQueue, false)) && !t.takeFirst(t.candidates(limit.fullQueue, true)) {
			return false
		}
	}
}

// nodesToClear yields the nodes that the ask prefers, and then those of the best victims.
func (t *trial) nodesToClear(ams bool) iter.Seq[events.NodeID] {
	return func(yield func(events.NodeID) bool) {
		want := t.request(t.app, t.ask)
		for node := range want.preferred() {
			if !yield(node.ID) {
				return
			}
		}
		// Room for a new ApplicationMaster may be made on one node, and room for its tasks on another.
		for victim := range t.s.Noticed() {
			if ams && t.ask.AM && !victim.Master && !yield(victim.Node) {
				return
			}
		}
		for victim := range t.candidates(projections.RootQueue, ams) {
			if (ams || want.couldHold(t.s.Node(victim.Node)) > 0) && !yield(victim.Node) {
				return
			}
		}
	}
}

// clearNode ends containers on one node until the ask fits there.
func (t *trial) clearNode(id events.NodeID, ams bool) bool {
	want := t.request(t.app, t.ask)
	containers := slices.SortedFunc(t.s.ContainersOn(id), func(a, b *projections.Container) int {
		return cmp.Or(cmp.Compare(a.VictimClass(), b.VictimClass()), cmp.Compare(b.Seq, a.Seq))
	})
	for _, victim := range containers {
		lacking := t.ask.Resource.Minus(want.room(t.s.Node(id))).Combine(t.ask.Resource, whereBoth)
		helps := lacking.Combine(victim.Resource, whereBoth).ShareOf(t.capacity) > 0
		if helps && (ams || !victim.Master) {
			t.take(victim)
		}
	}
	if !t.ask.Resource.FitsIn(want.room(t.s.Node(id))) {
		return false
	}
	if ams && want.excludes(t.s.Node(id)) == neededForTasks {
		t.clearNeed(id)
	}
	return want.mayUse(t.s.Node(id))
}

// clearNeed ends ApplicationMasters, a node at a time, until tasks would still have room with the new one on its node.
func (t *trial) clearNeed(home events.NodeID) {
	for am := range t.fork().candidates(projections.RootQueue, true) {
		need := t.needBrokenOn(t.s.Node(home), t.app, t.ask.Resource)
		if need == nil || *t.count >= 2*maxTrials {
			return
		}
		slots := func(s *projections.State) int64 {
			room := s.Node(am.Node).TaskRoom()
			if am.Node == home {
				room = room.Minus(t.ask.Resource)
			}
			return room.Holds(need.Size)
		}
		cleared := t.fork()
		for other := range t.s.ContainersOn(am.Node) {
			if other.Master && cleared.take(other) && slots(cleared.s) > slots(t.s) {
				t.adopt(cleared)
				break
			}
		}
	}
}

// candidates yields the tasks, or the AMs, that may be taken from beneath a queue, the biggest borrower's first.
func (t *trial) candidates(beneath string, ams bool) iter.Seq[*projections.Container] {
	if t.within != nil {
		return t.rivalTasks(ams)
	}
	var borrowers []string
	loads := map[string]float64{}
	for queue := range t.s.Queues() {
		if path := queue.Spec.Path; t.usage(path).Containers > 0 && projections.Within(path, beneath) && t.s.IsLeaf(path) {
			loads[path] = t.load(path, nil, t.capacity)
			if loads[path] > 1 {
				borrowers = append(borrowers, path)
			}
		}
	}
	slices.SortStableFunc(borrowers, func(a, b string) int { return cmp.Compare(loads[b], loads[a]) })
	return func(yield func(*projections.Container) bool) {
		for _, queue := range borrowers {
			scanned := 0
			for victim := range t.s.Victims(t.label, queue) {
				scanned++
				if scanned > maxScanPerBorrower {
					break
				}
				if victim.Master == ams && t.mayTake(victim) && !yield(victim) {
					return
				}
			}
		}
	}
}

func (t *trial) mayTake(victim *projections.Container) bool {
	if victim.Label != t.label || t.real.Container(victim.ID) == nil || t.s.Container(victim.ID) == nil {
		return false
	}
	if t.within != nil {
		return t.mayTakeWithinQueue(victim)
	}
	return !t.s.Queue(victim.Queue).GetPreemptionDisabled() &&
		t.mayTakeFrom(t.app.Queue, t.ask.Resource, victim.Queue, victim.Resource, nil) &&
		!t.setAside(t.s.App(victim.App))
}
