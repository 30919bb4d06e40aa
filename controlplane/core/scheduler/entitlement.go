package scheduler

import (
	"cmp"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// guaranteedOrZero reports whether a queue is a leaf of auto-create-child-queue. Its siblings all are, and are alike.
func (p *partition) guaranteedOrZero(queue string) bool {
	record := p.s.QueueRecord(queue)
	return record != nil && record.Created() && p.s.TemplateOf(record).GuaranteedOrZero
}

// entitlement is such a leaf's guarantee: its template's, if it is among the first that have applications.
func (p *partition) entitlement(queue string) *events.Resource {
	parent := projections.ParentQueue(queue)
	each, places := p.templateGuarantee(queue)
	if p.entitled[parent] == nil {
		p.entitled[parent] = p.firstBusyQueues(parent, places)
	}
	if p.entitled[parent][queue] {
		return each
	}
	return &events.Resource{}
}

// templateGuarantee returns what each of the leaves is to have, and how many of them the parent can give that.
func (p *partition) templateGuarantee(queue string) (eachMilli *events.Resource, places int64) {
	share, parentMilli := p.share(queue), p.bounds(projections.ParentQueue(queue)).nominal.guaranteeMilli
	eachMilli = scale(parentMilli, share.GetFraction())
	if share.GetAmount() != nil {
		stated := scale(share.Amount, milli)
		byMemory := scale(parentMilli, partOf(1, float64(stated.MemoryMib), float64(parentMilli.MemoryMib)))
		eachMilli = stated.Combine(byMemory, func(stated, derived int64) int64 { return cmp.Or(stated, derived) })
		eachMilli = eachMilli.Min(parentMilli)
	}
	if eachMilli.MemoryMib == 0 {
		return eachMilli, 0
	}
	if p.s.Settings.GetVcoresIgnored() {
		return eachMilli, parentMilli.MemoryMib / eachMilli.MemoryMib
	}
	return eachMilli, parentMilli.Holds(eachMilli)
}

// firstBusyQueues counts, on the nodes with a label, only those that use them.
func (p *partition) firstBusyQueues(parent string, places int64) map[string]bool {
	first := map[string]bool{}
	for queue := range p.s.BusyCreatedQueues(parent) {
		if int64(len(first)) == places {
			break
		}
		if usage := p.usage(queue.Spec.Path); p.label == "" || usage.Containers > 0 || usage.Wanted > 0 {
			first[queue.Spec.Path] = true
		}
	}
	return first
}

// checkNewLeaf applies fail-on-exceeding-parent-capacity to a leaf that the last event created.
func checkNewLeaf(s *projections.State, path string) error {
	leaf := s.QueueRecord(path)
	if leaf.Creation.Seq != s.Seq || !s.TemplateOf(leaf).GetFailOnExceedingParent() {
		return nil
	}
	p, parent := newPartition(s, ""), projections.ParentQueue(path)
	_, places := p.templateGuarantee(path)
	if places == 0 || int64(len(p.firstBusyQueues(parent, places))) < places {
		return nil
	}
	err := protocol.ErrOverLimit.Errorf("queue %s cannot be created, as %d others have all the guarantee of its parent",
		projections.QueueName(path), places)
	return errors.WithHintf(err, "Wait for one to be idle, or set %s to false.",
		setting(parent, "auto-create-child-queue.fail-on-exceeding-parent-capacity"))
}
