package containermanager

import (
	"context"
	"fmt"
	"strings"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/agent/launcher"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/agent/loghandler"
	"github.com/bobbin-rm/bobbin/agent/monitor"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/crashpoint"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// errStopUnrecorded is the cause of an interruption that could not be saved first.
var errStopUnrecorded = errors.New("the stop is not on disk")

// worker is the slow part of a phase. Its context ends on a kill, or when the manager closes.
type worker func(ctx context.Context, c *container, job launcher.Container)

func (m *Manager) interruptible(c *container, work worker) {
	ctx, cancel := context.WithCancelCause(m.ctx)
	c.interrupt = cancel
	job := launcher.Container{Claims: c.latest(), Start: c.start, Workspace: c.workspace, Ports: c.ports}
	m.work(func() {
		defer cancel(nil)
		work(ctx, c, job)
	})
}

func (m *Manager) end(c *container, trigger lifecycle.ContainerTrigger, result outcome) {
	m.post(func() {
		c.outcome = result
		m.fire(c, trigger)
	})
}

func (m *Manager) launch(ctx context.Context, c *container, job launcher.Container) {
	process, err := m.spawn(ctx, job)
	switch {
	case err == nil:
		crashpoint.Reach(crashpoint.AfterSpawn)
		m.config.Health.Launched()
		m.post(func() { m.fire(c, lifecycle.Launched) })
		m.watch(ctx, c, job, process, false)
	case ctx.Err() != nil:
		m.end(c, lifecycle.Killed, outcome{})
	default:
		m.end(c, lifecycle.Failed, m.failure(c, err))
	}
}

func (m *Manager) spawn(ctx context.Context, job launcher.Container) (_ executor.Process, err error) {
	if !needsLocalizing(job.Start.Launch) { // It skipped LOCALIZING, and has no directory yet.
		if job.Workspace, err = m.config.Localizer.Localize(ctx, localizer.Container{Claims: job.Claims}); err != nil {
			return nil, err
		}
	}
	if job.LogDir, err = m.announce(job); err != nil {
		return nil, err
	}
	if job.GPUs, err = m.config.GPUs.Assign(job.Claims); err != nil {
		return nil, errors.Mark(err, errSetUp)
	}
	job.Services = m.config.Services.Metadata()
	crashpoint.Reach(crashpoint.BeforeSpawn)
	process, err := m.config.Launcher.Launch(ctx, job)
	return process, errors.Mark(err, errSetUp)
}

func (m *Manager) announce(job launcher.Container) (logDir string, err error) {
	claims := job.Claims
	logDir, err = m.config.Logs.StartContainer(loghandler.Container{
		ID: claims.Container, App: claims.App, User: claims.User, Tag: job.Start.Tag, Master: claims.Master,
		Token: job.Start.Token, HadoopTokens: job.Start.Launch.Tokens,
	})
	if err != nil {
		err = errors.Wrap(err, "make the container's log directory")
		return "", errors.Mark(errors.Mark(err, localizer.ErrNoDisk), errSetUp)
	}
	return logDir, m.config.Services.InitContainer(claims, job.Start.Launch.ServiceData)
}

// watch waits for the exit or a kill, and then for every process to be gone.
// An exit code counts only if no signal came before it, from an earlier agent
// either: a task that traps SIGTERM and exits 0 has not done its work.
func (m *Manager) watch(
	ctx context.Context, c *container, job launcher.Container, process executor.Process, signalled bool,
) {
	defer process.Detach()
	defer c.signals.attach(process)()
	m.monitor(c, job.Claims.Resource, process)
	stopChecking := m.checkHealth(ctx, c, process)
	m.threads.Await(ctx, process.Done())
	stopChecking()
	if m.ctx.Err() != nil {
		return
	}
	trigger, result := lifecycle.Killed, outcome{}
	if exit, exited := process.Exit(); exited && !signalled {
		trigger, result = judge(exit)
	}
	if errors.Is(context.Cause(ctx), errStopUnrecorded) {
		// The next agent would not know of a SIGTERM, and would believe a task that trapped it and exited 0.
		_, err := process.Signal(syscall.SIGKILL)
		m.warn(err, "the container was not killed at once", c.id())
	}
	m.allowGrace(c, process)
	stopErr := process.Stop(m.ctx)
	if m.ctx.Err() != nil {
		return
	}
	usage, overrun := m.config.Monitor.Finish(c.id())
	if overrun != nil && trigger != lifecycle.Killed {
		trigger, result = lifecycle.Failed, outcome{exitStatus: overrun.ExitStatus, diagnostics: overrun.Diagnostics}
	}
	result.usage = usage
	if usage.RefusedForks > 0 && trigger == lifecycle.Failed {
		result.diagnostics += " It had more processes and threads than the node's " + settings.MaxPids.Name + " allows."
	}
	if stopErr != nil {
		m.warn(stopErr, "the container did not end cleanly", c.id())
		result.diagnostics = strings.TrimSpace(result.diagnostics + " It did not end cleanly: " + stopErr.Error())
	}
	if errors.Is(stopErr, executor.ErrOutputCut) {
		m.config.Logs.NoteLoss(c.id(), stopErr.Error())
	}
	trigger, result = m.keepOutputs(ctx, c, job, trigger, result)
	if m.ctx.Err() != nil {
		return
	}
	crashpoint.Reach(crashpoint.BeforeExitRecorded)
	m.end(c, trigger, result)
}

// monitor has the container held to its size, and to any that it has been granted since.
func (m *Manager) monitor(c *container, size *events.Resource, process executor.Process) {
	m.config.Monitor.Watch(monitor.Container{
		ID: c.id(), Limit: size, Process: process,
		Kill: func(exitStatus int32, diagnostics string) { m.post(func() { m.kill(c, exitStatus, diagnostics) }) },
	})
	m.post(func() {
		c.sizes.monitored = true
		m.startResizing(c)
	})
}

func judge(exit executor.Exit) (lifecycle.ContainerTrigger, outcome) {
	result := outcome{exitStatus: exit.Status, diagnostics: exit.Diagnostics}
	if exit.Status == 0 {
		return lifecycle.Succeeded, result
	}
	if result.diagnostics == "" {
		result.diagnostics = fmt.Sprintf("Container exited with code %d.", exit.Status)
	}
	return lifecycle.Failed, result
}
