package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// AfterApps is the code of an application that waits for others to succeed.
const AfterApps = "AFTER_APPS"

const (
	// maxCommandBytes keeps a list of reports short. History has the whole command.
	maxCommandBytes = 4 << 10
	maxNamedApps    = 5
)

// commandOf returns what the user asked to have run. The built-in ApplicationMaster has that after its "--".
func commandOf(spec *events.AppSubmitted) []string {
	command := spec.Command
	if len(command) > 0 && command[0] == protocol.AgentExecutable {
		command = command[slices.Index(command, "--")+1:]
	}
	room := maxCommandBytes
	for i, word := range command {
		if len(word) >= room {
			return append(command[:i:i], strings.ToValidUTF8(word[:room], "")+"...")
		}
		room -= len(word) + 1
	}
	return command
}

// tasksOf costs the same for an array of any size.
func tasksOf(s *projections.State, app *projections.App) *protocol.TasksReport {
	if app.Spec.Array == nil {
		return nil
	}
	r := &protocol.TasksReport{
		Total: app.Spec.Array.Tasks, Succeeded: app.SucceededTasks, Failed: app.FailedTasks,
		FailedIndexes: app.FailedIndexes, UnfinishedIndexes: app.UnfinishedIndexes,
	}
	unfinished := max(r.Total-r.Succeeded-r.Failed, 0)
	if !app.Ended() {
		r.Running = min(int64(app.Containers-liveAMs(s, app)), unfinished)
	}
	r.Pending = unfinished - r.Running
	return r
}

// liveAMs also counts one that is being stopped.
func liveAMs(s *projections.State, app *projections.App) (count int) {
	for attempt := range s.Attempts(app.ID) {
		if attempt.AM != nil && s.Container(attempt.AM.ID) != nil {
			count++
		}
	}
	return count
}

// WithFailedTasks lists those of a live array, which is too costly to do for every report.
func WithFailedTasks(r *protocol.AppReport, s *projections.State) *protocol.AppReport {
	if app := s.App(r.Id); app != nil && !app.Ended() && r.Tasks.GetFailed() > 0 {
		failed := s.FailedTasks(app)
		r.Tasks.FailedIndexes, r.Tasks.Failed = failed.Compact(), int64(failed.Len())
	}
	return r
}

func addDependencies(r *protocol.AppReport, s *projections.State, app *projections.App) {
	r.After = app.Spec.After
	if len(r.After) == 0 {
		return
	}
	for dependency := range s.DependenciesOf(app.ID) {
		r.WaitingFor = append(r.WaitingFor, dependency.After)
	}
	if len(r.WaitingFor) == 0 {
		return
	}
	names := strings.Join(r.WaitingFor[:min(len(r.WaitingFor), maxNamedApps)], ", ")
	if more := len(r.WaitingFor) - maxNamedApps; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	WithWhy(r, scheduler.Reason{Text: "The application waits for " + names + " to succeed.", Codes: []string{AfterApps}})
}
