package scheduler

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// An ApplicationMaster holds its room until its tasks have run. These rules keep
// ApplicationMasters from filling the cluster and then waiting for each other.

// clusterAMFraction is how much of a partition AMs may fill by borrowing, unless their queue allows more.
const clusterAMFraction = 0.5

func (p *partition) amLimit(app *projections.App, size *events.Resource) *limit {
	var limit *limit
	if !app.Started {
		limit = parallelLimit(p.s, "", app.Queue)
	}
	// A new attempt takes the share of its last ApplicationMaster, whose node may be slow to confirm the stop.
	if oldest := projections.First(p.s.ContainersOf(app.ID)); limit == nil && (oldest == nil || !oldest.Master) {
		limit = p.amShare(app.Queue, size)
	}
	if limit != nil {
		limit.outcome = pendingSkipped
		return limit
	}
	if limit := userParallelLimit(p.s, app.User); limit != nil && !app.Started {
		return limit
	}
	if limit := amBackoff(p.s, app); limit != nil {
		return limit
	}
	// A service starts a task beside one that is stopping in any case.
	if app.Service == nil && earlierTasksLive(p.s, app) {
		return because("EARLIER_TASKS", "the tasks of the last attempt are not yet confirmed ended")
	}
	if limit := p.yieldsToBlocked(app); limit != nil {
		return limit
	}
	return p.queueRoomForTasks(app, size)
}

// parallelLimit is for one more started application in a leaf, which comes from another queue or from none.
func parallelLimit(s *projections.State, from, leaf string) *limit {
	for queue := range projections.Lineage(leaf) {
		most := int(s.Queue(queue).MaxParallelApps)
		started := s.Usage("", queue, "").Started
		if most >= 0 && started >= most && !projections.Within(from, queue) {
			return because("PARALLEL_APPS",
				"queue %s has started %d of its applications, and its limit is %d (%s)",
				projections.QueueName(queue), started, most, queueSetting(s.Queue(queue), "max-parallel-apps"))
		}
	}
	return nil
}

// userParallelLimit is for one more started application of a user's, in any queue.
func userParallelLimit(s *projections.State, user string) *limit {
	root := s.Queue(projections.RootQueue)
	if len(root.UserMaxParallelApps) == 0 {
		return nil
	}
	most, limited := root.UserMaxParallelApps[user]
	key, element := "user."+user, "maxRunningApps of the user"
	if !limited {
		most, limited = root.UserMaxParallelApps["*"]
		key, element = "user", "userMaxAppsDefault"
	}
	if !limited || most < 0 || s.StartedBy(user) < int(most) {
		return nil
	}
	name := setting(key, "max-parallel-apps")
	if fromFairScheduler(root) {
		name = element + " in fair-scheduler.xml"
	}
	return because("PARALLEL_APPS", "%s has started %d of their applications, and their limit is %d (%s)",
		user, s.StartedBy(user), most, name)
}

// amFraction returns the part of a queue that ApplicationMasters may hold on these nodes, and the end of its key.
func (p *partition) amFraction(queue string) (fraction float64, name string) {
	spec := p.s.Queue(queue)
	if fraction, ok := spec.LabelMasterFractions[p.label]; ok {
		return fraction, "accessible-node-labels." + p.label + ".maximum-am-resource-percent"
	}
	return spec.MasterFraction, "maximum-am-resource-percent"
}

// amShare always lets a queue have one.
func (p *partition) amShare(queue string, size *events.Resource) *limit {
	usage := p.usage(queue)
	b := p.bounds(queue)
	fraction, name := p.amFraction(queue)
	ams := usage.AMUsed.Plus(size)
	if usage.AMs == 0 || ams.FitsIn(scale(b.guaranteeMilli, fraction/milli)) {
		return nil
	}
	where := "queue " + projections.QueueName(queue)
	most := scale(b.maximum, fraction)
	switch {
	case b.share.GetFairShare() && fraction < 1: // A fair share has the idle room in it already.
		most = scale(b.guaranteeMilli, fraction/milli)
	case ams.FitsIn(most):
		fraction = max(fraction, clusterAMFraction)
		where = "the cluster"
		usage = p.usage(projections.RootQueue)
		most = scale(p.capacity, fraction)
	}
	if usage.AMUsed.Plus(size).FitsIn(most) {
		return nil
	}
	return because("AM_SHARE",
		"the ApplicationMasters in %s hold %s, and the AM share is %.4g%%, or %s (%s)",
		where, usage.AMUsed, 100*fraction, most, queueSetting(p.s.Queue(queue), name))
}

