package scheduler

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// These bound the events of one kill or one lost node, which share a Raft entry.
const (
	MaxContainersPerApp  = 100_000
	MaxContainersPerNode = 10_000
)

// Decisions takes a scheduler's events, and applies each to the state before it returns.
type Decisions interface {
	Emit(about events.Subject, fact proto.Message)
	// EmitFor is Emit for an event about one application that another's ask is the cause of.
	EmitFor(ask *projections.Ask, about events.Subject, fact proto.Message)
	// Full says that further work should wait for the next call.
	Full() bool
	// SetAside says that an application trips a bug, so it must be given nothing and lose nothing.
	SetAside(*projections.App) bool
}

// Scheduler is a policy for sharing the cluster.
type Scheduler interface {
	// Admit settles a new application's label, priority and lifetime in its spec, which has its queue, or refuses it.
	Admit(*projections.State, protocol.Principal, *protocol.SubmitAppRequest, *events.AppSubmitted) error
	// AdmitMove returns the terms on which an application may move to a queue, or refuses.
	AdmitMove(s *projections.State, by protocol.Principal, app *projections.App, to string) (*events.AppMoved, error)
	// Schedule grants containers and new sizes until no more fit.
	Schedule(s *projections.State, out Decisions)
	// Rebalance reviews reservations and long backlogs now and then, and preempts for underserved queues.
	Rebalance(s *projections.State, out Decisions)
	// Headroom is how much more the application could be granted now.
	Headroom(s *projections.State, app *projections.App) *events.Resource
	// Explainer returns a function that says what an application waits for, if anything.
	Explainer(s *projections.State) func(*projections.App) Reason
}

// Capacity is the Scheduler that YARN's capacity-scheduler.xml describes.
type Capacity struct{}

// Schedule serves each label's asks from its own nodes, and then lends what non-exclusive labels have left.
func (Capacity) Schedule(s *projections.State, out Decisions) { schedule(s, out, shallow) }

func schedule(s *projections.State, out Decisions, depth int) {
	grantResizes(s, out, beforeAsks, depth)
	for root := range s.AskingLabels() {
		// A grant can lift another user's limit, and a release frees room, so one pass may not be the end.
		for changed := true; changed && !out.Full(); {
			pass := newPass(newPartition(s, root.Label), out)
			pass.run(depth)
			changed = pass.changed
		}
	}
	grantResizes(s, out, afterAsks, depth)
	lendIdleRoom(s, out, depth)
}

// Rebalance is the periodic work.
func (Capacity) Rebalance(s *projections.State, out Decisions) {
	for root := range s.AskingLabels() {
		newPass(newPartition(s, root.Label), out).reviewReservations()
	}
	schedule(s, out, deep)
	var claims []claim
	for root := range s.AskingLabels() {
		if s.Settings.Preemption {
			claims = append(claims, planEvictions(newPartition(s, root.Label).decidingTo(out))...)
		}
	}
	before := s.Seq
	preempt(s, out, claims)
	if s.Seq != before {
		schedule(s, out, shallow) // A claim may have moved a reservation.
	}
}

// planEvictions breaks a deadlock only if no guarantee or share calls for a victim, as that may break it too.
func planEvictions(p *partition) []claim {
	claims := planPreemption(p)
	if slices.ContainsFunc(claims, func(c claim) bool { return len(c.victims) > 0 || c.displacesRival }) {
		return claims
	}
	return planForBlocked(p)
}

// Headroom is what the partition has free, within the limits of the queue and the user.
func (Capacity) Headroom(s *projections.State, app *projections.App) *events.Resource {
	p := newPartition(s, app.Spec.Label)
	room := p.bounds(projections.RootQueue).nominal.maximum
	for queue := range projections.Lineage(app.Queue) {
		room = room.Min(p.bounds(queue).maximum.Minus(p.usage(queue).Used))
	}
	if limit := p.userMaximum(app.Queue, app.User); limit != nil {
		room = room.Min(limit.Minus(s.Usage(p.label, app.Queue, app.User).Used))
	}
	return room.Max(nil).Plus(idleRoomFor(s, app.Spec.Label))
}
