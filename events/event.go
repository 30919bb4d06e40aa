package events

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

var (
	bodyOneof = sync.OnceValue(func() protoreflect.OneofDescriptor {
		return (*Event)(nil).ProtoReflect().Descriptor().Oneofs().ByName("body")
	})
	bodyFields = sync.OnceValue(func() map[protoreflect.FullName]protoreflect.FieldDescriptor {
		byMessage := map[protoreflect.FullName]protoreflect.FieldDescriptor{}
		fields := bodyOneof().Fields()
		for i := range fields.Len() {
			byMessage[fields.Get(i).Message().FullName()] = fields.Get(i)
		}
		return byMessage
	})
	typeNames = sync.OnceValue(func() map[protoreflect.FieldNumber]string {
		names := map[protoreflect.FieldNumber]string{}
		for _, field := range bodyFields() {
			names[field.Number()] = strings.ToUpper(string(field.Name()))
		}
		return names
	})
)

// Subject is what an event is about. Fields that do not apply are empty.
type Subject struct {
	User      string
	App       AppID
	Attempt   AttemptID
	Container ContainerID
	Node      NodeID
}

// New makes an event. The fact is one of the messages in Event's body.
func New(actor string, about Subject, fact proto.Message) *Event {
	event := &Event{
		Actor: actor, User: about.User, App: about.App,
		Attempt: about.Attempt, Container: about.Container, Node: about.Node,
	}
	if grant, ok := fact.(*ContainerAllocated); ok { // These come by the thousand, and reflection is slow.
		event.Body = &Event_ContainerAllocated{grant}
		return event
	}
	body := fact.ProtoReflect()
	event.ProtoReflect().Set(bodyFields()[body.Descriptor().FullName()], protoreflect.ValueOfMessage(body))
	return event
}

// Fact returns the event's body, or nil if this release does not know its type.
func (e *Event) Fact() proto.Message {
	field := e.ProtoReflect().WhichOneof(bodyOneof())
	if field == nil {
		return nil
	}
	return e.ProtoReflect().Get(field).Message().Interface()
}

// Type names the kind of event, such as APP_SUBMITTED.
func (e *Event) Type() string {
	field := e.ProtoReflect().WhichOneof(bodyOneof())
	if field == nil {
		return "UNKNOWN"
	}
	return typeNames()[field.Number()]
}

// Types lists every event type, sorted.
func Types() []string {
	return slices.Sorted(maps.Values(typeNames()))
}

// Encode returns the bytes for the archive and, apart from them, the secret.
func (e *Event) Encode() (public, secret []byte, err error) {
	if e.Secret != nil {
		if secret, err = proto.Marshal(e.Secret); err != nil {
			return nil, nil, errors.Wrapf(err, "encode the launch context of %s", e.App)
		}
		e = proto.CloneOf(e)
		e.Secret = nil
	}
	// Maps are written in order, so that a simulated run gives the same bytes each time.
	public, err = proto.MarshalOptions{Deterministic: true}.Marshal(e)
	return public, secret, errors.Wrapf(err, "encode %T", e.Body)
}

// Decode reverses Encode. The secret is nil for an event from the archive.
func Decode(public, secret []byte) (*Event, error) {
	event := &Event{}
	if err := proto.Unmarshal(public, event); err != nil {
		return nil, errors.Wrap(err, "decode an event")
	}
	if len(secret) > 0 {
		event.Secret = &LaunchContext{}
		if err := proto.Unmarshal(secret, event.Secret); err != nil {
			return nil, errors.Wrapf(err, "decode the launch context of %s", event.App)
		}
	}
	return event, nil
}

// Time is when a batch of events was decided.
type Time struct {
	// WallMs is Unix time, for people. It never goes back.
	WallMs int64
	// ClusterMs is for deadlines. It stands still while there is no leader.
	ClusterMs int64
}
