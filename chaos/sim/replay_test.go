package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/admin/replay"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// The history is that of real agents and the SDK's ApplicationMasters, over a network with delays. The replay knows none of them.
func TestReplayingAContendedHistoryComesWithinATenth(t *testing.T) {
	choices, err := layouts()
	require.NoError(t, err)
	parts := soundSeams()
	parts.plan = func(p *plan) {
		calm(p)
		p.layout = choices[1]
		drawn := p.founding.Settings
		p.founding = p.layout.variants[0]
		p.founding.Settings = drawn
		p.nodes, p.jobs, p.tasks, p.gangs, p.window, p.taskTime = 12, 60, 30, 0, 10*time.Minute, 40*second
		p.backlog = 15 * time.Minute // Many tasks take turns on two GPUs.
		p.latency, p.commitTime, p.diskTime, p.tickEvery = ms, 2*ms, 10*ms, 250*ms
	}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := simulate(seed, parts, nil)
			require.Nil(t, w.failure)
			report, err := replay.Run(t.Context(), historyOf(w), w.plan.founding)
			require.NoError(t, err)
			require.Zero(t, report.Refused.Count+report.PlacedElsewhere.Count)
			for _, queue := range report.Queues {
				then, now := queue.Then, queue.Now
				t.Logf("%s\nthen %+v\nnow  %+v", queue.Path, then, now)
				for name, pair := range map[string][2]int64{
					"use":         {then.MemorySeconds, now.MemorySeconds},
					"preemptions": {then.Preemptions, now.Preemptions},
					"median wait": {then.ContainerWait.MedianMs, now.ContainerWait.MedianMs},
					"p95 wait":    {then.ContainerWait.P95Ms, now.ContainerWait.P95Ms},
				} {
					assert.InDelta(t, pair[0], pair[1], float64(pair[0])/10, "%s of %s", name, queue.Path)
				}
			}
		})
	}
}

func historyOf(w *world) replay.History {
	return replay.History{
		SinceMs: w.log[0].batch.WallMs, UntilMs: w.log[len(w.log)-1].batch.WallMs + 1,
		Earlier: func(func(*protocol.HistoryEntry, error) bool) {},
		Events: func(yield func(*protocol.HistoryEntry, error) bool) {
			for _, entry := range w.log {
				for _, record := range entry.batch.Records {
					event, err := events.Decode(record.Data, nil)
					if !yield(&protocol.HistoryEntry{TimeMs: entry.batch.WallMs, Event: event}, err) {
						return
					}
				}
			}
		},
	}
}
