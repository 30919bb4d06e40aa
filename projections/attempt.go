package projections

import (
	"iter"

	"github.com/bobbin-rm/bobbin/events"
)

// keptAttempts bounds the attempts of one application in memory. History has the rest.
const keptAttempts = 16

// Attempt is one run of an application's ApplicationMaster.
type Attempt struct {
	ID     events.AttemptID
	App    events.AppID
	User   string
	Number int

	State, Diagnostics string
	// These are wall times.
	StartedMs, FinishedMs int64

	// AM is its own container as it was granted, or nil before that or if it is unmanaged.
	AM *Container
	// Granted counts its containers, and so numbers the next.
	Granted int64

	Host          string
	Port          int32
	RegisteredSeq uint64
	// Call is the last allocate call that changed what it asks for, and ProgressCall its progress or tracking URL.
	Call, ProgressCall uint64
	// ExitBy is the cluster time at which a FINISHING ApplicationMaster is stopped.
	ExitBy int64
}

// Ended reports whether the attempt has its final state.
func (a *Attempt) Ended() bool { return AttemptLifecycle[a.State] == nil }

// Subject is what its events are about.
func (a *Attempt) Subject() events.Subject {
	if a.AM != nil {
		return a.AM.Subject()
	}
	return events.Subject{User: a.User, App: a.App, Attempt: a.ID}
}

const (
	attemptsByApp = iota + 1
	attemptsByExit
)

var attemptIndexes = indexes[Attempt]{
	primary:        func(a *Attempt) (key, bool) { return key{ID: a.ID}, true },
	attemptsByApp:  func(a *Attempt) (key, bool) { return key{Group: a.App, ID: a.ID}, true },
	attemptsByExit: func(a *Attempt) (key, bool) { return key{Rank: a.ExitBy, ID: a.ID}, a.State == AttemptFinishing },
}

// Attempt returns an attempt that is in memory, or nil.
func (s *State) Attempt(id events.AttemptID) *Attempt { return s.attempts.ByID(id) }

// Attempts yields an application's latest attempts, oldest first.
func (s *State) Attempts(app events.AppID) iter.Seq[*Attempt] {
	return s.attempts.Scan(attemptsByApp, app)
}

// LingeringAttempts yields those whose ApplicationMaster has finished but not exited in time.
func (s *State) LingeringAttempts() iter.Seq[*Attempt] {
	return s.attempts.Due(attemptsByExit, s.Now.ClusterMs)
}

func (s *State) applyAttempt(event *events.Event) bool {
	switch body := event.Body.(type) {
	case *events.Event_AsksUpdated:
		s.updateAsks(event.Attempt, body.AsksUpdated)
	case *events.Event_NewsAcknowledged:
		s.dropUpdates(event.Attempt, body.NewsAcknowledged.ThroughSeq)
	case *events.Event_AttemptProgressed:
		s.apps.Update(event.App, s.appChange(event))
		s.attempts.Update(event.Attempt, func(a *Attempt) { a.ProgressCall = body.AttemptProgressed.Call })
	case *events.Event_AttemptTrackingUrlChanged:
		s.apps.Update(event.App, func(app *App) { app.TrackingURL = body.AttemptTrackingUrlChanged.TrackingUrl })
		s.attempts.Update(event.Attempt, func(a *Attempt) { a.ProgressCall = body.AttemptTrackingUrlChanged.Call })
	case *events.Event_AttemptCreated:
		s.createAttempt(event)
	case *events.Event_AttemptRegistered:
		s.registerAttempt(event, body.AttemptRegistered)
	case *events.Event_AttemptUnregistered:
		s.closeAttempt(event, func(a *Attempt) { a.ExitBy = s.Now.ClusterMs + s.Settings.GetMasterExitMs() })
		s.apps.Update(event.App, s.appChange(event))
	case *events.Event_AttemptFailed:
		s.passOnCompletions(s.apps.Must(event.App))
		s.closeAttempt(event, func(a *Attempt) { a.Diagnostics = body.AttemptFailed.Diagnostics })
		s.apps.Update(event.App, s.appChange(event))
	case *events.Event_AttemptFinished, *events.Event_AttemptKilled:
		s.closeAttempt(event, func(*Attempt) {})
	default:
		return false
	}
	return true
}

func (s *State) createAttempt(event *events.Event) {
	s.recountApp(event.App, s.appChange(event))
	app := s.App(event.App)
	s.attempts.Remove(s.Attempt(events.NewAttemptID(app.ID, app.Attempts-keptAttempts)))
	s.attempts.Put(&Attempt{
		ID: event.Attempt, App: app.ID, User: app.User, Number: app.Attempts,
		State: AttemptScheduled, StartedMs: s.Now.WallMs,
	})
	if s.PendingAppToken(app.ID) == nil {
		s.askForAM(app)
	}
}

func (s *State) askForAM(app *App) {
	if !app.Spec.Unmanaged && First(s.DependenciesOf(app.ID)) == nil {
		s.setAsk(Ask{
			Attempt: app.AttemptID(), App: app.ID, AM: true, Count: 1,
			Resource: app.Spec.MasterResource, Label: app.Spec.LabelOfMaster(), Since: s.Now.ClusterMs, Seq: s.Seq,
		})
	}
}

func (s *State) registerAttempt(event *events.Event, fact *events.AttemptRegistered) {
	s.attempts.Update(event.Attempt, func(a *Attempt) {
		a.State = advance(AttemptLifecycle, a.State, event)
		a.Host, a.Port, a.RegisteredSeq = fact.Host, fact.Port, s.Seq
	})
	s.apps.Update(event.App, s.appChange(event))
	s.watch(&s.amMonitor, event.Attempt, s.Settings.GetMasterExpiryMs())
}

// closeAttempt applies an event after which the attempt asks for nothing and hears nothing.
func (s *State) closeAttempt(event *events.Event, change func(*Attempt)) {
	s.dropAsks(event.Attempt)
	s.dropWaitingResizes(event.App)
	s.updates.RemoveGroup(event.Attempt)
	s.amMonitor.Remove(s.amMonitor.ByID(event.Attempt))
	s.attempts.Update(event.Attempt, func(a *Attempt) {
		a.State, a.FinishedMs = advance(AttemptLifecycle, a.State, event), s.Now.WallMs
		change(a)
	})
}
