package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/export"
	"github.com/bobbin-rm/bobbin/client/when"
	"github.com/bobbin-rm/bobbin/internal/plainjson"
	"github.com/bobbin-rm/bobbin/protocol"
)

type historyUsage struct {
	period period
	by     []string
	per    string
	csv    bool
}

func newHistoryUsageCommand() *cobra.Command {
	var u historyUsage
	cmd := withJSONFlag(&cobra.Command{
		Use:   "usage",
		Short: "Total the memory, vcores and named resources that containers held",
		Long: "Total the MiB-seconds, vcore-seconds and seconds of each named resource, such as GPUs, " +
			"that containers held during a period, and how much of the memory and vcores they never used. " +
			"Days sum to their month.\n\n" + timesHelp,
		Example: `  bobbin history usage --by queue --since 2026-03 --until 2026-04
  bobbin history usage --by user,queue --since 1w --per day --csv
  bobbin history usage --by app,user --since 1d`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return u.check() },
		RunE:    withClient(u.run),
	})
	u.period.addTo(cmd)
	cmd.Flags().StringSliceVar(&u.by, "by", []string{"user"},
		"a row for each `user`, queue, group or app, or several of these")
	cmd.Flags().StringVar(&u.per, "per", "", "rows for each local `day` or month")
	cmd.Flags().BoolVar(&u.csv, "csv", false, "print CSV, without the total")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

func (u *historyUsage) check() error {
	for i, by := range u.by {
		u.by[i] = strings.ToLower(strings.TrimSpace(by))
		if u.by[i] == "application" {
			u.by[i] = "app"
		}
		if !slices.Contains([]string{"user", "queue", "group", "app"}, u.by[i]) {
			return errors.Newf("--by takes user, queue, group or app, or several with commas between, not %q", by)
		}
	}
	u.per = strings.ToLower(u.per)
	if u.per != "" && u.per != "day" && u.per != "month" {
		return errors.Newf("--per takes day or month, not %q", u.per)
	}
	return u.period.check()
}

func (u *historyUsage) ask(
	ctx context.Context, c *client.Client, since, until time.Time,
) (*protocol.UsageResponse, error) {
	return c.Usage(ctx, &protocol.UsageRequest{
		SinceMs: client.BoundMs(since), UntilMs: client.BoundMs(until),
		ByUser: slices.Contains(u.by, "user"), ByQueue: slices.Contains(u.by, "queue"),
		ByGroup: slices.Contains(u.by, "group"), ByApp: slices.Contains(u.by, "app"),
	})
}

func (u *historyUsage) run(cmd *cobra.Command, c *client.Client, _ []string) error {
	whole, err := u.ask(cmd.Context(), c, u.period.since, u.period.until)
	if err != nil {
		return err
	}
	if whole.Notice != "" {
		printNote(cmd, whole.Notice)
	}
	rows, total := []plainjson.Object{}, &protocol.Usage{}
	for _, part := range u.parts(time.UnixMilli(whole.SinceMs), time.UnixMilli(whole.UntilMs)) {
		used := whole
		if u.per != "" {
			if used, err = u.ask(cmd.Context(), c, part.since, part.until); err != nil {
				return err
			}
		}
		for _, usage := range used.Rows {
			rows = append(rows, u.row(part.name, usage))
			total.Add(usage)
		}
	}
	switch {
	case wantsJSON(cmd):
		return printJSON(cmd, plainjson.Object{
			{Name: "since", Value: time.UnixMilli(whole.SinceMs).Format(export.TimeLayout)},
			{Name: "until", Value: time.UnixMilli(whole.UntilMs).Format(export.TimeLayout)},
			{Name: "notice", Value: whole.Notice}, {Name: "rows", Value: rows}, {Name: "total", Value: usageAmounts(total)},
		})
	case u.csv:
		return printCSV(cmd, u.grid(rows, total))
	}
	printNote(cmd, "from "+localTime(whole.SinceMs)+" to "+localTime(whole.UntilMs))
	return u.printTable(cmd, rows, total)
}

type namedPeriod struct {
	period
	name string
}

// parts cuts a period where the local days or months begin.
func (u *historyUsage) parts(since, until time.Time) (parts []namedPeriod) {
	for since.Before(until) {
		part := namedPeriod{period: period{since, until}}
		year, month, day := since.Date()
		switch u.per {
		case "day":
			part.name = since.Format(time.DateOnly)
			part.until = when.StartOfDay(year, month, day+1, since.Location())
		case "month":
			part.name = since.Format("2006-01")
			part.until = when.StartOfDay(year, month+1, 1, since.Location())
		}
		if part.until.After(until) {
			part.until = until
		}
		parts = append(parts, part)
		since = part.until
	}
	return parts
}

