package decide

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

const (
	// maxCulprits bounds the search in one step of one batch. The next batch goes on with it.
	maxCulprits = 8
	// suspensionMs is how long a step is left out after a panic that nothing explains.
	suspensionMs = 1000
	// retryEveryMs is how often all that was set aside is tried again.
	retryEveryMs = 60_000
)

// step is work that Close does on the leader's own account, so no request can be refused for a bug in it.
type step struct {
	name string
	run  func(*Batch)
	// schedules says that a panic can come from any application that the step has looked at.
	schedules bool
}

const scheduling = "scheduling"

var (
	deadlinesStep    = step{"deadlines", (*Batch).enforceDeadlines, false}
	dependenciesStep = step{"dependencies", (*Batch).resolveDependencies, false}
	scheduleStep     = step{scheduling, func(b *Batch) { b.scheduler.Schedule(b.state, decisions{b}) }, true}
	retireStep       = step{"retirement", (*Batch).retireApps, false}
	rebalanceStep    = step{"rebalancing", func(b *Batch) { b.scheduler.Rebalance(b.state, decisions{b}) }, true}
)

type suspension struct {
	bug     string
	untilMs int64
}

// runStep does the whole of a step, or the whole of it without the culprits of a bug, or none of it.
func (b *Batch) runStep(s step) {
	g := b.guard
	if g == nil {
		s.run(b)
		return
	}
	if last, ok := g.suspended[s.name]; ok {
		if b.state.Now.ClusterMs < last.untilMs {
			return
		}
		g.update(func() { delete(g.suspended, s.name) })
	}
	for range maxCulprits {
		b.enforcing = ""
		bug := b.try(func() { s.run(b) })
		if bug == nil || !b.isolate(s, errors.Wrap(bug, s.name)) {
			return
		}
	}
}

// isolate keeps a step away from whatever made it panic. If nothing explains that, it suspends the step.
func (b *Batch) isolate(s step, bug error) (explained bool) {
	g, culprit := b.guard, b.enforcing
	if s.schedules {
		culprit = b.bisect(s)
	} else if culprit != "" {
		g.overdue[culprit] = true
	}
	g.onBug(bug, culprit)
	if culprit == "" {
		g.update(func() { g.suspended[s.name] = suspension{describeBug(bug), b.state.Now.ClusterMs + suspensionMs} })
		return false
	}
	if app := b.state.App(culprit); app != nil {
		b.setAside(app, describeBug(bug))
	}
	return true
}

// bisect returns an application with which the step panics, and without which the older ones are served, or "".
// The one that was being served at the panic need not be it: the scheduler weighs each against the others.
func (b *Batch) bisect(s step) events.AppID {
	var suspects []events.AppID
	for app := range b.state.Apps("") {
		if (!app.Ended() || app.Containers > 0) && !b.isSetAside(app) {
			suspects = append(suspects, app.ID)
		}
	}
	defer func() { b.setAsideFrom = "" }()
	firstPanic := sort.Search(len(suspects), func(served int) bool {
		b.setAsideFrom = suspects[served]
		return b.trial(func() {
			b.releaseSetAside()
			s.run(b)
		}) != nil
	})
	if firstPanic == 0 {
		return ""
	}
	return suspects[firstPanic-1]
}

func (b *Batch) isSetAside(app *projections.App) bool {
	switch {
	case b.guard == nil:
		return app.SetAside != ""
	case app.ID == b.resuming:
		return false
	case b.setAsideFrom != "" && events.CompareIDs(app.ID, b.setAsideFrom) >= 0:
		return true
	}
	return app.SetAside != "" || b.guard.apps[app.ID] != ""
}

// setAside logs it if the cluster's version allows. Otherwise each leader finds the application for itself.
func (b *Batch) setAside(app *projections.App, bug string) {
	b.guard.update(func() { b.guard.apps[app.ID] = bug })
	fact := &events.AppSetAside{Diagnostics: bug}
	if app.SetAside == "" && !app.Ended() && b.mayLog(fact) {
		b.tryEmit(app, fact)
	}
	b.tryFor(app, b.releaseSetAside)
}

func (b *Batch) tryEmit(app *projections.App, fact proto.Message) {
	defer b.following(app.SubmittedSeq)()
	b.tryFor(app, func() { b.emit(app.Subject(), fact) })
}

// tryFor undoes a rule that panics, and blames the application.
func (b *Batch) tryFor(app *projections.App, rule func()) {
	if bug := b.try(rule); bug != nil {
		b.guard.onBug(bug, app.ID)
	}
}

// releaseSetAside frees the room that is reserved for applications that will not be given it.
func (b *Batch) releaseSetAside() {
	for node := range b.state.Nodes("") {
		reservation := b.state.ReservationOn(node.ID)
		if reservation == nil {
			continue
		}
		if app := b.state.App(reservation.Ask.App); b.isSetAside(app) {
			about := events.Subject{User: app.User, App: app.ID, Attempt: reservation.Ask.Attempt, Node: node.ID}
			b.emit(about, &events.ReservationReleased{})
		}
	}
}

// retrySetAside resumes the applications that no longer trip a bug, as after an upgrade or a change to the cluster.
func (b *Batch) retrySetAside() {
	g, now := b.guard, b.state.Now.ClusterMs
	if g == nil || b.Full() || now < max(g.retriedAt, b.state.TakeoverAt)+retryEveryMs {
		return
	}
	g.retriedAt = now
	g.update(func() {
		maps.DeleteFunc(g.apps, func(id events.AppID, _ string) bool { return b.state.AppOver(id) })
	})
	for _, app := range slices.Collect(b.state.Apps("")) {
		if !app.Ended() && b.isSetAside(app) {
			b.retry(app)
		}
	}
	clear(g.overdue)
}

func (b *Batch) retry(app *projections.App) {
	g := b.guard
	b.resuming = app.ID
	bug := b.trial(func() {
		for _, s := range []step{deadlinesStep, scheduleStep, rebalanceStep} {
			if _, suspended := g.suspended[s.name]; !suspended {
				s.run(b)
			}
		}
	})
	b.resuming = ""
	if bug != nil {
		g.onBug(bug, app.ID)
		b.setAside(app, cmp.Or(app.SetAside, g.apps[app.ID])) // The version may have risen.
		return
	}
	g.update(func() { delete(g.apps, app.ID) })
	if app.SetAside != "" {
		b.tryEmit(app, &events.AppResumed{})
	}
}

// enforce acts on one deadline of an application, node or token, unless that is known to trip a bug.
func (b *Batch) enforce(id string, act func()) {
	if b.guard != nil && b.guard.overdue[id] && id != b.resuming {
		return
	}
	b.enforcing = id
	act()
	b.enforcing = ""
}
