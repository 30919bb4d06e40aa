package conf

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/placement"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	maxQueues     = 2000
	maxQueueDepth = placement.MaxQueueDepth
)

// queueName takes 2.5 MB to compile, which no ApplicationMaster should wait for as it starts.
var queueName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_@-]{0,63}$`) })

// queueReader collects the mistakes, so that reading a queue is a plain list of its keys.
type queueReader struct {
	values *settings.Values
	queues []*events.QueueSpec
	// labels are those that any key gives a share of.
	labels []string
	// These have the users that each queue weighs, and the labels that it has an AM share of.
	weightedUsers, amLabels map[string][]string
	errors                  []error
	warnings                []settings.Finding
}

// Queues reads the tree of capacity-scheduler.xml or fair-scheduler.xml, and checks it as a whole.
func Queues(v *settings.Values) (*events.QueuesLoaded, error) {
	loaded, r := readQueues(v)
	return loaded, settings.FirstError(r.errors)
}

func newQueueReader(v *settings.Values) *queueReader {
	r := &queueReader{values: v, errors: v.QueueErrors()}
	r.labels = r.labelsWithShares()
	r.weightedUsers, r.amLabels = settings.QueueUserWeight.Names(v), settings.QueueLabelAMFraction.Names(v)
	return r
}

func readQueues(v *settings.Values) (*events.QueuesLoaded, *queueReader) {
	r := newQueueReader(v)
	if v.UsesFairScheduler() {
		return r.checkSize(readFairQueues(r)), r
	}
	root := r.readQueue(projections.RootQueue, &events.QueueSpec{
		Labels: []string{"*"}, IntraQueuePreemption: intraQueuePreemption(v),
	})
	root.Share = &events.QueueShare{Fraction: 1, MaxFraction: 1}
	root.UserMaxParallelApps = r.readUserParallelApps()
	loaded := &events.QueuesLoaded{Queues: r.queues, Placement: r.readPlacement()}
	r.reviewACLs(r.aclKeys)
	return r.checkSize(loaded), r
}

func (r *queueReader) checkSize(loaded *events.QueuesLoaded) *events.QueuesLoaded {
	if size := proto.Size(loaded); size > protocol.MaxConfigBytes {
		r.fail(errors.Newf("the queues take %d bytes; the limit is %d", size, protocol.MaxConfigBytes))
	}
	return loaded
}

func (r *queueReader) fail(err error) {
	if err != nil {
		r.errors = append(r.errors, err)
	}
}

// failf reports a problem with a key, and where that key is set.
func (r *queueReader) failf(key, format string, args ...any) {
	r.fail(r.values.About(key, ": "+format, args...))
}

func (r *queueReader) warnf(key, format string, args ...any) {
	r.warnings = append(r.warnings, r.values.About(key, ": "+format, args...))
}

// read returns a queue's value, or else the one given.
func read[T any](r *queueReader, key settings.QueueKey[T], queue string, otherwise T) T {
	value, set, err := key.Of(r.values, queue, "")
	r.fail(err)
	if !set {
		return otherwise
	}
	return value
}

// inherit returns a queue's value, or its parent's for a negative one, which stock files spell out.
func inherit[T ~int64](r *queueReader, key settings.QueueKey[T], queue string, parents T) T {
	if value := read(r, key, queue, -1); value >= 0 {
		return value
	}
	return parents
}

// raw returns a value in which spaces have a meaning. Text from a web page may have no-break ones.
func (r *queueReader) raw(key, otherwise string) string {
	if text, set := r.values.Lookup(key); set {
		return strings.ReplaceAll(text, "\u00A0", " ")
	}
	return otherwise
}

func (r *queueReader) readQueue(path string, parent *events.QueueSpec) *events.QueueSpec {
	v, everyone := r.values, ""
	if path == projections.RootQueue {
		everyone = "*"
	}
	spec := &events.QueueSpec{
		Path:               path,
		Stopped:            read(r, settings.QueueState, path, "") == "STOPPED",
		SubmitAcl:          r.raw(settings.QueueSubmitACL.NameFor(path, ""), everyone),
		AdminAcl:           r.raw(settings.QueueAdminACL.NameFor(path, ""), ""),
		Fair:               read(r, settings.QueueOrder, path, "") == "fair",
		MinUserFraction:    read(r, settings.QueueMinUserPercent, path, settings.DefaultMinUserPercent.Get(v)) / 100,
		UserLimitFactor:    read(r, settings.QueueUserLimitFactor, path, settings.DefaultUserLimitFactor.Get(v)),
		MasterFraction:     read(r, settings.QueueAMFraction, path, settings.DefaultAMFraction.Get(v)),
		MaxApps:            int32(read(r, settings.QueueMaxApps, path, settings.DefaultQueueMaxApps.Get(v))),
		MaxParallelApps:    int32(read(r, settings.QueueMaxParallelApps, path, settings.DefaultMaxParallelApps.Get(v))),
		DefaultPriority:    int32(read(r, settings.QueueDefaultPriority, path, 0)),
		PreemptionDisabled: read(r, settings.QueuePreemptionDisabled, path, parent.PreemptionDisabled),
		MaximumAllocation:  r.readMaximumAllocation(path, parent.MaximumAllocation),
	}
	r.readLifetimes(spec, parent)
	r.readLabels(spec, parent)
	r.readUserWeights(spec, parent)
	r.readPriorities(spec)
	r.readIntraQueuePreemption(spec, parent)
	spec.LabelMasterFractions = readEach(r, settings.QueueLabelAMFraction, path, r.amLabels[path], nil)
	r.queues = append(r.queues, spec)
	r.readChildren(spec)
	return spec
}

func (r *queueReader) readMaximumAllocation(path string, parents *events.Resource) *events.Resource {
	own := amountOf(read(r, settings.QueueMaxAllocation, path, nil))
	most := &events.Resource{
		MemoryMib: cmp.Or(own.MemoryMib, inherit(r, settings.QueueMaxAllocationMiB, path, parents.GetMemoryMib())),
		Vcores:    cmp.Or(own.Vcores, inherit(r, settings.QueueMaxAllocationVCores, path, parents.GetVcores())),
		Named:     map[string]int64{},
	}
	maps.Copy(most.Named, parents.GetNamed())
	maps.Copy(most.Named, own.Named)
	return most.Plus(nil)
}

func (r *queueReader) readLifetimes(spec, parent *events.QueueSpec) {
	spec.MaxLifetimeMs = inherit(r, settings.QueueMaxLifetime, spec.Path, millis(parent.MaxLifetimeMs)).Milliseconds()
	own := read(r, settings.QueueDefaultLifetime, spec.Path, -time.Second).Milliseconds()
	if spec.MaxLifetimeMs > 0 && own > spec.MaxLifetimeMs {
		r.failf(settings.QueueDefaultLifetime.NameFor(spec.Path, ""), "%d s is above the maximum lifetime, %d s",
			own/1000, spec.MaxLifetimeMs/1000)
	}
	spec.DefaultLifetimeMs = own
	if own < 0 {
		spec.DefaultLifetimeMs = parent.DefaultLifetimeMs
	}
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func reaches(spec *events.QueueSpec, label string) bool {
	return label == "" || slices.Contains(spec.Labels, label) || slices.Contains(spec.Labels, "*")
}

func (r *queueReader) readLabels(spec, parent *events.QueueSpec) {
	spec.Labels = parent.Labels
	if key := settings.QueueLabels.NameFor(spec.Path, ""); r.raw(key, "") != "" && spec.Path != projections.RootQueue {
		spec.Labels = read(r, settings.QueueLabels, spec.Path, nil)
		if len(spec.Labels) > maxLabels {
			r.failf(key, "it lists %d labels; the limit is %d", len(spec.Labels), maxLabels)
			spec.Labels = nil
		}
		for _, label := range spec.Labels {
			if err := protocol.CheckLabel(label); err != nil && label != "*" {
				r.failf(key, "%v; put commas between labels", err)
			} else if !reaches(parent, label) {
				r.failf(key, "%s is not among the accessible-node-labels of its parent", label)
			}
		}
	}
	key := settings.QueueDefaultLabel.NameFor(spec.Path, "")
	if reaches(spec, parent.DefaultLabel) {
		spec.DefaultLabel = parent.DefaultLabel
	}
	own := strings.TrimSpace(r.raw(key, spec.DefaultLabel))
	if err := protocol.CheckLabel(own); err != nil {
		r.failf(key, "%v", err)
	} else if !reaches(spec, own) {
		r.failf(key, "%s is not among the queue's accessible-node-labels", own)
	} else {
		spec.DefaultLabel = own
	}
}

func (r *queueReader) readChildren(parent *events.QueueSpec) {
	key, names := settings.QueueChildren.NameFor(parent.Path, ""), settings.ChildQueues(r.values, parent.Path)
	if len(names) > 0 && strings.Count(parent.Path, ".") >= maxQueueDepth || len(names) > maxQueues {
		r.failf(key, "the limits are %d queues and %d levels", maxQueues, maxQueueDepth)
		return
	}
	var children []*events.QueueSpec
	for i, name := range names {
		switch {
		case len(r.queues) >= maxQueues:
			r.failf(key, "the limits are %d queues and %d levels", maxQueues, maxQueueDepth)
			return
		case !queueName().MatchString(name) || name == projections.RootQueue:
			r.failf(key, "%.100q cannot name a queue; use up to 64 letters, digits, _ and -, with commas between names", name)
		case slices.Contains(names[:i], name):
			r.failf(key, "%s is listed twice", name)
		default:
			children = append(children, r.readQueue(parent.Path+"."+name, parent))
		}
	}
	// With a sibling missing, the sums would be wrong for no fault of their own.
	if len(children) > 0 && len(children) == len(names) {
		r.readShares(key, children)
	}
}
