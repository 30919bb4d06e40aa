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

// report has a container's node tell of it, if it still lives.
func (s *simulation) report(status *protocol.ContainerStatus) {
	container := s.state.Container(status.Container)
	if container == nil || s.silent[container.Node] {
		return
	}
	node := s.state.Node(container.Node)
	request := &protocol.NodeHeartbeatRequest{
		Registration: node.Declared.Registration, Containers: []*protocol.ContainerStatus{status},
	}
	if node.Unhealthy {
		request.Health = &protocol.NodeHealth{}
	}
	must(s.batch.NodeHeartbeat(protocol.Principal{Role: protocol.RoleNode, Name: node.ID}, request))
}

func (s *simulation) exit(id events.ContainerID, status int32) {
	s.report(&protocol.ContainerStatus{Container: id, Complete: true, ExitStatus: status})
}
