package main

import (
	"bufio"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/export"
)

func newHistoryCommand() *cobra.Command {
	var filters historyFilters
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Print the cluster's events, one JSON object a line",
		Long:  "Print the cluster's events, oldest first, one JSON object a line. All filters must match.\n\n" + timesHelp,
		Example: `  bobbin history --type LAUNCH --since 1h
  bobbin history --user alice --since yesterday --until today
  bobbin history --last 10 -f`,
		Args: cobra.NoArgs,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			query, err := filters.query(cmd, c)
			if err != nil {
				return err
			}
			return printHistory(cmd, c, query)
		}),
	}
	filters.addTo(cmd)
	cmd.Flags().BoolVarP(&filters.Follow, "follow", "f", false, "wait for new events")
	cmd.Flags().Bool("json", true, "history is always JSON")
	cmd.MarkFlagsMutuallyExclusive("follow", "before")
	cmd.MarkFlagsMutuallyExclusive("follow", "seq")
	cmd.AddCommand(newHistoryVerifyCommand(), newHistoryExportCommand(), newHistoryUsageCommand())
	cmd.AddCommand(newHistoryReplayCommand())
	return cmd
}

// historyFilters are the flags that select events.
type historyFilters struct {
	client.HistoryQuery
	period period
	seq    uint64
	last   int
}

func (f *historyFilters) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.App, "app", "", "only events of the application with this `ID`")
	flags.StringVar(&f.Container, "container", "", "only events of the container with this `ID`")
	flags.StringVar(&f.Node, "node", "", "only events of the node with this `ID`, or of a host's nodes")
	flags.StringVar(&f.User, "user", "", "only events that this `user` caused, also as a proxy, or of their applications")
	flags.StringVar(&f.Address, "address", "", "only events that people caused from this `IP` address")
	flags.StringVar(&f.Queue, "queue", "", "only events of applications in this `queue`, or beneath it")
	flags.StringSliceVar(&f.Types, "type", nil, "only these `types`, such as APP_KILLED, or families, such as LAUNCH")
	f.period.addTo(cmd)
	flags.Uint64Var(&f.After, "after", 0, "only events after this `seq`")
	flags.Var(positive(&f.Before), "before", "only events before this `seq`")
	flags.Var(positive(&f.seq), "seq", "only the event with this `seq`, such as another's cause")
	flags.Var(positive(&f.Limit), "limit", "only the first `N` that match")
	flags.Var(positive(&f.last), "last", "only the last `N` that match")
	flags.BoolVar(&f.Heartbeats, "heartbeats", false, "include heartbeats")
	cmd.MarkFlagsMutuallyExclusive("limit", "last")
	cmd.MarkFlagsMutuallyExclusive("seq", "after")
	cmd.MarkFlagsMutuallyExclusive("seq", "before")
}

func (f *historyFilters) query(cmd *cobra.Command, c *client.Client) (client.HistoryQuery, error) {
	query := f.HistoryQuery
	if err := f.period.check(); err != nil {
		return query, err
	}
	query.Since = f.period.since
	if !f.period.until.IsZero() {
		query.Until = f.period.until.Add(-time.Millisecond) // The query's own includes its end.
	}
	if f.seq != 0 {
		query.After, query.Before = f.seq-1, f.seq+1
	}
	if f.last == 0 {
		return query, nil
	}
	// Only the place to start from is kept, so that N may be any size.
	backwards, found := query, 0
	backwards.NewestFirst, backwards.Follow, backwards.Limit = true, false, f.last
	for entry, err := range c.History(cmd.Context(), backwards) {
		if err != nil {
			return query, errors.Wrap(err, "--last reads backwards")
		}
		found++
		if found == f.last {
			query.After = entry.Seq - 1
		}
	}
	if !query.Follow {
		query.Limit = f.last
	}
	return query, nil
}

func printHistory(cmd *cobra.Command, c *client.Client, query client.HistoryQuery) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	encoder := newEncoder(out)
	var found bool
	query.OnNotice = func(notice string) { printNote(cmd, notice) }
	for entry, err := range c.History(cmd.Context(), query) {
		found = true
		if err == nil {
			err = encoder.Encode(export.Object(entry, time.Local))
		}
		if err == nil && query.Follow {
			err = out.Flush()
		}
		if err != nil {
			return errors.CombineErrors(err, out.Flush())
		}
	}
	if !found {
		explainNoEvents(cmd, c, query)
	}
	return errors.WithStack(out.Flush())
}
