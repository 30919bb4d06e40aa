package decide_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// workload plays well-behaved ApplicationMasters, which ask again for what they lose.
type workload struct {
	*cluster
	// left is how many tasks each application has yet to finish.
	left map[events.AppID]int64
}

func newWorkload(t require.TestingT, nodes int, size *events.Resource, sets ...string) *workload {
	w := &workload{newCluster(t, sets...), map[events.AppID]int64{}}
	for n := range nodes {
		require.NoError(t, w.do(func(b *decide.Batch) error {
			_, err := b.RegisterNode(node(fmt.Sprintf("n%d:1", n+1)), &protocol.RegisterNodeRequest{Instance: "first", Capacity: size})
			return err
		}))
	}
	return w
}

// submit returns a command, so that many can share a batch.
func (w *workload) submit(queue string, tasks int64, size *events.Resource, gang bool) func(*decide.Batch) error {
	return func(b *decide.Batch) error {
		request := &protocol.SubmitAppRequest{App: b.NewApp(user("ann")), Queue: queue, Master: launch, MasterResource: &events.Resource{MemoryMib: 256}, TaskResource: size}
		if w.left[request.App] = tasks; gang {
			request.Gang = tasks
		}
		return b.SubmitApp(user("ann"), request)
	}
}

// step lets a second pass, in which every ApplicationMaster and node does its part.
func (w *workload) step() {
	w.tick(1000, func(string) bool { return false })
	w.confirmAllStops()
	for _, app := range slices.Collect(w.state.Apps("")) {
		id := app.AttemptID()
		switch attempt := w.state.Attempt(id); {
		case attempt.State == projections.AttemptAllocated:
			require.NoError(w.t, w.start(id, &events.Ask{}))
		case attempt.State == projections.AttemptFinishing:
			w.exit(attempt.AM)
		case attempt.State != projections.AttemptRunning:
		case w.left[app.ID] == 0:
			require.NoError(w.t, w.do(func(b *decide.Batch) error {
				return b.FinishApplicationMaster(am(id), &protocol.FinishApplicationMasterRequest{FinalStatus: events.FinalSucceeded})
			}))
		default:
			app = w.state.App(app.ID)
			if missing := w.left[app.ID] - int64(app.Containers-1); missing != app.Wanted {
				require.NoError(w.t, w.ask(id, &events.Ask{Count: missing, Resource: app.Task, Gang: app.Spec.Gang > 0}))
			}
		}
	}
}

func (w *workload) exit(c *projections.Container) {
	require.NoError(w.t, w.do(w.heartbeat(c.Node, &protocol.ContainerStatus{Container: c.ID, Complete: true})))
}

// arrive fills the queues one after another with tasks that never end, and waits for preemption to settle.
func arrive(t *rapid.T, sets []string, sizes map[string]*events.Resource) *workload {
	w := newWorkload(t, rapid.IntRange(2, 4).Draw(t, "nodes"), &events.Resource{MemoryMib: 8192, Vcores: 8},
		append(sets, "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=2000")...)
	for _, queue := range rapid.Permutation(slices.Sorted(maps.Keys(sizes))).Draw(t, "arrivals") {
		require.NoError(t, w.do(w.submit(queue, 100, sizes[queue], false)))
		for range 16 {
			w.step()
		}
	}
	w.decided = nil
	for range 4 {
		w.step()
	}
	require.False(t, slices.ContainsFunc(w.decided, func(e *events.Event) bool { return e.GetPreemptionNoticed() != nil }), "preemption never settles")
	for app := range w.state.Apps("") {
		require.Empty(t, app.FailedAt, "preemption was counted against %s", app.ID)
	}
	checkGrants(t, w.cluster)
	return w
}

func (w *workload) owed(queue string, size *events.Resource) bool {
	guarantee, _ := scheduler.SharesOf(w.state, "").Amounts(queue)
	return w.state.Usage("", queue, "").Used.Plus(size).FitsIn(guarantee)
}

func TestAStarvedQueueRegainsItsGuarantee(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := &events.Resource{MemoryMib: 512, Vcores: 1}
		w := arrive(t, randomQueues(t), map[string]*events.Resource{"a": size, "b": size, "c": size})
		for queue := range w.state.Queues() {
			require.False(t, w.owed(queue.Spec.Path, size), "%s is still owed a task", queue.Spec.Path)
		}
	})
}

// With tasks of several sizes, what a queue is owed may be scattered in pieces too small to use. It gets all the rest.
func TestAStarvedQueueRegainsWhatCanBeFreed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sets, sizes := []string{"root.queues=a,b,c"}, map[string]*events.Resource{}
		for _, queue := range []string{"root.a", "root.b", "root.c"} {
			n := rapid.Int64Range(1, 3).Draw(t, "size")
			sizes[queue] = &events.Resource{MemoryMib: 512 * n, Vcores: n}
			sets = append(sets, fmt.Sprintf("%s.capacity=%dw", queue, rapid.IntRange(1, 4).Draw(t, "weight")))
		}
		w := arrive(t, sets, sizes)
		for queue, size := range sizes {
			for c := range w.state.Containers("") {
				borrowed := !c.Master && scheduler.SharesOf(w.state, "").Load(c.Queue) > 1
				require.False(t, w.owed(queue, size) && borrowed && size.FitsIn(w.state.Node(c.Node).Free().Plus(c.Resource)),
					"%s is owed a task, which would fit in the place of %s", queue, c.ID)
			}
		}
	})
}