// queueRoomForTasks keeps room for tasks beneath each maximum that applies to the new ApplicationMaster.
func (p *partition) queueRoomForTasks(app *projections.App, size *events.Resource) *limit {
	for queue := range projections.Lineage(app.Queue) {
		b := p.bounds(queue)
		if !b.capped {
			continue
		}
		before := b.maximum.Minus(p.usage(queue).AMUsed)
		after := before.Minus(size)
		need := p.brokenNeed(app, size, func(need *projections.Need) (int64, int64) {
			if !projections.Within(need.Queue, queue) || need.Label != p.label {
				return need.Count, need.Count // This maximum does not hold for it.
			}
			return before.Holds(need.Size), after.Holds(need.Size)
		})
		if need != nil {
			return because("ROOM_FOR_TASKS",
				"that would leave no room for tasks that need %s: "+
					"the maximum of queue %s is %s, of which ApplicationMasters hold %s (%s)",
				times(need.Size, need.Count), projections.QueueName(queue), b.maximum, p.usage(queue).AMUsed,
				p.shareSetting(queue, "maximum-capacity"))
		}
	}
	return nil
}

// needBrokenOn returns a need that no nodes could meet once the new ApplicationMaster is on this one, or nil.
func (p *partition) needBrokenOn(
	node *projections.Node, app *projections.App, size *events.Resource,
) *projections.Need {
	room := node.TaskRoom()
	return p.brokenNeed(app, size, func(need *projections.Need) (int64, int64) {
		lost := room.Holds(need.Size) - room.Minus(size).Holds(need.Size)
		before := p.slotsBesideAMs(need.Size, need.Count+lost)
		return before, before - lost
	})
}

// brokenNeed returns the application's own need if it would be unmet, or another's
// if it would be met no longer. The function says how many fit before and after.
func (p *partition) brokenNeed(
	app *projections.App, am *events.Resource, slots func(*projections.Need) (before, after int64),
) *projections.Need {
	if own := app.Need(); own != nil && p.mustMeet(own) {
		if _, after := slots(own); after < own.Count {
			return own
		}
	}
	for need := range p.needs {
		if before, after := slots(need); before >= need.Count && after < need.Count && !p.overrules(app, am, need) {
			return need
		}
	}
	return nil
}

// needs yields those of the ApplicationMasters that run, and of those for which room is being made.
func (p *partition) needs(yield func(*projections.Need) bool) {
	for need := range p.s.Needs(p.label) {
		if !yield(need) {
			return
		}
	}
	if p.lends() {
		for need := range p.s.Needs("") {
			if p.mustMeet(need) && !yield(need) {
				return
			}
		}
	}
	for reservation := range p.s.Reservations(p.label) {
		need := p.s.App(reservation.Ask.App).Need()
		if reservation.Ask.AM && need != nil && p.mustMeet(need) && !yield(need) {
			return
		}
	}
}

// overrules reports whether an application may start though that leaves another's need unmet: all that it needs is
// within its queue's guarantee, the other's need is beyond its own, and preemption will enforce that.
func (p *partition) overrules(app *projections.App, am *events.Resource, other *projections.Need) bool {
	if other.Queue == app.Queue || !p.preemptsAtOnce(app.Queue) || p.s.Queue(other.Queue).GetPreemptionDisabled() {
		return false
	}
	underserved, borrower := siblingAncestors(app.Queue, other.Queue)
	all := am
	if own := app.Need(); own != nil && own.Label == p.label {
		all = all.PlusTimes(own.Size, own.Count)
	}
	roomForTasks := p.bounds(borrower).guarantee().Minus(p.usage(borrower).AMUsed)
	return p.load(underserved, all, all) <= 1 && !times(other.Size, other.Count).FitsIn(roomForTasks)
}

// slotsBesideAMs counts how many containers of a size would fit if all tasks ended, until it has found enough.
func (p *partition) slotsBesideAMs(size *events.Resource, enough int64) (slots int64) {
	for node := range p.s.NodesByTaskRoom(p.label) {
		room := node.TaskRoom()
		if slots >= enough || room.MemoryMib < size.MemoryMib {
			break
		}
		slots += room.Holds(size)
	}
	return slots
}
