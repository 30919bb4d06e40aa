package projections

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/bobbin-rm/bobbin/events"
)

// App is an application, from its submission until it is retired.
type App struct {
	ID   events.AppID
	User string
	Spec *events.AppSubmitted
	// Launch holds secrets, and is dropped when the application ends.
	Launch *events.LaunchContext

	// Queue is a full path.
	Queue    string
	Priority int32
	// These are the seqs of the events by which people last changed those and its lifetime, if any did.
	QueueSeq, PrioritySeq, LifetimeSeq uint64
	// Its lifetime runs between these cluster times. An ExpiresAt of 0 is never.
	SubmittedAt, ExpiresAt int64

	State, FinalStatus, Diagnostics string
	Progress                        int32
	TrackingURL                     string
	// SetAside is the bug for which the scheduler passes over it, if there is one.
	SetAside string
	// FailedContainer is the one that its ApplicationMaster blamed when it finished.
	FailedContainer events.ContainerID
	// TokenWarnings has one for each of its Hadoop tokens that is not being renewed.
	TokenWarnings []*events.AppTokenNotRenewed
	// These are wall times.
	SubmittedMs, LaunchedMs, FinishedMs int64
	SubmittedSeq, EndedSeq              uint64

	// Attempts numbers the current attempt. Started says that one has had its ApplicationMaster.
	Attempts int
	Started  bool
	// FailedAt has the cluster times of the failures that may be held against it.
	FailedAt []int64
	// These count its containers that were preempted.
	PreemptedTasks, PreemptedAMs int32
	// These count the tasks of an array that are done with. The lists are made when it ends.
	SucceededTasks, FailedTasks      int64
	FailedIndexes, UnfinishedIndexes string

	// Service is nil unless it is one, and has the number of tasks that it was last given, at ScaleSeq.
	Service  *events.Service
	ScaleSeq uint64
	// ServiceBegan says that one of a service's ApplicationMasters has registered.
	ServiceBegan bool
	// BackoffUntil is the cluster time before which its current ApplicationMaster is not started.
	BackoffUntil int64

	// Its current attempt has this many open Asks, for Wanted containers in all.
	Asks   int
	Wanted int64
	// To finish, it needs room for Gang containers of the size Task, if that is known.
	Task *events.Resource
	Gang int64

	// Used is the sum of its live Containers, of which AMs are ApplicationMasters that are to stay.
	Used            *events.Resource
	Containers, AMs int
	// Share is the dominant share of its partition that it held when Used last changed, in billionths.
	Share int64
	// What its containers have held so far, as of the cluster time AccruedAt.
	MiBMs, VCoreMs, AccruedAt int64
	// Of its containers that have ended: the most memory that one used, and the CPU time of them all.
	PeakTaskBytes, PeakAMBytes, CPUMs int64

	// Image is the one that a node must be able to run to get its tasks, if any.
	Image string
}

