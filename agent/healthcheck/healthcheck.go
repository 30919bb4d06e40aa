// Package healthcheck runs the health checks of containers. Package health has those of the node itself.
package healthcheck

import (
	"context"
	"time"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
)

const (
	// firstPause doubles up to maxStartingPause while a container starts, so that a quick one is soon found healthy.
	firstPause, maxStartingPause = 50 * time.Millisecond, 500 * time.Millisecond
	// leastUptime is how long a container must run to be healthy, if its check asks nothing else.
	leastUptime = time.Second
)

// Target is a running container that has a health check.
type Target struct {
	Check *events.HealthCheck
	// Host is the node's, and Ports are the container's.
	Host  string
	Ports []*events.Port
	// Run runs a command inside the container.
	Run func(context.Context, executor.Command) (exitCode int32, err error)
}

// Watch checks the container, and reports each change of its health, until ctx ends or it has failed for good.
// Last is what an earlier agent reported, if anything.
func (t Target) Watch(
	ctx context.Context, last *events.ContainerHealthChanged, report func(*events.ContainerHealthChanged),
) {
	interval := time.Duration(t.Check.IntervalMs) * time.Millisecond
	startingUntil := time.Now().Add(time.Duration(t.Check.StartPeriodMs) * time.Millisecond)
	pause := firstPause
	if t.Check.Command == "" && t.Check.Port == "" {
		pause = leastUptime
	}
	var failures int32
	for !last.GetFailed() && ctxtime.Sleep(ctx, pause) {
		problem := t.probe(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case problem == "":
			failures = 0
		case last == nil && time.Now().Before(startingUntil):
			pause = min(2*pause, maxStartingPause, interval)
			continue
		default:
			failures++
		}
		pause = interval
		healthy, failed := failures == 0, t.Check.MaxFailures > 0 && failures >= t.Check.MaxFailures
		if last == nil || healthy != last.Healthy || failed {
			last = &events.ContainerHealthChanged{
				Healthy: healthy, Failed: failed, Report: problem, Ports: t.Ports, Version: last.GetVersion() + 1,
			}
			report(last)
		}
	}
}
