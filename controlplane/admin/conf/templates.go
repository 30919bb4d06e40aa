package conf

import (
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
)

// readTemplates also marks the declared queues that others are created beneath.
func (r *queueReader) readTemplates() map[string]*events.QueueTemplate {
	written := r.values.Templates()
	if len(written) > maxQueues {
		r.failf(settings.DefaultCreatedDepth.Name, "there are over %d templates, counting each level", maxQueues)
		return nil
	}
	parents := r.markCreatingParents()
	templates := map[string]*events.QueueTemplate{}
	for _, keys := range written {
		parent := parents[projections.ParentQueue(keys.Path)]
		switch {
		case parent == nil: // It has a mistake, which has been reported.
		case keys.Legacy:
			templates[keys.Path] = r.readLegacyTemplate(keys, parent)
		default:
			templates[keys.Path] = r.readFlexibleTemplate(keys, parent)
			parents[keys.Path] = templates[keys.Path].Parent
		}
	}
	return templates
}

// markCreatingParents returns them by their paths.
func (r *queueReader) markCreatingParents() map[string]*events.QueueSpec {
	parents := map[string]*events.QueueSpec{}
	for _, spec := range r.queues {
		legacy := read(r, settings.QueueCreatesLegacy, spec.Path, false)
		if legacy || read(r, settings.QueueCreatesFlexible, spec.Path, false) {
			spec.Parent, parents[spec.Path] = true, spec
			_, _, err := settings.QueueCreatedDepth.Of(r.values, spec.Path, "")
			r.fail(err)
		}
		if parent := projections.ParentQueue(spec.Path); parents[parent] != nil {
			r.fitBesideCreated(spec, parent)
		}
	}
	return parents
}

// fitBesideCreated sees that a declared queue leaves a share for the created ones beside it.
func (r *queueReader) fitBesideCreated(spec *events.QueueSpec, parent string) {
	switch capacity := read(r, settings.QueueCapacity, spec.Path, settings.Share{}); {
	case read(r, settings.QueueCreatesLegacy, parent, false):
		r.failf(settings.QueueCreatesLegacy.NameFor(parent, ""),
			"it allows no declared queue, such as %s, beside the created ones; auto-queue-creation-v2 does", spec.Path)
	case capacity.Kind == "" && spec.Share.GetFraction() == 1:
		spec.Share.Fraction, spec.Share.Weight = 0, 1
	case capacity.Kind != "" && capacity.Kind != settings.ShareWeight && settings.LegacyQueueMode.Get(r.values):
		r.warnf(settings.QueueCapacity.NameFor(spec.Path, ""),
			"it is not a weight, such as 2w, so the queues that are created beside it share only what it leaves")
	}
}

func (r *queueReader) readLegacyTemplate(keys settings.Template, parent *events.QueueSpec) *events.QueueTemplate {
	t := newQueueReader(keys.Leaf)
	defer r.adopt(t)
	leaf := t.readQueue(keys.Path, parent)
	t.readTemplateShares(leaf, func(key string, written settings.Share) *events.QueueShare {
		if written.Kind == settings.ShareWeight || written.Kind == settings.ShareVector {
			t.failf(key, "want a percentage or an amount; auto-queue-creation-v2 takes weights")
		}
		return shareOf(written)
	})
	return &events.QueueTemplate{
		Leaf: leaf, GuaranteedOrZero: true,
		MaxQueues:             int32(readOrDefault(r, settings.QueueMaxLegacyQueues, parent.Path)),
		FailOnExceedingParent: readOrDefault(r, settings.QueueFailsOnExceeding, parent.Path),
	}
}

func (r *queueReader) readFlexibleTemplate(keys settings.Template, parent *events.QueueSpec) *events.QueueTemplate {
	above := newQueueReader(keys.Above)
	defer r.adopt(above)
	most := readOrDefault(above, settings.QueueMaxFlexibleQueues, parent.Path)
	template := &events.QueueTemplate{MaxQueues: int32(most)}
	template.Leaf, template.LeafExpiryMs = r.readFlexibleQueue(keys.Leaf, keys.Path, parent)
	if keys.Parent != nil {
		template.Parent, template.ParentExpiryMs = r.readFlexibleQueue(keys.Parent, keys.Path, parent)
	}
	// As in YARN, a created leaf takes neither of these from the cluster: its guarantee may be tiny.
	leaf := newQueueReader(keys.Leaf)
	template.Leaf.UserLimitFactor = read(leaf, settings.QueueUserLimitFactor, keys.Path, 0)
	template.Leaf.MasterFraction = read(leaf, settings.QueueAMFraction, keys.Path, 1)
	return template
}

func (r *queueReader) readFlexibleQueue(
	keys *settings.Values, path string, parent *events.QueueSpec,
) (spec *events.QueueSpec, expiryMs int64) {
	t := newQueueReader(keys)
	defer r.adopt(t)
	spec = t.readQueue(path, parent)
	t.readTemplateShares(spec, func(_ string, written settings.Share) *events.QueueShare {
		switch written.Kind {
		case "":
			return &events.QueueShare{Weight: 1}
		case settings.ShareWeight:
			return shareOf(written)
		}
		// As vectors they shrink together, however many queues are created.
		return &events.QueueShare{Vector: vectorOf(written)}
	})
	if readOrDefault(t, settings.QueueAutoRemoval, path) {
		expiryMs = settings.QueueExpiry.Get(r.values).Milliseconds()
	}
	return spec, expiryMs
}

// readTemplateShares is readShares for a queue whose siblings are not known.
func (r *queueReader) readTemplateShares(
	spec *events.QueueSpec, guarantee func(key string, written settings.Share) *events.QueueShare,
) {
	key, capacity := settings.QueueCapacity.NameFor(spec.Path, ""), readOrDefault(r, settings.QueueCapacity, spec.Path)
	spec.Share = guarantee(key, capacity)
	r.readMaximum(spec.Share, settings.QueueMaximum, spec.Path, "")
	spec.LabelShares = map[string]*events.QueueShare{}
	for _, label := range r.labels {
		written, set, err := settings.QueueLabelCapacity.Of(r.values, spec.Path, label)
		r.fail(err)
		share := guarantee(key, capacity)
		if set {
			share = guarantee(settings.QueueLabelCapacity.NameFor(spec.Path, label), written)
		}
		r.readMaximum(share, settings.QueueLabelMaximum, spec.Path, label)
		spec.LabelShares[label] = share
	}
}

func readOrDefault[T any](r *queueReader, key settings.QueueKey[T], queue string) T {
	return read(r, key, queue, key.Get(nil))
}

// adopt takes over what another reader has found. One key may be in many templates, so it skips repeats.
func (r *queueReader) adopt(other *queueReader) {
	for _, err := range other.errors {
		if !slices.ContainsFunc(r.errors, func(known error) bool { return known.Error() == err.Error() }) {
			r.fail(err)
		}
	}
	for _, warning := range other.warnings {
		if !slices.Contains(r.warnings, warning) {
			r.warnings = append(r.warnings, warning)
		}
	}
}
