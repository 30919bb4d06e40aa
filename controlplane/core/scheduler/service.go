package scheduler

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// spreads reports whether the ask is for a service's task, and free to go anywhere.
func (r *request) spreads() bool {
	return r.app.Service != nil && !r.ask.AM && !r.ask.Gang && len(r.ask.Hosts)+len(r.ask.Racks) == 0
}

// spread returns, of the nodes with room, the one with the fewest of the service's tasks, so that the loss of a node
// costs it the least. The first node is one that has room. If the ask has reserved that, it takes it.
func (r *request) spread(first *projections.Node) *projections.Node {
	if r.s.ReservationOn(first.ID).For(r.ask) {
		return first
	}
	tasks := map[events.NodeID]int{}
	for container := range r.s.ContainersOf(r.app.ID) {
		if !container.Master && container.Stop == nil {
			tasks[container.Node]++
		}
	}
	best := first
	for node := range r.candidates() {
		if tasks[best.ID] == 0 {
			break
		}
		if tasks[node.ID] < tasks[best.ID] && r.holds(node) > 0 && r.mayUse(node) {
			best = node
		}
	}
	return best
}

// amBackoff holds back the next attempt of a service whose last ones failed in quick succession.
func amBackoff(s *projections.State, app *projections.App) *limit {
	if s.Now.ClusterMs >= app.BackoffUntil {
		return nil
	}
	return because("AM_BACKOFF", "the last ones failed in quick succession, so it waits a few seconds")
}
