package decide

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/plainjson"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// These keep changes well within a page of history. The last event of the same type has all the old values.
const (
	maxChanges     = 200
	maxChangeBytes = 300
)

// adjustable describes what people can change of an event's node or application, if the event changes that.
func adjustable(s *projections.State, event *events.Event) plainjson.Object {
	switch event.Body.(type) {
	case *events.Event_AppMoved, *events.Event_AppPriorityChanged, *events.Event_AppLifetimeChanged:
		app := s.App(event.App)
		return plainjson.Object{
			{Name: "queue", Value: app.Queue}, {Name: "priority", Value: app.Priority},
			{Name: "lifetimeMs", Value: app.Lifetime().Milliseconds()},
		}
	case *events.Event_AppScaled:
		return plainjson.Object{{Name: "tasks", Value: s.App(event.App).Service.GetTasks()}}
	case *events.Event_NodeCordoned, *events.Event_NodeUncordoned, *events.Event_NodeDrainStarted,
		*events.Event_NodeDrainCancelled, *events.Event_NodeDecommissioned, *events.Event_NodeLabelled,
		*events.Event_NodeResized:
		node := s.Node(event.Node)
		return plainjson.Object{
			{Name: "state", Value: node.State}, {Name: "cordoned", Value: node.Cordoned}, {Name: "drained", Value: node.Drained},
			{Name: "label", Value: node.Label}, {Name: "capacity", Value: node.Capacity.Describe()},
		}
	}
	return nil
}

// differences has a change for each field in which two objects of one shape differ. Values are in JSON.
func differences(prefix string, old, changed plainjson.Object) (changes []*events.Change) {
	for i, field := range old {
		before, wasObject := field.Value.(plainjson.Object)
		if after, isObject := changed[i].Value.(plainjson.Object); wasObject && isObject {
			changes = append(changes, differences(prefix+field.Name+".", before, after)...)
		} else if from, to := plainjson.Text(field.Value), plainjson.Text(changed[i].Value); from != to {
			changes = append(changes, &events.Change{Name: prefix + field.Name, Before: from, After: to})
		}
	}
	return changes
}

// emitChanged emits new settings, queues or node lists, with how they differ from the old.
func (b *Batch) emitChanged(fact proto.Message, changes []*events.Change) {
	event := events.New(b.actor.Name, events.Subject{}, fact)
	for _, change := range changes[:min(len(changes), maxChanges)] {
		event.Changes = append(event.Changes, &events.Change{
			Name:   protocol.Clip(change.Name, maxChangeBytes),
			Before: protocol.Clip(change.Before, maxChangeBytes),
			After:  protocol.Clip(change.After, maxChangeBytes),
		})
	}
	if left := len(changes) - maxChanges; left > 0 {
		event.Changes = append(event.Changes, &events.Change{Name: "further changes", After: fmt.Sprint(left)})
	}
	b.add(event)
}

func describeChanges(changes []*events.Change) (lines []string) {
	for _, change := range changes {
		switch {
		case change.Before == "":
			lines = append(lines, change.Name+": added "+change.After)
		case change.After == "":
			lines = append(lines, change.Name+": removed "+change.Before)
		default:
			lines = append(lines, fmt.Sprintf("%s %s -> %s", change.Name, change.Before, change.After))
		}
	}
	return lines
}
