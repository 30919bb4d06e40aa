package replay

import (
	"cmp"

	"github.com/bobbin-rm/bobbin/events"
)

// A container that is preempted again takes the times that it took in history. Means would do for the
// container itself, but a few milliseconds decide who gets its room, and all that follows from that.

// preemption is how long a preempted task took to stop, and its ApplicationMaster then took to ask for it again.
type preemption struct {
	stopMs, reaskMs int64
	turn            turn
	// shape has the hosts and racks that its ask then named.
	shape *events.Ask
}

func (r *recorder) notePreemption(app *recordedApp, container *recordedContainer) {
	times := &preemption{stopMs: r.nowMs - cmp.Or(container.stoppedMs, r.nowMs), turn: r.sim.timers.nextTurn()}
	switch t := container.task; {
	case container.master:
		app.masterPreemptions = append(app.masterPreemptions, times)
	case t != nil:
		t.preemptions = append(t.preemptions, times)
		app.preempted[t] = r.nowMs
	}
}

func (app *recordedApp) noteReasks(again []span, raised *ask, shape *events.Ask, nowMs int64) {
	for _, tasks := range again {
		for _, t := range tasks.request.made(tasks) {
			preemptedMs, ok := app.preempted[t]
			if !ok || len(t.preemptions) == 0 {
				continue
			}
			delete(app.preempted, t)
			times := t.preemptions[len(t.preemptions)-1]
			times.reaskMs = nowMs - preemptedMs
			app.reasks.add(times.reaskMs)
			if raised == t.request.ask {
				times.shape = shape
			}
		}
	}
}

// stop has a container end as it was told to.
func (m *master) stop(id events.ContainerID, exitStatus int32) {
	s := m.sim
	times := &preemption{stopMs: m.stops.or(s.stops.or(0)), reaskMs: m.reasks.or(0), turn: s.timers.nextTurn()}
	switch victim := s.runs[id]; {
	case exitStatus != events.ExitPreempted:
	case victim == nil:
		times = takeNext(&m.masterPreemptions, times)
	default:
		times = takeNext(&victim.task.preemptions, times)
		victim.preemption = times
	}
	s.inTurn(s.nowMs+times.stopMs, times.turn, func() { s.exit(id, exitStatus) })
}

func takeNext(recorded *[]*preemption, fallback *preemption) *preemption {
	if len(*recorded) == 0 {
		return fallback
	}
	next := (*recorded)[0]
	*recorded = dropFirst(*recorded)
	return next
}

// wantAgain is for a task that was cut short. It has no times unless it was preempted.
func (m *master) wantAgain(t *task, times *preemption) {
	if times == nil {
		m.want(t.span())
		return
	}
	m.sim.at(m.sim.nowMs+times.reaskMs, func() {
		t.request.ask.shape = cmp.Or(times.shape, t.request.ask.shape)
		m.want(t.span())
		m.wake()
	})
}
