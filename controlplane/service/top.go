package service

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// useBytes is about what a row of a TopResponse takes, without its names.
const useBytes = 100

// Top asks each node once, and all at the same time, what the containers that the caller may view are using.
func (c ClientRMService) Top(
	ctx context.Context, caller protocol.Principal, request *protocol.TopRequest,
) (*protocol.TopResponse, error) {
	state, err := c.Loop.Read(ctx)
	if err != nil {
		return nil, err
	}
	if request.App != "" {
		if _, err := c.describeApp(ctx, present(state), caller, request.App, access.View); err != nil {
			return nil, err
		}
	}
	return c.topOf(ctx, state, caller, request)
}

func (c ClientRMService) topOf(
	ctx context.Context, state *projections.State, caller protocol.Principal, request *protocol.TopRequest,
) (*protocol.TopResponse, error) {
	page := &topPage{state: state, caller: caller, request: request, apps: map[events.AppID]*protocol.AppUse{}}
	if err := page.fill(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, containers := range page.nodes {
		asking.Go(func() { c.measure(ctx, containers) })
	}
	asking.Wait()
	return page.response(), nil
}

// measure fills in the use of one node's containers.
func (c ClientRMService) measure(ctx context.Context, containers []*protocol.ContainerUse) {
	request, byID := &protocol.MeasureContainersRequest{}, map[events.ContainerID]*protocol.ContainerUse{}
	for _, container := range containers {
		request.Containers = append(request.Containers, container.Id)
	}
	response, err := rpc.MeasureContainers.CallOn(ctx, c.Conn, containers[0].NodeId, request)
	for _, measured := range response.GetContainers() {
		byID[measured.Id] = measured
	}
	for _, container := range containers {
		measured := byID[container.Id]
		container.Unmeasured = err != nil
		container.MemoryBytes, container.UsedVcores = measured.GetMemoryBytes(), measured.GetUsedVcores()
		container.PeakMemoryBytes, container.CpuMs = measured.GetPeakMemoryBytes(), measured.GetCpuMs()
	}
}

// topPage is a run of whole nodes.
type topPage struct {
	state   *projections.State
	caller  protocol.Principal
	request *protocol.TopRequest

	// apps has nil for one that is not shown.
	apps   map[events.AppID]*protocol.AppUse
	nodes  [][]*protocol.ContainerUse
	size   int
	cursor events.NodeID
}

func (p *topPage) fill() error {
	wanted, known := events.PlaceName(p.request.Node), p.request.Node == "" || p.request.After != ""
	for node := range p.state.Nodes(p.request.After) {
		if p.request.Node != "" && !slices.Contains(node.Names(), wanted) {
			continue
		}
		known = true
		p.addNode(node.ID)
		if p.size >= protocol.PageBytes {
			p.cursor = node.ID
			break
		}
	}
	if !known {
		return decide.UnknownNode(p.request.Node)
	}
	return nil
}

func (p *topPage) addNode(node events.NodeID) {
	var containers []*protocol.ContainerUse
	for container := range p.state.ContainersOn(node) {
		if !p.shows(container.App) {
			continue
		}
		containers = append(containers, &protocol.ContainerUse{
			Id: container.ID, App: container.App, NodeId: node, Master: container.Master, Tag: container.Tag,
			AllocatedMb: container.Resource.GetMemoryMib(), AllocatedVcores: container.Resource.GetVcores(),
		})
		if p.request.Containers {
			p.size += useBytes + len(container.ID) + len(node) + len(container.Tag)
		}
	}
	if len(containers) > 0 {
		p.nodes = append(p.nodes, containers)
		p.size += len(node) // It may be silent.
	}
}

// shows judges each application once, and begins the row of one that passes.
func (p *topPage) shows(id events.AppID) bool {
	if row, judged := p.apps[id]; judged {
		return row != nil
	}
	p.apps[id] = nil
	app, filter := p.state.App(id), p.request
	switch {
	case filter.App != "" && filter.App != id, filter.User != "" && filter.User != app.User:
		return false
	case filter.Queue != "" && !projections.WithinNamed(app.Queue, filter.Queue):
		return false
	case !access.MayView(p.state, p.caller, app):
		return false
	}
	p.apps[id] = &protocol.AppUse{Id: id, User: app.User, Name: app.Spec.Name, Queue: projections.QueueName(app.Queue)}
	p.size += useBytes + len(app.User) + len(app.Spec.Name) + len(app.Queue)
	return true
}

func (p *topPage) response() *protocol.TopResponse {
	response := &protocol.TopResponse{Cursor: p.cursor}
	for _, containers := range p.nodes {
		for _, container := range containers {
			addUse(p.apps[container.App], container)
		}
		if containers[0].Unmeasured {
			response.SilentNodes = append(response.SilentNodes, containers[0].NodeId)
		}
		if p.request.Containers {
			response.Containers = append(response.Containers, containers...)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(p.apps), events.CompareIDs) {
		if row := p.apps[id]; row != nil {
			response.Apps = append(response.Apps, row)
		}
	}
	return response
}

func addUse(app *protocol.AppUse, container *protocol.ContainerUse) {
	app.Containers++
	if container.Unmeasured {
		app.UnmeasuredContainers++
	}
	app.AllocatedMb += container.AllocatedMb
	app.AllocatedVcores += container.AllocatedVcores
	app.MemoryBytes += container.MemoryBytes
	app.UsedVcores += container.UsedVcores
}
