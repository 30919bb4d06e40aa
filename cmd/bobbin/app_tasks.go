package main

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// workRows are the rows of `app status` that say what an application runs, when, and for whom.
func workRows(app *protocol.AppReport) [][]any {
	return [][]any{
		{"Command", commandLine(app)}, {"Tasks", tasksByState(app)},
		{"Failed tasks", app.Tasks.GetFailedIndexes()}, {"Unfinished tasks", app.Tasks.GetUnfinishedIndexes()},
		{"After", strings.Join(app.After, ", ")}, {"Waiting for", strings.Join(app.WaitingFor, ", ")},
		{"May view", describeACL(app.ViewAcl)}, {"May modify", describeACL(app.ModifyAcl)},
	}
}

// commandLine quotes a job's arguments. A framework's command is the text of a shell's already.
func commandLine(app *protocol.AppReport) string {
	if app.ApplicationType == job.ApplicationType {
		return shellescape.QuoteCommand(app.Command)
	}
	return strings.Join(app.Command, " ")
}

func tasksByState(app *protocol.AppReport) string {
	t := app.Tasks
	switch {
	case t == nil:
		return ""
	case events.AppEnded(app.State):
		return fmt.Sprintf("%d: %d succeeded, %d failed, %d unfinished", t.Total, t.Succeeded, t.Failed, t.Pending)
	}
	return fmt.Sprintf("%d: %d succeeded, %d failed, %d running, %d pending",
		t.Total, t.Succeeded, t.Failed, t.Running, t.Pending)
}

// spellOutIndexes turns the lists that came as bitmaps into ranges, which scripts can read.
func spellOutIndexes(tasks *protocol.TasksReport) {
	if tasks == nil {
		return
	}
	for _, list := range []*string{&tasks.FailedIndexes, &tasks.UnfinishedIndexes} {
		if indexes, err := events.ParseIndexes(*list); err == nil {
			*list = indexes.String()
		}
	}
}
