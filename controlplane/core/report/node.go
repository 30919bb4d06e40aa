package report

import (
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Node describes a node.
func Node(s *projections.State, node *projections.Node) *protocol.NodeReport {
	r := &protocol.NodeReport{
		Id: node.ID, State: nodeState(node), Reason: node.Reason, Cordoned: node.Cordoned, Rack: node.Declared.Rack,
		NodeHostName: events.HostOf(node.ID), NodeHttpAddress: HTTPAddress(s, node.ID), Version: node.Declared.Version,
		HealthPending: node.HealthPending, RackError: node.Declared.RackError,
		ImageRuntime: node.Declared.ImageRuntime, ImageRegistries: node.Declared.ImageRegistries,
		HealthReport: node.HealthReport, LastHealthUpdate: node.ChangedMs, NumContainers: int32(node.Containers),
		TotalResource: node.Capacity, UsedResource: node.Used.Plus(nil),
		UsedMemoryMb: node.Used.GetMemoryMib(), UsedVirtualCores: node.Used.GetVcores(),
	}
	if node.Label != "" {
		r.NodeLabels = []string{node.Label}
		r.NonExclusiveLabel = slices.Contains(s.Settings.GetNonExclusiveLabels(), node.Label)
	}
	if node.Active() {
		free := node.Capacity.Minus(node.Used).Max(nil)
		r.AvailMemoryMb, r.AvailableVirtualCores = free.MemoryMib, free.Vcores
		r.LastHealthUpdate = s.NodeLiveness(node.ID).Heard.WallMs
	}
	for logs := range s.UnsettledLogsOn(node.ID) {
		r.NumApplications++
		nameAwaited(r, logs.App)
	}
	if node.State == events.NodeStateDecommissioning {
		for container := range s.ContainersOn(node.ID) {
			nameAwaited(r, container.App) // It may have been granted, and not yet started.
		}
	}
	switch {
	case node.State == events.NodeStateDecommissioning && node.DrainBy == 0:
		r.DrainLeftMs = -1
	case node.State == events.NodeStateDecommissioning:
		r.DrainLeftMs = max(node.DrainBy-s.Now.ClusterMs, 0)
	}
	return r
}

// nameAwaited adds to the applications that a drain waits for.
func nameAwaited(r *protocol.NodeReport, app events.AppID) {
	const named = 20
	draining := r.State == events.NodeStateDecommissioning
	if draining && len(r.DrainApplications) < named && !slices.Contains(r.DrainApplications, app) {
		r.DrainApplications = append(r.DrainApplications, app)
	}
}

func nodeState(node *projections.Node) string {
	if node.State == events.NodeStateRunning && node.Unhealthy {
		return events.NodeStateUnhealthy
	}
	return node.State
}

// HTTPAddress returns where a node serves HTTP, or "" if it has left.
func HTTPAddress(s *projections.State, id events.NodeID) string {
	if node := s.Node(id); node != nil && node.Active() {
		return node.Declared.HttpAddress
	}
	return ""
}

// NodesByState counts the nodes. It has every state, even one that no node is in.
func NodesByState(s *projections.State) map[string]int64 {
	counts := map[string]int64{
		events.NodeStateRunning: 0, events.NodeStateUnhealthy: 0, events.NodeStateLost: 0,
		events.NodeStateDecommissioning: 0, events.NodeStateDecommissioned: 0, events.NodeStateShutdown: 0,
	}
	for node := range s.Nodes("") {
		counts[nodeState(node)]++
	}
	return counts
}
