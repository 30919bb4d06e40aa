package projections

import (
	"iter"

	"github.com/bobbin-rm/bobbin/events"
)

// ContainerUpdate is a grant, new size, change of health, completion or notice of preemption that an attempt has
// not yet acknowledged. It is replicated, so a reply lost in a failover is simply given again.
type ContainerUpdate struct {
	Attempt events.AttemptID
	// Seq is that of the event that it tells of, and Container is as of that event.
	Seq       uint64
	Container *Container
	Completed *events.ContainerCompleted
}

// IsGrant reports whether it tells of a new container.
func (u *ContainerUpdate) IsGrant() bool { return u.Seq == u.Container.Seq }

// IsResize reports whether it tells of a container's new size.
func (u *ContainerUpdate) IsResize() bool { return u.Seq == u.Container.ResizeSeq }

// IsHealth reports whether it tells of a change in a container's health.
func (u *ContainerUpdate) IsHealth() bool { return u.Seq == u.Container.HealthSeq }

var updateIndexes = indexes[ContainerUpdate]{
	primary: func(u *ContainerUpdate) (key, bool) { return key{Group: u.Attempt, Rank: int64(u.Seq)}, true },
}

// UpdatesAfter yields an attempt's updates after a sequence number, oldest first.
func (s *State) UpdatesAfter(attempt events.AttemptID, seq uint64) iter.Seq[*ContainerUpdate] {
	return s.updates.After(primary, key{Group: attempt, Rank: int64(seq)})
}

// addUpdate keeps a change of a container for its recipient.
func (s *State) addUpdate(container *Container, completed *events.ContainerCompleted) {
	if recipient := s.recipient(container.App, container.Attempt); recipient != nil {
		s.updates.Put(&ContainerUpdate{Attempt: recipient.ID, Seq: s.Seq, Container: container, Completed: completed})
	}
}

// addCompletion is addUpdate for a task's end, which may wait for an attempt that has yet to register.
func (s *State) addCompletion(task *Container, completed *events.ContainerCompleted) {
	if app := s.apps.Must(task.App); s.passesOnCompletions(app) {
		s.updates.Put(&ContainerUpdate{Attempt: app.AttemptID(), Seq: s.Seq, Container: task, Completed: completed})
	} else {
		s.addUpdate(task, completed)
	}
}

// passesOnCompletions reports whether an application's attempts inherit the completions that earlier ones missed.
// Replicas of the first version drop those, and every replica must have the same state.
func (s *State) passesOnCompletions(app *App) bool {
	return app.Spec.KeepContainers && !app.Ended() && s.ClusterVersion() > events.FirstVersion
}

// passOnCompletions leaves to the next attempt those that a failed one has not acknowledged.
func (s *State) passOnCompletions(app *App) {
	if !s.passesOnCompletions(app) {
		return
	}
	for update := range s.UpdatesAfter(app.AttemptID(), 0) {
		if update.Completed != nil {
			inherited := *update
			inherited.Attempt = app.nextAttemptID()
			s.updates.Put(&inherited)
		}
	}
}

// recipient returns who hears of the containers that were granted to an attempt: the current one, if it runs.
func (s *State) recipient(id events.AppID, grantee events.AttemptID) *Attempt {
	app := s.apps.Must(id)
	if app.State != events.AppStateRunning {
		return nil
	}
	attempt := s.Attempt(grantee)
	if attempt == nil || attempt.Number != app.Attempts {
		attempt = s.attempts.Must(app.AttemptID())
	}
	if attempt.State != AttemptRunning {
		return nil
	}
	return attempt
}

func (s *State) dropUpdates(attempt events.AttemptID, throughSeq uint64) {
	for update := range s.UpdatesAfter(attempt, 0) {
		if update.Seq > throughSeq {
			return
		}
		s.updates.Remove(update)
	}
}
