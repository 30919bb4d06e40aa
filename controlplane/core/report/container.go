package report

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Container describes a container, from the state or from history.
func Container(c *projections.Container) *protocol.ContainerReport {
	r := &protocol.ContainerReport{
		Id: c.ID, App: c.App, User: c.User, NodeId: c.Node, Master: c.Master, Tag: c.Tag,
		State: c.State, Phase: c.Phase, Localization: c.Localization, Health: c.Health,
		AllocatedMb: c.Resource.MemoryMib, AllocatedVcores: c.Resource.Vcores,
		StartedTime: c.AllocatedMs, FinishedTime: c.FinishedMs,
		ExitCode: events.ExitInvalid, Diagnostics: c.Stop.GetDiagnostics(),
	}
	if exit := c.Exit; exit != nil {
		r.ExitCode, r.Diagnostics = exit.ExitStatus, exit.Diagnostics
		r.PeakMemoryBytes, r.CpuMs = exit.PeakMemoryBytes, exit.CpuMs
	}
	return r
}

// ContainerClaims are what a container's token says. Tokens are never stored: any leader signs the same from the state.
func ContainerClaims(c *projections.Container) *protocol.ContainerClaims {
	return &protocol.ContainerClaims{
		Container: c.ID, Attempt: c.Attempt, App: c.App, User: c.User, Node: c.Node, Registration: c.Registration,
		Resource: c.Size(), Version: c.Version(), ExpiresAt: c.ExpiresAt, Master: c.Master, Gpus: c.Gpus,
	}
}
