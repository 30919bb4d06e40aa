package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/plainjson"
	"github.com/bobbin-rm/bobbin/protocol"
)

func TestDaysAndMonthsTileAPeriod(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	since, until := time.Date(2026, 3, 28, 18, 0, 0, 0, zone), time.Date(2026, 4, 1, 6, 0, 0, 0, zone)
	for per, want := range map[string]map[string]float64{
		"day":   {"2026-03-28": 6, "2026-03-29": 23, "2026-03-30": 24, "2026-03-31": 24, "2026-04-01": 6},
		"month": {"2026-03": 77, "2026-04": 6},
		"":      {"": 83},
	} {
		hours, end := map[string]float64{}, since
		for _, part := range (&historyUsage{per: per}).parts(since, until) {
			require.True(t, part.since.Equal(end))
			hours[part.name], end = part.until.Sub(part.since).Hours(), part.until
		}
		require.Equal(t, want, hours)
	}
}

func TestEachNamedResourceHasAColumn(t *testing.T) {
	u, total := &historyUsage{by: []string{"user"}}, &protocol.Usage{}
	var rows []plainjson.Object
	for _, usage := range []*protocol.Usage{
		{User: "ann", MemorySeconds: 10, VcoreSeconds: 1, ResourceSeconds: map[string]int64{events.GPU: 4}},
		{User: "bob", MemorySeconds: 20, VcoreSeconds: 2},
	} {
		rows = append(rows, u.row("", usage))
		total.Add(usage)
	}
	want := "[[user memorySeconds vcoreSeconds yarn.io/gpu-seconds unusedMemorySeconds unusedVcoreSeconds measuredMemorySeconds measuredVcoreSeconds] " +
		"[ann 10 1 4 0 0 0 0] [bob 20 2 0 0 0 0 0]]"
	require.Equal(t, want, fmt.Sprint(u.grid(rows, total)))
}
