package decide

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// stop orders the node to end a container. Its room stays taken until the node
// confirms or is lost, because even an unstarted one may have a start on the way.
func (b *Batch) stop(container *projections.Container, exitStatus int32, diagnostics string) {
	if container.State != projections.ContainerStopping {
		b.emit(container.Subject(), &events.ContainerStopRequested{ExitStatus: exitStatus, Diagnostics: diagnostics})
	}
}

// SimulateExit ends a live container without a heartbeat. It is for a replay of history, which has no real nodes.
func (b *Batch) SimulateExit(container *projections.Container, exitStatus int32) {
	b.actAsLeader()
	b.complete(container, &events.ContainerCompleted{ExitStatus: exitStatus})
}

func (b *Batch) complete(container *projections.Container, exit *events.ContainerCompleted) {
	b.emit(container.Subject(), exit)
	if container.Master {
		defer b.followingLast()()
		b.amExited(container, exit)
	}
}
