package decide

import (
	"slices"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// fullBytes is where a batch stops taking commands: the size that Raft entries should keep to.
const fullBytes = 512 << 10

// Batch gathers the events of the commands that will share one Raft entry.
type Batch struct {
	state     *projections.State
	scheduler scheduler.Scheduler
	leader    string

	// actor is whoever sent the command being decided.
	actor protocol.Principal
	// cause is the seq of the event whose consequences are being worked out.
	cause  uint64
	events []*events.Event
	bytes  int

	heard               *events.Heartbeat
	heardOnce           map[string]bool
	heardQuietNode      bool
	ticked, rebalancing bool

	guard      *Guard
	checkpoint checkpoint
	// enforcing is the application, node or token whose deadline is being acted on.
	enforcing string
	// A trial treats the applications from setAsideFrom on as set aside, and the one that is resuming as not.
	setAsideFrom, resuming events.AppID
}

// NewBatch starts a batch on the leader's working state, which it changes as it decides.
func NewBatch(state *projections.State, policy scheduler.Scheduler, leader string, now events.Time) *Batch {
	state.Now = now
	return &Batch{
		state: state, scheduler: policy, leader: leader, heard: &events.Heartbeat{}, heardOnce: map[string]bool{},
	}
}

// Full reports whether further work should wait for the next batch.
func (b *Batch) Full() bool { return b.bytes >= fullBytes }

// RoutineHeartbeats counts the nodes that were heard, or is 0 if the batch has anything else.
func (b *Batch) RoutineHeartbeats() int {
	if len(b.events) > 0 || b.heardQuietNode {
		return 0
	}
	return len(b.heard.Registrations)
}

// Tick has Close enforce deadlines. The leader queues it behind the heartbeats
// that it has received, so its own backlog expires nobody.
func (b *Batch) Tick() error {
	b.ticked = true
	return nil
}

// Rebalance is a Tick that also has the scheduler do its periodic work.
func (b *Batch) Rebalance() error {
	b.rebalancing = true
	return b.Tick()
}

// DryRun runs a command on a clone of the state, and so changes nothing.
func (b *Batch) DryRun(command func(*Batch) error) error {
	return command(NewBatch(b.state.Clone(), b.scheduler, b.leader, b.state.Now))
}

// Close adds what follows from the batch as a whole, and returns all its events.
// If the batch is then Full, some of that work may be left for the next Tick.
func (b *Batch) Close() []*events.Event {
	b.actAsLeader()
	// A node that was quiet is given work again as soon as it is heard.
	changed := len(b.events) > 0 || b.heardQuietNode
	if len(b.heardOnce) > 0 {
		slices.Sort(b.heard.Registrations)
		b.emitCluster(b.heard)
	}
	if b.rebalancing {
		b.retrySetAside()
	}
	if b.ticked {
		b.runStep(deadlinesStep)
	}
	if changed || b.ticked {
		b.runStep(dependenciesStep)
		b.runStep(scheduleStep)
		b.runStep(retireStep)
	}
	if b.rebalancing && !b.Full() {
		b.runStep(rebalanceStep)
	}
	return b.events
}

// decisions lets the scheduler emit events, which no front end may.
type decisions struct{ *Batch }

func (d decisions) Emit(about events.Subject, fact proto.Message) { d.emit(about, fact) }

func (d decisions) SetAside(app *projections.App) bool { return d.isSetAside(app) }

func (d decisions) EmitFor(ask *projections.Ask, about events.Subject, fact proto.Message) {
	defer d.following(ask.Seq)()
	d.emit(about, fact)
}

func (b *Batch) actAs(caller protocol.Principal) {
	b.actor = caller
	b.cause = 0
}

func (b *Batch) actAsLeader() {
	b.actAs(protocol.Principal{Role: protocol.RoleReplica, Name: b.leader})
}

func (b *Batch) emit(about events.Subject, fact proto.Message) {
	b.add(events.New(b.actor.Name, about, fact))
}

// emitCluster is for an event about no application or node.
func (b *Batch) emitCluster(fact proto.Message) { b.emit(events.Subject{}, fact) }

// add panics on an event that does not fit, which is a bug in the rules. So such an event never reaches the log.
func (b *Batch) add(event *events.Event) {
	event.Cause = b.cause
	if b.cause == 0 {
		event.Cause = implicitCause(b.state, event)
		event.TokenId = b.personsToken()
		if b.state.ClusterVersion() > events.FirstVersion {
			event.RealUser, event.Address = b.actor.RealUser, b.actor.Address
		}
	}
	mustHold(b.checkVersionOf(event))
	before := adjustable(b.state, event)
	mustHold(b.state.Apply(event))
	if before != nil {
		event.Changes = differences("", before, adjustable(b.state, event))
	}
	b.events = append(b.events, event)
	b.bytes += proto.Size(event)
}

func mustHold(err error) {
	if err != nil {
		panic(errors.WithAssertionFailure(err))
	}
}

func (b *Batch) heardFromNode(node *projections.Node) {
	if !b.heardOnce[node.ID] {
		b.heardOnce[node.ID] = true
		b.heardQuietNode = b.heardQuietNode || b.state.NodeQuiet(node.ID)
		b.heard.Registrations = append(b.heard.Registrations, node.Declared.Registration)
		b.bytes += len(node.ID) // As history will show it, in one page.
	}
}

func (b *Batch) heardFromAM(id events.AttemptID) {
	if !b.heardOnce[id] {
		b.heardOnce[id] = true
		b.heard.Attempts = append(b.heard.Attempts, id)
		b.bytes += len(id)
	}
}
