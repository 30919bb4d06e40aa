package decide

import (
	"cmp"
	"net"
	"strconv"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// UnknownNode is the refusal for an ID that names no node.
func UnknownNode(id string) error { return notFound("node", id, "node") }

// RegisterNode admits the node that the caller's credential names. An agent that
// restarted keeps its registration, and so its containers.
func (b *Batch) RegisterNode(
	caller protocol.Principal, request *protocol.RegisterNodeRequest,
) (registration uint64, err error) {
	return b.RegisterNodeWithRackError(caller, request, "")
}

// RegisterNodeWithRackError also records why the rack mapping failed for the node, if it did.
func (b *Batch) RegisterNodeWithRackError(
	caller protocol.Principal, request *protocol.RegisterNodeRequest, rackError string,
) (registration uint64, err error) {
	b.actAs(caller)
	if err := checkRegistration(request); err != nil {
		return 0, err
	}
	if err := b.admitNode(caller.Name, request); err != nil {
		return 0, err
	}
	registered := &events.NodeRegistered{
		Registration: b.state.LastRegistration + 1, Instance: request.Instance, Version: request.Version,
		Capacity: request.Capacity.Canonical().Plus(nil),
		Rack:     events.RackName(request.Rack), Label: request.Label, Addresses: request.Addresses,
		HttpAddress: net.JoinHostPort(events.HostOf(caller.Name), strconv.Itoa(int(request.HttpPort))),
	}
	if b.mayLog(&events.NodeRegistered{RackError: rackError}) {
		registered.RackError = rackError
	}
	b.declareImages(registered, request)
	node := b.state.Node(caller.Name)
	switch {
	case node == nil || !node.Active():
	case node.Declared.Instance == request.Instance:
		registered.Registration = node.Declared.Registration
		b.stopForgotten(node, request.Containers)
	case b.state.NodeQuiet(node.ID):
		b.dropNode(node, &events.NodeShutDown{Reason: "another agent has taken its place"},
			"Container released on a replaced node")
	default:
		// Otherwise two agents with one ID would evict each other for ever.
		err := protocol.ErrUnavailable.Errorf("another agent is running as %s", node.ID)
		return 0, errors.WithHint(err, "Give each agent a token of its own.")
	}
	if node == nil || !proto.Equal(registered, node.Declared) {
		b.emit(events.Subject{Node: caller.Name}, registered)
	}
	node = b.state.Node(caller.Name)
	b.heardFromNode(node)
	b.recordHealth(node, request.Health)
	return registered.Registration, nil
}

func checkRegistration(request *protocol.RegisterNodeRequest) error {
	if request.Instance == "" || request.HttpPort < 0 || request.HttpPort > 65535 {
		return protocol.ErrInvalid.Errorf("a registration needs an instance, and an HTTP port from 0 to 65535")
	}
	bounds := []bound{
		tagBound("the instance", request.Instance),
		nameBound("the version", request.Version),
		placeBound("the rack", request.Rack),
		{"addresses", len(request.Addresses), protocol.MaxAddresses},
	}
	for _, address := range request.Addresses {
		bounds = append(bounds, tagBound("an address", address))
	}
	bounds = append(bounds, imageBounds(request)...)
	return cmp.Or(within(bounds...), checkCapacity(request.Capacity.Canonical()), protocol.CheckLabel(request.Label))
}

// stopForgotten has the node confirm the end of what it started but no longer
// knows. It is not simply declared ended, as this may be a stale repeat of a request.
func (b *Batch) stopForgotten(node *projections.Node, known []events.ContainerID) {
	remembered := map[events.ContainerID]bool{}
	for _, id := range known {
		remembered[id] = true
	}
	for container := range b.state.ContainersOn(node.ID) {
		if container.State == projections.ContainerRunning && !remembered[container.ID] {
			b.stop(container, events.ExitAborted, "Container lost when its node restarted")
		}
	}
}

// UnregisterNode records a clean stop, so that nobody waits for the node to expire.
func (b *Batch) UnregisterNode(caller protocol.Principal, request *protocol.UnregisterNodeRequest) error {
	b.actAs(caller)
	if node, err := b.registeredNode(caller.Name, request.Registration); err == nil {
		b.dropNode(node, &events.NodeShutDown{Reason: "its agent was stopped"}, "Container released on a node that shut down")
	}
	return nil
}

func (b *Batch) registeredNode(id events.NodeID, registration uint64) (*projections.Node, error) {
	node := b.state.Node(id)
	if node == nil || !node.Active() || node.Declared.Registration != registration {
		return nil, protocol.ErrNotRegistered.Errorf("registration %d of %s has ended", registration, id)
	}
	return node, nil
}

// dropNode ends a node's registration, and gives up on all that it held.
func (b *Batch) dropNode(node *projections.Node, fact proto.Message, diagnostics string) {
	b.emit(node.Subject(), fact)
	defer b.followingLast()()
	for container := range b.state.ContainersOn(node.ID) {
		b.complete(container, &events.ContainerCompleted{ExitStatus: events.ExitAborted, Diagnostics: diagnostics})
	}
	for logs := range b.state.UnsettledLogsOn(node.ID) {
		b.recordLogs(logs, &events.LogsReported{
			Status: events.LogsTimedOut, Diagnostics: "the node went away before it had uploaded all logs",
		})
	}
}
