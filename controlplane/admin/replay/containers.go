package replay

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// run is a task in a container of the simulation.
type run struct {
	task      *task
	container events.ContainerID
	grantedMs int64
	// preemption is set once it is preempted.
	preemption *preemption
}

// hear has the nodes, the launcher and the ApplicationMasters react to an event of the simulation.
func (s *simulation) hear(event *events.Event) {
	m := s.masters[event.App]
	if m == nil {
		return
	}
	switch body := event.Body.(type) {
	case *events.Event_LaunchRequested, *events.Event_AttemptLeftToClient:
		m.start(event.Attempt)
	case *events.Event_ContainerAllocated:
		if !body.ContainerAllocated.Master {
			m.granted(event.Container, m.asks[body.ContainerAllocated.RequestId])
		}
	case *events.Event_ContainerStopRequested:
		m.stop(event.Container, body.ContainerStopRequested.ExitStatus)
	case *events.Event_ContainerCompleted:
		if ended := s.runs[event.Container]; ended != nil {
			m.completed(ended, body.ContainerCompleted.ExitStatus)
		}
	case *events.Event_CleanupRequested:
		must(s.batch.RecordLauncherOutcome(s.state.LauncherWork(projections.Cleanup, event.Attempt), nil))
	case *events.Event_AppFinished, *events.Event_AppFailed, *events.Event_AppKilled:
		m.over, m.steps = true, nil
	case *events.Event_AppRetired:
		delete(s.masters, m.id)
	}
}

func (m *master) granted(id events.ContainerID, answered *ask) {
	s := m.sim
	t := answered.waiting.next()
	m.forgetIfMet(answered)
	if answered.waiting.count > 0 && len(answered.shape.Hosts) > 0 { // A grant on one of its hosts begins a new wait.
		s.awaitLocality()
	}
	m.news++
	t.run = &run{task: t, container: id, grantedMs: s.nowMs}
	s.runs[id] = t.run
	s.timeRun(t)
	// Only a started container outlives its attempt. To any other rule the start makes no difference.
	if m.spec.KeepContainers {
		s.reportStart(id)
	}
}

// timeRun has a running task end when it has had its time, once history has told how long that is.
func (s *simulation) timeRun(t *task) {
	if runMs, known := t.runMs(); known && t.run != nil {
		id := t.run.container
		s.inTurn(t.run.grantedMs+runMs-s.pace.earlyMs(), t.endTurn, func() { s.exit(id, 0) })
	}
}

// completed has a task that was cut short run again.
func (m *master) completed(ended *run, exitStatus int32) {
	s, t := m.sim, ended.task
	delete(s.runs, ended.container)
	t.run = nil
	m.news++
	m.wake()
	switch {
	case t.withdrawn():
	case exitStatus != 0:
		t.doneMs += s.nowMs - ended.grantedMs
		m.wantAgain(t, ended.preemption)
	default:
		// A step whose tasks had ended before keeps its time.
		if len(m.steps) == 0 || m.ends < m.steps[0].ends {
			m.anchorMs = s.nowMs
		}
		m.ends++
	}
}
