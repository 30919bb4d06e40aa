package scheduler

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// contest is a leaf whose applications may preempt each other's tasks, as it was when the plan began.
// Amounts in it are dominant shares of the partition.
type contest struct {
	queue *events.QueueSpec
	// whole is the partition, with unlimited vcores if the queue compares by memory.
	whole *events.Resource
	// guarantee is the queue's, used what it holds, and taken what the plan takes within it.
	guarantee, used, taken float64
	// apps counts those that have not ended, and weights adds up those of their users.
	apps    int
	weights float64
	users   map[string]bool
	oldest  events.AppID
	// rivals have tasks. The one that the queue would serve last comes first.
	rivals []*projections.App
	// hopeless has the kinds of asker to which no rival yields, so that a backlog of them costs little.
	hopeless map[asker]bool
	holdings map[events.AppID]*holding
}

type asker struct {
	user     string
	priority int32
}

// holding is an application's tasks in the partition, newest first, and the room that it holds in others.
type holding struct {
	tasks     []*projections.Container
	elsewhere *events.Resource
}

// preemptsWithin reports whether a leaf's applications ever preempt each other.
func (p *partition) preemptsWithin(leaf string) bool {
	queue := p.s.Queue(leaf)
	byFairShare := queue.PreemptionTimeouts != nil && queue.PreemptionTimeouts.FairShareMs >= 0
	return p.s.Settings.Preemption && !queue.PreemptionDisabled && (byFairShare || queue.IntraQueuePreemption != nil)
}

// findContests returns one for each such leaf that has asks, tasks and more than one application.
func (p *partition) findContests() map[string]*contest {
	contests := map[string]*contest{}
	p.addContests(contests, projections.RootQueue)
	if len(contests) == 0 {
		return nil
	}
	for app := range p.s.AppsBefore("") {
		if c := contests[app.Queue]; c != nil && !app.Ended() {
			c.enter(app, app.Containers > app.AMs && !p.setAside(app))
		}
	}
	for _, c := range contests {
		slices.SortStableFunc(c.rivals, func(a, b *projections.App) int {
			if c.queue.Fair {
				return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(b.Share, a.Share))
			}
			return cmp.Compare(a.Priority, b.Priority)
		})
	}
	return contests
}

func (p *partition) addContests(contests map[string]*contest, parent string) {
	for child := range p.s.AskingChildren(p.label, parent) {
		switch path := child.Queue; {
		case child.Containers == child.AMs || p.s.Usage("", path, "").Apps < 2:
		case !p.s.IsLeaf(path):
			p.addContests(contests, path)
		case p.preemptsWithin(path):
			contests[path] = p.newContest(path)
		}
	}
}

func (p *partition) newContest(leaf string) *contest {
	whole := p.capacity
	if p.s.ComparesByMemory(leaf) {
		whole = whole.WithUnlimitedVcores()
	}
	return &contest{
		queue: p.s.Queue(leaf), whole: whole,
		guarantee: p.bounds(leaf).nominal.guaranteeMilli.ShareOf(whole) / milli, used: p.usage(leaf).Used.ShareOf(whole),
		users: map[string]bool{}, hopeless: map[asker]bool{}, holdings: map[events.AppID]*holding{},
	}
}

// enter takes the queue's applications, the newest first.
func (c *contest) enter(app *projections.App, rival bool) {
	c.apps++
	c.oldest = app.ID
	if !c.users[app.User] {
		c.users[app.User] = true
		c.weights += userWeight(c.queue, app.User)
	}
	if rival {
		c.rivals = append(c.rivals, app)
	}
}

