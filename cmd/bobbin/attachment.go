package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/logs"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// How much of a failed task's stderr is repeated.
const (
	tailLines = 10
	tailBytes = 4 << 10
)

// attachment shows a job's progress and output as it runs.
type attachment struct {
	client *client.Client
	app    events.AppID
	tasks  int
	// local says that the cluster ends with the job.
	local   bool
	console *console
	ended   atomic.Bool
	// coverage belongs to the goroutine that copies logs, until that ends.
	coverage logs.Coverage
}

// follow returns the application's outcome. If it has to leave before the application has ended, it says why.
func (a *attachment) follow(ctx context.Context) (ended bool, err error) {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	defer a.console.close()
	a.console.failed = leave
	a.client.OnOutage = func(error) { a.console.note(outageNote) }
	// A write to a full pipe may block for ever, and Ctrl-C must not wait for it.
	outcome := make(chan error, 1)
	go a.explainWaits(ctx)
	go func() {
		var logsErr error
		var copying sync.WaitGroup
		copying.Go(func() { logsErr = a.copyLogs(ctx) })
		report, err := a.showProgress(ctx)
		if err != nil {
			leave(err)
			return
		}
		a.ended.Store(true)
		copying.Wait()
		if logsErr == nil && client.Outcome(report) == nil {
			logsErr = a.missingOutput(ctx, report)
		}
		a.showFailedTask(ctx, report)
		a.showFailedMaster(ctx, report)
		outcome <- cmp.Or(a.outcome(report), errors.Wrapf(logsErr, "%s succeeded, but its output is incomplete", a.app))
	}()
	select {
	case err := <-outcome:
		return true, cmp.Or(context.Cause(ctx), err)
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

func (a *attachment) outcome(report *protocol.AppReport) error {
	err := client.Outcome(report)
	if a.local || a.tasks == 1 || report.Tasks.GetFailed() == 0 {
		return err
	}
	return errors.WithHintf(err, "`bobbin logs %[1]s --task N` prints a task's output, and "+
		"`bobbin app rerun %[1]s --failed` runs those that did not succeed.", a.app)
}

// copyLogs begins again if an outage comes before the first piece, which is the one time that a read gives up on one.
func (a *attachment) copyLogs(ctx context.Context) error {
	for {
		last := a.ended.Load()
		begun, err := a.readLogs(ctx)
		if begun || last || !errors.Is(err, protocol.ErrUnavailable) {
			return err
		}
	}
}

func (a *attachment) readLogs(ctx context.Context) (begun bool, _ error) {
	lines := newLineJoiner(maxHeldBytes, a.console.write)
	defer lines.flush()
	masterLines := newLineJoiner(maxHeldBytes, a.showNotes)
	defer masterLines.flush()
	binary := a.console.binaryFilter()
	for piece, err := range logs.Read(ctx, a.client.Conn(), logs.Query{App: a.app, Follow: true, Coverage: &a.coverage}) {
		if err != nil {
			return begun, err
		}
		begun = true
		piece, wanted := binary.filter(piece)
		if !wanted {
			continue
		}
		source := lineSource{container: piece.Container, file: piece.File, stream: stderr}
		if piece.File == "stdout" && !piece.Master {
			source.stream = stdout
		}
		switch {
		case piece.Notice != "" && piece.Tag != "":
			a.console.note(strings.TrimSpace("task "+piece.Tag+" "+piece.File) + ": " + piece.Notice)
		case piece.Notice != "":
			a.console.note(piece.Notice)
		case piece.Master:
			masterLines.add(source, "", piece.Data)
		case a.tasks > 1:
			lines.add(source, "["+piece.Tag+"] ", piece.Data)
		default:
			a.console.write(source.stream, piece.Data)
		}
	}
	return begun, nil
}

// missingOutput keeps `bobbin run > file` from leaving a short file and reporting success.
func (a *attachment) missingOutput(ctx context.Context, report *protocol.AppReport) error {
	switch {
	case a.coverage.Gap == "" && a.coverage.Unconfirmed == "":
		return nil
	case !a.coverage.Lacking[""] && a.tasksAreWhole(ctx, report.FinishedTime):
		return nil
	case a.coverage.Gap != "":
		return errors.Newf("%s", a.coverage.Gap)
	}
	if latest, err := a.client.App(ctx, a.app); err == nil && latest.LogAggregationStatus == events.LogsDisabled {
		return nil // The operator keeps the logs on the nodes, and a notice has said so.
	}
	return errors.WithHintf(errors.Newf("%s", a.coverage.Unconfirmed),
		"`bobbin logs %s` prints what has arrived since.", a.app)
}

// tasksAreWhole reports whether all output is known to have come from every task that ran to its
// end. So a node may be lost with tasks that then run again. In any doubt it reports false.
func (a *attachment) tasksAreWhole(ctx context.Context, finishedMs int64) bool {
	uploaded := map[events.NodeID]bool{}
	for entry, err := range a.client.History(ctx, client.HistoryQuery{App: a.app, Types: []string{"LOGS_REPORTED"}}) {
		if err != nil {
			return false
		}
		// What a node finished after the read had ended was not printed.
		inTime := entry.TimeMs <= finishedMs+a.coverage.EndedFor.Milliseconds()
		uploaded[entry.Event.Node] = inTime && entry.Event.GetLogsReported().GetStatus() == events.LogsSucceeded
	}
	containers, err := a.client.AllContainers(ctx, a.app, "")
	succeeded := map[string]bool{}
	for _, c := range containers {
		if c.Master || c.ExitCode < 0 {
			continue
		}
		if a.coverage.Lacking[c.Id] || !uploaded[c.NodeId] && !a.coverage.Whole[c.Id] {
			return false
		}
		if c.ExitCode == 0 {
			succeeded[c.Tag] = true
		}
	}
	return err == nil && len(succeeded) == a.tasks
}

// showFailedTask repeats the end of a failed task's stderr, which other tasks' lines may have buried.
func (a *attachment) showFailedTask(ctx context.Context, report *protocol.AppReport) {
	container := report.FailedContainer
	if container == "" || a.tasks == 1 {
		return
	}
	failed, err := a.client.Container(ctx, container)
	if err != nil {
		return
	}
	a.showTail("task "+failed.Tag, a.stderrTail(ctx, container))
}

// showFailedMaster is the one time that the user sees the ApplicationMaster's own errors: they have ended the job.
func (a *attachment) showFailedMaster(ctx context.Context, report *protocol.AppReport) {
	if report.State != events.AppStateFailed || len(report.Attempts) == 0 {
		return
	}
	container := report.Attempts[len(report.Attempts)-1].ContainerId
	if container == "" {
		return
	}
	var lines []string
	for _, line := range a.stderrTail(ctx, container) {
		if !strings.HasPrefix(line, notePrefix) {
			lines = append(lines, strings.TrimPrefix(line, "bobbin: "))
		}
	}
	a.showTail("the ApplicationMaster", lines)
}

// stderrTail returns nothing after an error, since the outcome matters more.
func (a *attachment) stderrTail(ctx context.Context, container events.ContainerID) []string {
	var tail []byte
	for piece, err := range logs.Read(ctx, a.client.Conn(), logs.Query{App: a.app, Container: container, File: "stderr"}) {
		if err != nil {
			return nil
		}
		tail = append(tail, piece.Data...)
		tail = tail[max(len(tail)-tailBytes, 0):]
	}
	tail = bytes.TrimRight(tail, "\n")
	if len(tail) == 0 || isBinary(tail) {
		return nil
	}
	lines := strings.Split(string(tail), "\n")
	return lines[max(len(lines)-tailLines, 0):]
}

func (a *attachment) showTail(whose string, lines []string) {
	if len(lines) > 0 {
		a.console.note("the end of " + whose + "'s stderr:")
	}
	for _, line := range lines {
		a.console.write(stderr, fmt.Appendf(nil, "    %s\n", line))
	}
}