// Apply folds in the application's next event, of which the first is its submission. The state and history both
// use it. What depends on other records, such as its asks and containers, is counted apart.
func (a *App) Apply(event *events.Event, seq uint64, now events.Time) (err error) {
	switch body := event.Body.(type) {
	case *events.Event_AppSubmitted:
		spec := body.AppSubmitted
		*a = App{
			ID: event.App, User: event.User, Spec: spec, Launch: event.Secret, Queue: spec.Queue,
			State: events.AppStateAccepted, FinalStatus: events.FinalUndefined, Priority: spec.Priority,
			Task: spec.TaskResource, Gang: spec.Gang, Image: spec.Image,
			SubmittedMs: now.WallMs, SubmittedAt: now.ClusterMs, SubmittedSeq: seq,
		}
		a.Service = spec.Service
		a.limitLifetime(spec.LifetimeMs)
	case *events.Event_AppMoved:
		a.Queue, a.QueueSeq = body.AppMoved.Queue, seq
		a.limitLifetime(body.AppMoved.LifetimeMs)
	case *events.Event_AppPriorityChanged:
		a.Priority, a.PrioritySeq = body.AppPriorityChanged.Priority, seq
	case *events.Event_AppLifetimeChanged:
		a.ExpiresAt, a.LifetimeSeq = 0, seq
		a.limitLifetime(body.AppLifetimeChanged.LifetimeMs)
	case *events.Event_AppScaled:
		a.Service, a.ScaleSeq = &events.Service{Tasks: body.AppScaled.Tasks}, seq
	case *events.Event_AppSetAside:
		a.SetAside = body.AppSetAside.Diagnostics
	case *events.Event_AppResumed:
		a.SetAside = ""
	case *events.Event_AppTokenRenewed:
		a.TokenWarnings = a.warningsWithout(body.AppTokenRenewed.Id)
	case *events.Event_AppTokenNotRenewed:
		a.TokenWarnings = append(a.warningsWithout(body.AppTokenNotRenewed.Id), body.AppTokenNotRenewed)
	case *events.Event_AttemptCreated:
		a.State, err = AppLifecycle.Next(a.State, event.Type())
		a.Attempts++
		a.BackoffUntil = body.AttemptCreated.GetStartAt()
		a.Progress, a.TrackingURL = 0, ""
		a.Gang = max(a.Gang, a.Spec.Gang)
	case *events.Event_LaunchRequested:
		a.Started = true
	case *events.Event_LaunchSucceeded, *events.Event_AttemptLeftToClient:
		a.Started = true
		a.LaunchedMs = cmp.Or(a.LaunchedMs, now.WallMs)
	case *events.Event_AttemptRegistered:
		a.State, err = AppLifecycle.Next(a.State, event.Type())
		a.TrackingURL = body.AttemptRegistered.TrackingUrl
		a.ServiceBegan = a.Service != nil
		a.Diagnostics = ""
	case *events.Event_AttemptProgressed:
		a.Progress = body.AttemptProgressed.Percent
	case *events.Event_AttemptTrackingUrlChanged:
		a.TrackingURL = body.AttemptTrackingUrlChanged.TrackingUrl
	case *events.Event_AttemptUnregistered:
		a.TrackingURL = body.AttemptUnregistered.TrackingUrl
	case *events.Event_AttemptFailed:
		a.Diagnostics = body.AttemptFailed.Diagnostics
		if body.AttemptFailed.Counted {
			a.FailedAt = append(slices.Clip(a.Failures(now.ClusterMs)), now.ClusterMs)
		}
	case *events.Event_AppFinished:
		a.FinalStatus, a.Diagnostics = body.AppFinished.FinalStatus, body.AppFinished.Diagnostics
		a.FailedContainer = body.AppFinished.FailedContainer
		return a.end(event, seq, now)
	case *events.Event_AppFailed:
		a.FinalStatus, a.Diagnostics = events.FinalFailed, body.AppFailed.Diagnostics
		return a.end(event, seq, now)
	case *events.Event_AppKilled:
		a.FinalStatus, a.Diagnostics = events.FinalKilled, body.AppKilled.Diagnostics
		return a.end(event, seq, now)
	}
	return err
}

func (a *App) limitLifetime(ms int64) {
	if ms > 0 {
		a.ExpiresAt = a.SubmittedAt + ms
	}
}

func (a *App) end(event *events.Event, seq uint64, now events.Time) (err error) {
	a.FinishedMs, a.EndedSeq = now.WallMs, seq
	a.Progress = 100
	a.Launch = nil
	a.State, err = AppLifecycle.Next(a.State, event.Type())
	return err
}

// Hold adds n containers of a size to what it holds. A negative n takes them off.
func (a *App) Hold(size *events.Resource, n int, now events.Time) {
	a.MiBMs, a.VCoreMs = a.Held(now.ClusterMs)
	a.AccruedAt = now.ClusterMs
	a.Used = a.Used.PlusTimes(size, int64(n))
	a.Containers += n
}

// Ended reports whether the application has its final state.
func (a *App) Ended() bool { return events.AppEnded(a.State) }

// AttemptID names its current attempt.
func (a *App) AttemptID() events.AttemptID { return events.NewAttemptID(a.ID, a.Attempts) }

func (a *App) nextAttemptID() events.AttemptID { return events.NewAttemptID(a.ID, a.Attempts+1) }

