package replay

import (
	"github.com/bobbin-rm/bobbin/events"
)

// meter measures each queue from events, whether they are history's or the simulation's.
type meter struct {
	sinceMs, untilMs, nowMs int64
	// opening says that the grants are of containers that were running already, and so have not waited.
	opening bool
	queues  map[string]*tally
	apps    map[events.AppID]*meteredApp
}

// tally is what has been measured of a queue.
type tally struct {
	apps, containers, preemptions int64
	appWaits, containerWaits      histogram
	// Its containers hold used, and have held the rest up to accruedMs.
	used                       *events.Resource
	memoryMs, vcoreMs          float64
	accruedMs, waitingAtTheEnd int64
}

type meteredApp struct {
	queue          *tally
	submittedMs    int64
	started, ended bool
	// awaited counts the applications that it waits for. That wait is not of its queue's making.
	awaited    int
	asks       map[askName]*line
	containers map[events.ContainerID]*events.Resource
}

// line is the containers that an ask waits for, oldest first.
type line struct {
	waits []wait
	count int64
}

type wait struct{ sinceMs, count int64 }

func newMeter(sinceMs, untilMs int64) *meter {
	return &meter{sinceMs: sinceMs, untilMs: untilMs, queues: map[string]*tally{}, apps: map[events.AppID]*meteredApp{}}
}

func (m *meter) queue(path string) *tally {
	if m.queues[path] == nil {
		m.queues[path] = &tally{}
	}
	return m.queues[path]
}

func (m *meter) observe(event *events.Event, atMs int64) {
	if atMs >= m.untilMs {
		return
	}
	m.nowMs = atMs
	if spec := event.GetAppSubmitted(); spec != nil {
		m.queue(spec.Queue).apps++
		m.apps[event.App] = &meteredApp{
			queue: m.queue(spec.Queue), submittedMs: atMs, started: spec.Unmanaged,
			asks: map[askName]*line{}, containers: map[events.ContainerID]*events.Resource{},
			awaited: m.countLive(spec.After),
		}
	}
	if app := m.apps[event.App]; app != nil {
		m.observeOf(app, event)
		if app.ended && len(app.containers) == 0 {
			delete(m.apps, event.App)
		}
	}
}

func (m *meter) countLive(ids []events.AppID) (live int) {
	for _, id := range ids {
		if app := m.apps[id]; app != nil && !app.ended {
			live++
		}
	}
	return live
}

func (m *meter) observeOf(app *meteredApp, event *events.Event) {
	switch body := event.Body.(type) {
	case *events.Event_DependencyMet:
		app.awaited--
		app.submittedMs = m.nowMs
	case *events.Event_AsksUpdated:
		for _, ask := range body.AsksUpdated.Asks {
			app.setAsk(askName{ask.Priority, ask.RequestId}, ask.Count, m.nowMs)
		}
	case *events.Event_ContainerAllocated:
		m.granted(app, body.ContainerAllocated)
		m.hold(app, event.Container, body.ContainerAllocated.Resource)
	case *events.Event_ContainerResized:
		m.hold(app, event.Container, body.ContainerResized.Resource)
	case *events.Event_ContainerCompleted:
		m.hold(app, event.Container, nil)
		if body.ContainerCompleted.ExitStatus == events.ExitPreempted {
			app.queue.preemptions++
		}
	case *events.Event_AppMoved:
		m.move(app, m.queue(body.AppMoved.Queue))
	case *events.Event_AttemptFailed:
		clear(app.asks)
	case *events.Event_AppKilled:
		app.giveUp(m.nowMs)
		app.ended = true
	case *events.Event_AppFinished, *events.Event_AppFailed:
		app.ended = true
	}
}

// move counts an application in each queue that it was in during the period.
func (m *meter) move(app *meteredApp, to *tally) {
	for _, size := range app.containers {
		app.queue.hold(size, -1, m.nowMs)
		to.hold(size, +1, m.nowMs)
	}
	if m.opening {
		app.queue.apps--
	}
	to.apps++
	app.queue = to
}

func (m *meter) granted(app *meteredApp, grant *events.ContainerAllocated) {
	app.queue.containers++
	if grant.Master {
		if !app.started && !m.opening {
			app.queue.appWaits.add(m.nowMs-app.submittedMs, 1)
		}
		app.started = true
		return
	}
	name := askName{grant.Priority, grant.RequestId}
	open := app.asks[name]
	if open == nil {
		return
	}
	if !m.opening {
		app.queue.containerWaits.add(m.nowMs-open.waits[0].sinceMs, 1)
	}
	open.count--
	open.waits[0].count--
	if open.waits[0].count == 0 {
		open.waits = open.waits[1:]
	}
	if open.count == 0 {
		delete(app.asks, name)
	}
}

// hold gives a container its size, or with nil ends it.
func (m *meter) hold(app *meteredApp, id events.ContainerID, size *events.Resource) {
	if old := app.containers[id]; old != nil {
		app.queue.hold(old, -1, m.nowMs)
		delete(app.containers, id)
	}
	if size != nil {
		app.queue.hold(size, +1, m.nowMs)
		app.containers[id] = size
	}
}

func (t *tally) hold(size *events.Resource, sign, nowMs int64) {
	elapsedMs := float64(nowMs - t.accruedMs)
	t.memoryMs += elapsedMs * float64(t.used.GetMemoryMib())
	t.vcoreMs += elapsedMs * float64(t.used.GetVcores())
	t.accruedMs = nowMs
	t.used = t.used.PlusTimes(size, sign)
}

// setAsk takes the newest containers off an ask that falls.
func (app *meteredApp) setAsk(name askName, count, nowMs int64) {
	if count == 0 {
		delete(app.asks, name)
		return
	}
	if app.asks[name] == nil {
		app.asks[name] = &line{}
	}
	open := app.asks[name]
	for open.count > count {
		last := open.waits[len(open.waits)-1]
		open.waits = open.waits[:len(open.waits)-1]
		open.count -= last.count
		nowMs = last.sinceMs // What is left of these has waited as long.
	}
	if open.count < count {
		open.waits = append(open.waits, wait{nowMs, count - open.count})
		open.count = count
	}
}

// giveUp counts the waits that are not over, or a queue that is starved would seem to have none.
func (app *meteredApp) giveUp(nowMs int64) (waiting int64) {
	// One that ends as it is submitted came after an application that had failed.
	heldBack := app.awaited > 0 || nowMs == app.submittedMs
	if !app.started && !heldBack {
		app.queue.appWaits.add(nowMs-app.submittedMs, 1)
		waiting++
	}
	for _, open := range app.asks {
		for _, w := range open.waits {
			app.queue.containerWaits.add(nowMs-w.sinceMs, w.count)
		}
		waiting += open.count
	}
	return waiting
}

// close ends the period.
func (m *meter) close() {
	for _, app := range m.apps {
		if !app.ended {
			app.queue.waitingAtTheEnd += app.giveUp(m.untilMs)
		}
	}
	for _, queue := range m.queues {
		queue.hold(nil, 0, m.untilMs)
	}
}
