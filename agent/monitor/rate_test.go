package monitor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheRateOfCPUIsThatOfTheLastSeconds(t *testing.T) {
	var rate cpuRate
	read := func(atMs, cpuMs int64) float64 {
		return rate.add(cpuReading{time.UnixMilli(atMs), time.Duration(cpuMs) * time.Millisecond})
	}
	require.Zero(t, read(0, 90_000), "what it used before the first reading is of no known time")
	require.InDelta(t, 2, read(500, 91_000), 1e-9)
	require.InDelta(t, 2, read(3000, 96_000), 1e-9)
	require.InDelta(t, 1.5, read(3999, 96_000), 0.001)
	require.Zero(t, read(6000, 96_000))
	require.Zero(t, read(9000, 50), "a process that has left takes its time along")
}
