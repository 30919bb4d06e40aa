package scheduler

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// Shares tells what each queue's settings come to on the nodes with one label.
type Shares struct{ p *partition }

// SharesOf returns the shares as of the state. A fair share is the steady one, which holds however busy the others are.
func SharesOf(s *projections.State, label string) Shares {
	p := newPartition(s, label)
	p.steady = true
	return Shares{p}
}

// Amounts returns a queue's guarantee, rounded down, and its maximum.
func (s Shares) Amounts(queue string) (guarantee, maximum *events.Resource) {
	b := s.p.bounds(queue).nominal
	return b.guarantee(), b.maximum
}

// Fractions returns a queue's guarantee and maximum as fractions of its parent's.
func (s Shares) Fractions(queue string) (guarantee, maximum float64) {
	if queue == projections.RootQueue {
		return 1, 1
	}
	share := s.p.share(queue)
	own := s.p.bounds(queue).nominal
	parent := s.p.bounds(projections.ParentQueue(queue)).nominal
	guarantee, maximum = share.Fraction, share.MaxFraction
	switch {
	case dependsOnSiblings(share), s.p.guaranteedOrZero(queue):
		guarantee = partOf(1, float64(own.guaranteeMilli.MemoryMib), float64(parent.guaranteeMilli.MemoryMib))
	case share.Amount != nil:
		guarantee = own.guaranteeMilli.ShareOf(parent.guaranteeMilli)
	}
	if share.MaxAmount != nil || len(share.MaxFractions)+len(share.MaxClusterFractions) > 0 {
		maximum = float64(own.maximum.MemoryMib) / float64(max(parent.maximum.MemoryMib, 1))
	}
	return guarantee, maximum
}

// Load returns how much of its guarantee a queue holds. It is infinite for one that holds room and is guaranteed none.
func (s Shares) Load(queue string) float64 {
	if s.p.usage(queue).Containers == 0 {
		return 0
	}
	return s.p.load(queue, nil, s.p.capacity)
}

// Held returns a queue's dominant share of the nodes, among the resources that count.
func (s Shares) Held(queue string) float64 { return s.p.usage(queue).Used.ShareOf(s.p.capacity) }