func (u *historyUsage) row(partName string, usage *protocol.Usage) (row plainjson.Object) {
	if u.per != "" {
		row = append(row, plainjson.Field{Name: u.per, Value: partName})
	}
	if slices.Contains(u.by, "app") {
		row = append(row, plainjson.Object{{Name: "app", Value: usage.GetApp()}, {Name: "name", Value: usage.GetName()}}...)
	}
	keys := plainjson.Object{
		{Name: "group", Value: usage.GetGroup()}, {Name: "user", Value: usage.GetUser()},
		{Name: "queue", Value: usage.GetQueue()},
	}
	for _, key := range keys {
		if slices.Contains(u.by, key.Name) {
			row = append(row, key)
		}
	}
	return append(row, usageAmounts(usage)...)
}

// namedSeconds is the member that has the named resources. In a grid, each has a column instead.
const namedSeconds = "resourceSeconds"

func usageAmounts(usage *protocol.Usage) plainjson.Object {
	named := map[string]int64{}
	maps.Copy(named, usage.GetResourceSeconds())
	return plainjson.Object{
		{Name: "memorySeconds", Value: usage.GetMemorySeconds()},
		{Name: "vcoreSeconds", Value: usage.GetVcoreSeconds()},
		{Name: namedSeconds, Value: named},
		{Name: "unusedMemorySeconds", Value: usage.GetUnusedMemorySeconds()},
		{Name: "unusedVcoreSeconds", Value: usage.GetUnusedVcoreSeconds()},
		{Name: "measuredMemorySeconds", Value: usage.GetMeasuredMemorySeconds()},
		{Name: "measuredVcoreSeconds", Value: usage.GetMeasuredVcoreSeconds()},
	}
}

// grid puts the columns' names above the rows' values.
func (u *historyUsage) grid(rows []plainjson.Object, total *protocol.Usage) [][]any {
	grid := make([][]any, 1+len(rows))
	for column, field := range u.row("", nil) {
		if field.Name != namedSeconds {
			grid[0] = append(grid[0], field.Name)
			for i, row := range rows {
				grid[1+i] = append(grid[1+i], row[column].Value)
			}
			continue
		}
		for _, resource := range slices.Sorted(maps.Keys(total.ResourceSeconds)) {
			grid[0] = append(grid[0], resource+"-seconds")
			for i, row := range rows {
				grid[1+i] = append(grid[1+i], row[column].Value.(map[string]int64)[resource])
			}
		}
	}
	return grid
}

func printCSV(cmd *cobra.Command, grid [][]any) error {
	var records [][]string
	for _, values := range grid {
		records = append(records, export.Cells(values...))
	}
	return errors.WithStack(csv.NewWriter(cmd.OutOrStdout()).WriteAll(records))
}

func (u *historyUsage) printTable(cmd *cobra.Command, rows []plainjson.Object, total *protocol.Usage) error {
	grid := u.grid(append(rows, u.row("", total)), total)
	heading := strings.NewReplacer("memorySeconds", "MIB-SECONDS", "vcoreSeconds", "VCORE-SECONDS")
	for i, name := range grid[0] {
		grid[0][i] = strings.ToUpper(heading.Replace(fmt.Sprint(name)))
	}
	for i, row := range grid {
		grid[i] = withShares(row, i == 0)
	}
	if u.per != "" || len(u.by) > 0 {
		grid[len(grid)-1][0] = "TOTAL"
	}
	return printTable(cmd, grid)
}

// withShares folds a row's last four amounts into two cells: what was never used, and its share of what was measured.
func withShares(row []any, heading bool) []any {
	row, amounts := row[:len(row)-4], row[len(row)-4:]
	if heading {
		return append(row, "UNUSED MIB-SECONDS", "UNUSED VCORE-SECONDS")
	}
	cell := func(unused, measured any) string {
		if measured == int64(0) {
			return "-"
		}
		part, whole := float64(unused.(int64)), float64(measured.(int64))
		return fmt.Sprintf("%d (%s)", unused, percentOf(min(part, whole), whole)) // Each is rounded by itself.
	}
	return append(row, cell(amounts[0], amounts[2]), cell(amounts[1], amounts[3]))
}
