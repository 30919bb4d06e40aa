package conf

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
)

// readEach adds a queue's values for some users or labels to those that it inherits. It returns nil for none.
func readEach[T any](
	r *queueReader, key settings.QueueKey[T], queue string, names []string, inherited map[string]T,
) map[string]T {
	values := map[string]T{}
	maps.Copy(values, inherited)
	for _, name := range names {
		value, set, err := key.Of(r.values, queue, name)
		r.fail(err)
		if set {
			values[name] = value
		}
	}
	if len(values) == 0 {
		return nil
	}
	return values
}

func (r *queueReader) readUserWeights(spec, parent *events.QueueSpec) {
	spec.UserWeights = readEach(r, settings.QueueUserWeight, spec.Path, r.weightedUsers[spec.Path], parent.UserWeights)
	maps.DeleteFunc(spec.UserWeights, func(_ string, weight float64) bool { return weight == 1 })
}

// readUserParallelApps returns nil if no user has a limit.
func (r *queueReader) readUserParallelApps() map[string]int32 {
	written, err := settings.UserMaxParallelApps.Each(r.values)
	r.fail(err)
	if err != nil {
		return nil
	}
	written["*"] = settings.DefaultUserMaxParallelApps.Get(r.values)
	limits, limited := map[string]int32{}, false
	for user, most := range written {
		limits[user] = int32(most)
		limited = limited || most >= 0 && most < math.MaxInt32
	}
	if !limited {
		return nil
	}
	return limits
}

// readPriorities reads who may give applications which priority, and the queue's own among its siblings.
func (r *queueReader) readPriorities(spec *events.QueueSpec) {
	for _, acl := range read(r, settings.QueuePriorityACL, spec.Path, nil) {
		priority := cmp.Or(acl.Default, new(min(int64(spec.DefaultPriority), acl.Max)))
		spec.PriorityAcls = append(spec.PriorityAcls,
			&events.PriorityAcl{Acl: acl.ACL, MaxPriority: int32(acl.Max), DefaultPriority: int32(*priority)})
	}
	slices.SortStableFunc(spec.PriorityAcls, func(a, b *events.PriorityAcl) int {
		return cmp.Compare(a.MaxPriority, b.MaxPriority)
	})
	priority, parent := read(r, settings.QueuePriority, spec.Path, 0), projections.ParentQueue(spec.Path)
	switch {
	case priority == 0 || parent == "":
	case read(r, settings.QueueOrder, parent, "") == "priority-utilization":
		spec.Priority = int32(priority)
	default:
		r.warnings = append(r.warnings, r.values.About(settings.QueuePriority.NameFor(spec.Path, ""),
			" is ignored, as in YARN, unless %s is priority-utilization", settings.QueueOrder.NameFor(parent, "")))
	}
}

// intraQueuePreemption returns the cluster's rules for it, or nil if it is off.
func intraQueuePreemption(v *settings.Values) *events.IntraQueuePreemption {
	if !settings.IntraQueuePreemption.Get(v) {
		return nil
	}
	return &events.IntraQueuePreemption{
		PriorityFirst:     settings.IntraQueueOrder.Get(v) == settings.PriorityFirst,
		MinimumThreshold:  settings.IntraQueueThreshold.Get(v),
		MaxAllowableLimit: settings.IntraQueueLimit.Get(v),
	}
}

func (r *queueReader) readIntraQueuePreemption(spec, parent *events.QueueSpec) {
	if !read(r, settings.QueueIntraQueueDisabled, spec.Path, parent.IntraQueuePreemption == nil) {
		spec.IntraQueuePreemption = intraQueuePreemption(r.values)
	}
}
