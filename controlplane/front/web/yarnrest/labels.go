package yarnrest

import (
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/internal/rest"
	"github.com/bobbin-rm/bobbin/protocol"
)

func (c call) labels() (object, error) {
	nodes, err := c.Nodes(c.Context())
	return describeLabels(nodes...), err
}

func (c call) labelsByNode() (object, error) {
	nodes, err := c.Nodes(c.Context())
	nodes = slices.DeleteFunc(nodes, func(node *protocol.NodeReport) bool { return len(node.NodeLabels) == 0 })
	return rest.List("nodeToLabels", "entry", nodes, func(node *protocol.NodeReport) object {
		return object{"key": node.Id, "value": describeLabels(node)}
	}), err
}

func (c call) nodesByLabel() (object, error) {
	nodes, err := c.Nodes(c.Context())
	groups := report.ByLabel(nodes, c.query.List("labels"))
	return rest.List("labelsToNodes", "entry", groups, func(group report.LabelledNodes) object {
		return object{"key": describeLabel(group), "value": object{"nodes": group.Nodes}}
	}), err
}

func (c call) labelsOfNode() (object, error) {
	node, err := c.Node(c.Context(), c.PathValue("node"))
	if err != nil {
		return nil, err
	}
	return describeLabels(node), nil
}

// labelNode takes the node's label away if the request names none.
func (c call) labelNode() (object, error) {
	labels := c.query.List("labels")
	if len(labels) > 1 {
		return nil, invalid("a node has one label at most, and labels names %d", len(labels))
	}
	request := &protocol.LabelNodeRequest{Node: c.PathValue("node"), Label: strings.Join(labels, "")}
	_, err := c.LabelNode(c.Context(), request)
	return nil, err
}

func describeLabels(nodes ...*protocol.NodeReport) object {
	described := []object{}
	for _, group := range report.ByLabel(nodes, nil) {
		described = append(described, describeLabel(group))
	}
	return object{"nodeLabelInfo": described}
}

func describeLabel(group report.LabelledNodes) object {
	return object{"name": group.Label, "exclusivity": group.Exclusive}
}
