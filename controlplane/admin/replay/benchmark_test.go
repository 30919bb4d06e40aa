package replay

import (
	"container/heap"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

const dayMs = 24 * 60 * 60 * 1000

// cluster is a day of a million containers. The busiest hour has 1.6 times the mean demand.
type cluster struct {
	name        string
	nodes, apps int64
	// A task runs for taskMs on average. With 340 s, the busiest hour just fills 500 nodes.
	taskMs int64
}

var clusters = []cluster{
	{"idle", 500, 10_000, 100_000},
	{"contended", 500, 10_000, 340_000},
	{"overloaded", 500, 10_000, 450_000},
	{"small-apps", 500, 200_000, 300_000},
	{"huge-apps", 500, 50, 340_000},
	{"1000-nodes", 1000, 10_000, 720_000},
}

// BenchmarkDay replays a day, or with -short a tenth of one. Its processor
// time includes making, encoding and decoding the events. Its heap is the most that was live.
func BenchmarkDay(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(GCPercent))
	config := configOf(b, "root.queues=a,b,c,d", "root.a.capacity=40", "root.b.capacity=30", "root.c.capacity=20",
		"root.d.capacity=10", "root.b.ordering-policy=fair")
	untilMs := int64(startMs + dayMs)
	if testing.Short() {
		untilMs = startMs + dayMs/10
	}
	for _, c := range clusters {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				w := &workload{cluster: c, Rand: rand.New(rand.NewPCG(1, 2)), untilMs: untilMs}
				began := processorTime(b)
				report, err := Run(b.Context(), History{SinceMs: startMs, UntilMs: untilMs, Earlier: entriesOf(nil), Events: readAhead(w.all)}, config)
				require.NoError(b, err)
				require.Zero(b, report.Refused.Count)
				b.ReportMetric((processorTime(b) - began).Seconds(), "cpu-s")
				b.ReportMetric(float64(w.heapBytes>>20), "heap-MiB")
				reportTotals(b, report)
			}
		})
	}
}

// readAhead has the events come from another goroutine, as the command's queries do.
func readAhead(entries Entries) Entries {
	return func(yield func(*protocol.HistoryEntry, error) bool) {
		ahead, stop := make(chan *protocol.HistoryEntry, 10*chunkEvents), make(chan struct{})
		go func() {
			defer close(ahead)
			for entry := range entries {
				select {
				case ahead <- entry:
				case <-stop:
					return
				}
			}
		}()
		for entry := range ahead {
			if !yield(entry, nil) {
				break
			}
		}
		close(stop)
		for range ahead { // The workload is read once it has stopped.
			continue
		}
	}
}

func reportTotals(b *testing.B, report *Report) {
	var containers, preemptions, p95Ms int64
	for _, queue := range report.Queues {
		containers += queue.Now.Containers
		preemptions += queue.Now.Preemptions
		p95Ms = max(p95Ms, queue.Now.ContainerWait.P95Ms)
	}
	b.ReportMetric(float64(containers), "containers")
	b.ReportMetric(float64(preemptions), "preemptions")
	b.ReportMetric(float64(p95Ms)/1000, "p95-wait-s")
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// workload is the history of a cluster that always had room. Each application has two stages.
type workload struct {
	cluster
	*rand.Rand
	untilMs, nowMs    int64
	timers            timers
	yield             func(*protocol.HistoryEntry, error) bool
	stopped           bool
	submitted, events int64
	heapBytes         uint64
}

func (w *workload) all(yield func(*protocol.HistoryEntry, error) bool) {
	w.yield, w.nowMs = yield, startMs
	for i := range w.nodes {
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
	heap.Push(&w.timers, &timer{w.nowMs + ms, w.timers.nextTurn(), run})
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
	rate := 1 - 0.6*math.Cos(2*math.Pi*float64(w.nowMs-startMs)/float64(w.untilMs-startMs))
	w.after(int64(w.ExpFloat64()*dayMs/float64(w.apps)/rate), w.arrive)
	w.submitted++
	app := events.Subject{User: fmt.Sprint("user", w.IntN(20)), App: events.NewAppID(startMs, w.submitted)}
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
			w.after(w.taskMs/10+w.Int64N(w.taskMs*18/10), func() {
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
	tasks := 1_000_000/w.apps - 1
	second := func() { stage(2, 1+w.Int64N(tasks*2/5), gib(4), finish) }
	w.after(3000, func() { stage(1, 1+w.Int64N(tasks*8/5), gib(2), second) })
}
