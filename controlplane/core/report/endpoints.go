package report

import (
	"net"
	"strconv"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// staleHealthMs is how long a silent node's last word on health stands. That sees an agent through a restart.
const staleHealthMs = 10_000

// Endpoints returns the ports of a container that is healthy, and otherwise none.
func Endpoints(s *projections.State, c *projections.Container) (endpoints []*protocol.TaskEndpoint) {
	if !c.Healthy() || healthIsStale(s, c.Node) {
		return nil
	}
	for _, port := range c.Health.Ports {
		address := net.JoinHostPort(events.HostOf(c.Node), strconv.Itoa(int(port.Number)))
		endpoints = append(endpoints, &protocol.TaskEndpoint{Tag: c.Tag, Name: port.Name, Address: address, Container: c.ID})
	}
	return endpoints
}

func healthIsStale(s *projections.State, node events.NodeID) bool {
	heard := s.NodeLiveness(node)
	return heard == nil || s.NodeQuiet(node) && s.Now.ClusterMs-heard.Heard.ClusterMs > staleHealthMs
}
