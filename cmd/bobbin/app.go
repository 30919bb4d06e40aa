package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

func newAppCommand() *cobra.Command {
	return newGroup("app", "List, inspect, wait for, move and kill applications",
		newAppListCommand(), newAppStatusCommand(), newAppWaitCommand(), newAppKillCommand(),
		newAppWhyCommand(), newAppMoveCommand(), newAppPriorityCommand(), newAppLifetimeCommand(),
		newAppFetchCommand(), newAppRerunCommand(), newAppScaleCommand(), newAppEndpointsCommand())
}

func newAppListCommand() *cobra.Command {
	var filter client.AppFilter
	cmd := withAtFlag(withJSONFlag(&cobra.Command{
		Use:   "list",
		Short: "List the applications that wait, run or ended lately",
		Args:  cobra.NoArgs,
	}), func(cmd *cobra.Command, c *client.Client, _ []string) error {
		for i, state := range filter.States {
			filter.States[i] = strings.ToUpper(strings.TrimSpace(state))
		}
		filter.NewestFirst = filter.Limit > 0
		apps, err := c.Apps(cmd.Context(), &filter)
		if err != nil {
			return err
		}
		if len(apps) == 0 {
			explainNoApps(cmd, c, &filter)
		}
		if filter.NewestFirst {
			slices.Reverse(apps)
		}
		prepareReports(c, apps...)
		header := []any{"ID", "USER", "QUEUE", "STATE", "FINAL STATUS", "PROGRESS", "ELAPSED", "NAME"}
		return printList(cmd, apps, header, func(app *protocol.AppReport) []any {
			return []any{app.Id, app.User, app.Queue, app.State, app.FinalStatus, progress(app), elapsed(app), app.Name}
		})
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&filter.States, "state", nil, "only these `states`: ACCEPTED, RUNNING, FINISHED, FAILED, KILLED")
	flags.Var(finalStatusFlag(&filter.FinalStatus), "final-status",
		"only those with this final `status`: "+strings.Join(finalStatuses, ", "))
	flags.StringVar(&filter.User, "user", "", "only this `user`'s")
	flags.StringVar(&filter.Queue, "queue", "", "only those in this `queue`")
	flags.StringVar(&filter.Search, "search", "",
		"only those with this `text` in their ID, name, user, queue, type or tags")
	flags.BoolVar(&filter.Retired, "all", false, "also those that ended long ago, from history")
	flags.Var(positive(&filter.Limit), "limit", "only the newest N")
	return cmd
}

var finalStatuses = []string{
	events.FinalSucceeded, events.FinalFailed, events.FinalKilled, events.FinalEnded, events.FinalUndefined,
}

func finalStatusFlag(status *string) funcFlag {
	return funcFlag{"status", func(text string) error {
		*status = strings.ToUpper(strings.TrimSpace(text))
		if !slices.Contains(finalStatuses, *status) {
			return errors.Newf("write one of %s", strings.Join(finalStatuses, ", "))
		}
		return nil
	}}
}

func newAppStatusCommand() *cobra.Command {
	return withAtFlag(withJSONFlag(&cobra.Command{
		Use:   "status ID",
		Short: "Show one application and its attempts",
		Args:  cobra.ExactArgs(1),
	}), func(cmd *cobra.Command, c *client.Client, args []string) error {
		app, err := c.App(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		trackingURL := c.TrackingURL(app)
		prepareReports(c, app)
		return printReport(cmd, app, appRows(app, trackingURL))
	})
}

// prepareReports keeps the UI of an application that has ended, which is gone, out of its JSON.
// It also spells out the lists of tasks.
func prepareReports(c *client.Client, apps ...*protocol.AppReport) {
	for _, app := range apps {
		spellOutIndexes(app.Tasks)
		if events.AppEnded(app.State) {
			app.TrackingUrl = c.TrackingURL(app)
		}
	}
}

func appRows(app *protocol.AppReport, trackingURL string) [][]any {
	held := &events.Resource{MemoryMib: max(app.AllocatedMb, 0), Vcores: max(app.AllocatedVcores, 0)}
	rows := [][]any{
		{"ID", app.Id}, {"Name", app.Name}, {"Type", app.ApplicationType}, {"Tags", app.ApplicationTags},
		{"User", app.User}, {"Queue", app.Queue}, {"Priority", app.Priority}, {"Label", app.AppNodeLabelExpression},
		{"State", app.State}, {"Final status", app.FinalStatus}, {"Progress", progress(app)},
	}
	rows = slices.Concat(rows, workRows(app), [][]any{
		{"Started", localTime(app.StartedTime)}, {"Finished", localTime(app.FinishedTime)}, {"Elapsed", elapsed(app)},
		{"Lifetime", lifetime(app)}, {"Image", app.Image}, {"Service", serviceSize(app)},
		{"Containers", fmt.Sprintf("%d, with %s", max(app.RunningContainers, 0), held.Describe())},
		{"Pending", plural(app.PendingContainers, "container")}, {"Preempted", preempted(app)},
		{"Peak memory", peakMemory(app)}, {"CPU time", cpuTime(app)},
		{"Tracking URL", trackingURL},
		{"Logs", strings.TrimSpace(app.LogAggregationStatus + " " + app.LogAggregationDiagnostics)},
		{"Diagnostics", app.Diagnostics},
	})
	for _, progress := range app.Localizing {
		rows = append(rows, []any{"Localizing", progress.Container + ": " + fetching(progress)})
	}
	for _, attempt := range app.Attempts {
		text := attempt.AppAttemptState
		if attempt.NodeId != "" {
			text += " on " + attempt.NodeId
		}
		if attempt.Diagnostics != "" {
			text += ": " + attempt.Diagnostics
		}
		rows = append(rows, []any{fmt.Sprintf("Attempt %d", attempt.Id), text})
	}
	return rows
}

func preempted(app *protocol.AppReport) string {
	text := plural(app.NumNonAmContainerPreempted, "task")
	if app.NumAmContainerPreempted > 0 {
		text += " and " + plural(app.NumAmContainerPreempted, "ApplicationMaster")
	}
	return text
}

func progress(app *protocol.AppReport) string { return fmt.Sprintf("%d%%", app.Progress) }

func elapsed(app *protocol.AppReport) time.Duration {
	return (time.Duration(app.ElapsedTime) * time.Millisecond).Round(100 * time.Millisecond)
}

func newAppWaitCommand() *cobra.Command {
	return withJSONFlag(&cobra.Command{
		Use:   "wait ID",
		Short: "Wait for an application to end, and exit with 0 only if it succeeded",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			app, err := c.Wait(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err := printEnd(cmd, c, app); err != nil {
				return err
			}
			return client.Outcome(app)
		}),
	})
}

func newAppKillCommand() *cobra.Command {
	var reason string
	cmd := withJSONFlag(&cobra.Command{
		Use:   "kill ID",
		Short: "End an application and its containers",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			app, err := c.Kill(cmd.Context(), args[0], reason)
			if err != nil {
				return err
			}
			return printEnd(cmd, c, app)
		}),
	})
	cmd.Flags().StringVar(&reason, "reason", "", "`text` for the application's diagnostics")
	return cmd
}

func printEnd(cmd *cobra.Command, c *client.Client, app *protocol.AppReport) error {
	prepareReports(c, app)
	return printChange(cmd, app, app.Id+" "+app.FinalStatus)
}
