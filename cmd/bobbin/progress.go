package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/protocol"
)

// progressPoll is how often the bar is brought up to date. A watch wakes only for whole percents.
const progressPoll = 500 * time.Millisecond

// showProgress watches the application to its end, and returns its last report.
func (a *attachment) showProgress(ctx context.Context) (last *protocol.AppReport, err error) {
	pollCtx, stopPolling := context.WithCancel(ctx)
	var polling sync.WaitGroup
	if a.console.terminal[stderr] && a.tasks > 1 {
		polling.Go(func() { a.pollProgress(pollCtx) })
	}
	defer func() {
		stopPolling()
		polling.Wait()
		a.console.setStatus("")
	}()
	for report, err := range a.client.Watch(ctx, a.app) {
		if err != nil {
			return nil, err
		}
		if last != nil && latestAttempt(report) > latestAttempt(last) && !events.AppEnded(report.State) {
			a.console.note(fmt.Sprintf("the job's ApplicationMaster was lost; attempt %d takes over", latestAttempt(report)))
		}
		last = report
		a.console.setStatus(progressLine(report))
	}
	return last, nil
}

func (a *attachment) pollProgress(ctx context.Context) {
	for ctxtime.Sleep(ctx, progressPoll) {
		// The watch reports outages.
		if report, err := a.client.App(ctx, a.app); err == nil {
			a.console.setStatus(progressLine(report))
		}
	}
}

func latestAttempt(report *protocol.AppReport) int32 {
	if len(report.Attempts) == 0 {
		return 1
	}
	return report.Attempts[len(report.Attempts)-1].Id
}

// progressLine has the counts first, since a narrow terminal cuts off the end.
func progressLine(report *protocol.AppReport) string {
	t := report.Tasks
	if t.GetTotal() <= 1 {
		return fmt.Sprintf("%s %s %s %s", report.Id, report.State, progress(report), report.Diagnostics)
	}
	done := t.Succeeded + t.Failed
	line := fmt.Sprintf("%s %d/%d done, %d running", bar(done, t.Total), done, t.Total, t.Running)
	if t.Failed > 0 {
		line += fmt.Sprintf(", %d failed", t.Failed)
	}
	line += fmt.Sprintf("  %s  %s", elapsed(report).Truncate(time.Second), report.Id)
	if t.Running == 0 && report.Why != "" {
		line += "  " + report.Why
	}
	return line
}

func bar(done, total int64) string {
	const width = 30
	filled := int(width * min(done, total) / max(total, 1))
	return fmt.Sprintf("[%-*s]", width, strings.Repeat("=", filled))
}
