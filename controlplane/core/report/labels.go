package report

import (
	"maps"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// LabelledNodes are the nodes that have one label.
type LabelledNodes struct {
	Label     string
	Exclusive bool
	Nodes     []events.NodeID
}

// ByLabel groups the nodes that have a label, in the order of the labels. If any are wanted, it keeps only those.
func ByLabel(nodes []*protocol.NodeReport, wanted []string) (groups []LabelledNodes) {
	byLabel := map[string][]events.NodeID{}
	exclusive := map[string]bool{}
	for _, node := range nodes {
		for _, label := range node.NodeLabels {
			byLabel[label] = append(byLabel[label], node.Id)
			exclusive[label] = !node.NonExclusiveLabel
		}
	}
	if len(wanted) == 0 {
		wanted = slices.Collect(maps.Keys(byLabel))
	}
	for _, label := range slices.Compact(slices.Sorted(slices.Values(wanted))) {
		if byLabel[label] != nil {
			groups = append(groups, LabelledNodes{label, exclusive[label], byLabel[label]})
		}
	}
	return groups
}
