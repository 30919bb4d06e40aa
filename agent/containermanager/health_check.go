package containermanager

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/agent/healthcheck"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/events"
)

// checkHealth runs a container's health check, if it has one, until stop is called.
func (m *Manager) checkHealth(ctx context.Context, c *container, process executor.Process) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	m.post(func() {
		check, last := c.start.GetLaunch().GetHealthCheck(), c.health
		if check == nil {
			return
		}
		target := healthcheck.Target{Check: check, Host: events.HostOf(m.config.Node), Ports: c.ports, Run: process.Run}
		m.work(func() {
			target.Watch(ctx, last, func(health *events.ContainerHealthChanged) { m.noteHealth(c, health) })
		})
	})
	return stop
}

// noteHealth saves a change before it reports it, so that the next agent numbers its own after this one.
func (m *Manager) noteHealth(c *container, health *events.ContainerHealthChanged) {
	m.post(func() {
		if c.phase == lifecycle.Running && !m.leaving {
			c.health = health
			m.saveUnstopped(c)
		}
	})
	// One try only: clients must not be sent to a broken task for as long as the disk is full.
	m.warn(m.config.Store.Sync(), "a change of health is not recorded", c.id())
	m.post(func() {
		if c.phase == lifecycle.Running && !m.leaving {
			m.reportHealth(c)
		}
	})
}

func (m *Manager) reportHealth(c *container) {
	c.status = proto.CloneOf(c.status)
	c.status.Health = c.health
	m.changed[c.id()] = c.status
	m.config.Changed()
}

// WithdrawEndpoints has the next heartbeat call every container unhealthy, as the node is about to stop them all.
// It reports whether any had been healthy.
func (m *Manager) WithdrawEndpoints() (withdrawn bool) {
	m.post(func() {
		m.leaving = true
		for _, c := range inOrder(m.unsettled) {
			if c.phase == lifecycle.Running && c.health.GetHealthy() {
				c.health = &events.ContainerHealthChanged{
					Report: "its node is shutting down", Ports: c.ports, Version: c.health.Version + 1,
				}
				m.reportHealth(c)
				withdrawn = true
			}
		}
	})
	return withdrawn
}
