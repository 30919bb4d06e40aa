package scheduler

import (
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// The nodes of a non-exclusive label lend the room that its own asks leave to asks that have no label.
// As in YARN, every queue may have that room, no maximum or user limit holds on it, and nothing is preempted for it.

// lendIdleRoom comes last, so an ask gets here only if the nodes without a label had nothing for it.
func lendIdleRoom(s *projections.State, out Decisions, depth int) {
	for _, label := range s.Settings.GetNonExclusiveLabels() {
		if s.SmallestAsk("") == nil {
			return
		}
		p := newPass(newPartition(s, label), out)
		if p.exhausted("") {
			continue
		}
		newDemand(p.partition, depth).walk(p.findStarved)
		asks := newDemand(p.partition, depth)
		asks.askLabel = ""
		asks.walk(p.lend)
	}
}

// findStarved goes through the label's own asks, so that room is reserved for those that wait before any is lent.
func (p *pass) findStarved(app *projections.App, ask *projections.Ask) outcome {
	if p.out.Full() || len(p.starved) == maxStarved {
		return finished
	}
	return p.serve(app, ask)
}

func (p *pass) lend(app *projections.App, ask *projections.Ask) outcome {
	if p.out.Full() || p.exhausted(ask.Label) {
		return finished
	}
	if ask.AM && !p.s.Settings.NonExclusiveMasters {
		return pendingSkipped
	}
	if limit := p.applicationLimit(app, ask); limit != nil {
		return limit.outcome
	}
	want := p.request(app, ask)
	for slots := want.findRoom(); slots != nil; slots = want.findRoom() {
		if !p.reserveAhead(ask, slots) {
			return p.assign(ask, slots)
		}
	}
	return skipped
}

// lendersTo returns the labels whose nodes an ask may have besides its own.
func lendersTo(s *projections.State, ask *projections.Ask) []string {
	if ask.Label != "" || ask.AM && !s.Settings.GetNonExclusiveMasters() {
		return nil
	}
	return s.Settings.GetNonExclusiveLabels()
}

// idleRoomFor is what other labels could lend to tasks with this one.
func idleRoomFor(s *projections.State, label string) (room *events.Resource) {
	for _, lender := range lendersTo(s, &projections.Ask{Label: label}) {
		idle := s.Partition(lender).Capacity.Minus(s.Usage(lender, projections.RootQueue, "").Used)
		room = room.Plus(idle.Max(nil))
	}
	return room
}

// lends reports whether the partition's label is non-exclusive.
func (p *partition) lends() bool {
	return slices.Contains(p.s.Settings.GetNonExclusiveLabels(), p.label)
}

// mustMeet reports whether a need depends on these nodes: it has their label, or only the room that they lend fits it.
func (p *partition) mustMeet(need *projections.Need) bool {
	if need.Label != "" || !p.lends() {
		return need.Label == p.label
	}
	meets := func(other *partition) bool { return other.slotsBesideAMs(need.Size, need.Count) >= need.Count }
	own := newPartition(p.s, "")
	if meets(own) && times(need.Size, need.Count).FitsIn(own.bounds(need.Queue).maximum) {
		return false
	}
	return !slices.ContainsFunc(p.s.Settings.NonExclusiveLabels, func(label string) bool {
		return label != p.label && meets(newPartition(p.s, label))
	})
}

// explainLending says why these nodes lend the ask nothing.
func (r *request) explainLending() Reason {
	var open []*projections.Node
	for node := range r.s.NodesByTaskRoom(r.label) {
		if r.mayUse(node) {
			open = append(open, node)
		}
	}
	if len(open) == 0 {
		return Reason{}
	}
	reason := r.explainReservations(r.explainRoom(open), open)
	reason.Text = "the label " + r.label + " lends idle room, but " + reason.Text
	return reason
}
