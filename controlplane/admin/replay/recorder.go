package replay

import (
	"maps"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// recorder turns history into demand, and tells the simulation of it.
type recorder struct {
	sim   *simulation
	meter *meter
	// nowMs is the time of the last event.
	nowMs int64
	apps  map[events.AppID]*recordedApp
	// nodes has had only the nodes' events. silentMs is for how long the last node to leave had been silent.
	nodes    *projections.State
	silentMs int64
	gaps     gaps
}

// gaps counts what a replay cannot be true to.
type gaps struct{ prunedApps, oldApps, manyGroups, resizes, reloads int }

// recordedApp is where an application stands in history.
type recordedApp struct {
	*job
	asks    map[askName]*recordedAsk
	lastAsk int64
	// lost has the tasks that were cut short or left without an attempt, by size, until they are asked for again.
	lost       map[string]*spans
	containers map[events.ContainerID]*recordedContainer
	// preempted has the times at which this attempt lost the tasks that it has yet to ask for again.
	preempted map[*task]int64
	// So many tasks have ended. The next step's delay counts from anchorMs.
	ends, anchorMs     int64
	startedMs, endedMs int64
	started            bool
}

type recordedContainer struct {
	// task is nil for an ApplicationMaster, and once the task has been accounted for.
	task                 *task
	master               bool
	grantedMs, stoppedMs int64
}

func newRecorder(sim *simulation) *recorder {
	return &recorder{
		sim: sim, meter: newMeter(sim.sinceMs, sim.untilMs), nowMs: sim.sinceMs,
		apps: map[events.AppID]*recordedApp{}, nodes: projections.New(),
	}
}

func (r *recorder) record(event *events.Event, atMs int64) error {
	r.nowMs = max(r.nowMs, atMs)
	r.meter.observe(event, r.nowMs)
	switch app := r.apps[event.App]; {
	case event.GetAppSubmitted() != nil:
		r.submitted(event)
	case app != nil:
		r.recordOfApp(app, event)
		r.recordOfContainer(app, event)
		if app.endedMs != 0 && len(app.containers) == 0 {
			delete(r.apps, app.id)
		}
	case event.App == "" && event.Node != "":
		return r.recordOfNode(event)
	case event.GetQueuesLoaded() != nil || event.GetSettingsLoaded() != nil:
		r.countGap(&r.gaps.reloads)
	}
	return nil
}

func (r *recorder) countGap(count *int) {
	if r.nowMs < r.sim.untilMs {
		*count++
	}
}

func (r *recorder) submitted(event *events.Event) {
	j := &job{id: event.App, user: event.User, spec: event.GetAppSubmitted()}
	r.apps[j.id] = &recordedApp{
		job: j, anchorMs: r.nowMs, startedMs: r.nowMs,
		asks: map[askName]*recordedAsk{}, containers: map[events.ContainerID]*recordedContainer{},
		preempted: map[*task]int64{},
	}
	switch {
	case j.spec.Submission == nil:
		r.countGap(&r.gaps.oldApps)
	case j.spec.Submission.MoreGroups:
		r.countGap(&r.gaps.manyGroups)
	}
	r.sim.at(r.nowMs, func() { r.sim.submit(j) })
}

func (r *recorder) recordOfApp(app *recordedApp, event *events.Event) {
	switch body := event.Body.(type) {
	case *events.Event_AttemptLeftToClient:
		r.started(app)
	case *events.Event_AsksUpdated:
		r.asksUpdated(app, body.AsksUpdated)
	case *events.Event_AttemptFailed:
		r.attemptFailed(app, body.AttemptFailed)
	case *events.Event_AppFinished:
		r.finished(app, body.AppFinished.FinalStatus == events.FinalSucceeded)
	case *events.Event_AppFailed:
		r.finished(app, false)
		if len(app.spec.After) > 0 && !app.started {
			// What it waited for may have failed before the period.
			r.sim.at(r.nowMs, func() { r.sim.failIfFree(app.id) })
		}
	case *events.Event_AppKilled:
		app.endedMs = r.nowMs
		app.takeRunning(func(*task, int64) {}, r.nowMs) // How long they would have run is not known.
		r.sim.at(r.nowMs, func() { r.sim.change(event) })
	case *events.Event_AppMoved, *events.Event_AppPriorityChanged, *events.Event_AppLifetimeChanged:
		r.sim.at(r.nowMs, func() { r.sim.change(event) })
	}
}

func (r *recorder) recordOfContainer(app *recordedApp, event *events.Event) {
	switch body := event.Body.(type) {
	case *events.Event_ContainerAllocated:
		r.granted(app, event)
	case *events.Event_PreemptionNoticed:
		r.sim.rounds.record(r.nowMs)
	case *events.Event_ContainerStopRequested:
		if container := app.containers[event.Container]; container != nil {
			container.stoppedMs = r.nowMs
		}
		if body.ContainerStopRequested.ExitStatus == events.ExitPreempted {
			r.sim.rounds.record(r.nowMs)
		}
	case *events.Event_ContainerResized:
		r.countGap(&r.gaps.resizes)
	case *events.Event_ContainerCompleted:
		if container := app.containers[event.Container]; container != nil {
			r.completed(app, container, event)
			delete(app.containers, event.Container)
		}
	}
}

func (r *recorder) started(app *recordedApp) {
	app.started = true
	app.startedMs, app.anchorMs = r.nowMs, r.nowMs
}

func (r *recorder) addStep(app *recordedApp, next *step) {
	next.ends = app.ends
	next.turn = r.sim.timers.nextTurn()
	next.delayMs = r.nowMs - app.anchorMs
	app.anchorMs = r.nowMs
	if !app.over {
		app.steps = append(app.steps, next)
		r.sim.stepAdded(app.job)
	}
}

func (r *recorder) granted(app *recordedApp, event *events.Event) {
	grant := event.GetContainerAllocated()
	r.sim.timers.last.grants++
	container := &recordedContainer{master: grant.Master, grantedMs: r.nowMs}
	app.containers[event.Container] = container
	if grant.Master {
		r.started(app)
	} else {
		container.task = app.takeWaiting(askName{grant.Priority, grant.RequestId})
	}
	if r.meter.opening {
		r.sim.running = append(r.sim.running, runningContainer{event, container.task})
	}
}

func (r *recorder) completed(app *recordedApp, container *recordedContainer, event *events.Event) {
	node := r.nodes.Node(event.Node)
	lostWithNode := node != nil && !node.Active()
	if container.stoppedMs != 0 && !lostWithNode {
		app.stops.add(r.nowMs - container.stoppedMs)
		r.sim.stops.add(r.nowMs - container.stoppedMs)
	}
	preempted := event.GetContainerCompleted().ExitStatus == events.ExitPreempted
	if preempted && !lostWithNode {
		r.notePreemption(app, container)
	}
	switch ranMs := r.nowMs - container.grantedMs; {
	case container.master && app.endedMs != 0:
		app.exitMs = r.nowMs - app.endedMs
		app.exitTurn = r.sim.timers.nextTurn()
	case container.task == nil:
	case lostWithNode:
		app.lose(container.task, max(ranMs-r.silentMs, 0))
	case preempted:
		app.lose(container.task, ranMs)
	default:
		r.endTask(app, container.task, ranMs)
		app.anchorMs = r.nowMs
	}
}

func (r *recorder) endTask(app *recordedApp, t *task, ranMs int64) {
	t.end(ranMs)
	t.endTurn = r.sim.timers.nextTurn()
	if !t.withdrawn() {
		app.ends++
	}
	r.sim.timeRun(t)
}

// attemptFailed leaves all unfinished work for the next attempt to ask for.
func (r *recorder) attemptFailed(app *recordedApp, failure *events.AttemptFailed) {
	if failure.Counted {
		r.addStep(app, &step{crash: true})
	}
	if !app.spec.KeepContainers {
		app.takeRunning(app.lose, r.nowMs)
	}
	app.dropAsks()
	clear(app.preempted)
}

// finished takes the tasks that were still running as work that the application needed, as Spark's executors are.
func (r *recorder) finished(app *recordedApp, succeeded bool) {
	app.endedMs = r.nowMs
	app.takeRunning(func(t *task, ranMs int64) {
		r.endTask(app, t, ranMs)
		app.anchorMs = r.nowMs
	}, r.nowMs)
	app.dropAsks()
	for _, size := range slices.Sorted(maps.Keys(app.lost)) {
		r.withdraw(app, app.lost[size].list)
	}
	r.addStep(app, &step{finish: true, succeeded: succeeded})
}

// takeRunning parts the tasks from their containers, whose ends then say nothing of them.
func (app *recordedApp) takeRunning(take func(t *task, ranMs int64), nowMs int64) {
	for _, id := range slices.SortedFunc(maps.Keys(app.containers), events.CompareIDs) {
		if container := app.containers[id]; container.task != nil {
			take(container.task, nowMs-container.grantedMs)
			container.task = nil
		}
	}
}
