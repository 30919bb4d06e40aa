package main

import (
	"bytes"
	"cmp"
	"context"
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

const (
	topInterval = 2 * time.Second
	// A terminal has a second screen, so that the first is as it was afterwards.
	enterScreen, leaveScreen          = "\x1b[?1049h" + wrapOff, wrapOn + "\x1b[?1049l"
	cursorHome, eraseRest, eraseBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	// maxNamedNodes is how many silent nodes a note names.
	maxNamedNodes = 5
)

type top struct {
	request protocol.TopRequest
	sortBy  string
	once    bool
}

func newTopCommand() *cobra.Command {
	t := &top{}
	cmd := withJSONFlag(&cobra.Command{
		Use:   "top [APP]",
		Short: "Show the memory and CPU in use now, against what was asked for",
		Long: "Show the memory and CPU that each application is using now, against what it was granted; " +
			"with APP or --containers, each container. On a terminal it refreshes every 2 s until Ctrl-C.",
		Args:    cobra.MaximumNArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) error { return t.check(args) },
		RunE:    withClient(t.run),
	})
	flags := cmd.Flags()
	flags.BoolVar(&t.request.Containers, "containers", false, "a row for each container")
	flags.StringVar(&t.request.User, "user", "", "only this `user`'s")
	flags.StringVar(&t.request.Queue, "queue", "", "only those in this `queue`")
	flags.StringVar(&t.request.Node, "node", "", "only what runs on the node with this `ID` or host")
	flags.StringVar(&t.sortBy, "sort", "memory", "put first those that use the most `memory` or cpu")
	flags.BoolVar(&t.once, "once", false, "print one table, also on a terminal")
	return cmd
}

func (t *top) check(args []string) error {
	if len(args) > 0 {
		t.request.App, t.request.Containers = args[0], true
	}
	t.sortBy = strings.ToLower(t.sortBy)
	if t.sortBy != "memory" && t.sortBy != "cpu" {
		return errors.Newf("--sort takes memory or cpu, not %q", t.sortBy)
	}
	return nil
}

func (t *top) run(cmd *cobra.Command, c *client.Client, _ []string) error {
	use, err := t.ask(cmd.Context(), c)
	if err != nil {
		return err
	}
	if !t.once && !wantsJSON(cmd) && isTerminal(cmd.OutOrStdout()) {
		return t.refresh(cmd, c, use)
	}
	if len(use.SilentNodes) > 0 {
		printNote(cmd, silenceNote(use.SilentNodes))
	}
	switch {
	case !wantsJSON(cmd):
		return printTable(cmd, t.table(use))
	case t.request.Containers:
		return printJSON(cmd, objectsOf(use.Containers))
	}
	return printJSON(cmd, objectsOf(use.Apps))
}

// liveUse is a row of either kind.
type liveUse interface {
	GetId() string
	GetAllocatedMb() int64
	GetAllocatedVcores() int64
	GetMemoryBytes() int64
	GetUsedVcores() float64
}

func (t *top) ask(ctx context.Context, c *client.Client) (*protocol.TopResponse, error) {
	use, err := c.Top(ctx, &t.request)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(use.Apps, func(a, b *protocol.AppUse) int { return t.compare(a, b) })
	slices.SortFunc(use.Containers, func(a, b *protocol.ContainerUse) int { return t.compare(a, b) })
	return use, nil
}

func (t *top) compare(a, b liveUse) int {
	order := cmp.Compare(b.GetMemoryBytes(), a.GetMemoryBytes())
	if t.sortBy == "cpu" {
		order = cmp.Compare(b.GetUsedVcores(), a.GetUsedVcores())
	}
	return cmp.Or(order, events.CompareIDs(a.GetId(), b.GetId()))
}

