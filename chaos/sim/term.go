package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/chaos/invariant"
	"github.com/bobbin-rm/bobbin/controlplane/amlauncher"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/fsm"
	"github.com/bobbin-rm/bobbin/controlplane/core/leader"
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/controlplane/front"
	"github.com/bobbin-rm/bobbin/controlplane/service"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const launcherPatience = 15 * second

var (
	keys        = auth.NewKeys([]byte("simulated"))
	errTermOver = protocol.ErrUnavailable.Errorf("the term is over")
)

// term is one leader's work. It stands in for leader.Loop, and runs the real services and launcher on that.
type term struct {
	endpoint
	w       *world
	number  uint64
	replica *replica
	// machine is the replica's as of this term.
	machine *fsm.Machine
	working *projections.State
	clock   *leader.Clock
	// epoch is what this replica's wall clock read when the simulation began.
	epoch    time.Time
	open     *openBatch
	inFlight *proposal
}

type openBatch struct {
	*decide.Batch
	settled bool
}

func (w *world) startTerm(r *replica, number uint64) *term {
	t := &term{
		endpoint: w.newEndpoint(fmt.Sprintf("%s/%d", r.id, number), &link{}),
		w:        w, number: number, replica: r, machine: r.machine, working: r.machine.WorkingCopy(),
		epoch: time.UnixMilli(1_000_000).Add(w.between(0, time.Minute)),
	}
	t.clock = leader.ResumeClock(w.seams.resume(w, t.working.Now), t.epoch.Add(w.now))
	w.terms = append(slices.DeleteFunc(w.terms, func(t *term) bool { return t.dead }), t)
	shared := service.Leader{
		Loop: w.seams.decider(t), Conn: w.connect(t.process, protocol.RoleReplica, r.id, launcherPatience),
		Scheduler: w.seams.scheduler, Keys: keys, Authority: noCertificates{},
	}
	front.Leader{
		Clients: service.ClientRMService{Leader: shared},
		Admin:   service.AdminService{Leader: shared},
		AMs:     service.ApplicationMasterService{Leader: shared},
		Nodes:   service.ResourceTrackerService{Leader: shared},
		Tokens:  service.TokenService{Leader: shared},
		Users:   service.UserService{TokenService: service.TokenService{Leader: shared}, Directory: w.plan.layout.users},
	}.Route(t.server)
	t.serveWithoutFiles(shared.Loop)
	t.decide(func(b *decide.Batch) error { return b.TakeOver(number, w.plan.founding) })
	t.Go(t.commitBatches)
	t.Go(t.tick)
	t.Go(func() { t.launch(amlauncher.ApplicationMasterLauncher{Loop: t, Conn: shared.Conn, Keys: keys}) })
	t.serving = true
	w.reroute()
	return t
}

type noCertificates struct{}

func (noCertificates) IssueNode(string) (identity.Certificate, error) {
	return identity.Certificate{}, nil
}

func (c noCertificates) IssueNameless() (identity.Certificate, error) { return c.IssueNode("") }

// serveWithoutFiles replaces the handlers that read files or the index of history. Only the operator calls them.
func (t *term) serveWithoutFiles(loop leader.Decider) {
	serveCommand(t, loop, rpc.KillApp, func(b *decide.Batch, request *protocol.KillAppRequest) error {
		return b.KillApp(operator, request)
	})
	serveCommand(t, loop, rpc.KillContainer, func(b *decide.Batch, request *protocol.GetContainerRequest) error {
		return b.KillContainer(operator, request.Container)
	})
	serveCommand(t, loop, rpc.SignalContainer, func(b *decide.Batch, request *protocol.SignalContainerRequest) error {
		_, err := b.SignalContainer(operator, request)
		return err
	})
	serveCommand(t, loop, rpc.RefreshNodes, func(b *decide.Batch, request *protocol.RefreshNodesRequest) error {
		b.RefreshNodes(operator, t.w.files.NodeLists, request)
		return nil
	})
	serveCommand(t, loop, rpc.RefreshQueues, func(b *decide.Batch, _ *protocol.RefreshQueuesRequest) error {
		_, err := b.RefreshQueues(operator, t.w.files.Settings, t.w.files.Queues)
		return err
	})
}

func serveCommand[Request, Response proto.Message](
	t *term, loop leader.Decider, method rpc.Method[Request, Response], command func(*decide.Batch, Request) error,
) {
	method.Handle(t.server, func(ctx context.Context, _ protocol.Principal, request Request) (Response, error) {
		var empty Response
		_, err := loop.Do(ctx, func(b *decide.Batch) error { return command(b, request) })
		return empty, err
	})
}

// decided is a command's outcome, which nobody may hear before its batch has settled.
type decided struct {
	batch   *openBatch
	refusal error
}

func (t *term) decide(command leader.Command) decided {
	if t.open == nil {
		policy := watchedScheduler{t.w.seams.scheduler, t.w}
		t.open = &openBatch{Batch: decide.NewBatch(t.working, policy, t.replica.id, t.clock.Read(t.epoch.Add(t.w.now)))}
	}
	before := t.working.Seq
	refusal := command(t.open.Batch)
	if refusal != nil && t.working.Seq != before {
		t.w.failf(RulesHold, "a refused command emitted events: %v", refusal)
	}
	return decided{t.open, refusal}
}

