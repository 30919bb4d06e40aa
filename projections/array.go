package projections

import (
	"iter"

	"github.com/bobbin-rm/bobbin/events"
)

// FailedTag counts the failed runs of an array's task that has not succeeded. It follows from the
// containers' ends alone, so it is right however soon after one the ApplicationMaster dies.
type FailedTag struct {
	App      events.AppID
	Tag      string
	Failures int64
	// Container is that of the last.
	Container events.ContainerID
}

var failedTagIndexes = indexes[FailedTag]{
	primary: func(t *FailedTag) (key, bool) { return key{Group: t.App, ID: t.Tag}, true },
}

// FailedTags yields the application's tags that follow after.
func (s *State) FailedTags(app events.AppID, after string) iter.Seq[*FailedTag] {
	return s.failedTags.After(primary, key{Group: app, ID: after})
}

// FailedTasks returns the tasks of a live array that have no retry left.
func (s *State) FailedTasks(app *App) (failed events.Indexes) {
	for task := range s.FailedTags(app.ID, "") {
		if index, ok := events.IndexOfTag(task.Tag); ok && task.Failures > app.Spec.Array.Retries {
			failed.Add(index)
		}
	}
	return failed
}

// countTask takes in the end of a container, before its tag is recorded as having succeeded.
func (s *State) countTask(container *Container, exitStatus int32) {
	app := s.apps.Must(container.App)
	if app.Spec.Array == nil || app.Ended() || events.Blameless(exitStatus) {
		return
	}
	name := key{Group: app.ID, ID: container.Tag}
	if _, ok := events.IndexOfTag(container.Tag); !ok || s.succeededTags.Get(name) != nil {
		return
	}
	past := s.failedTags.Get(name)
	var failures int64
	if past != nil {
		failures = past.Failures
	}
	retries := app.Spec.Array.Retries
	if exitStatus != 0 {
		s.failedTags.Put(&FailedTag{app.ID, container.Tag, failures + 1, container.ID})
		if failures == retries {
			s.finishTask(app.ID, 0, 1)
		}
		return
	}
	s.failedTags.Remove(past)
	if failures > retries {
		s.finishTask(app.ID, 1, -1) // Its ApplicationMaster has run it once more.
	} else {
		s.finishTask(app.ID, 1, 0)
	}
}

// finishTask also forgives the attempts that have failed: an array that gets on with its tasks is in no crash loop.
func (s *State) finishTask(id events.AppID, succeeded, failed int64) {
	s.apps.Update(id, func(app *App) {
		app.SucceededTasks += succeeded
		app.FailedTasks += failed
		app.FailedAt = nil
	})
}

// closeArray replaces the records of an ended application's tasks with two lists.
// givenUp are those that its ApplicationMaster says have failed, as one does that no node will start.
func (s *State) closeArray(app *App, givenUp string) {
	if app.Spec.Array == nil {
		return
	}
	all, err := events.ParseIndexes(app.Spec.Array.Indexes)
	must(err)
	reported, err := events.ParseIndexes(givenUp)
	must(err)
	exhausted := s.FailedTasks(app)
	var succeeded, failed, unfinished events.Indexes
	for task := range s.SucceededTags(app.ID, "") {
		if index, ok := events.IndexOfTag(task.Tag); ok && all.Has(index) {
			succeeded.Add(index)
		}
	}
	for index := range all.All() {
		switch {
		case succeeded.Has(index):
		case exhausted.Has(index) || reported.Has(index):
			failed.Add(index)
		default:
			unfinished.Add(index)
		}
	}
	s.apps.Update(app.ID, func(app *App) {
		app.SucceededTasks, app.FailedTasks = int64(succeeded.Len()), int64(failed.Len())
		app.FailedIndexes, app.UnfinishedIndexes = failed.Compact(), unfinished.Compact()
	})
	s.failedTags.RemoveGroup(app.ID)
}
