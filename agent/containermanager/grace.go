package containermanager

import (
	"time"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/events"
)

// GraceLimits bound the time that a container may ask to have between SIGTERM and SIGKILL.
type GraceLimits struct{ Max, MaxWhenPreempted time.Duration }

// allowGrace gives a container that is about to be stopped the grace period that it asked for, if it asked for one.
func (m *Manager) allowGrace(c *container, process executor.Process) {
	m.post(func() {
		launch := c.start.GetLaunch()
		if launch == nil || launch.GraceMs == nil {
			return
		}
		grace := min(time.Duration(*launch.GraceMs)*time.Millisecond, m.config.Grace.Max)
		switch c.stop.GetExitStatus() {
		case events.ExitPreempted:
			process.SetGrace(min(grace, m.config.Grace.MaxWhenPreempted))
		case events.ExitOverMemory, events.ExitOverVirtualMemory, events.ExitKilledForLogSize:
			// It harms its neighbours for as long as it runs.
		default:
			process.SetGrace(grace)
		}
	})
}
