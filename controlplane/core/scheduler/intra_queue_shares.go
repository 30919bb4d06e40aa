package scheduler

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// These rules say who loses to whom within a queue. None leaves the loser with a claim to take the room back.

// atLeast allows for the error of adding binary fractions.
func atLeast(share, other float64) bool { return share >= other-1e-12 }

// starved reports whether the ask may preempt at all. In a fair queue it must stay within its threshold.
func (t *trial) starved() bool {
	timeouts := t.within.queue.PreemptionTimeouts
	if timeouts == nil {
		return true
	}
	after := t.heldBy(t.app, times(t.ask.Resource, t.ask.Batch()))
	return atLeast(timeouts.FairShareThreshold*t.within.fairShareOf(t.app), after)
}

// yields reports whether an application is to lose some room to the ask.
func (t *trial) yields(holder *projections.App, lost *events.Resource) bool {
	if holder.ID == t.app.ID {
		return false
	}
	change, queue := times(lost, -1), t.within.queue
	rules := queue.IntraQueuePreemption
	if rules == nil {
		return atLeast(t.heldBy(holder, change), t.within.fairShareOf(holder))
	}
	keepsUserLimit := atLeast(t.heldByUser(holder.User, change), t.userLimitOf(holder.User))
	if holder.User == t.app.User {
		// As in YARN, userlimit_first protects a user's applications even from each other, unless the order is fair.
		return (rules.PriorityFirst || queue.Fair || keepsUserLimit) && t.goesAhead(holder, change)
	}
	if atLeast(t.heldByUser(t.app.User, nil), t.userLimitOf(t.app.User)) {
		return false
	}
	return keepsUserLimit || rules.PriorityFirst && t.goesAhead(holder, change)
}

// goesAhead reports whether the ask's application has a higher priority, or in fair order would still hold no more.
func (t *trial) goesAhead(holder *projections.App, change *events.Resource) bool {
	if t.app.Priority != holder.Priority {
		return t.app.Priority > holder.Priority
	}
	return t.within.queue.Fair && atLeast(t.heldBy(holder, change), t.heldBy(t.app, t.ask.Resource))
}

// heldBy is what an application would hold after a change.
func (t *trial) heldBy(app *projections.App, change *events.Resource) float64 {
	held := t.s.App(app.ID).Used.Plus(change)
	if projections.First(t.s.LabelledPartitions()) != nil {
		held = held.Minus(t.holdingOf(app.ID).elsewhere)
	}
	return held.ShareOf(t.within.whole)
}

func (t *trial) heldByUser(user string, change *events.Resource) float64 {
	return t.s.Usage(t.label, t.app.Queue, user).Used.Plus(change).ShareOf(t.within.whole)
}

// userLimitOf is a user's equal share of the queue, but at least its minimum percentage and at most the hard limit.
func (t *trial) userLimitOf(user string) float64 {
	c := t.within
	weight := userWeight(c.queue, user)
	limit := max(partOf(1, weight, c.weights), weight*c.queue.MinUserFraction) * max(c.guarantee, c.used)
	if factor := c.queue.UserLimitFactor; factor > 0 {
		return min(limit, factor*weight*c.guarantee)
	}
	return limit
}

// fairShareOf divides the queue's share equally among the applications that may run. With fifo the oldest has it all.
func (c *contest) fairShareOf(app *projections.App) float64 {
	switch most := int(c.queue.MaxParallelApps); {
	case !c.queue.Fair && app.ID == c.oldest:
		return c.guarantee
	case !c.queue.Fair:
		return 0
	case most > 0:
		return c.guarantee / float64(min(c.apps, most))
	}
	return c.guarantee / float64(c.apps)
}
