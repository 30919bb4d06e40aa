package main

import (
	"cmp"
	"context"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/admin/replay"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Each page of history waits for a commit, so several are asked for at once.
const (
	parallelQueries = 8
	seqsPerQuery    = 10_000
)

// checkSeesAllHistory refuses a user, whose part of history would replay as an almost empty cluster.
func checkSeesAllHistory(ctx context.Context, c *client.Client) error {
	own, err := c.OwnToken(ctx)
	if role := protocol.Role(own.GetRole()); err != nil || role == protocol.RoleAuditor || role == protocol.RoleAdmin {
		return err
	}
	err = protocol.ErrForbidden.Errorf("permission denied: a replay reads all of history, as only auditors and admins may")
	return errors.WithHint(err, "An admin makes a token for it with `bobbin token create --user NAME --role auditor`.")
}

// readPeriod clips a period to what history covers. The notice says if that is because of pruning.
func readPeriod(ctx context.Context, c *client.Client, p period) (history replay.History, notice string, err error) {
	if p.since.IsZero() {
		p.since = cmp.Or(p.until, time.Now()).Add(-defaultReplayPeriod)
	}
	covered, err := c.Usage(ctx, &protocol.UsageRequest{
		SinceMs: client.BoundMs(p.since.Add(-time.Millisecond)), UntilMs: client.BoundMs(p.until),
	})
	if err != nil {
		return history, "", err
	}
	beforeMs := covered.SinceMs
	history = replay.History{SinceMs: beforeMs + 1, UntilMs: covered.UntilMs}
	if history.SinceMs >= history.UntilMs {
		err := protocol.ErrInvalid.Errorf("history has nothing of that period; the nearest time that it has is %s",
			localTime(beforeMs))
		return history, "", errors.WithHint(err, "Give another --since or --until.")
	}
	before := c.At(&protocol.Moment{TimeMs: beforeMs})
	if history.Nodes, err = before.Nodes(ctx); err != nil {
		return history, "", err
	}
	live, err := before.Apps(ctx, &client.AppFilter{States: []string{events.AppStateAccepted, events.AppStateRunning}})
	if err != nil {
		return history, "", err
	}
	earlier := []client.HistoryQuery{{Types: replay.OverrideTypes, Until: time.UnixMilli(beforeMs)}}
	for _, app := range live {
		earlier = append(earlier, client.HistoryQuery{App: app.Id, Types: replay.Types, Until: time.UnixMilli(beforeMs)})
	}
	history.LiveApps = len(live)
	history.Earlier = prefetchHistory(ctx, c, earlier)
	later, err := queriesSince(ctx, c, history.SinceMs)
	history.Events = prefetchHistory(ctx, c, later)
	return history, covered.Notice, err
}

// queriesSince cuts history from a time on into ranges of seqs, which can be read side by side.
func queriesSince(ctx context.Context, c *client.Client, sinceMs int64) (queries []client.HistoryQuery, err error) {
	var ends []uint64
	for _, newest := range []bool{false, true} {
		query := client.HistoryQuery{Since: time.UnixMilli(sinceMs), NewestFirst: newest, Limit: 1}
		for entry, err := range c.History(ctx, query) {
			if err != nil {
				return nil, err
			}
			ends = append(ends, entry.Seq)
		}
	}
	if len(ends) < 2 {
		return nil, nil
	}
	for first := ends[0]; first <= ends[1]; first += seqsPerQuery {
		queries = append(queries, client.HistoryQuery{Types: replay.Types, After: first - 1, Before: first + seqsPerQuery})
	}
	return queries, nil
}

// runningQuery is a query under way. Its failure is set before its entries are closed.
type runningQuery struct {
	entries chan *protocol.HistoryEntry
	failure error
}

// prefetchHistory yields the events of each query in turn, and runs the next few meanwhile.
func prefetchHistory(ctx context.Context, c *client.Client, queries []client.HistoryQuery) replay.Entries {
	return func(yield func(*protocol.HistoryEntry, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var fetches []*runningQuery
		for waiting := queries; len(waiting)+len(fetches) > 0; fetches = fetches[1:] {
			for ; len(waiting) > 0 && len(fetches) < parallelQueries; waiting = waiting[1:] {
				next := &runningQuery{entries: make(chan *protocol.HistoryEntry, seqsPerQuery)}
				fetches = append(fetches, next)
				go next.run(ctx, c, waiting[0])
			}
			for entry := range fetches[0].entries {
				if !yield(entry, nil) {
					return
				}
			}
			if fetches[0].failure != nil {
				yield(nil, fetches[0].failure)
				return
			}
		}
	}
}

func (f *runningQuery) run(ctx context.Context, c *client.Client, query client.HistoryQuery) {
	defer close(f.entries)
	if query.Before != 0 { // A range was whole when it was chosen. What came before the period need not be.
		query.OnNotice = func(notice string) {
			f.failure = errors.WithHint(errors.Newf("during the replay, %s", notice), "Run it again.")
		}
	}
	for entry, err := range c.History(ctx, query) {
		if err != nil {
			f.failure = err
			return
		}
		select {
		case f.entries <- entry:
		case <-ctx.Done():
			f.failure = context.Cause(ctx)
			return
		}
	}
}