func (t *term) Do(_ context.Context, command leader.Command) (*projections.State, error) {
	if t.dead {
		return nil, errTermOver
	}
	outcome := t.decide(command)
	t.park(forever, func() bool { return outcome.batch.settled })
	if t.w.chance(0.1) {
		t.sleep(0, 2*t.w.plan.commitTime) // A handler that is slow to wake reads a later state.
	}
	if t.dead {
		return nil, errTermOver
	}
	return t.Committed(), outcome.refusal
}

func (t *term) Read(ctx context.Context) (*projections.State, error) {
	return t.Do(ctx, func(*decide.Batch) error { return nil })
}

func (t *term) Committed() *projections.State { return t.machine.Committed() }

func (t *term) Await(
	_ context.Context, wait time.Duration, ready func(*projections.State) bool, _ ...string,
) (*projections.State, error) {
	var seen uint64
	alive := t.park(wait, func() bool {
		state := t.Committed()
		changed := state.Seq != seen
		seen = state.Seq
		return changed && ready(state)
	})
	if !alive {
		return nil, errTermOver
	}
	return t.Committed(), nil
}

// commitBatches keeps one entry in flight, while commands gather in the next.
func (t *term) commitBatches() {
	w := t.w
	for t.park(forever, func() bool { return t.open != nil }) {
		closing := t.open
		t.open = nil
		t.propose(closing.Close())
		if !t.sleep(w.plan.commitTime/2, w.plan.commitTime) || w.leader != t {
			return
		}
		if !w.commit(t.inFlight, t.number) {
			w.failf(ReplicasAgree, "an entry of the leader of term %d was voided", t.number)
		}
		w.catchUp(t.replica)
		t.nudgeNodes(t.inFlight.events)
		t.inFlight, closing.settled = nil, true
	}
}

func (t *term) propose(decided []*events.Event) {
	w := t.w
	batch, err := fsm.BatchOf(t.number, t.working, decided)
	w.check(RulesHold, cmp.Or(err, invariant.Causes(t.replica.id, batch.FirstSeq, decided)))
	t.inFlight = &proposal{batch, decided}
	if eventful := len(decided) > 1; eventful && w.chance(0.2) {
		w.check(TotalsAddUp, invariant.State(t.working))
	} else if eventful && w.leader == t && len(w.pendingFaults) > 0 {
		next := w.pendingFaults[0]
		w.pendingFaults = w.pendingFaults[1:]
		w.inject(next)
	}
}

func (t *term) nudgeNodes(committed []*events.Event) {
	ordered := service.NodesToSignal(t.Committed(), committed)
	for _, h := range t.w.hosts {
		if a := h.agent; ordered[h.id] {
			t.w.transmit(t.process, a.process, rpc.RequestHeartbeat.Name, a.nudge)
		}
	}
}

func (t *term) tick() {
	for due := t.w.now + second; t.park(t.w.plan.tickEvery, nil); {
		command := (*decide.Batch).Tick
		if t.w.now >= due {
			command, due = (*decide.Batch).Rebalance, t.w.now+second
		}
		t.decide(command)
	}
}

func (t *term) launch(ams amlauncher.ApplicationMasterLauncher) {
	var takenUpTo uint64
	hasWork := func(s *projections.State) bool { return projections.First(s.LauncherWorkAfter(takenUpTo)) != nil }
	for state, err := t.Await(t.ctx, forever, hasWork); err == nil; state, err = t.Await(t.ctx, forever, hasWork) {
		for work := range state.LauncherWorkAfter(takenUpTo) {
			takenUpTo = work.Seq
			t.Go(func() { _ = ams.CarryOut(t.ctx, work) }) // It fails only when the term ends.
		}
	}
}

// watchedScheduler checks each grant against the state that it is made on.
type watchedScheduler struct {
	scheduler.Scheduler
	w *world
}

func (s watchedScheduler) Schedule(state *projections.State, out scheduler.Decisions) {
	s.Scheduler.Schedule(state, watchedDecisions{out, s.w, state})
}

func (s watchedScheduler) Rebalance(state *projections.State, out scheduler.Decisions) {
	s.Scheduler.Rebalance(state, watchedDecisions{out, s.w, state})
}

type watchedDecisions struct {
	scheduler.Decisions
	w     *world
	state *projections.State
}

func (d watchedDecisions) Emit(about events.Subject, fact proto.Message) {
	if granted, ok := fact.(*events.ContainerAllocated); ok {
		d.w.check(GrantsFit, invariant.Room(d.state, about.App, about.Node, granted))
	}
	if _, ok := fact.(*events.ContainerResizeGranted); ok {
		d.w.check(GrantsFit, invariant.RoomToGrow(d.state, about.Container))
	}
	d.Decisions.Emit(about, fact)
}
