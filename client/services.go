package client

import (
	"context"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Scale sets how many tasks a service keeps running. It does not wait for them to start or stop.
func (c *Client) Scale(ctx context.Context, id events.AppID, tasks int) (*protocol.AppReport, error) {
	if err := protocol.CheckServiceTasks(int64(tasks)); err != nil {
		return nil, err
	}
	request := &protocol.ScaleAppRequest{App: id, Tasks: int32(tasks)}
	return change(ctx, c, rpc.ScaleApp, request, &request.BegunSeq)
}

// Endpoints lists the named ports of an application's healthy containers, the oldest container first.
func (c *Client) Endpoints(ctx context.Context, id events.AppID) (endpoints []*protocol.TaskEndpoint, _ error) {
	request := &protocol.ListEndpointsRequest{App: id}
	for {
		page, err := call(ctx, c, rpc.ListEndpoints, request)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, page.Endpoints...)
		if page.Cursor == "" {
			return endpoints, nil
		}
		request.After = page.Cursor
	}
}
