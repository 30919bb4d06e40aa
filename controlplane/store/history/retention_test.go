package history_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/controlplane/store/history"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

func (c *cluster) prune(ix *history.Index) *events.HistoryPruned {
	horizon, err := ix.NextHorizon(c.machine.Committed())
	require.NoError(c.t, err)
	if horizon != nil {
		c.do(func(b *decide.Batch) error { return b.PruneHistory(horizon) })
	}
	return horizon
}

func TestNothingIsPrunedByDefaultOrByAWrongClock(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.work(20)
	ix, _ := c.index()
	const year = 365 * 24 * 3_600_000
	c.now.WallMs += year
	c.do((*decide.Batch).Tick)
	require.Nil(t, c.prune(ix), "a clock that jumps ahead")
	c.now.ClusterMs += year
	c.do((*decide.Batch).Tick)
	horizon := c.prune(ix)
	require.NotZero(t, horizon.HeartbeatsThrough)
	require.Zero(t, horizon.EventsThrough)

	awaitIndex(t, ix, c.machine.Committed())
	got, notice := c.seqs(ix, &protocol.HistoryRequest{}, nil)
	require.Equal(t, c.scanFor(&protocol.HistoryRequest{}), got)
	require.Empty(t, notice)
	withHeartbeats, notice := c.seqs(ix, &protocol.HistoryRequest{Heartbeats: true}, nil)
	require.Equal(t, got, withHeartbeats)
	require.Contains(t, notice, "heartbeats up to")
}

// checkKeptContainers shows that every container that lived past the horizon is listed, though its grant be pruned.
func checkKeptContainers(t *testing.T, c *cluster, ix *history.Index) {
	s := c.machine.Committed()
	first := slices.IndexFunc(c.states, func(then *projections.State) bool { return then.Seq >= s.Pruned.EventsThrough })
	listed, older := map[events.ContainerID]bool{}, 0
	for app := range c.states[first].Apps("") {
		require.NoError(t, ix.Containers(t.Context(), s, report.App(c.states[first], app), "", s.Seq, func(r *protocol.ContainerReport) bool {
			listed[r.Id] = true
			return true
		}))
	}
	for container := range c.states[first].Containers("") {
		require.True(t, listed[container.ID], container.ID)
		found, err := ix.Container(t.Context(), s, container.ID, s.Seq)
		require.NoError(t, err)
		require.Equal(t, container.AllocatedMs, found.StartedTime)
		older++
	}
	require.NotZero(t, older)
}

func TestPrunedHistoryStillAnswersForWhatIsKept(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "bobbin.history.retain-seconds=25")
	ix, stop := c.index()
	for range 6 {
		c.work(25)
		c.prune(ix)
	}
	s := c.machine.Committed()
	horizon := s.Pruned
	require.Eventually(t, func() bool { return c.archive.Horizon().All > 0 }, time.Minute, time.Millisecond)
	check := func(t *testing.T, ix *history.Index) {
		awaitIndex(t, ix, s)
		got, notice := c.seqs(ix, &protocol.HistoryRequest{Heartbeats: true}, nil)
		require.Equal(t, c.scanFor(&protocol.HistoryRequest{Heartbeats: true, After: horizon.EventsThrough}), got)
		require.Contains(t, notice, "has been pruned")
		_, notice = c.seqs(ix, &protocol.HistoryRequest{SinceMs: horizon.EventsThroughMs + 1}, nil)
		require.Empty(t, notice)
		_, notice = c.seqs(ix, &protocol.HistoryRequest{App: s.LastApp()}, nil)
		require.Empty(t, notice, "all of that application is kept")

		_, err := ix.At(t.Context(), s, &protocol.Moment{Seq: horizon.EventsThrough - 1})
		require.ErrorContains(t, err, "has been pruned")
		firstRetired := c.log[slices.IndexFunc(c.log, func(entry logged) bool { return entry.Event.GetAppRetired() != nil })]
		require.Less(t, firstRetired.Seq, horizon.EventsThrough)
		_, err = ix.RetiredApp(t.Context(), s, firstRetired.Event.App, s.Seq)
		require.ErrorContains(t, err, "has been pruned")
		// Just past the horizon, the heartbeat in which a node was last heard may be gone.
		checkTimeTravel(t, c, ix, slices.DeleteFunc(slices.Clone(c.states), func(then *projections.State) bool { return then.Now.WallMs < horizon.EventsThroughMs+10_000 }))

		checkKeptContainers(t, c, ix)
		usage, err := ix.Usage(t.Context(), s, &protocol.UsageRequest{}, "")
		require.NoError(t, err)
		require.Contains(t, usage.Notice, "has been pruned")
		require.InDelta(t, float64(c.held(horizon.EventsThroughMs, c.now.WallMs, "root", ""))/1000, usage.Rows[0].MemorySeconds, 6)
	}
	check(t, ix)

	t.Run("after its index is damaged", func(t *testing.T) {
		stop()
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "history", "index3", "index.db"), []byte("not a database, but long enough to be taken for one"), 0o600))
		rebuilt, _ := c.index()
		check(t, rebuilt)
	})
}