// Subject is what its events are about.
func (a *App) Subject() events.Subject { return events.Subject{User: a.User, App: a.ID} }

// Lifetime is how long after its submission it is killed. 0 is never.
func (a *App) Lifetime() time.Duration {
	return time.Duration(max(a.ExpiresAt-a.SubmittedAt, 0)) * time.Millisecond
}

// LifetimeStartMs is the wall time from which its lifetime counts: its submission, put off by the outages since.
// Those count in whole seconds, so that the rounding of the two clocks does not move it.
func (a *App) LifetimeStartMs(now events.Time) int64 {
	if a.Ended() {
		return a.SubmittedMs
	}
	outagesMs := (now.WallMs - a.SubmittedMs) - (now.ClusterMs - a.SubmittedAt)
	return a.SubmittedMs + outagesMs/1000*1000
}

// Failures returns the failed attempts that count against it at a cluster time.
func (a *App) Failures(nowMs int64) []int64 {
	failures := a.FailedAt
	for validity := a.Spec.FailureValidityMs; validity > 0 && len(failures) > 0 && failures[0] <= nowMs-validity; {
		failures = failures[1:]
	}
	return failures
}

// Need returns the room that its tasks need, or nil if that is not known.
func (a *App) Need() *Need {
	if a.Task == nil {
		return nil
	}
	return &Need{Label: a.Spec.Label, Queue: a.Queue, Size: a.Task, Count: max(a.Gang, 1)}
}

// Held returns the MiB-milliseconds and vcore-milliseconds of its containers up to a cluster time.
func (a *App) Held(nowMs int64) (mibMs, vcoreMs int64) {
	elapsed := nowMs - a.AccruedAt
	return a.MiBMs + elapsed*a.Used.GetMemoryMib(), a.VCoreMs + elapsed*a.Used.GetVcores()
}

const (
	appsByEnd = iota + 1
	appsByExpiry
	appsFIFO
	appsFair
)

var appIndexes = indexes[App]{
	primary:      func(a *App) (key, bool) { return key{ID: a.ID}, true },
	appsByEnd:    func(a *App) (key, bool) { return key{Rank: int64(a.EndedSeq)}, a.Ended() },
	appsByExpiry: func(a *App) (key, bool) { return key{Rank: a.ExpiresAt, ID: a.ID}, a.ExpiresAt > 0 && !a.Ended() },
	appsFIFO:     func(a *App) (key, bool) { return orderingKey(a, false), a.Asks > 0 },
	appsFair:     func(a *App) (key, bool) { return orderingKey(a, true), a.Asks > 0 },
}

// App returns an application that is in memory, or nil.
func (s *State) App(id events.AppID) *App { return s.apps.ByID(id) }

// Apps yields the applications in memory whose IDs follow after.
func (s *State) Apps(after events.AppID) iter.Seq[*App] { return s.apps.After(primary, key{ID: after}) }

// AppsBefore yields the applications in memory, newest first: those before an ID, or with "" all.
// The state must not change meanwhile.
func (s *State) AppsBefore(id events.AppID) iter.Seq[*App] { return s.apps.Before(id) }

// EndedApps yields the applications that have ended, earliest first.
func (s *State) EndedApps() iter.Seq[*App] { return s.AppsEndedAfter(0) }

// AppsEndedAfter yields the applications in memory that ended after a sequence number, earliest first.
func (s *State) AppsEndedAfter(seq uint64) iter.Seq[*App] {
	return s.apps.After(appsByEnd, key{Rank: int64(seq)})
}

// ExpiredApps yields the live applications whose lifetime is over.
func (s *State) ExpiredApps() iter.Seq[*App] { return s.apps.Due(appsByExpiry, s.Now.ClusterMs) }

// CountApps returns how many applications in memory are live and how many have ended.
func (s *State) CountApps() (live, ended int) {
	return s.apps.Count(primary) - s.apps.Count(appsByEnd), s.apps.Count(appsByEnd)
}

// AppOver reports whether nodes may clean up after an application.
func (s *State) AppOver(id events.AppID) bool {
	app := s.App(id)
	return app == nil || app.Ended() && s.Attempt(app.AttemptID()).Ended()
}