// Whatever the sizes, ApplicationMasters, reservations and gangs never leave applications waiting for each other.
func TestEveryApplicationFinishes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		finishRandomApplications(t, newWorkload(t, 2, &events.Resource{MemoryMib: 4096, Vcores: 6}, queuesWithRoom(t)...))
	})
}

// queuesWithRoom have no maximum beneath a maximum, which could be too small for a task.
func queuesWithRoom(t *rapid.T) []string {
	return slices.DeleteFunc(randomQueues(t), func(set string) bool { return set == "root.p.maximum-capacity=60" })
}

func finishRandomApplications(t *rapid.T, w *workload) {
	var submits []func(*decide.Batch) error
	for range rapid.IntRange(2, 16).Draw(t, "applications") {
		tasks, size, gang := rapid.Int64Range(1, 4).Draw(t, "tasks"), &events.Resource{MemoryMib: 1024, Vcores: 1}, rapid.Bool().Draw(t, "gang")
		if !gang {
			size = &events.Resource{MemoryMib: rapid.Int64Range(1, 4096).Draw(t, "memory"), Vcores: rapid.Int64Range(1, 4).Draw(t, "vcores")}
		}
		submits = append(submits, w.submit(randomLeaf(t), tasks, size, gang))
	}
	require.NoError(t, w.do(submits...))
	for steps := 0; w.state.Usage("", projections.RootQueue, "").Apps > 0; steps++ {
		w.step()
		for _, c := range slices.Collect(w.state.Containers("")) {
			if !c.Master && c.Stop == nil && (steps+int(c.Seq))%3 == 0 {
				w.left[c.App]--
				w.exit(c)
			}
		}
		if steps == 400 {
			for app := range w.state.Apps("") {
				t.Log(app.ID, app.Queue, app.State, w.policy.Explainer(w.state)(app))
			}
			t.Fatal("applications wait for each other")
		}
	}
	checkGrants(t, w.cluster)
}

// Small tasks end and are replaced without pause, and the periodic work runs between. Room must still add up for a large one.
func TestALargeContainerIsNotStarvedBySmallOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorkload(t, rapid.IntRange(2, 4).Draw(t, "nodes"), &events.Resource{MemoryMib: 8192, Vcores: 16}, randomQueues(t)...)
		queue := randomLeaf(t)
		require.NoError(t, w.do(w.submit(queue, 1, &events.Resource{MemoryMib: 1024 * rapid.Int64Range(2, 5).Draw(t, "GiB"), Vcores: 1}, false)))
		large := projections.First(w.state.Apps("")).ID
		require.NoError(t, w.do(w.submit(queue, 1000, &events.Resource{MemoryMib: 1024, Vcores: 1}, false)))
		small := events.NewAppID(1, 2)
		if w.state.App(small).Containers == 0 {
			t.Skip("the queue has room for only one of them")
		}
		require.NoError(t, w.start(w.state.App(small).AttemptID(), &events.Ask{Count: 1000, Resource: w.state.App(small).Task}))
		for turnover := 0; w.state.App(large).Containers < 2; turnover++ {
			require.Less(t, turnover, 32, w.policy.Explainer(w.state)(w.state.App(large)))
			w.step()
			if tasks := slices.Collect(w.state.ContainersOf(small))[1:]; len(tasks) > 0 {
				w.exit(tasks[0])
			}
		}
	})
}

func TestABacklogThatFitsNowhereHoldsUpNobody(t *testing.T) {
	w := newWorkload(t, 1, &events.Resource{MemoryMib: 4096, Vcores: 4})
	for range 200 {
		require.NoError(t, w.do(w.submit("default", 1, &events.Resource{MemoryMib: 8192}, false)))
	}
	require.NoError(t, w.do(w.submit("default", 1, &events.Resource{MemoryMib: 1024}, false)))
	w.step()
	require.Equal(t, events.AppStateRunning, w.state.App(events.NewAppID(1, 201)).State)
	require.Equal(t, 1, w.state.Usage("", projections.RootQueue, "").Started)
}

// BenchmarkScheduling shows that a grant costs about the same on 100 nodes as on 10,000.
func BenchmarkScheduling(b *testing.B) {
	perGrant := map[int]float64{}
	for _, nodes := range []int{100, 10_000} {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) {
			size := &events.Resource{MemoryMib: 1024, Vcores: 1}
			w := newWorkload(b, nodes, &events.Resource{MemoryMib: 8192, Vcores: 8})
			require.NoError(b, w.do(w.submit("default", 1, size, false)))
			id := projections.First(w.state.Apps("")).AttemptID()
			require.NoError(b, w.start(id, &events.Ask{Count: protocol.MaxAskCount, Resource: size}))
			for w.state.EmptiestNode("") != nil {
				require.NoError(b, w.do((*decide.Batch).Tick))
			}
			// The cluster is full, so each exit frees the room for one grant.
			for b.Loop() {
				w.log, w.decided = nil, nil
				w.exit(projections.First(w.state.Victims("", "root.default")))
			}
			if perGrant[nodes] = b.Elapsed().Seconds() / float64(b.N); nodes > 100 {
				b.ReportMetric(perGrant[nodes]/perGrant[100], "x-of-100-nodes")
			}
		})
	}
}
