package conf

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// percentSlack lets three queues have 33.33 each.
	percentSlack = 0.05
	maxLabels    = 100
)

var labelShareKey = regexp.MustCompile(
	`^yarn\.scheduler\.capacity\..+\.accessible-node-labels\.([^.]+)\.(?:maximum-)?capacity$`)

func (r *queueReader) labelsWithShares() (labels []string) {
	seen := map[string]bool{}
	for _, key := range r.values.Names() {
		match := labelShareKey.FindStringSubmatch(key)
		if match == nil || seen[match[1]] || strings.Contains(key, "template.") {
			continue
		}
		seen[match[1]] = true
		if err := protocol.CheckLabel(match[1]); err != nil {
			r.failf(key, "%v", err)
			continue
		}
		labels = append(labels, match[1])
		if len(labels) > maxLabels {
			r.failf(key, "over %d labels have shares", maxLabels)
			return nil
		}
	}
	slices.Sort(labels)
	return labels
}

// readShares divides a parent among its children, on the nodes without a label and on each label that has keys.
func (r *queueReader) readShares(listKey string, children []*events.QueueSpec) {
	before := len(r.errors)
	shares := r.guarantees(listKey, children, settings.QueueCapacity, "")
	sound := len(r.errors) == before
	for i, child := range children {
		child.Share = cmp.Or(shares[i], &events.QueueShare{})
		switch key := settings.QueueCapacity.NameFor(child.Path, ""); {
		case shares[i] != nil || !sound:
		case len(children) == 1:
			child.Share.Fraction = 1
		case cmp.Or(shares...) == nil:
			r.failf(listKey, "%s is not set", key)
		default:
			r.warnf(listKey, "%s is not set, so that queue is guaranteed nothing", key)
		}
		r.readMaximum(child.Share, settings.QueueMaximum, child.Path, "")
	}
	for _, label := range r.labels {
		shares := r.guarantees(listKey, children, settings.QueueLabelCapacity, label)
		stated := cmp.Or(shares...) != nil
		for i, child := range children {
			share := cmp.Or(shares[i], &events.QueueShare{})
			if _, capped, _ := settings.QueueLabelMaximum.Of(r.values, child.Path, label); !stated && !capped {
				continue
			} else if !stated {
				share.Fraction, share.Amount = child.Share.Fraction, child.Share.Amount
				share.Weight, share.Vector = child.Share.Weight, child.Share.Vector
			}
			r.readMaximum(share, settings.QueueLabelMaximum, child.Path, label)
			if child.LabelShares == nil {
				child.LabelShares = map[string]*events.QueueShare{}
			}
			child.LabelShares[label] = share
		}
	}
}

// guarantees returns each child's, or nil for one that has none set.
func (r *queueReader) guarantees(
	listKey string, children []*events.QueueSpec, key settings.QueueKey[settings.Share], label string,
) []*events.QueueShare {
	before := len(r.errors)
	written := make([]settings.Share, len(children))
	var kind, mixedKey, mixedKind, unset string
	var total float64
	for i, child := range children {
		own, _, err := key.Of(r.values, child.Path, label)
		r.fail(err)
		written[i], kind = own, cmp.Or(kind, own.Kind)
		total += own.Number
		switch name := key.NameFor(child.Path, label); {
		case own.Kind == "":
			unset = cmp.Or(unset, "; "+name+" is not set")
		case own.Kind != kind:
			mixedKey, mixedKind = name, own.Kind
		}
	}
	// A parent that is guaranteed nothing may have children that are all 0.
	uneven := kind == settings.SharePercent && total != 0 && math.Abs(total-100) > percentSlack
	legacy := settings.LegacyQueueMode.Get(r.values)
	switch {
	case len(r.errors) > before:
	case legacy && mixedKey != "":
		r.failf(mixedKey, "it is %s, but a sibling's is %s; to mix them, set %s to false",
			mixedKind, kind, settings.LegacyQueueMode.Name)
	case legacy && uneven:
		r.failf(listKey, "the %s of these queues add up to %.6g, not 100%s", capacities(label), total, unset)
	case mixedKey != "" || uneven || kind == settings.ShareVector:
		return r.vectors(listKey, written, label)
	}
	parent := projections.ParentQueue(children[0].Path)
	if kind == settings.ShareWeight && read(r, settings.QueueCreatesFlexible, parent, false) {
		total = 0 // The scheduler adds up the weights, as the queues come and go.
	}
	return fractionsOf(total, written)
}

// fractionsOf turns percentages or weights into fractions of their total, unless that is 0.
func fractionsOf(total float64, written []settings.Share) []*events.QueueShare {
	shares := make([]*events.QueueShare, len(written))
	for i, own := range written {
		switch {
		case own.Kind == "":
		case total > 0:
			shares[i] = &events.QueueShare{Fraction: own.Number / total}
		default:
			shares[i] = shareOf(own)
		}
	}
	return shares
}

// shareOf returns a guarantee as it is written, whatever its siblings have.
func shareOf(written settings.Share) *events.QueueShare {
	switch written.Kind {
	case settings.SharePercent:
		return &events.QueueShare{Fraction: written.Number / 100}
	case settings.ShareWeight:
		return &events.QueueShare{Weight: written.Number}
	case settings.ShareVector:
		return &events.QueueShare{Vector: vectorOf(written)}
	}
	return &events.QueueShare{Amount: absolute(written)}
}

func capacities(label string) string {
	if label == "" {
		return "capacities"
	}
	return "capacities on the label " + label
}

func (r *queueReader) readMaximum(
	share *events.QueueShare, key settings.QueueKey[settings.Share], queue, label string,
) {
	written, _, err := key.Of(r.values, queue, label)
	r.fail(err)
	share.MaxFraction, share.MaxAmount = 1, absolute(written)
	switch name := key.NameFor(queue, label); {
	case written.Kind == settings.ShareWeight:
		r.failf(name, "a maximum is a percentage or an amount, not a weight")
	case written.Kind == settings.ShareVector:
		r.readMaximumVector(share, name, written)
	case written.Kind == settings.SharePercent:
		share.MaxFraction = written.Number / 100
		if written.Number < share.Fraction*100-percentSlack {
			r.warnf(name, "%.6g%% is below the queue's capacity, %.6g%%, so the maximum may keep it from its guarantee",
				written.Number, share.Fraction*100)
		}
	case share.MaxAmount != nil && share.MaxAmount.MemoryMib == 0:
		share.MaxFraction, share.MaxAmount = 0, nil
	case !share.Amount.Within(share.MaxAmount):
		r.failf(name, "%s is less than the queue's capacity, %s", share.MaxAmount.Describe(), share.Amount.Describe())
	}
}

func absolute(share settings.Share) *events.Resource {
	if share.Kind != settings.ShareAbsolute {
		return nil
	}
	return amountOf(share.Amounts)
}

func amountOf(amounts map[string]int64) *events.Resource {
	amount := &events.Resource{MemoryMib: amounts["memory"], Vcores: amounts["vcores"], Named: map[string]int64{}}
	for name, count := range amounts {
		if name != "memory" && name != "vcores" {
			amount.Named[events.ResourceName(name)] = count
		}
	}
	return amount.Plus(nil)
}
