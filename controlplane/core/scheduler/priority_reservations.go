package scheduler

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// Victims end one by one, and whoever took the room of the first would have to be preempted in turn, for ever.
// So an ask's reservations have priority while it waits only for containers that are stopping or have notice, if it
// completes a gang, or its queue is underserved or has applications that preempt each other. They then hold beneath
// each maximum too, and even against a gang that lacks tasks. That cannot deadlock, as nothing that they wait for
// needs more room in order to end.

// priorityReservation is such an ask, and all the room that it has reserved.
type priorityReservation struct {
	*request
	room *events.Resource
	// forGuarantee puts it before the others.
	forGuarantee bool
}

// priorityReservations is worked out once. A pass that uses one up is followed by another, which works it out again.
func (p *partition) priorityReservations() []priorityReservation {
	if p.prioritizedKnown {
		return p.prioritized
	}
	p.prioritizedKnown = true
	var leaving heldRoom
	seen := map[askName]bool{}
	for reservation := range p.s.Reservations(p.label) {
		held := reservation.Ask
		if seen[nameOf(held)] {
			continue
		}
		seen[nameOf(held)] = true
		app, ask := p.s.App(held.App), p.s.Ask(held.Attempt, held.Priority, held.RequestID)
		if ask == nil {
			continue
		}
		want := p.request(app, ask)
		underserved := p.underserved(app.Queue, ask.Resource)
		if !underserved && !want.completesGang() && !p.preemptsWithin(app.Queue) {
			continue
		}
		if leaving == nil {
			leaving = p.leaving()
		}
		if want.fitsWithout(leaving) {
			room := want.reserved().Max(want.size())
			p.prioritized = append(p.prioritized, priorityReservation{want, room, underserved})
		}
	}
	return p.prioritized
}

func (p *partition) priorityOf(ask *projections.Ask) *priorityReservation {
	for _, made := range p.priorityReservations() {
		if nameOf(made.ask) == nameOf(ask) {
			return &made
		}
	}
	return nil
}

// leaving is the room of the containers that are stopping or have notice.
func (p *partition) leaving() heldRoom {
	var containers []*projections.Container
	for container := range p.s.Stopping() {
		if container.Label == p.label {
			containers = append(containers, container)
		}
	}
	for container := range p.s.Noticed() {
		if container.Label == p.label && container.Stop == nil {
			containers = append(containers, container)
		}
	}
	held := heldRoom{}
	held.add(containers, +1)
	return held
}

func (r *request) reserved() (room *events.Resource) {
	for reservation := range r.s.ReservationsFor(r.ask) {
		room = room.Plus(reservation.Room())
	}
	return room
}

// fitsWithout reports whether the ask could be granted once these containers had ended: on a node that it has
// reserved, or if it is a gang on any.
func (r *request) fitsWithout(gone heldRoom) bool {
	for queue := range projections.Lineage(r.app.Queue) {
		if b := r.bounds(queue); b.capped && !r.size().FitsIn(b.maximum.Minus(r.usage(queue).Used).Plus(gone[queue])) {
			return false
		}
	}
	left := r.ask.Batch()
	completes := func(node *projections.Node) bool {
		room := node.Free().Plus(gone[node.ID])
		if other := r.s.ReservationOn(node.ID); other != nil && !other.For(r.ask) {
			room = room.Minus(other.Room())
		}
		if count := room.Holds(r.ask.Resource); count > 0 && r.mayUse(node) {
			left -= count
		}
		return left <= 0
	}
	if r.ask.Gang {
		return r.anyNode(completes)
	}
	for reservation := range r.s.ReservationsFor(r.ask) {
		if completes(r.s.Node(reservation.Node)) {
			return true
		}
	}
	return false
}

// priorityLimit is set if a grant would take room beneath a maximum that other asks have reserved.
// Those of one rank do not bind each other, or two might wait for ever.
func (r *request) priorityLimit() *limit {
	for queue := range projections.Lineage(r.app.Queue) {
		b := r.bounds(queue)
		if !b.capped {
			continue
		}
		var kept *events.Resource
		used := r.usage(queue).Used
		own := r.priorityOf(r.ask)
		for _, made := range r.priorityReservations() {
			if !projections.Within(made.app.Queue, queue) || own != nil && (own.forGuarantee || !made.forGuarantee) {
				continue
			}
			kept = kept.Plus(made.room)
			if !r.size().FitsIn(b.maximum.Minus(used).Minus(kept)) {
				return because("QUEUE_RESERVED",
					"queue %s holds %s of its maximum of %s (%s), and %s is reserved for %s",
					projections.QueueName(queue), used, b.maximum, r.shareSetting(queue, "maximum-capacity"), made.room, made.app.ID)
			}
		}
	}
	return nil
}
