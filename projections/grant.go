package projections

import (
	"maps"

	"github.com/bobbin-rm/bobbin/events"
)

// filled is the asks that grants close, and the containers that are then no longer wanted.
type filled struct {
	label  string
	asks   int
	wanted int64
}

// grant applies a run of grants for one ask, of which the first has s.Seq. The result is as if they had
// come one by one, but the attempt, the ask and the owner's totals are written once.
func (s *State) grant(run ...*events.Event) {
	first := run[0].GetContainerAllocated()
	ask := *s.Ask(run[0].Attempt, first.Priority, first.RequestId)
	attempt := s.attempts.Update(ask.Attempt, func(a *Attempt) { a.Granted += int64(len(run)) })
	queue := s.apps.Must(attempt.App).Queue
	recipient := s.recipient(attempt.App, attempt.ID)
	var container *Container
	for i, event := range run {
		if i > 0 {
			s.Seq++
		}
		node := s.nodes.Must(event.Node)
		container = &Container{}
		must(container.Apply(event, s.Seq, s.Now))
		container.Registration, container.Label, container.Queue = node.Declared.Registration, node.Label, queue
		// It shares the strings of the other records, so the event's can be collected.
		container.Attempt, container.App, container.User = attempt.ID, attempt.App, attempt.User
		container.Node = node.ID
		s.containers.Put(container)
		s.fillAsk(&ask, node, first.NonExclusive)
		s.countOnNode(container, +1)
		if recipient != nil {
			s.updates.Put(&ContainerUpdate{Attempt: recipient.ID, Seq: s.Seq, Container: container})
		}
	}
	done := filled{label: ask.Label, wanted: int64(len(run))}
	if ask.Count > 0 {
		s.asks.Put(&ask)
	} else {
		s.asks.Remove(&ask)
		done.asks = 1
	}
	s.countForOwner(container, len(run), done)
}

// runLength returns how many events at the start are grants of one size for one ask, or else 1.
func runLength(batch []*events.Event) int {
	n := 1
	for n < len(batch) && sameGrant(batch[0], batch[n]) {
		n++
	}
	return n
}

func sameGrant(first, next *events.Event) bool {
	a, b := first.GetContainerAllocated(), next.GetContainerAllocated()
	if a == nil || b == nil || a.NonExclusive || b.NonExclusive { // Those may count towards different labels.
		return false
	}
	sameAsk := first.Attempt == next.Attempt && a.Priority == b.Priority && a.RequestId == b.RequestId
	return sameAsk && a.Master == b.Master && sameSize(a.Resource, b.Resource)
}

func sameSize(a, b *events.Resource) bool {
	return a.GetMemoryMib() == b.GetMemoryMib() && a.GetVcores() == b.GetVcores() && maps.Equal(a.GetNamed(), b.GetNamed())
}
