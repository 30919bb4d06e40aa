package replay

import (
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/projections"
)

// The scheduler walks its backlog in every batch. So a busy leader's batches grow, and so do the simulation's: it may
// look at only so many asks for each simulated second. It saves up what it does not use, which keeps a small history
// and a short rush exact.
const (
	msPerLook     = 50
	maxSavedLooks = 300_000
	// shortBacklog costs no more than the rest of a batch.
	shortBacklog = 4
	maxStepMs    = 30_000
	// looksPerNotice is what it costs to plan one container's preemption, which every round does again.
	looksPerNotice = 20
)

// looks estimates the scheduler's work in a batch.
func looks(s *projections.State, round bool) int {
	count := s.Backlog()
	if round {
		for range s.Noticed() {
			count += looksPerNotice
		}
	}
	return count
}

// pace spaces the batches out while a long backlog stands. It counts work and not time, so a replay is repeatable.
type pace struct {
	// paidUntilMs is when the looks so far will have been earned.
	paidUntilMs int64
	// No batch runs in the stepMs after lastMs, apart from those that follow from the last at once.
	lastMs, stepMs int64
	longestStepMs  int64
	tasks          int64
}

// charge is for a batch that has walked a backlog.
func (p *pace) charge(nowMs int64, backlog int) {
	looks := int64(max(backlog-shortBacklog, 0))
	p.paidUntilMs = max(p.paidUntilMs, nowMs-maxSavedLooks*msPerLook) + looks*msPerLook
	p.paidUntilMs = min(p.paidUntilMs, nowMs+maxStepMs)
	p.lastMs, p.stepMs = nowMs, max(p.paidUntilMs-nowMs, 0)
	p.longestStepMs = max(p.longestStepMs, p.stepMs)
}

// delay returns the time of the batch for something that is due.
func (p *pace) delay(dueMs int64) int64 {
	if dueMs <= p.lastMs {
		return dueMs
	}
	return max(dueMs, p.lastMs+p.stepMs)
}

// waiting reports whether the scheduler has run at this time, and must not again before the next step.
func (p *pace) waiting(nowMs int64) bool { return p.stepMs > 0 && nowMs == p.lastMs }

// resting is the scheduler of a batch in which it is waiting.
type resting struct{ scheduler.Capacity }

func (resting) Schedule(*projections.State, scheduler.Decisions)  {}
func (resting) Rebalance(*projections.State, scheduler.Decisions) {}

// earlyMs is how much sooner a task is due, to make up for the wait for its batch. The amounts
// are spread evenly over a step, so that even tasks which are shorter than one keep their mean length.
func (p *pace) earlyMs() int64 {
	const goldenRatioPerMille = 619 // It has no factor in common with 1,000.
	p.tasks++
	return p.stepMs * (p.tasks * goldenRatioPerMille % 1000) / 1000
}
