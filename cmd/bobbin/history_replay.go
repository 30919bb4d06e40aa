package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/export"
	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/admin/replay"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	defaultReplayPeriod = 7 * 24 * time.Hour
	// shownApplications keeps the table in view. The JSON names more.
	shownApplications = 20
)

type historyReplay struct {
	settingsFlags
	period period
	config decide.Founding
}

func newHistoryReplayCommand() *cobra.Command {
	var h historyReplay
	cmd := withJSONFlag(&cobra.Command{
		Use:   "replay --conf DIR",
		Short: "Show what other queues would have made of the recorded demand",
		Long: "Run the applications of a period through the scheduler again, under the queues and settings in DIR,\n" +
			"and compare each queue's waits, preemptions and use with what happened. Without --since, the period\n" +
			"is a week. It runs on this machine, changes nothing, and needs an auditor's or an admin's credential.\n\n" +
			timesHelp,
		Example: `  bobbin history replay --conf ./proposed
  bobbin history replay --conf ./proposed --since yesterday --until today --json`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return h.check() },
		RunE:    h.run,
	})
	h.register(cmd)
	h.period.addTo(cmd)
	return cmd
}

func (h *historyReplay) check() error {
	if h.confDir == "" {
		return errors.New("--conf must name the directory of the configuration to try")
	}
	return h.period.check()
}

// run reads the files first, so that a mistake in them needs no cluster to be found.
func (h *historyReplay) run(cmd *cobra.Command, args []string) error {
	values, err := h.load()
	if err != nil {
		return err
	}
	if h.config.Settings, err = conf.Settings(values); err != nil {
		return err
	}
	if h.config.Queues, err = conf.Queues(values); err != nil {
		return err
	}
	for _, warning := range conf.Warnings(values) {
		printNote(cmd, warning.Error())
	}
	return withClient(h.replay)(cmd, args)
}

// load takes a fair-scheduler.xml that stands alone as the thing to try, though no yarn-site.xml names its scheduler.
func (h *historyReplay) load() (*settings.Values, error) {
	values, err := settings.Load(h.confDir, h.sets...)
	if err != nil || !values.LacksFiles() {
		return values, err
	}
	if _, err := os.Lstat(values.Path("fair-scheduler.xml")); err == nil {
		return settings.Load(h.confDir, append([]string{settings.SchedulerClass.Name + "=FairScheduler"}, h.sets...)...)
	}
	if len(h.sets) > 0 {
		return values, nil
	}
	err = errors.Newf("--conf %s has no yarn-site.xml, capacity-scheduler.xml or fair-scheduler.xml", h.confDir)
	return nil, errors.WithHint(err, "Give the directory that holds the files to try.")
}

func (h *historyReplay) replay(cmd *cobra.Command, c *client.Client, _ []string) error {
	if err := checkSeesAllHistory(cmd.Context(), c); err != nil {
		return err
	}
	history, notice, err := readPeriod(cmd.Context(), c, h.period)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(replay.GCPercent))
	}
	report, err := replay.Run(cmd.Context(), history, h.config)
	if err != nil {
		return err
	}
	if notice != "" {
		report.Notes = append(report.Notes, "The period is cut short: "+notice+".")
	}
	if !wantsJSON(cmd) {
		return printReplay(cmd, history, report)
	}
	return printJSON(cmd, struct {
		Since string `json:"since"`
		Until string `json:"until"`
		*replay.Report
	}{
		time.UnixMilli(history.SinceMs).Format(export.TimeLayout),
		time.UnixMilli(history.UntilMs).Format(export.TimeLayout),
		report,
	})
}

func printReplay(cmd *cobra.Command, history replay.History, report *replay.Report) error {
	if err := printf(cmd, "From %s to %s\n", localTime(history.SinceMs), localTime(history.UntilMs)); err != nil {
		return err
	}
	rows := [][]any{{
		"QUEUE", "", "APPS", "APP WAIT", "P95", "CONTAINERS", "WAIT", "P95", "WAITING", "PREEMPTED", "MEMORY", "VCORES",
	}}
	seconds := float64(history.UntilMs-history.SinceMs) / 1000
	for _, queue := range report.Queues {
		rows = append(rows,
			replayRow(projections.QueueName(queue.Path), "then", queue.Then, seconds),
			replayRow("", "now", queue.Now, seconds))
	}
	if len(report.Queues) == 0 {
		rows = [][]any{{"There were no applications."}}
	}
	if err := printTable(cmd, rows); err != nil {
		return err
	}
	var out strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&out, "\n%s:\n", title)
		}
		for _, line := range lines {
			fmt.Fprintf(&out, "  %s\n", printable(line))
		}
	}
	section("It would refuse "+plural(report.Refused.Count, "application"), applicationLines(report.Refused))
	section("It would place "+plural(report.PlacedElsewhere.Count, "application")+" elsewhere",
		applicationLines(report.PlacedElsewhere))
	section("Notes", report.Notes)
	section("Waits are medians and 95th percentiles; memory and vcores are means. The replay assumes", report.Assumptions)
	return printf(cmd, "%s", out.String())
}

func replayRow(queue, when string, m replay.Measures, seconds float64) []any {
	row := []any{queue, when, m.Applications}
	row = append(row, waitCells(m.ApplicationWait)...)
	row = append(row, m.Containers)
	row = append(row, waitCells(m.ContainerWait)...)
	return append(row, m.StillWaiting, m.Preemptions,
		meanMemory(float64(m.MemorySeconds)/seconds), fmt.Sprintf("%.1f", float64(m.VcoreSeconds)/seconds))
}

func meanMemory(mib float64) string {
	if mib < 1024 {
		return events.DescribeMiB(int64(mib))
	}
	return fmt.Sprintf("%.1f GiB", mib/1024)
}

func waitCells(wait replay.Wait) []any {
	if wait.Count == 0 {
		return []any{"-", "-"}
	}
	return []any{time.Duration(wait.MedianMs) * time.Millisecond, time.Duration(wait.P95Ms) * time.Millisecond}
}

func applicationLines(apps replay.Applications) (lines []string) {
	for _, app := range apps.Named[:min(len(apps.Named), shownApplications)] {
		outcome := ": " + app.Reason
		if app.NewQueue != "" {
			outcome = " -> " + projections.QueueName(app.NewQueue)
		}
		lines = append(lines, fmt.Sprintf("%s (%s, %s) in %s%s",
			app.ID, app.User, protocol.Clip(app.Name, 40), projections.QueueName(app.Queue), outcome))
	}
	if more := apps.Count - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; --json names up to %d", more, replay.MaxNamedApplications))
	}
	return lines
}
