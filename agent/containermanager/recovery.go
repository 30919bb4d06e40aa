package containermanager

import (
	"cmp"
	"context"
	"slices"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/agent/launcher"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/agent/statestore"
	"github.com/bobbin-rm/bobbin/events"
)

// restore rebuilds the state machines. It is the first event.
func (m *Manager) restore(saved statestore.State) {
	m.registration, m.clusterTime = saved.Node.Registration, saved.Node.ClusterTimeMs
	if m.registration != nil {
		m.trust = unconfirmed
	}
	for _, app := range saved.Apps {
		m.fireApp(m.addApp(app.Id, app.User), lifecycle.InitApp)
	}
	for _, record := range saved.Containers {
		m.restoreContainer(record)
	}
	slices.SortFunc(m.retired, func(a, b *container) int { return cmp.Compare(a.claims.ExpiresAt, b.claims.ExpiresAt) })
}

func (m *Manager) restoreContainer(record *statestore.Container) {
	c := &container{
		claims: record.Claims, start: record.Start, boot: record.Boot, status: record.Status, stop: record.Stop,
		phase: lifecycle.Done, recorded: true, acknowledged: record.Acknowledged, sizes: sizes{granted: record.Resized},
	}
	m.containers[c.id()] = c
	if c.acknowledged {
		m.retired = append(m.retired, c)
		return
	}
	if c.status.Complete {
		if len(c.status.Phases) > 0 {
			m.release(c)
		}
		m.changed[c.id()] = c.status
		return
	}
	// The record is from the start, a resize or a stop, so its phase is NEW or KILLING.
	c.phase = lifecycle.ContainerPhase(c.status.Phases[len(c.status.Phases)-1])
	c.app = m.apps[c.claims.App]
	c.ports, c.health = record.Ports, record.Health
	m.config.Ports.Keep(c.ports)
	m.addContainer(c)
	process, err := m.config.Executor.Reacquire(c.id())
	switch {
	case err == nil && process != nil:
		m.resume(c, process)
	case c.phase == lifecycle.Killing:
		m.fire(c, lifecycle.Killed)
	case err != nil:
		m.abandon(c, "The container was lost when the node's agent restarted: "+err.Error())
	case c.boot != m.config.Boot:
		// It may have run: the executor's trace of it need not survive a power cut.
		m.abandon(c, "The container was lost when its node rebooted.")
	}
	if !c.status.Complete {
		m.changed[c.id()] = c.status
	}
}

func (m *Manager) abandon(c *container, diagnostics string) {
	m.work(func() { m.deleteWorkspace(c) })
	m.kill(c, events.ExitAborted, diagnostics)
}

// resume watches a container that an earlier agent launched.
func (m *Manager) resume(c *container, process executor.Process) {
	if c.phase == lifecycle.New {
		// Only one way leads to RUNNING, so these are the phases that were reported.
		if c.initTrigger() == lifecycle.Init {
			c.enter(lifecycle.Localizing)
		}
		c.enter(lifecycle.Scheduled)
		c.enter(lifecycle.Running)
		m.recount(c)
	}
	killing := c.phase == lifecycle.Killing
	m.interruptible(c, func(ctx context.Context, c *container, job launcher.Container) {
		m.warn(m.config.Logs.InitApp(job.Claims.App), "log handling is not set up", c.id())
		_, err := m.announce(job)
		m.warn(err, "the container runs on without all its services", c.id())
		m.watch(ctx, c, job, process, killing)
	})
	if killing {
		c.interrupt(nil)
	}
}