func (t *top) table(use *protocol.TopResponse) [][]any {
	amounts := []any{"MEMORY", "ASKED", "%MEM", "CPU", "VCORES", "%CPU"}
	if !t.request.Containers {
		rows := [][]any{slices.Concat([]any{"ID", "USER", "QUEUE", "CONTAINERS"}, amounts, []any{"NAME"})}
		for _, app := range use.Apps {
			cells := useCells(app, app.UnmeasuredContainers, app.Containers)
			rows = append(rows, slices.Concat([]any{app.Id, app.User, app.Queue, app.Containers}, cells, []any{app.Name}))
		}
		return rows
	}
	rows := [][]any{slices.Concat([]any{"ID", "ROLE"}, amounts, []any{"PEAK", "NODE"})}
	for _, container := range use.Containers {
		role := containerRole(&protocol.ContainerReport{Master: container.Master, Tag: container.Tag})
		cells, peak := useCells(container, 0, 1), byteSize(container.PeakMemoryBytes)
		if container.Unmeasured {
			cells, peak = useCells(container, 1, 1), "?"
		}
		rows = append(rows, slices.Concat([]any{container.Id, role}, cells, []any{peak, container.NodeId}))
	}
	return rows
}

// useCells marks a sum that lacks some of its containers with a +, and has a ? for what cannot be told.
func useCells(use liveUse, unmeasured, containers int32) []any {
	memory, cpu := byteSize(use.GetMemoryBytes()), fmt.Sprintf("%.2f", use.GetUsedVcores())
	memoryShare := percentOf(float64(use.GetMemoryBytes()), float64(use.GetAllocatedMb()<<20))
	cpuShare := percentOf(use.GetUsedVcores(), float64(use.GetAllocatedVcores()))
	switch {
	case unmeasured == containers:
		memory, cpu, memoryShare, cpuShare = "?", "?", "?", "?"
	case unmeasured > 0:
		memory, cpu, memoryShare, cpuShare = memory+"+", cpu+"+", "?", "?"
	}
	return []any{memory, byteSize(use.GetAllocatedMb() << 20), memoryShare, cpu, use.GetAllocatedVcores(), cpuShare}
}

func percentOf(part, whole float64) string {
	if whole <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}

func silenceNote(nodes []events.NodeID) string {
	names := strings.Join(nodes[:min(len(nodes), maxNamedNodes)], ", ")
	if len(nodes) > maxNamedNodes {
		names += fmt.Sprintf(" and %d more", len(nodes)-maxNamedNodes)
	}
	return names + " did not answer, so the use there is not known"
}

// refresh keeps the last table on the screen while the cluster does not answer.
func (t *top) refresh(cmd *cobra.Command, c *client.Client, use *protocol.TopResponse) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	out, resized := cmd.OutOrStdout(), windowChanges(ctx)
	fmt.Fprint(out, enterScreen)
	defer fmt.Fprint(out, leaveScreen)
	for heading := topHeading(use); ; {
		if _, err := fmt.Fprint(out, t.screen(heading, use, int(windowSize().Rows))); err != nil {
			return errors.WithStack(err)
		}
		select {
		case <-ctx.Done():
		case <-resized:
			continue
		case <-time.After(topInterval):
		}
		fresh, err := t.ask(ctx, c)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, protocol.ErrUnavailable):
			heading = outageNote
		case err != nil:
			return err
		default:
			use, heading = fresh, topHeading(fresh)
		}
	}
}

func topHeading(use *protocol.TopResponse) string {
	var containers int32
	for _, app := range use.Apps {
		containers += app.Containers
	}
	heading := fmt.Sprintf("%s  %s, %s",
		time.Now().Format(time.TimeOnly), plural(len(use.Apps), "application"), plural(containers, "container"))
	if len(use.SilentNodes) > 0 {
		heading += "; " + silenceNote(use.SilentNodes)
	}
	return heading
}

// screen draws over the last one, which does not flicker as clearing it would.
func (t *top) screen(heading string, use *protocol.TopResponse, height int) string {
	rows := t.table(use)
	var text bytes.Buffer
	text.WriteString(printable(heading) + "\n")
	_ = writeTable(&text, rows[:min(len(rows), max(height-2, 1))]) // A buffer takes all.
	return cursorHome + strings.ReplaceAll(text.String(), "\n", eraseRest+"\n") + eraseBelow
}
