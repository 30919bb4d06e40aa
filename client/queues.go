package client

import (
	"context"
	"slices"

	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Queues lists every queue, parents first: its part of the nodes without a label, and then of each label.
func (c *Client) Queues(ctx context.Context) ([]*protocol.QueueReport, error) {
	all, err := allPages(func(after string) ([]*protocol.QueueReport, bool, error) {
		page, err := call(ctx, c, rpc.ListQueues, &protocol.ListQueuesRequest{After: after, At: c.at})
		return page.GetQueues(), page.GetMore(), err
	})
	// The leader starts again from the root if the last queue of a page has been deleted.
	for i, queue := range slices.Backward(all) {
		if queue.Id == "root" {
			return all[i:], err
		}
	}
	return all, err
}

// Metrics sums up the cluster's applications, containers and nodes.
func (c *Client) Metrics(ctx context.Context) (*protocol.ClusterMetrics, error) {
	return call(ctx, c, rpc.GetMetrics, &protocol.Empty{})
}

// RefreshQueues has the leader read its queues and cluster-wide settings again. It changes all or nothing.
func (c *Client) RefreshQueues(
	ctx context.Context, request *protocol.RefreshQueuesRequest,
) (*protocol.RefreshResponse, error) {
	return call(ctx, c, rpc.RefreshQueues, request)
}
