package service

import (
	"context"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/controlplane/store/history"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// nodeTimeout is how long a user's request waits for a node. It ends before the caller repeats the request.
const nodeTimeout = 1500 * time.Millisecond

// ListContainers returns one page of the containers that the caller may view.
func (c ClientRMService) ListContainers(
	ctx context.Context, caller protocol.Principal, request *protocol.ListContainersRequest,
) (*protocol.ListContainersResponse, error) {
	m, err := c.read(ctx, request.At)
	if err != nil {
		return nil, err
	}
	if request.Node != "" && m.then.Node(request.Node) == nil && m.now.Node(request.Node) == nil {
		return nil, decide.UnknownNode(request.Node)
	}
	live := m.then.Containers(request.After)
	switch {
	case request.App != "":
		app, err := c.describeApp(ctx, m, caller, request.App, access.View)
		if err != nil {
			return nil, err
		}
		live = m.then.ContainersAfter(request.App, request.After)
		if request.Completed {
			return c.listWithCompleted(ctx, m, app, request)
		}
	case request.Completed:
		return nil, protocol.ErrInvalid.Errorf("completed containers are listed for one application at a time")
	case request.Node != "":
		live = m.then.ContainersOnAfter(request.Node, request.After)
	}
	containers, more := page(live, protocol.PageBytes, func(container *projections.Container) *protocol.ContainerReport {
		elsewhere := request.Node != "" && container.Node != request.Node
		if elsewhere || !c.allows(ctx, m, caller, m.then.App(container.App), access.View) {
			return nil
		}
		return report.Container(container)
	})
	return &protocol.ListContainersResponse{Containers: containers, More: more}, nil
}

func (c ClientRMService) listWithCompleted(
	ctx context.Context, m moment, app *protocol.AppReport, request *protocol.ListContainersRequest,
) (*protocol.ListContainersResponse, error) {
	response := &protocol.ListContainersResponse{Notice: history.NoticeSince(m.now, app.StartedTime)}
	var err error
	response.Containers, response.More = page(func(yield func(*protocol.ContainerReport) bool) {
		err = c.History.Containers(ctx, m.now, app, request.After, m.then.Seq, yield)
	}, protocol.PageBytes, func(container *protocol.ContainerReport) *protocol.ContainerReport {
		if request.Node != "" && container.NodeId != request.Node {
			return nil
		}
		return container
	})
	return response, err
}

// GetContainer reports on a container, live or completed.
func (c ClientRMService) GetContainer(
	ctx context.Context, caller protocol.Principal, request *protocol.GetContainerRequest,
) (*protocol.ContainerReport, error) {
	state, err := c.Loop.Read(ctx)
	if err != nil {
		return nil, err
	}
	container := state.Container(request.Container)
	if container == nil {
		return c.completedContainer(ctx, state, caller, request.Container, access.View)
	}
	if !access.MayView(state, caller, state.App(container.App)) {
		return nil, access.Denied(caller, access.View.Verb, container.App)
	}
	described := report.Container(container)
	// Usage changes all the time, so it is not in the log. A node that does not answer leaves it out.
	if status, err := c.askNode(ctx, container); err == nil {
		described.PeakMemoryBytes, described.CpuMs = status.GetPeakMemoryBytes(), status.GetCpuMs()
	}
	return described, nil
}

func (c ClientRMService) askNode(
	ctx context.Context, container *projections.Container,
) (*protocol.ContainerStatus, error) {
	token, err := c.Keys.SignGrant(report.ContainerClaims(container))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	request := &protocol.ContainersRequest{Tokens: [][]byte{token}}
	return protocol.OnlyStatus(rpc.GetContainerStatuses.CallOn(ctx, c.Conn, container.Node, request))
}

func (c ClientRMService) completedContainer(
	ctx context.Context, state *projections.State, caller protocol.Principal, id string, need access.Right,
) (*protocol.ContainerReport, error) {
	app, _ := events.AppOfContainer(id)
	_, err := c.describeApp(ctx, present(state), caller, app, need)
	if errors.Is(err, protocol.ErrNotFound) {
		return nil, decide.UnknownContainer(id)
	}
	if err != nil {
		return nil, err
	}
	found, err := c.History.Container(ctx, state, id, state.Seq)
	if err == nil && found == nil {
		return nil, decide.UnknownContainer(id)
	}
	return found, err
}

// refuseEnded says why a container that is not live cannot be reached.
func (c ClientRMService) refuseEnded(
	ctx context.Context, state *projections.State, caller protocol.Principal, id string, need access.Right,
) error {
	if _, err := c.completedContainer(ctx, state, caller, id, need); err != nil {
		return err
	}
	return protocol.ErrInvalid.Errorf("%s has ended", id)
}

// KillContainer has a container stopped. It succeeds for one that has completed.
func (c ClientRMService) KillContainer(
	ctx context.Context, caller protocol.Principal, request *protocol.GetContainerRequest,
) (*protocol.Empty, error) {
	state, err := c.Loop.Do(ctx, func(b *decide.Batch) error { return b.KillContainer(caller, request.Container) })
	if errors.Is(err, protocol.ErrNotFound) {
		_, err = c.completedContainer(ctx, state, caller, request.Container, access.Kill)
	}
	return &protocol.Empty{}, err
}

// SignalContainer logs the request, and then passes it to the container's node.
func (c ClientRMService) SignalContainer(
	ctx context.Context, caller protocol.Principal, request *protocol.SignalContainerRequest,
) (*protocol.Empty, error) {
	rule := func(b *decide.Batch) (*projections.Container, error) { return b.SignalContainer(caller, request) }
	node, token, err := c.reachContainer(ctx, caller, request.Container, access.Kill, rule)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	return rpc.DeliverSignal.CallOn(ctx, c.Conn, node, &protocol.DeliverSignalRequest{
		Token: token, Signal: request.Signal, Nonce: request.Nonce,
	})
}

// reachContainer runs a rule about a live container, and returns its node and the token that the node wants for it.
// A caller who has the right is told if the container has ended.
func (c ClientRMService) reachContainer(
	ctx context.Context, caller protocol.Principal, id events.ContainerID, right access.Right,
	rule func(*decide.Batch) (*projections.Container, error),
) (node events.NodeID, token []byte, err error) {
	var container *projections.Container
	state, err := c.Loop.Do(ctx, func(b *decide.Batch) (err error) {
		container, err = rule(b)
		return err
	})
	if errors.Is(err, protocol.ErrNotFound) {
		err = c.refuseEnded(ctx, state, caller, id, right)
	}
	if err != nil {
		return "", nil, err
	}
	token, err = c.Keys.SignGrant(report.ContainerClaims(container))
	return container.Node, token, err
}
