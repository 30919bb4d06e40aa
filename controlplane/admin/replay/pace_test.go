package replay

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStepsBeginOnceTheSavedLooksAreSpentAndEndWithTheBacklog(t *testing.T) {
	p := newSimulation(0, 1).pace
	const backlog = 100 + shortBacklog
	for range maxSavedLooks / 100 {
		p.charge(0, backlog)
	}
	require.EqualValues(t, 1, p.delay(1))

	p.charge(0, backlog)
	require.EqualValues(t, 100*msPerLook, p.delay(1))
	p.charge(p.delay(1), 1_000_000)
	require.EqualValues(t, maxStepMs, p.stepMs)
	p.charge(p.lastMs+p.stepMs, shortBacklog)
	require.Zero(t, p.stepMs)
}

func TestTasksKeepTheirMeanLengthInSteps(t *testing.T) {
	p := pace{stepMs: 5000}
	for _, runMs := range []int64{1200, 5000, 61_300} {
		var sumMs int64
		for range 1000 {
			steps := (runMs - p.earlyMs() + p.stepMs - 1) / p.stepMs
			sumMs += steps * p.stepMs
		}
		require.InEpsilon(t, runMs, sumMs/1000, 0.01)
	}
}
