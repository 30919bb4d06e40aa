package decide_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
)

func (w *workload) loadFairQueues(lines ...string) {
	queues, err := fairQueues(lines...)
	require.NoError(w.t, err)
	require.NoError(w.t, w.do(func(b *decide.Batch) error {
		_, err := b.RefreshQueues(user("admin"), w.state.Settings, queues)
		return err
	}))
}

// YARN defines the shares by one ratio: each is its weight times that, held between its minimum and its maximum.
func TestFairSharesAreTheWeightsTimesOneRatio(t *testing.T) {
	const total = 100_000
	rapid.Check(t, func(t *rapid.T) {
		type claim struct{ weight, least, most float64 }
		claims, lines := make([]claim, rapid.IntRange(1, 8).Draw(t, "queues")), []string{"root"}
		for i := range claims {
			weight, least := rapid.IntRange(0, 9).Draw(t, "weight"), 1000*rapid.IntRange(0, 12).Draw(t, "least")
			most := 5000 * rapid.IntRange(1, 20).Draw(t, "most")
			claims[i] = claim{float64(weight), float64(least), float64(most)}
			lines = append(lines, fmt.Sprintf("root.q%d share{weight:%d min_amount{memory_mib:%d} max_amount{memory_mib:%d}}", i, weight, least, most))
		}
		w := newWorkload(t, 1, &events.Resource{MemoryMib: total, Vcores: 8})
		w.loadFairQueues(lines...)
		share := func(c claim, ratio float64) float64 { return min(max(c.weight*ratio, c.least), c.most) }
		ratio := 0.0
		for step := float64(total); step > 1e-3; step /= 2 {
			var sum float64
			for _, c := range claims {
				sum += share(c, ratio+step)
			}
			if sum <= total {
				ratio += step
			}
		}
		for i, c := range claims {
			guarantee, _ := scheduler.SharesOf(w.state, "").Amounts(fmt.Sprint("root.q", i))
			require.InDelta(t, share(c, ratio), guarantee.MemoryMib, 1.1, lines[i+1])
		}
	})
}

func TestEveryApplicationFinishesUnderFairShares(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		byMemory, timeout := rapid.Bool().Draw(t, "by memory"), rapid.SampledFrom([]int{-1, 0, 5000}).Draw(t, "timeout")
		lines := []string{fmt.Sprint("root by_memory:", byMemory)}
		for _, path := range []string{"root.p", "root.p.a", "root.p.b", "root.c"} {
			lines = append(lines, fmt.Sprintf("%s fair:true by_memory:%t master_fraction:0.5 share{weight:%d min_amount{memory_mib:%d}} "+
				"preemption_timeouts{min_share_ms:%[5]d fair_share_ms:%[5]d fair_share_threshold:1}",
				path, byMemory, rapid.IntRange(0, 3).Draw(t, "weight"), 2048*rapid.IntRange(0, 3).Draw(t, "least"), timeout))
		}
		w := newWorkload(t, 2, &events.Resource{MemoryMib: 4096, Vcores: 6})
		w.loadFairQueues(lines...)
		finishRandomApplications(t, w)
	})
}

func TestEveryApplicationFinishesWhereOnlyMemoryCounts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sets := append(queuesWithRoom(t), "resource-calculator=DefaultResourceCalculator")
		finishRandomApplications(t, newWorkload(t, 2, &events.Resource{MemoryMib: 4096, Vcores: 1}, sets...))
	})
}
