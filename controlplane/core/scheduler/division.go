package scheduler

import (
	"maps"
	"math"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// sibling is one of the queues among which a parent's guarantee is being divided, a resource at a time.
type sibling struct {
	path                    string
	share                   *events.QueueShare
	guaranteeMilli, maximum *events.Resource
	// count is how many queues of one likeness it stands for.
	likeness likeness
	count    float64
}

// likeness is equal for siblings that must get the same, so that thousands from one template are worked out once.
type likeness struct {
	path, template string
	isParent       bool
}

func likenessOf(queue *projections.Queue) likeness {
	if !queue.Created() || queue.Spec.Share.GetFairShare() {
		return likeness{path: queue.Spec.Path}
	}
	return likeness{projections.ParentQueue(queue.Spec.Path), queue.Creation.Template, queue.Spec.Parent}
}

func dependsOnSiblings(share *events.QueueShare) bool {
	return share.GetFairShare() || share.GetWeight() > 0 || len(share.GetVector()) > 0
}

// active reports whether a queue takes its fair share.
func (p *partition) active(queue string) bool {
	usage := p.usage(queue)
	return p.steady || usage.Containers > 0 || usage.Wanted > 0
}

func (p *partition) dividedBounds(queue string) bounds {
	like := likenessOf(p.s.QueueRecord(queue))
	if _, known := p.divided[like]; !known {
		p.divide(projections.ParentQueue(queue))
	}
	return p.divided[like]
}

// siblingsBeneath returns the children that take part in a division, one for each likeness.
func (p *partition) siblingsBeneath(parent string) (siblings []sibling) {
	parentMaximum, places := p.bounds(parent).nominal.maximum, map[likeness]int{}
	for child, count := range p.s.DistinctChildQueues(parent) {
		path, like := child.Spec.Path, likenessOf(child)
		if place, seen := places[like]; seen {
			siblings[place].count += float64(count)
		} else if share := p.share(path); !share.GetFairShare() || p.active(path) {
			places[like] = len(siblings)
			maximum := p.maximumOf(share, parentMaximum)
			siblings = append(siblings, sibling{path, share, &events.Resource{}, maximum, like, float64(count)})
		}
	}
	return siblings
}

// divide works out, at once, the bounds of all the children that depend on each other.
func (p *partition) divide(parent string) {
	whole, siblings := p.bounds(parent).nominal, p.siblingsBeneath(parent)
	divideKind := divideByVector
	if slices.ContainsFunc(siblings, func(s sibling) bool { return s.share.GetFairShare() }) {
		divideKind = divideFairly
	}
	// Memory comes first, as the others may follow it.
	for _, kind := range slices.AppendSeq([]string{events.Memory, events.Vcores}, maps.Keys(whole.guaranteeMilli.Named)) {
		for i, part := range divideKind(siblings, kind, whole.guaranteeMilli) {
			setAmount(siblings[i].guaranteeMilli, kind, int64(math.Round(part)))
		}
	}
	for _, s := range siblings {
		if dependsOnSiblings(s.share) {
			p.known[s.path] = p.boundsWith(s.path, s.guaranteeMilli)
			p.divided[s.likeness] = p.known[s.path]
		}
	}
}

// divideByVector serves amounts first, then fractions of what is left, and then weights.
// Amounts, and fractions too, shrink together if they come to more than there is.
func divideByVector(siblings []sibling, kind string, wholeMilli *events.Resource) []float64 {
	var sum capacity
	capacities := make([]capacity, len(siblings))
	for i, s := range siblings {
		capacities[i] = s.capacityOf(kind, wholeMilli)
		sum.amountMilli += capacities[i].amountMilli * s.count
		sum.fraction += capacities[i].fraction * s.count
		sum.weight += capacities[i].weight * s.count
	}
	total := float64(amountOf(wholeMilli, kind))
	forAmounts := min(sum.amountMilli, total)
	forFractions := (total - forAmounts) * min(sum.fraction, 1)
	forWeights := total - forAmounts - forFractions
	parts := make([]float64, len(siblings))
	for i, c := range capacities {
		parts[i] = partOf(forAmounts, c.amountMilli, sum.amountMilli) +
			partOf(forFractions, c.fraction, sum.fraction) + partOf(forWeights, c.weight, sum.weight)
	}
	return parts
}

// capacity is a queue's setting for one resource.
type capacity struct{ amountMilli, fraction, weight float64 }

func (s sibling) capacityOf(kind string, wholeMilli *events.Resource) capacity {
	if written, ok := s.share.GetVector()[kind]; ok {
		return capacity{float64(written.Amount) * milli, written.Fraction, written.Weight}
	}
	if len(s.share.GetVector()) == 0 && s.share.GetAmount() == nil {
		return capacity{fraction: s.share.GetFraction(), weight: s.share.GetWeight()}
	}
	if amount := amountOf(s.share.Amount, kind); amount > 0 {
		return capacity{amountMilli: float64(amount) * milli}
	}
	total := float64(amountOf(wholeMilli, kind))
	return capacity{amountMilli: partOf(total, float64(s.guaranteeMilli.MemoryMib), float64(wholeMilli.MemoryMib))}
}

func partOf(total, own, all float64) float64 {
	if all == 0 {
		return 0
	}
	return total * own / all
}
