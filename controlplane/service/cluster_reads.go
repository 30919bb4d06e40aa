package service

import (
	"context"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ListQueues returns one page of the queues, now or at a past moment.
func (c ClientRMService) ListQueues(
	ctx context.Context, _ protocol.Principal, request *protocol.ListQueuesRequest,
) (*protocol.ListQueuesResponse, error) {
	m, err := c.read(ctx, request.At)
	if err != nil {
		return nil, err
	}
	// A created queue may have been deleted since the last page. The list then starts again.
	skipping := request.After != "" && report.HasQueue(m.then, request.After)
	all := report.Queues(m.then)
	queues, more := page(all, protocol.PageBytes, func(queue *protocol.QueueReport) *protocol.QueueReport {
		if skipping {
			skipping = queue.Id != request.After
			return nil
		}
		return queue
	})
	return &protocol.ListQueuesResponse{Queues: queues, More: more}, nil
}

// GetNode reports on a node, now or at a past moment.
func (c ClientRMService) GetNode(
	ctx context.Context, _ protocol.Principal, request *protocol.GetNodeRequest,
) (*protocol.NodeReport, error) {
	m, err := c.read(ctx, request.At)
	if err != nil {
		return nil, err
	}
	return describeNode(m.then, request.Node)
}

func describeNode(state *projections.State, id string) (*protocol.NodeReport, error) {
	node := state.Node(id)
	if node == nil {
		return nil, decide.UnknownNode(id)
	}
	return report.Node(state, node), nil
}

// ListNodes returns one page of the nodes, now or at a past moment.
func (c ClientRMService) ListNodes(
	ctx context.Context, _ protocol.Principal, request *protocol.ListNodesRequest,
) (*protocol.ListNodesResponse, error) {
	m, err := c.read(ctx, request.At)
	if err != nil {
		return nil, err
	}
	nodes, more := page(m.then.Nodes(request.After), protocol.PageBytes,
		func(node *projections.Node) *protocol.NodeReport { return report.Node(m.then, node) })
	return &protocol.ListNodesResponse{Nodes: nodes, More: more}, nil
}

// GetMetrics sums up the cluster.
func (c ClientRMService) GetMetrics(
	ctx context.Context, _ protocol.Principal, _ *protocol.Empty,
) (*protocol.ClusterMetrics, error) {
	state, err := c.Loop.Read(ctx)
	if err != nil {
		return nil, err
	}
	return report.Metrics(state), nil
}
