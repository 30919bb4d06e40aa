package decide_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

const preemptionKeys = "yarn.resourcemanager.monitor.capacity.preemption."

// contestedQueue has one leaf, default, whose applications preempt each other under either scheduler.
func contestedQueue(t *rapid.T) *workload {
	order, maximum := rapid.SampledFrom([]string{"fifo", "fair"}).Draw(t, "order"), rapid.SampledFrom([]int{100, 75}).Draw(t, "maximum")
	w := newWorkload(t, 2, &events.Resource{MemoryMib: 4096, Vcores: 16},
		"yarn.cluster.max-application-priority=1", "root.default.ordering-policy="+order,
		"root.queues=default,idle", "root.default.capacity=50", "root.idle.capacity=50", fmt.Sprint("root.default.maximum-capacity=", maximum),
		fmt.Sprint("root.default.minimum-user-limit-percent=", rapid.SampledFrom([]int{100, 25}).Draw(t, "percent")),
		preemptionKeys+"max_wait_before_kill=1", preemptionKeys+"intra-queue-preemption.enabled=true",
		preemptionKeys+"intra-queue-preemption.max-allowable-limit=2",
		preemptionKeys+"intra-queue-preemption.preemption-order-policy="+rapid.SampledFrom([]string{"userlimit_first", "priority_first"}).Draw(t, "policy"))
	if rapid.IntRange(0, 3).Draw(t, "scheduler") == 3 {
		w.loadFairQueues("root", fmt.Sprintf("root.default fair:%t share{weight:1 max_amount{memory_mib:%d}} "+
			"preemption_timeouts{min_share_ms:-1 fair_share_threshold:1}", order == "fair", 8192*maximum/100))
	}
	return w
}

// The tasks never end, and every application asks again for what it loses.
func TestPreemptionWithinAQueueSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := contestedQueue(t)
		for range rapid.IntRange(2, 4).Draw(t, "applications") {
			owner := user(rapid.SampledFrom([]string{"ann", "bob", "eve"}).Draw(t, "user"))
			request := &protocol.SubmitAppRequest{
				Master: launch, MasterResource: &events.Resource{MemoryMib: 256}, Priority: new(rapid.Int32Range(0, 1).Draw(t, "priority")),
				TaskResource: &events.Resource{MemoryMib: 512 * rapid.Int64Range(1, 3).Draw(t, "size"), Vcores: 1},
			}
			require.NoError(t, w.do(func(b *decide.Batch) error {
				request.App = b.NewApp(owner)
				w.left[request.App] = 100
				return b.SubmitApp(owner, request)
			}))
			for range 6 {
				w.step()
			}
		}
		for steps, quiet := 0, 0; quiet < 4; steps++ {
			require.Less(t, steps, 60, "preemption never settles")
			w.decided = nil
			w.step()
			quiet++
			if slices.ContainsFunc(w.decided, func(e *events.Event) bool { return e.GetPreemptionNoticed() != nil }) {
				quiet = 0
			}
		}
		checkGrants(t, w.cluster)
	})
}

func TestEveryApplicationFinishesOnRoomThatIsLent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sets := append(queuesWithRoom(t), "yarn.node-labels.am.default-node-label-expression=CORE",
			preemptionKeys+"intra-queue-preemption.enabled=true")
		size := &events.Resource{MemoryMib: 4096, Vcores: 6}
		w := newWorkload(t, rapid.IntRange(0, 1).Draw(t, "nodes without a label"), size, sets...)
		for _, id := range []string{"core1:1", "core2:1"} {
			require.NoError(t, w.do(func(b *decide.Batch) error {
				_, err := b.RegisterNode(node(id), &protocol.RegisterNodeRequest{Instance: "first", Capacity: size, Label: "CORE"})
				return err
			}))
		}
		finishRandomApplications(t, w)
		checkInvariants(t, w.state)
	})
}
