package history_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// unused is the plain sum, in MiB-seconds, of what each application's containers never used during a period.
func (c *cluster) unused(fromMs, toMs int64) map[events.AppID]float64 {
	sums, grants, movedAt := map[events.AppID]float64{}, map[events.ContainerID]logged{}, map[events.AppID]uint64{}
	for _, entry := range c.log {
		switch event := entry.Event; {
		case event.GetContainerAllocated() != nil:
			grants[event.Container] = entry
		case event.GetContainerResizeGranted() != nil:
			delete(grants, event.Container)
		case event.GetAppMoved() != nil:
			movedAt[event.App] = entry.Seq
		case event.GetContainerCompleted().GetPeakMemoryBytes() > 0:
			if grant, ok := grants[event.Container]; ok && grant.Seq > movedAt[event.App] {
				mib := grant.Event.GetContainerAllocated().Resource.MemoryMib - event.GetContainerCompleted().PeakMemoryBytes>>20
				sums[event.App] += float64(max(mib, 0)*max(min(entry.TimeMs, toMs)-max(grant.TimeMs, fromMs), 0)) / 1000
			}
		}
	}
	return sums
}

func TestUsageByApplicationAndGroupAndWhatWasNeverUsed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	work := func() {
		for range 25 {
			c.work(3)
			c.resize()
		}
	}
	work()
	ix, _ := c.index()
	work()
	s := c.machine.Committed()
	awaitIndex(t, ix, s)
	usage := func(request *protocol.UsageRequest, user string) []*protocol.Usage {
		response, err := ix.Usage(t.Context(), s, request, user)
		require.NoError(t, err)
		require.Empty(t, response.Cursor)
		return response.Rows
	}
	sum := func(rows []*protocol.Usage) *protocol.Usage {
		total := &protocol.Usage{}
		for _, row := range rows {
			total.Add(row)
		}
		return total
	}

	const step, queues = 4_444, 3 // The seconds in each queue are rounded.
	var parts []*protocol.Usage
	for from := int64(formedMs); from < s.Now.WallMs; from += step {
		rows, want := usage(&protocol.UsageRequest{SinceMs: from, UntilMs: from + step, ByApp: true}, ""), c.unused(from, from+step)
		for _, row := range rows {
			require.InDelta(t, want[row.App], row.UnusedMemorySeconds, queues, row.App)
			require.LessOrEqual(t, row.MeasuredMemorySeconds, row.MemorySeconds+queues)
		}
		require.InDelta(t, float64(c.held(from, min(from+step, s.Now.WallMs), "root", ""))/1000, sum(rows).MemorySeconds, float64(queues*len(rows)))
		parts = append(parts, rows...)
	}
	apps := usage(&protocol.UsageRequest{ByApp: true}, "")
	require.Equal(t, sum(apps).String(), sum(parts).String(), "the parts must add up to the whole")
	require.Positive(t, sum(apps).UnusedMemorySeconds)
	require.Positive(t, sum(apps).UnusedVcoreSeconds)
	require.Less(t, sum(apps).UnusedVcoreSeconds, sum(apps).MeasuredVcoreSeconds)
	require.Nil(t, s.App(apps[0].App), "some have left memory")
	require.Equal(t, sum(apps[3:]).String(), sum(usage(&protocol.UsageRequest{ByApp: true, After: apps[2].App}, "")).String())

	own := usage(&protocol.UsageRequest{ByApp: true, ByUser: true}, "ann")
	require.NotEmpty(t, own)
	require.False(t, slices.ContainsFunc(own, func(row *protocol.Usage) bool { return row.User != "ann" }))

	groups, users := usage(&protocol.UsageRequest{ByGroup: true}, ""), usage(&protocol.UsageRequest{ByUser: true}, "")
	require.Equal(t, []string{"anns-team", "bobs-team"}, []string{groups[0].Group, groups[1].Group})
	require.Equal(t, sum(users[:1]).String(), sum(groups[:1]).String())
	require.InDelta(t, sum(apps).UnusedMemorySeconds, sum(groups).UnusedMemorySeconds, float64(queues*len(apps)))

	retired, err := ix.RetiredApp(t.Context(), s, apps[0].App, s.Seq)
	require.NoError(t, err)
	var peak, cpu int64
	for _, entry := range c.log {
		if exit := entry.Event.GetContainerCompleted(); exit != nil && entry.Event.App == apps[0].App {
			peak, cpu = max(peak, exit.PeakMemoryBytes), cpu+exit.CpuMs
		}
	}
	require.Positive(t, peak)
	require.Equal(t, []int64{peak, cpu}, []int64{retired.Report.PeakMemoryBytes, retired.Report.CpuMs})
}