// Settled reports whether nothing more will happen to an application: it has
// ended, and so have its containers, its logs and its launcher's work.
func (s *State) Settled(app *App) bool {
	if !app.Ended() || app.Containers > 0 {
		return false
	}
	for attempt := range s.Attempts(app.ID) {
		if !attempt.Ended() || s.LauncherWork(Cleanup, attempt.ID) != nil {
			return false
		}
	}
	logs, _ := s.LogStatus(app)
	return events.LogsSettled(logs)
}

func (s *State) applyApp(event *events.Event) bool {
	switch body := event.Body.(type) {
	case *events.Event_AppIdIssued:
		s.LastAppNumber++
		s.issuedIDs.Put(&IssuedID{event.App, event.User, body.AppIdIssued.ExpiresAt, s.Seq})
	case *events.Event_AppIdExpired:
		s.issuedIDs.Remove(s.issuedIDs.Must(event.App))
	case *events.Event_AppSubmitted:
		s.Submitted++
		s.submitApp(event)
	case *events.Event_DependencyMet:
		s.meetDependency(event.App, body.DependencyMet.After)
	case *events.Event_AppMoved:
		s.moveApp(event)
	case *events.Event_AppPriorityChanged, *events.Event_AppLifetimeChanged, *events.Event_AppScaled,
		*events.Event_AppSetAside, *events.Event_AppResumed:
		s.apps.Update(event.App, s.appChange(event))
	case *events.Event_AppFinished:
		s.Finished++
		s.endApp(event)
	case *events.Event_AppFailed:
		s.Failed++
		s.endApp(event)
	case *events.Event_AppKilled:
		s.Killed++
		s.endApp(event)
	case *events.Event_AppRetired:
		s.retireApp(event.App)
	case *events.Event_LogsReported:
		fact := body.LogsReported
		s.nodeLogs.Put(&NodeLogs{event.App, event.Node, fact.Status, fact.Diagnostics, fact.Presumed})
		s.forgetLogs(s.apps.Must(event.App))
	default:
		return false
	}
	return true
}

// appChange is App.Apply in the form that a table takes.
func (s *State) appChange(event *events.Event) func(*App) {
	return func(app *App) { must(app.Apply(event, s.Seq, s.Now)) }
}

func (s *State) submitApp(event *events.Event) {
	s.issuedIDs.Remove(s.issuedIDs.Must(event.App))
	app := &App{}
	must(app.Apply(event, s.Seq, s.Now))
	s.addDependencies(app)
	s.apps.Put(app)
	s.countApp(app, +1)
	s.noteQueueUse(app.Queue)
}

// moveApp takes all that the application holds and wants to another queue.
func (s *State) moveApp(event *events.Event) {
	id, from := event.App, s.apps.Must(event.App).Queue
	asks := slices.Collect(s.AsksOf(s.apps.Must(id).AttemptID()))
	for _, ask := range asks {
		s.countAsk(ask, -1)
	}
	s.recountApp(id, s.appChange(event))
	for _, ask := range asks {
		s.countAsk(ask, +1)
	}
	for container := range s.ContainersOf(id) {
		s.recountContainer(container, func(c *Container) { c.Queue = event.GetAppMoved().Queue })
	}
	s.noteQueueUse(from)
	s.noteQueueUse(event.GetAppMoved().Queue)
}

func (s *State) endApp(event *events.Event) {
	s.recountApp(event.App, s.appChange(event))
	s.noteQueueUse(s.App(event.App).Queue)
	s.endDependencies(s.App(event.App))
	s.closeArray(s.App(event.App), event.GetAppFinished().GetFailedIndexes())
	s.succeededTags.RemoveGroup(event.App)
	s.updates.RemoveGroup(s.App(event.App).nextAttemptID())
}

func (s *State) retireApp(id events.AppID) {
	s.apps.Remove(s.apps.Must(id))
	s.nodeLogs.RemoveGroup(id)
	for attempt := range s.Attempts(id) {
		s.attempts.Remove(attempt)
	}
}
