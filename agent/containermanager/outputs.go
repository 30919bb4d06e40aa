package containermanager

import (
	"context"
	"strings"

	"github.com/bobbin-rm/bobbin/agent/launcher"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Outputs is what the manager needs of an outputs.Keeper.
type Outputs interface {
	Keep(context.Context, *protocol.ContainerClaims, *protocol.ContainerStart) (notice string, err error)
}

// keepOutputs returns the verdict on a container that has exited. It has succeeded only if its outputs are stored.
func (m *Manager) keepOutputs(
	ctx context.Context, c *container, job launcher.Container, trigger lifecycle.ContainerTrigger, result outcome,
) (lifecycle.ContainerTrigger, outcome) {
	if len(job.Start.Launch.Outputs) == 0 || trigger == lifecycle.Killed {
		return trigger, result
	}
	if c.boot != m.config.Boot {
		// Its exit code has reached the disk, but its files need not have.
		if trigger == lifecycle.Succeeded {
			result.exitStatus = events.ExitAborted
		}
		result.diagnostics = strings.TrimSpace(result.diagnostics + " Its node rebooted before its outputs were kept.")
		return lifecycle.Failed, result
	}
	notice, err := m.config.Outputs.Keep(ctx, job.Claims, job.Start)
	switch {
	case err == nil && trigger == lifecycle.Succeeded:
		result.diagnostics = strings.TrimSpace(result.diagnostics + " " + notice)
	case err == nil:
	case trigger == lifecycle.Failed:
		result.diagnostics += " Its outputs were not kept: " + err.Error()
	case ctx.Err() != nil:
		return lifecycle.Killed, result
	default:
		result.exitStatus = events.ExitInvalid
		result.diagnostics = "It exited with code 0, but its outputs were not kept: " + err.Error()
		return lifecycle.Failed, result
	}
	return trigger, result
}
