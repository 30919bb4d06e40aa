package containermanager

import (
	"context"
	"slices"

	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/agent/monitor"
	"github.com/bobbin-rm/bobbin/agent/statestore"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// container belongs to the dispatcher. Workers read only its claims, which never change.
type container struct {
	claims *protocol.ContainerClaims
	start  *protocol.ContainerStart
	boot   string
	// app is nil for a container that will never run.
	app *application

	// counted is the phase under which the manager's counts have it, if any.
	phase, counted lifecycle.ContainerPhase
	// status is replaced, never changed, because replies and the store share it.
	status    *protocol.ContainerStatus
	stop      *protocol.ContainerStop
	outcome   outcome
	workspace localizer.Workspace
	// recorded says that the start is on disk, and acknowledged that the ResourceManager has the outcome.
	recorded, acknowledged bool
	// interrupt ends the worker that is localizing, launching or watching.
	interrupt context.CancelCauseFunc
	sizes     sizes
	ports     []*events.Port
	// health is the latest change that its health check has found.
	health *events.ContainerHealthChanged
	// signals has a lock of its own.
	signals signals
}

type outcome struct {
	exitStatus  int32
	diagnostics string
	usage       monitor.Usage
	// refusedImage is set if the container asked for one that only other nodes may run.
	refusedImage string
}

func (c *container) id() string { return c.claims.Container }

func (c *container) record() *statestore.Container {
	return &statestore.Container{
		Claims: c.claims, Start: c.start, Status: c.status, Stop: c.stop, Boot: c.boot, Acknowledged: c.acknowledged,
		Resized: c.sizes.granted, Ports: c.ports, Health: c.health,
	}
}

// saveUnstopped saves a container that has not been stopped. The next agent works out its later phases for itself.
func (m *Manager) saveUnstopped(c *container) {
	record := c.record()
	record.Status = &protocol.ContainerStatus{Container: c.id(), Tag: c.status.Tag, Phases: c.status.Phases[:1]}
	m.config.Store.PutContainer(record)
}

func (c *container) enter(phase lifecycle.ContainerPhase) {
	c.phase = phase
	c.status = &protocol.ContainerStatus{
		Container: c.id(), Tag: c.start.GetTag(), Phases: append(slices.Clip(c.status.GetPhases()), string(phase)),
		Version: c.inForce().Version, Health: c.health,
	}
}

func (c *container) initTrigger() lifecycle.ContainerTrigger {
	if !needsLocalizing(c.start.Launch) {
		return lifecycle.InitWithoutFiles
	}
	return lifecycle.Init
}

func (m *Manager) addContainer(c *container) {
	c.interrupt = func(error) {}
	m.containers[c.id()], m.unsettled[c.id()] = c, c
	m.recount(c)
	if c.app != nil {
		c.app.containers[c.id()] = c
	}
}

// initContainer lets a container go ahead, once it is on disk and its application is set up.
func (m *Manager) initContainer(c *container) {
	if c.phase == lifecycle.New && c.recorded && c.app.phase == lifecycle.AppRunning {
		m.fire(c, c.initTrigger())
	}
}

// kill keeps the first reason that it is given.
func (m *Manager) kill(c *container, exitStatus int32, diagnostics string) {
	if c.stop == nil && !c.status.Complete {
		c.stop = &protocol.ContainerStop{ExitStatus: exitStatus, Diagnostics: diagnostics}
	}
	m.fire(c, lifecycle.Kill)
}

// fire takes one step of the Container table, and starts the work of a new phase.
func (m *Manager) fire(c *container, trigger lifecycle.ContainerTrigger) {
	next := advance(m.config.Logger, lifecycle.Container, c.id(), c.phase, trigger)
	if next == c.phase {
		return
	}
	if next == lifecycle.CleanedUpAfterKill || next == lifecycle.Done && trigger == lifecycle.Kill {
		c.outcome.exitStatus = c.stop.ExitStatus
		c.outcome.diagnostics = c.stop.Diagnostics + c.outcome.noteAfterKill(trigger)
	}
	c.enter(next)
	m.recount(c)
	if next == lifecycle.Done {
		m.complete(c)
		return
	}
	m.changed[c.id()] = c.status
	m.beginPhase(c)
}

// noteAfterKill keeps what the executor said of a kill, and drops the errors of work that it interrupted.
func (o outcome) noteAfterKill(trigger lifecycle.ContainerTrigger) string {
	if trigger != lifecycle.Killed || o.diagnostics == "" {
		return ""
	}
	return " " + o.diagnostics
}

func (m *Manager) beginPhase(c *container) {
	switch c.phase {
	case lifecycle.Localizing:
		m.interruptible(c, m.localize)
	case lifecycle.Scheduled:
		m.interruptible(c, m.launch)
	case lifecycle.Running:
		if m.inTransit() == 0 { // One heartbeat reports the whole burst.
			m.config.Changed()
		}
	case lifecycle.Killing:
		m.config.Store.PutContainer(c.record())
		interrupt := c.interrupt
		m.work(func() {
			// One try only: the container may be what fills the disk.
			if err := m.config.Store.Sync(); err != nil {
				m.warn(err, "the stop is not recorded", c.id())
				interrupt(errStopUnrecorded)
			}
			interrupt(nil)
		})
	default:
		m.work(func() {
			m.deleteWorkspace(c)
			m.post(func() { m.fire(c, lifecycle.CleanedUp) })
		})
	}
}

func (m *Manager) deleteWorkspace(c *container) {
	m.warn(m.config.Localizer.CleanupContainer(c.claims), "the container's directory is left behind", c.id())
}

// complete makes the outcome final, and reports it once it is on disk.
func (m *Manager) complete(c *container) {
	c.status = &protocol.ContainerStatus{
		Container: c.id(), Tag: c.start.GetTag(), Phases: c.status.GetPhases(), Complete: true,
		ExitStatus: c.outcome.exitStatus, Diagnostics: protocol.Clip(c.outcome.diagnostics, protocol.MaxDiagnosticsBytes),
		PeakMemoryBytes: c.outcome.usage.PeakMemoryBytes, CpuMs: c.outcome.usage.CPU.Milliseconds(),
		RefusedImage: c.outcome.refusedImage,
	}
	m.config.GPUs.Release(c.claims)
	m.config.Ports.Release(c.ports)
	c.ports, c.health = nil, nil
	c.start, c.workspace = nil, localizer.Workspace{}
	m.config.Store.PutContainer(c.record())
	m.gather(c)
}

// stopByID stops a container. For an unknown one it leaves a tombstone, on which a late start ends.
func (m *Manager) stopByID(stop *protocol.ContainerStop) *container {
	c, known := m.containers[stop.Container]
	if known {
		m.kill(c, stop.ExitStatus, stop.Diagnostics)
		return c
	}
	c = &container{
		claims:  &protocol.ContainerClaims{Container: stop.Container, ExpiresAt: stop.ExpiresAt},
		phase:   lifecycle.Done,
		outcome: outcome{exitStatus: stop.ExitStatus, diagnostics: stop.Diagnostics},
	}
	m.addContainer(c)
	m.complete(c)
	return c
}
