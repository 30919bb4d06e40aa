package replay

import (
	"container/heap"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

const dayMs = 24 * 60 * 60 * 1000

// BenchmarkDay replays a million containers a day on 500 nodes, which the busy hours overfill. Its
// processor time includes making, encoding and decoding the events. Its heap is the most that was live.
func BenchmarkDay(b *testing.B) {
	config := configOf(b, "root.queues=a,b,c,d", "root.a.capacity=40", "root.b.capacity=30", "root.c.capacity=20",
		"root.d.capacity=10", "root.b.ordering-policy=fair")
	for _, days := range []int64{1, 3} {
		b.Run(fmt.Sprint("days=", days), func(b *testing.B) {
			for b.Loop() {
				w := &workload{Rand: rand.New(rand.NewPCG(1, 2)), untilMs: startMs + days*dayMs}
				began := processorTime(b)
				report, err := Run(b.Context(), History{SinceMs: startMs, UntilMs: w.untilMs, Earlier: entriesOf(nil), Events: w.all}, config)
				require.NoError(b, err)
				require.Zero(b, report.Refused.Count)
				var containers, preemptions, p95Ms int64
				for _, queue := range report.Queues {
					containers += queue.Now.Containers
					preemptions += queue.Now.Preemptions
					p95Ms = max(p95Ms, queue.Now.ContainerWait.P95Ms)
				}
				b.ReportMetric((processorTime(b) - began).Seconds(), "cpu-s")
				b.ReportMetric(float64(containers), "containers")
				b.ReportMetric(float64(preemptions), "preemptions")
				b.ReportMetric(float64(p95Ms)/1000, "p95-wait-s")
				b.ReportMetric(float64(w.heapBytes>>20), "heap-MiB")
			}
		})
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// workload is the history of a cluster that always had room: 10,000 applications a day, of two stages each.
type workload struct {
	*rand.Rand
	untilMs, nowMs int64
	timers         timers
	yield          func(*protocol.HistoryEntry, error) bool
	stopped        bool
	apps, events   int64
	heapBytes      uint64
}

func (w *workload) all(yield func(*protocol.HistoryEntry, error) bool) {
	w.yield, w.nowMs = yield, startMs
	for i := range 500 {
		w.emit(events.Subject{Node: fmt.Sprintf("n%d:1", i)}, &events.NodeRegistered{
			Registration: uint64(i + 1), Capacity: &events.Resource{MemoryMib: 32 << 10, Vcores: 16}, Rack: fmt.Sprint("/r", i/20),
		})
	}
	w.arrive()
	for len(w.timers.list) > 0 && !w.stopped {
		next := heap.Pop(&w.timers).(*timer)
		w.nowMs = next.atMs
		next.run()
	}
}

func (w *workload) after(ms int64, run func()) {
	w.timers.added++
	heap.Push(&w.timers, &timer{w.nowMs + ms, w.timers.added, run})
}

func (w *workload) emit(about events.Subject, fact proto.Message) {
	data, _ := proto.Marshal(&protocol.HistoryEntry{TimeMs: w.nowMs, Event: events.New("rm1", about, fact)})
	entry := &protocol.HistoryEntry{}
	err := proto.Unmarshal(data, entry)
	w.stopped = w.stopped || !w.yield(entry, err)
	w.events++
	if w.events%500_000 == 0 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		w.heapBytes = max(w.heapBytes, stats.HeapAlloc)
	}
}

func (w *workload) arrive() {
	if w.nowMs >= w.untilMs {
		return
	}
	rate := 1 - 0.6*math.Cos(2*math.Pi*float64(w.nowMs-startMs)/dayMs)
	w.after(int64(w.ExpFloat64()*dayMs/10_000/rate), w.arrive)
	w.apps++
	app := events.Subject{User: fmt.Sprint("user", w.IntN(20)), App: events.NewAppID(startMs, w.apps)}
	app.Attempt = events.NewAttemptID(app.App, 1)
	queue := "root." + string(rune('a'+w.IntN(4)))
	w.emit(app, &events.AppSubmitted{Queue: queue, MasterResource: gib(1), MaxAttempts: 2, Submission: &events.Submission{Queue: queue}})
	granted := int64(0)
	grant := func(fact *events.ContainerAllocated) events.Subject {
		granted++
		container := app
		container.Container, container.Node = events.NewContainerID(app.App, 1, granted), "n1:1"
		w.emit(container, fact)
		return container
	}
	stage := func(priority int32, tasks int64, size *events.Resource, done func()) {
		w.emit(app, &events.AsksUpdated{Asks: []*events.Ask{{Priority: priority, Count: tasks, Resource: size}}})
		for range tasks {
			container := grant(&events.ContainerAllocated{Priority: priority, Resource: size})
			w.after(30_000+w.Int64N(620_000), func() {
				w.emit(container, &events.ContainerCompleted{})
				tasks--
				if tasks == 0 {
					w.after(500, done)
				}
			})
		}
	}
	am := grant(&events.ContainerAllocated{Master: true, Resource: gib(1)})
	finish := func() {
		w.emit(app, &events.AppFinished{})
		w.after(1000, func() { w.emit(am, &events.ContainerCompleted{}) })
	}
	w.after(3000, func() { stage(1, 1+w.Int64N(160), gib(2), func() { stage(2, 1+w.Int64N(40), gib(4), finish) }) })
}
