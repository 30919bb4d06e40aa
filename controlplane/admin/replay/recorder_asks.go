package replay

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
)

// recordedAsk is an ask that is open in history.
type recordedAsk struct {
	ask     *ask
	shape   *events.Ask
	waiting spans
}

// asksUpdated makes a step of the differences, since an ask's new count includes what the scheduler has yet to grant.
func (r *recorder) asksUpdated(app *recordedApp, update *events.AsksUpdated) {
	if app.lastAsk == 0 {
		app.startupMs = r.nowMs - app.startedMs
	}
	next := &step{blacklisted: update.BlacklistAdditions, unblacklisted: update.BlacklistRemovals}
	for _, shape := range update.Asks {
		name := askName{shape.Priority, shape.RequestId}
		open := app.asks[name]
		if open != nil && !sameContainers(open.shape, shape) {
			next.withdrawn = append(next.withdrawn, r.withdraw(app, open.waiting.list)...)
			open = nil
		}
		if open == nil {
			app.lastAsk++
			open = &recordedAsk{ask: &ask{id: app.lastAsk}, shape: shape}
			app.asks[name] = open
		}
		if fewer := open.waiting.count - shape.Count; fewer > 0 {
			next.withdrawn = append(next.withdrawn, r.withdraw(app, open.waiting.takeLast(fewer))...)
		}
		again := app.takeLost(shape.Resource, shape.Count-open.waiting.count)
		app.noteReasks(again, open.ask, shape, r.nowMs)
		open.waiting.push(again...)
		if more := shape.Count - open.waiting.count; more > 0 {
			added := &request{ask: open.ask, shape: shape, count: more, kept: more, askedMs: r.nowMs}
			open.waiting.push(span{added, 0, more})
			next.requests = append(next.requests, added)
		}
		if shape.Count == 0 {
			delete(app.asks, name)
		}
	}
	if len(next.requests)+len(next.withdrawn)+len(next.blacklisted)+len(next.unblacklisted) > 0 {
		r.addStep(app, next)
	}
}

func sameContainers(a, b *events.Ask) bool {
	return a.Label == b.Label && a.Gang == b.Gang && proto.Equal(a.Resource, b.Resource)
}

// withdraw accounts for tasks that are no longer wanted, and returns those that never ran. The others have ended.
func (r *recorder) withdraw(app *recordedApp, unwanted []span) (neverRan []span) {
	for _, tasks := range unwanted {
		request := tasks.request
		for ; tasks.from < min(tasks.to, request.granted); tasks.from++ {
			r.endTask(app, request.task(tasks.from), 0)
		}
		if tasks.from == tasks.to {
			continue
		}
		request.kept = min(request.kept, tasks.from)
		request.wantedMs = r.nowMs - request.askedMs
		for _, t := range request.made(tasks) {
			r.sim.timeRun(t)
		}
		neverRan = append(neverRan, tasks)
	}
	return neverRan
}

// made returns those of some tasks that have had a grant, in history or in the simulation.
func (r *request) made(tasks span) []*task {
	made := int64(len(r.tasks))
	return r.tasks[min(tasks.from, made):min(tasks.to, made)]
}

// takeWaiting returns the task that a grant is for, or nil if history lacks its ask.
func (app *recordedApp) takeWaiting(name askName) *task {
	open := app.asks[name]
	if open == nil {
		return nil
	}
	t := open.waiting.next()
	t.request.granted = max(t.request.granted, t.index+1)
	if open.waiting.count == 0 {
		delete(app.asks, name)
	}
	return t
}

func (app *recordedApp) lose(t *task, ranMs int64) {
	t.cut(ranMs)
	app.addLost(t.span())
}

func (app *recordedApp) addLost(tasks span) {
	if app.lost == nil {
		app.lost = map[string]*spans{}
	}
	size := tasks.request.shape.Resource.Describe()
	if app.lost[size] == nil {
		app.lost[size] = &spans{}
	}
	app.lost[size].push(tasks)
}

// takeLost returns the tasks that a rise of an ask runs again. They are no new demand, but the old scheduler's doing.
// Only the size must match, as MapReduce asks again at another priority.
func (app *recordedApp) takeLost(resource *events.Resource, most int64) []span {
	if len(app.lost) == 0 {
		return nil
	}
	size := resource.Describe()
	lost := app.lost[size]
	if lost == nil {
		return nil
	}
	taken := lost.takeFirst(most)
	if lost.count == 0 {
		delete(app.lost, size)
	}
	return taken
}

func (app *recordedApp) dropAsks() {
	byAge := func(a, b *recordedAsk) int { return cmp.Compare(a.ask.id, b.ask.id) }
	for _, open := range slices.SortedFunc(maps.Values(app.asks), byAge) {
		for _, tasks := range open.waiting.list {
			app.addLost(tasks)
		}
	}
	clear(app.asks)
}