// serveWithinQueue claims room for an ask from the other applications of its queue.
func (p *planner) serveWithinQueue(app *projections.App, ask *projections.Ask) outcome {
	if p.trials >= maxTrials {
		return finished
	}
	c := p.contests[app.Queue]
	if c == nil || !p.mayPreemptIn(c) {
		return queueSkipped
	}
	if p.s.Now.ClusterMs-ask.Since < c.queue.PreemptionTimeouts.GetFairShareMs() {
		return skipped
	}
	if limit := p.limit(app, ask); limit != nil && limit.fullQueue == "" {
		return limit.outcome
	}
	t := &trial{partition: p.partition, real: p.real, app: app, ask: ask, within: c}
	kind := asker{app.User, app.Priority}
	if c.hopeless[kind] || !t.starved() {
		return skipped
	}
	if !slices.ContainsFunc(c.rivals, t.mayYield) {
		c.hopeless[kind] = true
		return skipped
	}
	claimed := len(p.claims)
	result := p.claimBatch(app, ask)
	for _, made := range p.claims[claimed:] {
		for _, victim := range made.victims {
			c.taken += victim.Resource.ShareOf(c.whole)
		}
	}
	return result
}

func (p *planner) mayPreemptIn(c *contest) bool {
	if rules := c.queue.IntraQueuePreemption; rules != nil {
		return atLeast(c.used, rules.MinimumThreshold*c.guarantee) && !atLeast(c.taken, rules.MaxAllowableLimit*c.guarantee)
	}
	return p.busyEnough(c.queue.PreemptionTimeouts)
}

// releaseRivalReservations is needed as a rival that had reserved a node would get back the room of its own victims.
func (p *planner) releaseRivalReservations(t *trial) {
	for reservation := range t.s.Reservations(t.label) {
		if p.givesWay(reservation, t) {
			dryRun{t.s}.Emit(reservationSubject(t.s, reservation.Ask, reservation.Node), &events.ReservationReleased{})
		}
	}
}

// givesWay reports whether a reservation is that of a rival which is to yield to the trial's ask.
func (p *planner) givesWay(reservation *projections.Reservation, t *trial) bool {
	if reservation == nil {
		return false
	}
	holder := t.s.App(reservation.Ask.App)
	return holder.Queue == t.app.Queue && t.yields(holder, nil) && !p.claimed(reservation.Ask)
}

// holdingOf is worked out once for each application, from the real state.
func (t *trial) holdingOf(app events.AppID) *holding {
	if known := t.within.holdings[app]; known != nil {
		return known
	}
	found := &holding{}
	for container := range t.real.ContainersOf(app) {
		switch {
		case container.Label != t.label && container.Stop == nil:
			found.elsewhere = found.elsewhere.Plus(container.Resource)
		case container.Label == t.label && !container.Master:
			found.tasks = append(found.tasks, container)
		}
	}
	slices.Reverse(found.tasks)
	t.within.holdings[app] = found
	return found
}

// rivalTasks yields the tasks that may be taken. Those with notice come first, so that each plan keeps to the last.
func (t *trial) rivalTasks(ams bool) iter.Seq[*projections.Container] {
	return func(yield func(*projections.Container) bool) {
		if ams {
			return // As in YARN, none is preempted for its own queue.
		}
		for victim := range t.s.Noticed() {
			if t.mayTake(victim) && !yield(victim) {
				return
			}
		}
		for _, rival := range t.within.rivals {
			if t.mayYield(rival) && !t.yieldTasksOf(rival, yield) {
				return
			}
		}
	}
}

func (t *trial) yieldTasksOf(rival *projections.App, yield func(*projections.Container) bool) bool {
	scanned := 0
	for _, task := range t.holdingOf(rival.ID).tasks {
		if t.s.Container(task.ID) == nil {
			continue
		}
		scanned++
		if scanned > maxScanPerBorrower {
			break
		}
		if t.mayTake(task) && !yield(task) {
			return false
		}
	}
	return true
}

func (t *trial) mayTakeWithinQueue(victim *projections.Container) bool {
	if victim.Master || victim.Queue != t.app.Queue {
		return false
	}
	holder := t.s.App(victim.App)
	return !t.setAside(holder) && t.yields(holder, victim.Resource)
}

// mayYield reports whether a rival could lose the smallest of tasks to the ask.
func (t *trial) mayYield(rival *projections.App) bool {
	return t.yields(rival, t.s.Settings.MinimumAllocation)
}
