package scheduler

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// claim is room on a node for count containers of an ask, and the containers that must end to make it.
type claim struct {
	ask     *projections.Ask
	queue   string
	node    events.NodeID
	count   int64
	victims []*projections.Container
	// why ends the victims' diagnostics.
	why string
	// joint says that the victims of the claim before make this room too.
	joint bool
	// displaces says that a borrower's reservation of the node must give way too.
	displaces bool
	// displacesRival says the same of another application of the queue. That gives way even if nothing is killed.
	displacesRival bool
}

// preempt brings the state in line with a fresh plan. A container gets notice
// when it enters the plan, is spared if it leaves it, and is killed if it stays until its time.
func preempt(s *projections.State, out Decisions, claims []claim) {
	planned := map[events.ContainerID]bool{}
	// Room is reserved as it is freed, or its last holder would win it straight back.
	type reservation struct {
		node events.NodeID
		ask  askName
	}
	counts, reserved := map[reservation]int64{}, map[events.NodeID]bool{}
	for _, c := range claims {
		counts[reservation{c.node, nameOf(c.ask)}] += c.count
	}
	freed := false
	for _, c := range claims {
		freed = freed && c.joint
		for _, victim := range c.victims {
			planned[victim.ID] = true
			freed = evict(s, out, s.Container(victim.ID), c) || freed
		}
		held := s.ReservationOn(c.node)
		mayReserve := !reserved[c.node] && (held == nil || held.For(c.ask) || c.displaces || c.displacesRival)
		if (freed || c.displacesRival) && c.count > 0 && mayReserve {
			reserved[c.node] = true
			reserve(s, out, c.ask, c.node, counts[reservation{c.node, nameOf(c.ask)}])
		}
	}
	for container := range s.Noticed() {
		if !planned[container.ID] && !out.SetAside(s.App(container.App)) {
			out.Emit(container.Subject(), &events.PreemptionWithdrawn{})
		}
	}
}

func evict(s *projections.State, out Decisions, victim *projections.Container, c claim) (killed bool) {
	switch {
	case victim.KillAt == 0:
		killAt := s.Now.ClusterMs + max(s.Settings.PreemptionNoticeMs, 1)
		out.EmitFor(c.ask, victim.Subject(), &events.PreemptionNoticed{KillAt: killAt, ForQueue: c.queue})
	case victim.KillAt <= s.Now.ClusterMs:
		out.Emit(victim.Subject(), &events.ContainerStopRequested{
			ExitStatus:  events.ExitPreempted,
			Diagnostics: "Container preempted by scheduler, " + c.why,
		})
		return true
	}
	return false
}
