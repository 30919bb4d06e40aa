package scheduler

import (
	"math"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// fairClaim is one queue's claim to one resource.
type fairClaim struct {
	weight, least, most float64
	// part is final once it is fixed at one of those limits.
	part  float64
	fixed bool
}

// divideFairly gives each a part in proportion to its weight, but between its minimum and its maximum.
// Minimums shrink together if they come to more than there is.
func divideFairly(siblings []sibling, kind string, wholeMilli *events.Resource) []float64 {
	claims := make([]fairClaim, len(siblings))
	var minimums float64
	for i, s := range siblings {
		most := float64(amountOf(s.maximum, kind)) * milli
		least := min(float64(amountOf(s.share.GetMinAmount(), kind))*milli, most)
		claims[i] = fairClaim{weight: s.share.GetWeight(), least: least, most: most}
		minimums += least
	}
	total := float64(amountOf(wholeMilli, kind))
	for i := range claims {
		claims[i].least = partOf(min(minimums, total), claims[i].least, minimums)
	}
	for settled := false; !settled; {
		settled = shareOut(claims, total)
	}
	parts := make([]float64, len(claims))
	for i, claim := range claims {
		parts[i] = claim.part
	}
	return parts
}

// shareOut divides what the fixed claims leave. If the limits then add more than they take away, those that are at
// their minimum would be there whatever the others got, and are fixed; otherwise those that are at their maximum are.
func shareOut(claims []fairClaim, total float64) (settled bool) {
	var weights, added float64
	for _, claim := range claims {
		if claim.fixed {
			total -= claim.part
		} else {
			weights += claim.weight
		}
	}
	changes := make([]float64, len(claims))
	for i := range claims {
		if claim := &claims[i]; !claim.fixed {
			byWeight := partOf(max(total, 0), claim.weight, weights)
			claim.part = min(max(byWeight, claim.least), claim.most)
			changes[i] = claim.part - byWeight
			added += changes[i]
		}
	}
	settled = true
	for i, change := range changes {
		if change*added > 0 {
			claims[i].fixed, settled = true, false
		}
	}
	return settled
}

// minimumLoad is how much of its minimum share a queue holds. It is infinite for one that has none.
func (p *partition) minimumLoad(queue string) float64 {
	b := p.bounds(queue)
	minimum := b.share.GetMinAmount().Plus(nil)
	if b.byMemory {
		minimum.Vcores = 0
	}
	if minimum.FitsIn(nil) {
		return math.Inf(1)
	}
	return p.usage(queue).Used.Combine(minimum, whereBoth).ShareOf(minimum)
}

// fairStanding puts the queues that are below their minimum first, and then those that hold least for their weight.
func (p *partition) fairStanding(queue string, used *events.Resource) standing {
	b, whole := p.bounds(queue), p.capacity
	if b.byMemory {
		whole = whole.WithUnlimitedVcores()
	}
	held := used.ShareOf(whole)
	if load := p.minimumLoad(queue); load < 1 {
		return standing{load: load - 1, held: held}
	}
	if b.share.Weight == 0 {
		return standing{load: math.Inf(1), held: held}
	}
	return standing{load: held / b.share.Weight, held: held}
}

// preemptionDelay returns how long a leaf's asks wait before others are preempted for them, if they ever are.
func (p *planner) preemptionDelay(leaf string) (ms int64, ever bool) {
	timeouts := p.s.Queue(leaf).PreemptionTimeouts
	if timeouts == nil {
		return 0, true
	}
	if !p.busyEnough(timeouts) {
		return 0, false
	}
	ms = math.MaxInt64
	if timeouts.MinShareMs >= 0 && p.minimumLoad(leaf) < 1 {
		ms = timeouts.MinShareMs
	}
	if timeouts.FairShareMs >= 0 && p.load(leaf, nil, p.capacity) < timeouts.FairShareThreshold {
		ms = min(ms, timeouts.FairShareMs)
	}
	return ms, ms != math.MaxInt64
}

func (p *planner) busyEnough(timeouts *events.PreemptionTimeouts) bool {
	return p.real.Usage(p.label, projections.RootQueue, "").Used.ShareOf(p.capacity) > timeouts.UtilizationThreshold
}

// preemptsAtOnce reports whether a leaf can count on preemption for all of its guarantee.
func (p *partition) preemptsAtOnce(leaf string) bool {
	return p.s.Settings.Preemption && p.s.Queue(leaf).PreemptionTimeouts == nil
}
