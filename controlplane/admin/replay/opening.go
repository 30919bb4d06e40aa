package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// open records the cluster as it was when the period began, as if all of it had come about in that instant.
func (r *recorder) open(history History) error {
	o := &opening{apps: map[events.AppID]*liveApp{}, overrides: map[events.NodeID][]*events.Event{}}
	for entry, err := range history.Earlier {
		if err != nil {
			return err
		}
		o.fold(entry)
	}
	r.gaps.prunedApps = max(history.LiveApps-len(o.apps), 0)
	r.meter.opening = true
	defer func() { r.meter.opening = false }()
	for _, event := range append(o.nodeEvents(history.Nodes), o.appEvents()...) {
		if err := r.record(event, history.SinceMs); err != nil {
			return err
		}
	}
	return nil
}

// opening folds the events before the period into what was left of them at its start.
type opening struct {
	apps      map[events.AppID]*liveApp
	overrides map[events.NodeID][]*events.Event
}

type liveApp struct {
	// kept are its submission, and the changes that people made to it as if they had followed at once.
	kept []*protocol.HistoryEntry
	asks map[askName]*events.Ask
	// containers are live, and not told to stop.
	containers map[events.ContainerID]liveContainer
}

type liveContainer struct {
	*protocol.HistoryEntry
	label string
}

func (o *opening) fold(entry *protocol.HistoryEntry) {
	event := entry.Event
	switch event.Body.(type) {
	case *events.Event_NodeLabelled, *events.Event_NodeResized:
		o.overrides[event.Node] = append(o.overrides[event.Node], event)
	case *events.Event_NodeForgotten:
		delete(o.overrides, event.Node)
	case *events.Event_AppSubmitted:
		o.apps[event.App] = &liveApp{
			kept: []*protocol.HistoryEntry{entry},
			asks: map[askName]*events.Ask{}, containers: map[events.ContainerID]liveContainer{},
		}
	default:
		if app := o.apps[event.App]; app != nil {
			app.fold(entry)
		}
	}
}

func (app *liveApp) fold(entry *protocol.HistoryEntry) {
	switch body := entry.Event.Body.(type) {
	case *events.Event_AppMoved, *events.Event_AppPriorityChanged, *events.Event_AppLifetimeChanged,
		*events.Event_AttemptLeftToClient:
		app.kept = append(app.kept, &protocol.HistoryEntry{Seq: app.kept[0].Seq, Event: entry.Event})
	case *events.Event_AttemptFailed:
		clear(app.asks)
	case *events.Event_AsksUpdated:
		for _, ask := range body.AsksUpdated.Asks {
			app.setAsk(proto.CloneOf(ask))
		}
	case *events.Event_ContainerAllocated:
		ask := app.asks[askName{body.ContainerAllocated.Priority, body.ContainerAllocated.RequestId}]
		app.containers[entry.Event.Container] = liveContainer{proto.CloneOf(entry), ask.GetLabel()}
		if ask != nil {
			ask.Count--
			app.setAsk(ask)
		}
	case *events.Event_ContainerResized:
		if container, ok := app.containers[entry.Event.Container]; ok {
			container.Event.GetContainerAllocated().Resource = body.ContainerResized.Resource
		}
	case *events.Event_ContainerStopRequested, *events.Event_ContainerCompleted:
		delete(app.containers, entry.Event.Container)
	}
}

func (app *liveApp) setAsk(ask *events.Ask) {
	name := askName{ask.Priority, ask.RequestId}
	app.asks[name] = ask
	if ask.Count == 0 {
		delete(app.asks, name)
	}
}

func (o *opening) nodeEvents(nodes []*protocol.NodeReport) (all []*events.Event) {
	for i, node := range nodes {
		add := func(fact proto.Message) { all = append(all, events.New(actor, events.Subject{Node: node.Id}, fact)) }
		add(&events.NodeRegistered{
			Registration: uint64(i + 1), Capacity: node.TotalResource, Rack: node.Rack, Label: cmp.Or(node.NodeLabels...),
		})
		all = append(all, o.overrides[node.Id]...)
		if node.Cordoned {
			add(&events.NodeCordoned{})
		}
		switch node.State {
		case events.NodeStateRunning:
		case events.NodeStateUnhealthy:
			add(&events.NodeHealthChanged{})
		case events.NodeStateDecommissioning:
			add(&events.NodeDrainStarted{})
		default:
			add(&events.NodeShutDown{})
		}
	}
	return all
}

