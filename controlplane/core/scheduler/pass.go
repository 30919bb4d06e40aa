package scheduler

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// pass is one walk of a partition's asks that grants what fits.
type pass struct {
	*partition
	// starved are the asks that deserved room and found none, neediest first.
	starved           []*projections.Ask
	queueReservations queueReservations
	// heldBack says that an ask was passed over only to keep its user to an equal share.
	heldBack, changed bool
}

func newPass(p *partition, out Decisions) *pass {
	return &pass{partition: p.decidingTo(out), queueReservations: queueReservations{}}
}

// run lets users exceed their equal shares once nobody else can use the room. A walk that was cut short
// does not show that: another user's application may be behind a long backlog, where the periodic walk finds it.
func (p *pass) run(depth int) {
	cutShort := p.walk(depth)
	if p.heldBack && !p.changed && !cutShort {
		p.ignoreUserShare = true
		p.walk(depth)
	}
}

func (p *pass) walk(depth int) (cutShort bool) {
	asks := newDemand(p.partition, depth)
	asks.walk(func(app *projections.App, ask *projections.Ask) outcome {
		if p.out.Full() || p.exhausted(p.label) {
			return finished
		}
		return p.serve(app, ask)
	})
	return asks.cutShort
}

// exhausted is the quick way out of a full cluster, however long its backlog.
func (p *pass) exhausted(askLabel string) bool {
	node := p.s.EmptiestNode(p.label)
	return node == nil || node.Free().MemoryMib < p.s.SmallestAsk(askLabel).Resource.MemoryMib
}

func (p *pass) serve(app *projections.App, ask *projections.Ask) outcome {
	switch limit := p.limit(app, ask); {
	case limit == nil:
		return p.place(p.request(app, ask))
	case limit.soft:
		p.heldBack = true
		return skipped
	default:
		if limit.fullQueue == "" || p.priorityOf(ask) == nil {
			p.releaseAll(ask)
		}
		if limit.fullQueue != "" {
			p.queueReservations.reserve(p.request(app, ask))
		}
		return limit.outcome
	}
}

func (p *pass) place(want *request) outcome {
	ask := want.ask
	if p.queueReservations.limit(want) != nil {
		p.queueReservations.reserve(want)
		return skipped
	}
	for {
		slots := want.findRoom()
		if slots == nil {
			p.starve(want)
			p.queueReservations.reserve(want)
			return skipped
		}
		if !p.reserveAhead(ask, slots) {
			return p.assign(ask, slots)
		}
	}
}

func (p *pass) assign(ask *projections.Ask, slots []slot) outcome {
	for _, slot := range slots {
		for range slot.count {
			grant(p.s, p.out, ask, slot.node)
		}
	}
	p.changed = true
	return assigned
}

// grant gives an ask one container.
func grant(s *projections.State, out Decisions, ask *projections.Ask, node *projections.Node) {
	attempt := s.Attempt(ask.Attempt)
	about := attempt.Subject()
	about.Container, about.Node = events.NewContainerID(attempt.App, attempt.Number, attempt.Granted+1), node.ID
	out.Emit(about, &events.ContainerAllocated{
		Resource: ask.Resource, Priority: ask.Priority, RequestId: ask.RequestID, Master: ask.AM,
		ExpiresAt: s.Now.ClusterMs + s.Settings.GrantExpiryMs, Gpus: freeGPUs(s, node.ID, ask.Resource.Named[events.GPU]),
		NonExclusive: ask.Label != node.Label,
	})
	if ask.AM {
		out.Emit(about, &events.LaunchRequested{})
	}
}

// freeGPUs returns the node's first devices that no container holds.
func freeGPUs(s *projections.State, node events.NodeID, count int64) (free []int32) {
	if count == 0 {
		return nil
	}
	taken := map[int32]bool{}
	for container := range s.ContainersOn(node) {
		for _, gpu := range container.Gpus {
			taken[gpu] = true
		}
	}
	for gpu := int32(0); int64(len(free)) < count; gpu++ {
		if !taken[gpu] {
			free = append(free, gpu)
		}
	}
	return free
}
