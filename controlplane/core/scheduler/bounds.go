package scheduler

import (
	"math"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// milli is the scale of guarantees. In whole units, 30% of three GPUs would be none.
const milli = 1000

// amounts is what a queue's share comes to, on the nodes that there are now.
type amounts struct {
	// guaranteeMilli is in thousandths of a MiB, vcore or device.
	guaranteeMilli, maximum *events.Resource
}

func (a amounts) guarantee() *events.Resource { return scale(a.guaranteeMilli, 1.0/milli) }

// bounds is what a queue is held to. Vcores are unlimited in the amounts where they do not count.
type bounds struct {
	amounts
	// nominal has the real vcores. Children divide it, and reports show it.
	nominal amounts
	// capped says that its own setting holds it below its parent's maximum.
	capped bool
	// byMemory says that vcores count for nothing between it and its siblings.
	byMemory bool
	priority int32
	share    *events.QueueShare
}

func (p *partition) bounds(queue string) bounds {
	b, ok := p.known[queue]
	if !ok {
		b = p.computeBounds(queue)
		p.known[queue] = b
	}
	return b
}

func (p *partition) computeBounds(queue string) bounds {
	if queue == projections.RootQueue {
		return p.rootBounds()
	}
	parent, share := p.bounds(projections.ParentQueue(queue)), p.share(queue)
	switch {
	case share.GetFairShare() && !p.active(queue):
		return p.boundsWith(queue, nil)
	case dependsOnSiblings(share):
		return p.dividedBounds(queue)
	case p.guaranteedOrZero(queue):
		return p.boundsWith(queue, p.entitlement(queue))
	case share.GetAmount() != nil:
		return p.boundsWith(queue, p.absoluteGuarantee(queue, parent.nominal.guaranteeMilli))
	}
	return p.boundsWith(queue, scale(parent.nominal.guaranteeMilli, share.GetFraction()))
}

func (p *partition) rootBounds() bounds {
	all := p.s.Partition(p.label).Capacity.Plus(nil)
	if share := p.share(projections.RootQueue); share != nil {
		all = p.maximumOf(share, all)
	}
	b := p.countVcores(projections.RootQueue, amounts{scale(all, milli), all})
	b.capped = !p.capacity.FitsIn(b.maximum)
	return b
}

// boundsWith returns those of a queue, other than the root, that its parent gives this guarantee.
func (p *partition) boundsWith(queue string, guaranteeMilli *events.Resource) bounds {
	parent, share := p.bounds(projections.ParentQueue(queue)), p.share(queue)
	maximum := p.maximumOf(share, parent.nominal.maximum)
	b := p.countVcores(queue, amounts{guaranteeMilli.Min(scale(maximum, milli)), maximum})
	b.capped = !parent.maximum.FitsIn(b.maximum)
	b.priority, b.share = p.s.Queue(queue).GetPriority(), share
	return b
}

func (p *partition) countVcores(queue string, nominal amounts) bounds {
	b := bounds{amounts: nominal, nominal: nominal, byMemory: p.s.ComparesByMemory(projections.ParentQueue(queue))}
	if b.byMemory {
		b.guaranteeMilli = b.guaranteeMilli.WithUnlimitedVcores()
	}
	if p.s.Settings.GetVcoresIgnored() {
		b.maximum = b.maximum.WithUnlimitedVcores()
	}
	return b
}

func (p *partition) maximumOf(share *events.QueueShare, parents *events.Resource) *events.Resource {
	maximum := scale(parents, share.GetMaxFraction())
	if share.GetMaxAmount() != nil {
		maximum = parents.Capped(share.MaxAmount)
	}
	lower := func(fractions map[string]float64, whole *events.Resource) {
		for kind, fraction := range fractions {
			setAmount(maximum, kind, min(amountOf(maximum, kind), amountOf(scale(whole, fraction), kind)))
		}
	}
	lower(share.GetMaxFractions(), parents)
	if fractions := share.GetMaxClusterFractions(); len(fractions) > 0 {
		lower(fractions, p.s.Partition(p.label).Capacity)
	}
	return maximum
}

// absoluteGuarantee shrinks the amounts of siblings together when their parent
// has less than their sum. A kind that the amount omits follows its part of the memory.
func (p *partition) absoluteGuarantee(queue string, parentMilli *events.Resource) *events.Resource {
	var siblings *events.Resource
	for sibling := range p.s.ChildQueues(projections.ParentQueue(queue)) {
		siblings = siblings.Plus(p.share(sibling.Spec.Path).GetAmount())
	}
	own := scale(p.share(queue).Amount, milli)
	fitted := scale(own, 1/max(1, scale(siblings, milli).Combine(parentMilli, whereBoth).ShareOf(parentMilli)))
	byMemory := scale(parentMilli, float64(fitted.MemoryMib)/float64(max(parentMilli.MemoryMib, 1)))
	return fitted.Combine(byMemory, func(stated, derived int64) int64 {
		if stated > 0 {
			return stated
		}
		return derived
	}).Min(parentMilli)
}

// scale rounds down, but for the error of a fraction such as 0.7 in binary.
func scale(amount *events.Resource, factor float64) *events.Resource {
	return amount.Combine(nil, func(n, _ int64) int64 {
		return int64(math.Floor(min(float64(n)*factor*(1+1e-12), 1<<62)))
	})
}

func amountOf(r *events.Resource, kind string) int64 {
	switch kind {
	case events.Memory:
		return r.GetMemoryMib()
	case events.Vcores:
		return r.GetVcores()
	}
	return r.GetNamed()[kind]
}

func setAmount(r *events.Resource, kind string, amount int64) {
	switch {
	case kind == events.Memory:
		r.MemoryMib = amount
	case kind == events.Vcores:
		r.Vcores = amount
	case amount == 0:
		delete(r.Named, kind)
	case r.Named == nil:
		r.Named = map[string]int64{kind: amount}
	default:
		r.Named[kind] = amount
	}
}
