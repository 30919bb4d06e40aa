package report

import (
	"iter"
	"math"
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Queues describes each queue's part of the nodes without a label, and then of each label.
func Queues(s *projections.State) iter.Seq[*protocol.QueueReport] {
	labels := []string{""}
	for partition := range s.LabelledPartitions() {
		labels = append(labels, partition.Label)
	}
	return func(yield func(*protocol.QueueReport) bool) {
		for _, label := range labels {
			shares, waits := scheduler.SharesOf(s, label), waitsByQueue(s, label)
			for queue := range s.Queues() {
				if !yield(describeQueue(s, shares, label, queue.Spec.Path, waits[queue.Spec.Path])) {
					return
				}
			}
		}
	}
}

// HasQueue reports whether the queue of a report's ID still exists. Its name may have an @ in it, but no label has.
func HasQueue(s *projections.State, id string) bool {
	withoutLabel := id[:max(strings.LastIndexByte(id, '@'), 0)]
	return s.Queue(id) != nil || s.Queue(withoutLabel) != nil
}

// wait is what the applications in and under a queue have asked for and not been granted.
type wait struct {
	pending, reserved  *events.Resource
	reservedContainers int64
}

func waitsByQueue(s *projections.State, label string) map[string]wait {
	waits := map[string]wait{}
	for app := range s.Apps("") {
		for ask := range s.AsksOf(app.AttemptID()) {
			if ask.Label != label {
				continue
			}
			var reserved int64
			for reservation := range s.ReservationsFor(ask) {
				reserved += reservation.Count
			}
			for queue := range projections.Lineage(app.Queue) {
				w := waits[queue]
				w.pending = w.pending.PlusTimes(ask.Resource, ask.Count)
				w.reserved = w.reserved.PlusTimes(ask.Resource, reserved)
				w.reservedContainers += reserved
				waits[queue] = w
			}
		}
	}
	return waits
}

func describeQueue(
	s *projections.State, shares scheduler.Shares, label, path string, waiting wait,
) *protocol.QueueReport {
	usage, apps := s.Usage(label, path, ""), s.Usage("", path, "")
	guarantee, maximum := shares.Amounts(path)
	fraction, maxFraction := shares.Fractions(path)
	r := &protocol.QueueReport{
		Id: strings.TrimSuffix(path+"@"+label, "@"), QueueName: projections.QueueName(path), QueuePath: path,
		Label: label, State: "RUNNING", Leaf: s.IsLeaf(path), CreationMethod: creationMethod(s, path),
		Capacity: percent(fraction), MaxCapacity: percent(maxFraction), UsedCapacity: percent(shares.Load(path)),
		AbsoluteUsedCapacity: percent(shares.Held(path)),
		NumApplications:      int32(apps.Apps), NumPendingApplications: int32(apps.Apps - apps.Started),
		NumContainers: int32(usage.Containers), PendingContainers: usage.Wanted,
		ResourcesUsed: resources(usage.Used), ResourcesGuaranteed: resources(guarantee),
		ResourcesMax:     resources(maximum),
		ResourcesPending: resources(waiting.pending), ResourcesReserved: resources(waiting.reserved),
		ReservedContainers: waiting.reservedContainers, UsedAmResource: resources(usage.AMUsed),
	}
	absolute, absoluteMax := 1.0, 1.0
	for queue := range projections.Lineage(path) {
		fraction, maxFraction = shares.Fractions(queue)
		absolute, absoluteMax = absolute*fraction, absoluteMax*maxFraction
		if s.Queue(queue).Stopped {
			r.State = "STOPPED"
		}
	}
	r.AbsoluteCapacity, r.AbsoluteMaxCapacity = percent(absolute), percent(absoluteMax)
	return r
}

func creationMethod(s *projections.State, path string) string {
	switch queue := s.QueueRecord(path); {
	case !queue.Created():
		return "static"
	case s.TemplateOf(queue).GuaranteedOrZero:
		return "dynamicLegacy"
	}
	return "dynamicFlexible"
}

// percent has two decimals, and stays finite, as JSON must.
func percent(fraction float64) float64 { return math.Round(min(fraction, 1e4)*1e4) / 100 }

func resources(amount *events.Resource) *protocol.QueueResources {
	return &protocol.QueueResources{Memory: amount.GetMemoryMib(), VCores: amount.GetVcores(), Named: amount.GetNamed()}
}

// Available returns what each queue could still take of the nodes without a label, by its path.
func Available(m *protocol.ClusterMetrics, queues []*protocol.QueueReport) map[string]*protocol.QueueResources {
	// A queue has no more room than its parent, which comes before it.
	room := map[string]*protocol.QueueResources{"": {Memory: m.GetTotalMb(), VCores: m.GetTotalVirtualCores()}}
	for _, q := range queues {
		if q.Label != "" {
			continue
		}
		used, above := q.ResourcesUsed, room[projections.ParentQueue(q.QueuePath)]
		room[q.QueuePath] = &protocol.QueueResources{
			Memory: max(min(q.ResourcesMax.Memory-used.Memory, above.GetMemory()), 0),
			VCores: max(min(q.ResourcesMax.VCores-used.VCores, above.GetVCores()), 0),
		}
	}
	return room
}
