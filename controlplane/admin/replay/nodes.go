package replay

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

func (r *recorder) recordOfNode(event *events.Event) error {
	if err := r.nodes.Apply(event); err != nil {
		return err
	}
	id, node := event.Node, r.nodes.Node(event.Node)
	r.silentMs = event.GetNodeLost().GetSilentMs()
	if r.silentMs > 0 {
		r.sim.at(r.nowMs-r.silentMs, func() { r.sim.silence(id) })
	}
	if node != nil {
		r.sim.at(r.nowMs, func() { r.sim.setNode(node) })
	}
	return nil
}

// setNode makes a node as it was in history. One that took no new work, for whatever reason, is unhealthy here.
func (s *simulation) setNode(recorded *projections.Node) {
	caller := protocol.Principal{Role: protocol.RoleNode, Name: recorded.ID}
	if recorded.Active() {
		_, err := s.batch.RegisterNode(caller, &protocol.RegisterNodeRequest{
			Instance: actor, Capacity: recorded.Capacity, Rack: recorded.Declared.Rack, Label: recorded.Label,
			ImageRuntime: recorded.Declared.ImageRuntime, ImageRegistries: recorded.Declared.ImageRegistries,
			Health: &protocol.NodeHealth{Healthy: recorded.Usable() && !s.silent[recorded.ID]},
		})
		must(err)
		return
	}
	delete(s.silent, recorded.ID)
	if node := s.state.Node(recorded.ID); node != nil {
		must(s.batch.UnregisterNode(caller, &protocol.UnregisterNodeRequest{Registration: node.Declared.Registration}))
		must(s.batch.ForgetNode(admin, &protocol.GetNodeRequest{Node: node.ID}))
	}
}

// silence has a node report nothing more, so that its containers hold their room until it is lost.
func (s *simulation) silence(id events.NodeID) {
	if node := s.state.Node(id); node != nil {
		s.silent[id] = true
		s.setNode(node)
	}
}

// reportable returns a container that lives on a node which can tell of it, or nil.
func (s *simulation) reportable(id events.ContainerID) *projections.Container {
	container := s.state.Container(id)
	if container == nil || s.silent[container.Node] {
		return nil
	}
	return container
}

func (s *simulation) reportStart(id events.ContainerID) {
	container := s.reportable(id)
	if container == nil {
		return
	}
	node := s.state.Node(container.Node)
	must(s.batch.NodeHeartbeat(protocol.Principal{Role: protocol.RoleNode, Name: node.ID}, &protocol.NodeHeartbeatRequest{
		Registration: node.Declared.Registration, Health: &protocol.NodeHealth{Healthy: !node.Unhealthy},
		Containers: []*protocol.ContainerStatus{{Container: id, Phases: []string{"NEW"}}},
	}))
}

func (s *simulation) exit(id events.ContainerID, status int32) {
	if container := s.reportable(id); container != nil {
		s.batch.SimulateExit(container, status)
	}
}
