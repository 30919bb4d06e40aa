package replay

// A leader looks at the clock on every tick, and has the scheduler do its periodic work on every round.
const (
	tickEveryMs  = 250
	roundEveryMs = 1000
)

// rounds keeps the simulation's periodic rounds in step with the leader's, which only preemption reveals.
type rounds struct {
	// recorded are the leader's rounds that are still to come, and passedMs is the time of the last batch.
	recorded []int64
	passedMs int64
	// phaseMs is the time of any one round.
	phaseMs int64
}

func (r *rounds) record(atMs int64) {
	if last := len(r.recorded) - 1; last < 0 || r.recorded[last] < atMs {
		r.recorded = append(r.recorded, atMs)
	}
}

// nextMs counts back from the next recorded round, or else on from the last.
func (r *rounds) nextMs() int64 {
	for len(r.recorded) > 0 {
		r.phaseMs = r.recorded[0]
		if r.phaseMs > r.passedMs {
			break
		}
		r.recorded = r.recorded[1:]
	}
	sinceRoundMs := ((r.passedMs-r.phaseMs)%roundEveryMs + roundEveryMs) % roundEveryMs
	return r.passedMs - sinceRoundMs + roundEveryMs
}

// tickFrom returns the first tick at or after a time.
func (r *rounds) tickFrom(atMs int64) int64 {
	return atMs + ((r.nextMs()-atMs)%tickEveryMs+tickEveryMs)%tickEveryMs
}

// pass moves on to a batch's time, and reports whether a round falls on it, or has been missed before it.
func (r *rounds) pass(nowMs int64) (due, missed bool) {
	missed = r.nextMs() < nowMs
	if nowMs == r.passedMs {
		return false, false
	}
	r.passedMs = nowMs - 1
	due = r.nextMs() == nowMs
	r.passedMs = nowMs
	return due, missed
}
