package scheduler

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// partition is the nodes with one label, and each queue's part of them.
type partition struct {
	s     *projections.State
	label string
	// capacity has unlimited vcores if the cluster ignores them.
	capacity *events.Resource
	known    map[string]bounds
	divided  map[likeness]bounds
	// entitled has, by their parent, the created leaves that have their guarantee.
	entitled map[string]map[string]bool
	// steady gives fair shares to the queues that are idle too.
	steady bool
	// out is nil where nothing is being decided.
	out Decisions
	// ignoreUserShare lifts the limit of users to equal shares.
	ignoreUserShare bool
	// prioritized is what priorityReservations returns, once it is known.
	prioritized      []priorityReservation
	prioritizedKnown bool
	// increasing is the same for increaseReservations.
	increasing      increaseReservations
	increasingKnown bool
	// noRoom has the searches that have found no node with room.
	noRoom map[search]bool
}

func newPartition(s *projections.State, label string) *partition {
	p := &partition{
		s: s, label: label, capacity: s.Partition(label).Capacity.Plus(nil),
		known: map[string]bounds{}, divided: map[likeness]bounds{}, entitled: map[string]map[string]bool{},
	}
	if s.Settings.GetVcoresIgnored() {
		p.capacity = p.capacity.WithUnlimitedVcores()
	}
	return p
}

// on returns the same partition as another state has it.
func (p *partition) on(s *projections.State) *partition {
	p.increaseReservations() // Every trial then shares them.
	other := *p
	other.s = s
	other.noRoom = nil
	other.prioritized, other.prioritizedKnown = nil, false
	return &other
}

func (p *partition) decidingTo(out Decisions) *partition {
	p.out = out
	return p
}

func (p *partition) setAside(app *projections.App) bool {
	if p.out == nil {
		return app.SetAside != ""
	}
	return p.out.SetAside(app)
}

// appAfter returns the next of a queue's started or pending applications that has asks, or with nil the first.
func (p *partition) appAfter(queue string, started bool, app *projections.App) *projections.App {
	for {
		app = p.s.NextInLine(queue, started, app)
		if app == nil || !p.setAside(app) {
			return app
		}
	}
}

func (p *partition) usage(queue string) *projections.Usage { return p.s.Usage(p.label, queue, "") }

// userUsage is that of the application's user in its queue.
func (p *partition) userUsage(app *projections.App) *projections.Usage {
	usage := *p.s.Usage(p.label, app.Queue, app.User)
	usage.Queue, usage.User = app.Queue, app.User
	return &usage
}

func (p *partition) share(queue string) *events.QueueShare {
	spec := p.s.Queue(queue)
	if share, ok := spec.GetLabelShares()[p.label]; ok {
		return share
	}
	return spec.GetShare()
}

// shareSetting names the key that sets a queue's capacity or maximum-capacity on these nodes.
func (p *partition) shareSetting(queue, name string) string {
	if _, ok := p.s.Queue(queue).GetLabelShares()[p.label]; ok {
		name = "accessible-node-labels." + p.label + "." + name
	}
	return queueSetting(p.s.Queue(queue), name)
}

// load is how much of its guarantee a queue would hold with a change, in the
// fullest of the given kinds. Below 1 it is underserved; above 1 it borrows.
func (p *partition) load(queue string, change, kinds *events.Resource) float64 {
	held := p.usage(queue).Used.Plus(change).Combine(kinds, whereBoth)
	guarantee := p.bounds(queue).guaranteeMilli
	if guarantee.MemoryMib == 0 && held.MemoryMib == 0 {
		return 1 // It is guaranteed nothing, and borrows nothing.
	}
	return scale(held, milli).ShareOf(guarantee)
}

// mayTakeFrom holds the rule by which an ask takes room that another queue holds, or has reserved. Where the two
// queues' paths part, one must be underserved and the other borrowing, and the swap must not simply reverse that.
func (p *partition) mayTakeFrom(
	asker string, size *events.Resource, holder string, held, reserved *events.Resource,
) bool {
	if asker == holder {
		return false
	}
	underserved, borrower := siblingAncestors(asker, holder)
	kinds := held.Plus(reserved)
	borrows := p.load(holder, reserved, kinds) > 1 && p.load(borrower, reserved, kinds) > 1
	if !borrows || p.load(underserved, nil, size) >= 1 {
		return false
	}
	return p.load(underserved, size, size) <= 1 || p.load(borrower, times(held, -1), kinds) >= 1
}

// siblingAncestors returns the ancestor of each of two leaves that lies just beneath their common one.
func siblingAncestors(a, b string) (aSide, bSide string) {
	side := func(leaf, other string) string {
		for !projections.Within(other, projections.ParentQueue(leaf)) {
			leaf = projections.ParentQueue(leaf)
		}
		return leaf
	}
	return side(a, b), side(b, a)
}

// whereBoth keeps the first amount for the kinds that the second has.
func whereBoth(amount, other int64) int64 {
	if other > 0 {
		return amount
	}
	return 0
}

// userMaximum is the most that a user may hold in a leaf queue, or nil for no limit.
func (p *partition) userMaximum(queue, user string) *events.Resource {
	if spec := p.s.Queue(queue); spec.UserLimitFactor > 0 {
		return scale(p.bounds(queue).guaranteeMilli, spec.UserLimitFactor*userWeight(spec, user)/milli)
	}
	return nil
}

func userWeight(queue *events.QueueSpec, user string) float64 {
	if weight, ok := queue.UserWeights[user]; ok {
		return weight
	}
	return 1
}

func times(size *events.Resource, n int64) *events.Resource {
	return new(events.Resource).PlusTimes(size, n)
}