// appEvents keeps the order of the log, by which the scheduler serves applications and chooses whom to preempt.
func (o *opening) appEvents() (all []*events.Event) {
	var entries []*protocol.HistoryEntry
	for _, app := range o.apps {
		entries = append(entries, app.entries()...)
	}
	slices.SortStableFunc(entries, bySeq)
	for _, entry := range entries {
		all = append(all, entry.Event)
	}
	return all
}

func bySeq(a, b *protocol.HistoryEntry) int { return cmp.Compare(a.Seq, b.Seq) }

// entries has the application ask at once for the tasks that it was running and for those that it still wanted.
func (app *liveApp) entries() []*protocol.HistoryEntry {
	update := &events.AsksUpdated{}
	submitted := app.kept[0]
	asked := events.New(actor, events.Subject{User: submitted.Event.User, App: submitted.Event.App}, update)
	entries := slices.Insert(app.kept, 1, &protocol.HistoryEntry{Seq: submitted.Seq, Event: asked})
	alike := map[string]*events.Ask{}
	byGrant := func(a, b liveContainer) int { return bySeq(a.HistoryEntry, b.HistoryEntry) }
	for _, container := range slices.SortedFunc(maps.Values(app.containers), byGrant) {
		entries = append(entries, container.HistoryEntry)
		grant := container.Event.GetContainerAllocated()
		if grant.Master {
			continue
		}
		kind := fmt.Sprint(grant.Priority, " ", container.label, " ", grant.Resource.Describe())
		if alike[kind] == nil {
			alike[kind] = &events.Ask{
				Priority: grant.Priority, RequestId: runningRequestID + int64(len(alike)),
				Resource: grant.Resource, Label: container.label,
			}
			update.Asks = append(update.Asks, alike[kind])
		}
		alike[kind].Count++
		grant.RequestId = alike[kind].RequestId
	}
	update.Asks = append(update.Asks, slices.SortedFunc(maps.Values(app.asks), func(a, b *events.Ask) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.RequestId, b.RequestId))
	})...)
	return entries
}

// runningRequestID is far from those that ApplicationMasters choose.
const runningRequestID = -1 << 62

// runningContainer was running when the period began. Its task is nil if it is an ApplicationMaster.
type runningContainer struct {
	granted *events.Event
	task    *task
}

// open puts what was running back on its nodes, whatever the new limits say, as a change of the queues leaves it there.
func (s *simulation) open() {
	s.meter.opening = true
	for _, masters := range []bool{true, false} { // The tasks are asked for once their ApplicationMasters run.
		s.policy = restorer{s: s, masters: masters}
		s.runAt(s.sinceMs)
	}
	s.meter.opening = false
	s.policy, s.running = scheduler.Capacity{}, nil
	s.tickAt(s.sinceMs)
}

// restorer is a scheduler that only repeats the grants of the running containers.
type restorer struct {
	scheduler.Capacity
	s       *simulation
	masters bool
}

func (r restorer) Schedule(state *projections.State, out scheduler.Decisions) {
	for _, container := range r.s.running {
		granted := container.granted
		app, node := state.App(granted.App), state.Node(granted.Node)
		if app == nil || node == nil || granted.GetContainerAllocated().Master != r.masters {
			continue
		}
		ask := state.Ask(app.AttemptID(), 0, 0)
		if container.task != nil {
			request := container.task.request
			ask = state.Ask(app.AttemptID(), request.shape.Priority, request.ask.id)
		}
		if ask != nil && (ask.Label == node.Label || granted.GetContainerAllocated().NonExclusive) {
			grantAgain(state.Attempt(ask.Attempt), ask, granted, out)
		}
	}
}

// grantAgain gives an ask the node and the GPUs of a recorded grant.
func grantAgain(attempt *projections.Attempt, ask *projections.Ask, granted *events.Event, out scheduler.Decisions) {
	about := attempt.Subject()
	about.Container, about.Node = events.NewContainerID(attempt.App, attempt.Number, attempt.Granted+1), granted.Node
	out.Emit(about, &events.ContainerAllocated{
		Resource: ask.Resource, Priority: ask.Priority, RequestId: ask.RequestID, Master: ask.AM,
		ExpiresAt: math.MaxInt64, Gpus: granted.GetContainerAllocated().Gpus,
		NonExclusive: granted.GetContainerAllocated().NonExclusive,
	})
	if ask.AM {
		out.Emit(about, &events.LaunchRequested{})
	}
}
