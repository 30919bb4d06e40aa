package agent

import (
	"github.com/bobbin-rm/bobbin/agent/execserver"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// serveInspection has the server answer what `container exec` and `top` ask of a node.
func (n *node) serveInspection(server *rpc.Server) {
	find := func(token []byte) (execserver.Runner, error) { return n.manager.Running(token) }
	execserver.New(execserver.Config{Node: n.id(), Find: find, Expiry: protocol.ExecExpiry}).Serve(server)
	rpc.MeasureContainers.Handle(server, n.manager.MeasureContainers)
}
