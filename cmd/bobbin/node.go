package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/plainjson"
	"github.com/bobbin-rm/bobbin/protocol"
)

func newNodeCommand() *cobra.Command {
	return newGroup("node", "List, inspect, drain and change nodes",
		newNodeListCommand(), newNodeStatusCommand(), newNodeCordonCommand(), newNodeUncordonCommand(), newNodeDrainCommand(),
		newNodeLabelCommand(), newNodeResizeCommand(), newNodeForgetCommand())
}

func newNodeListCommand() *cobra.Command {
	return withAtFlag(withJSONFlag(&cobra.Command{
		Use:   "list",
		Short: "List the nodes, in every state",
		Args:  cobra.NoArgs,
	}), func(cmd *cobra.Command, c *client.Client, _ []string) error {
		nodes, err := c.Nodes(cmd.Context())
		if err != nil {
			return err
		}
		header := []any{"ID", "STATE", "RACK", "LABEL", "CONTAINERS", "MEMORY", "VCORES", "RESOURCES", "NOTES"}
		return printList(cmd, nodes, header, func(node *protocol.NodeReport) []any {
			return []any{
				node.Id, nodeState(node), cmp.Or(node.Rack, "-"), cmp.Or(nodeLabel(node), "-"), node.NumContainers,
				memoryUse(node), vcoreUse(node), cmp.Or(namedUse(node), "-"), nodeNotes(node),
			}
		})
	})
}

func newNodeStatusCommand() *cobra.Command {
	return withAtFlag(withJSONFlag(&cobra.Command{
		Use:     "status ID",
		Short:   "Show one node and its containers",
		Example: "  bobbin node status worker7:8041 --at 03:12",
		Args:    cobra.ExactArgs(1),
	}), onNode(func(cmd *cobra.Command, c *client.Client, args []string) error {
		node, err := c.Node(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		containers, err := c.Containers(cmd.Context(), "", node.Id)
		if err != nil {
			return err
		}
		if wantsJSON(cmd) {
			return printJSON(cmd, append(plainjson.Of(node), plainjson.Field{Name: "containers", Value: objectsOf(containers)}))
		}
		if err := printReport(cmd, node, nodeRows(node)); err != nil || len(containers) == 0 {
			return err
		}
		if err := printLine(cmd, ""); err != nil {
			return err
		}
		header := []any{"CONTAINER", "APPLICATION", "USER", "STATE", "GRANTED", "SIZE", "ROLE"}
		return printList(cmd, containers, header, func(r *protocol.ContainerReport) []any {
			return []any{r.Id, r.App, r.User, r.State, localTime(r.StartedTime), containerSize(r), containerRole(r)}
		})
	}))
}

func nodeRows(node *protocol.NodeReport) [][]any {
	return append([][]any{
		{"ID", node.Id}, {"State", nodeState(node)}, {"Drain", drainProgress(node)}, {"Reason", node.Reason},
		{"Rack", node.Rack}, {"Rack error", node.RackError},
		{"Label", nodeLabel(node)}, {"HTTP address", node.NodeHttpAddress}, {"Version", node.Version},
		{"Containers", node.NumContainers}, {"Memory", memoryUse(node)}, {"Vcores", vcoreUse(node)},
		{"Image runtime", node.ImageRuntime}, {"Registries", strings.Join(node.ImageRegistries, ", ")},
		{"Resources", namedUse(node)}, {"Last heard", localTime(node.LastHealthUpdate)},
	}, healthRows(node.HealthReport)...)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// healthRows gives each line of a script's output a row.
func healthRows(report string) (rows [][]any) {
	for line := range strings.SplitSeq(report, "\n") {
		rows = append(rows, []any{"", oneLine(line)})
	}
	rows[0][0] = "Health report"
	return rows
}

func nodeState(node *protocol.NodeReport) string {
	if node.Cordoned {
		return node.State + " (cordoned)"
	}
	return node.State
}

func nodeLabel(node *protocol.NodeReport) string { return strings.Join(node.NodeLabels, ",") }

// nodeNotes explains a node's state in one line.
func nodeNotes(node *protocol.NodeReport) string {
	notes := []string{drainProgress(node), node.Reason, node.RackError, node.HealthReport}
	return oneLine(strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; "))
}

func nodeSummary(node *protocol.NodeReport) string {
	return strings.TrimSuffix(node.Id+" is "+nodeState(node)+": "+nodeNotes(node), ": ")
}

func memoryUse(node *protocol.NodeReport) string {
	return events.DescribeMiB(node.UsedMemoryMb) + " of " + events.DescribeMiB(node.TotalResource.GetMemoryMib())
}

func vcoreUse(node *protocol.NodeReport) string {
	return fmt.Sprintf("%d of %d", node.UsedVirtualCores, node.TotalResource.GetVcores())
}

// namedUse includes a resource that containers still hold though the node no longer offers it.
func namedUse(node *protocol.NodeReport) string {
	var uses []string
	for _, name := range slices.Sorted(maps.Keys(node.TotalResource.Max(node.UsedResource).Named)) {
		used, total := node.UsedResource.GetNamed()[name], node.TotalResource.GetNamed()[name]
		uses = append(uses, fmt.Sprintf("%d of %d %s", used, total, name))
	}
	return strings.Join(uses, ", ")
}
