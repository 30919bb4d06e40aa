package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

func newAppScaleCommand() *cobra.Command {
	return withJSONFlag(&cobra.Command{
		Use:   "scale ID N",
		Short: "Set how many tasks a service keeps running",
		Long: "Set how many tasks a service keeps running, and return at once. " +
			"Those with the highest indexes are the ones that are stopped.",
		Args: cobra.ExactArgs(2),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			tasks, err := strconv.Atoi(strings.TrimSpace(args[1]))
			if err != nil || strings.HasPrefix(args[1], "+") { // That could be meant as so many more.
				return withUsageHint(cmd, errors.Newf("write how many tasks it is to have in all, not %.100q", args[1]))
			}
			app, err := c.Scale(cmd.Context(), args[0], tasks)
			if err != nil {
				return err
			}
			return printChange(cmd, app, app.Id+" is scaled to "+plural(app.Service.GetTasks(), "task"))
		}),
	})
}

// endpoint is a row of `app endpoints`. Task is -1 if the container's tag is no index.
type endpoint struct {
	Task    int    `json:"task"`
	Name    string `json:"name"`
	Address string `json:"address"`
}

func newAppEndpointsCommand() *cobra.Command {
	return withJSONFlag(&cobra.Command{
		Use:   "endpoints ID",
		Short: "List the addresses of an application's healthy tasks",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			listed, err := c.Endpoints(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			endpoints := inTaskOrder(listed)
			if wantsJSON(cmd) {
				return printJSON(cmd, endpoints)
			}
			if len(endpoints) == 0 {
				printNote(cmd, "no task of "+args[0]+" is healthy and has a port")
			}
			rows := [][]any{{"TASK", "NAME", "ADDRESS"}}
			for _, e := range endpoints {
				rows = append(rows, []any{e.Task, e.Name, e.Address})
			}
			return printTable(cmd, rows)
		}),
	})
}

func inTaskOrder(listed []*protocol.TaskEndpoint) []endpoint {
	endpoints := make([]endpoint, len(listed))
	for i, e := range listed {
		task, err := strconv.Atoi(e.Tag)
		if err != nil {
			task = -1
		}
		endpoints[i] = endpoint{Task: task, Name: e.Name, Address: e.Address}
	}
	slices.SortStableFunc(endpoints, func(a, b endpoint) int { return cmp.Compare(a.Task, b.Task) })
	return endpoints
}

// serviceSize is empty for an application that is no service.
func serviceSize(app *protocol.AppReport) string {
	if app.Service == nil {
		return ""
	}
	return "scaled to " + plural(app.Service.Tasks, "task")
}

// describeHealth is empty for a container that has had no health check.
func describeHealth(health *events.ContainerHealthChanged) string {
	switch {
	case health == nil:
		return ""
	case health.Healthy:
		return "passed its last check"
	}
	return "failed its last check: " + health.Report
}

func describePorts(ports []*events.Port) string {
	var words []string
	for _, port := range ports {
		words = append(words, fmt.Sprintf("%s=%d", port.Name, port.Number))
	}
	return strings.Join(words, " ")
}
