package service

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ScaleApp sets how many tasks a service keeps running.
func (c ClientRMService) ScaleApp(
	ctx context.Context, caller protocol.Principal, request *protocol.ScaleAppRequest,
) (*protocol.AppReport, error) {
	return c.changeApp(ctx, request.App, func(b *decide.Batch) error { return b.ScaleApp(caller, request) })
}

// ListEndpoints returns one page of the ports of an application's healthy containers.
func (c ClientRMService) ListEndpoints(
	ctx context.Context, caller protocol.Principal, request *protocol.ListEndpointsRequest,
) (*protocol.ListEndpointsResponse, error) {
	state, err := c.Loop.Read(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := c.describeApp(ctx, present(state), caller, request.App, access.View); err != nil {
		return nil, err
	}
	response := &protocol.ListEndpointsResponse{}
	size := 0
	for container := range state.ContainersAfter(request.App, request.After) {
		for _, endpoint := range report.Endpoints(state, container) {
			response.Endpoints = append(response.Endpoints, endpoint)
			size += proto.Size(endpoint)
		}
		if size >= protocol.PageBytes {
			response.Cursor = container.ID
			break
		}
	}
	return response, nil
}

func draining(s *projections.State, id events.NodeID) bool {
	node := s.Node(id)
	return node != nil && node.State == events.NodeStateDecommissioning
}

// departedServices returns the running services that have left a draining node. It is to clean up after them as if
// they had ended, because the drain waits for their logs.
func departedServices(s *projections.State, node events.NodeID) (departed []events.AppID) {
	if !draining(s, node) {
		return nil
	}
	present := map[events.AppID]bool{}
	for container := range s.ContainersOn(node) {
		present[container.App] = true
	}
	for logs := range s.UnsettledLogsOn(node) {
		if app := s.App(logs.App); app.Service != nil && !app.Ended() && !present[app.ID] {
			departed = append(departed, app.ID)
		}
	}
	return departed
}
