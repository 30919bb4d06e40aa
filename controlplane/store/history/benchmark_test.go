package history_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/store/history"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
	"github.com/bobbin-rm/bobbin/raftstore/archive"
)

var (
	benchApps = flag.Int("apps", 100_000, "applications, of 100 events each, in BenchmarkQueries")
	benchDir  = flag.String("keep", "", "a directory in which BenchmarkQueries keeps its history for the next run, as it takes minutes to make")
)

const (
	benchNodes = 1000
	// benchRunning applications are under way at once, so the events of each are scattered among the others'.
	benchRunning = 200
	benchKept    = 1000
)

// chronicle writes a history straight into an archive, which is far quicker than deciding it.
type chronicle struct {
	b       *testing.B
	archive *archive.Archive
	random  *rand.Rand
	last    archive.Record
	// state, if set, follows what is written.
	state *projections.State
}

func (c *chronicle) write(actor string, about events.Subject, fact proto.Message) {
	event := events.New(actor, about, fact)
	data, _, err := event.Encode()
	c.last.Seq++
	c.last.Data, c.last.Prunable = data, event.GetHeartbeat() != nil
	if err == nil {
		err = c.archive.Append(c.last)
	}
	if err == nil && c.state != nil {
		err = c.state.Replay(c.last.Seq, events.Time{WallMs: c.last.WallMs, ClusterMs: c.last.ClusterMs}, event)
	}
	require.NoError(c.b, err)
}

func benchNode(n int) events.NodeID { return fmt.Sprintf("worker-%04d.example.com:8041", n) }

func (c *chronicle) found() {
	values, err := settings.Load("")
	require.NoError(c.b, err)
	founding, err := conf.Founding(values)
	require.NoError(c.b, err)
	for _, fact := range []proto.Message{&events.ClusterFormed{ClusterTimestamp: formedMs}, founding.Settings, founding.Queues} {
		c.write("rm1", events.Subject{}, fact)
	}
	for n := range benchNodes {
		c.write(benchNode(n), events.Subject{Node: benchNode(n)}, &events.NodeRegistered{
			Registration: uint64(n + 1), Capacity: &events.Resource{MemoryMib: 1 << 18, Vcores: 64}, Rack: "/default-rack",
		})
	}
}

// life returns the steps of an application with 15 tasks, which come to a little over 100 events.
func (c *chronicle) life(n int) (steps []func()) {
	size := &events.Resource{MemoryMib: 2048, Vcores: 1}
	app := events.Subject{User: fmt.Sprint("user", n%50), App: events.NewAppID(formedMs, int64(n))}
	attempt := app
	attempt.Attempt = events.NewAttemptID(app.App, 1)
	add := func(actor string, about events.Subject, facts ...proto.Message) {
		steps = append(steps, func() {
			for _, fact := range facts {
				c.write(actor, about, fact)
			}
		})
	}
	container := func(i int64) events.Subject {
		about := attempt
		about.Container, about.Node = events.NewContainerID(app.App, 1, i), benchNode(c.random.IntN(benchNodes))
		return about
	}
	am := container(1)
	add(app.User, app, &events.AppIdIssued{}, &events.AppSubmitted{Name: fmt.Sprint("job ", n), Queue: "root.default", MasterResource: size, Command: []string{"spark-submit", "job.py"}})
	add(app.User, attempt, &events.AttemptCreated{})
	add("rm1", am, &events.ContainerAllocated{Resource: size, Master: true}, &events.LaunchRequested{}, &events.LaunchSucceeded{})
	add(attempt.Attempt, attempt, &events.AttemptRegistered{}, &events.AsksUpdated{Asks: []*events.Ask{{Count: 15, Resource: size}}})
	var nodes []events.NodeID
	for i := range int64(15) {
		task := container(i + 2)
		nodes = append(nodes, task.Node)
		add("rm1", task, &events.ContainerAllocated{Resource: size})
		add(task.Node, task, &events.ContainerStarted{}, &events.ContainerTransitioned{Phase: "RUNNING"})
		add(task.Node, task, &events.ContainerCompleted{CpuMs: c.random.Int64N(1e6), PeakMemoryBytes: c.random.Int64N(2e9)})
		add(attempt.Attempt, attempt, &events.NewsAcknowledged{ThroughSeq: math.MaxInt64})
	}
	add("admin", am, &events.AppKilled{}, &events.AttemptKilled{}, &events.ContainerCompleted{})
	for _, node := range nodes {
		add(node, events.Subject{User: app.User, App: app.App, Node: node}, &events.LogsReported{Status: events.LogsSucceeded})
	}
	return steps
}

// run interleaves the applications, with every node's heartbeat each second during the last two minutes.
func (c *chronicle) run(apps int) {
	var running [][]func()
	var ids []int
	var ended []int
	for next := 1; next <= apps || len(running) > 0; {
		if len(running) < benchRunning && next <= apps {
			steps := c.life(next)
			steps[0]()
			running, ids, next = append(running, steps[1:]), append(ids, next), next+1
			continue
		}
		c.last.WallMs, c.last.ClusterMs = c.last.WallMs+5, c.last.ClusterMs+5
		if next > apps-340 {
			first := uint64(c.last.ClusterMs % 1000)
			c.write("", events.Subject{}, &events.Heartbeat{Registrations: []uint64{first + 1, first + 2, first + 3, first + 4, first + 5}})
		}
		i := c.random.IntN(len(running))
		if running[i][0](); len(running[i]) > 1 {
			running[i] = running[i][1:]
			continue
		}
		ended, running, ids = append(ended, ids[i]), slices.Delete(running, i, i+1), slices.Delete(ids, i, i+1)
		if len(ended) > benchKept {
			c.write("rm1", events.Subject{User: fmt.Sprint("user", ended[0]%50), App: events.NewAppID(formedMs, int64(ended[0]))}, &events.AppRetired{})
			ended = ended[1:]
		}
	}
}

// BenchmarkQueries asks about 10 million events of 100,000 applications on 1,000 nodes, and compares each answer with a scan of the archive.
func BenchmarkQueries(b *testing.B) {
	dir := cmp.Or(*benchDir, b.TempDir())
	c := &chronicle{b: b, archive: openArchive(b, dir), random: rand.New(rand.NewPCG(1, 1)), last: archive.Record{WallMs: formedMs}}
	if c.archive.Head().Seq() == 0 {
		c.found()
		c.run(*benchApps)
	}
	s := projections.New().Clone()
	s.Seq, s.Timestamp, s.LastAppNumber = c.archive.Head().Seq(), formedMs, int64(*benchApps)
	s.Now.WallMs = 2 * formedMs // This state is a sham, so every event must count as old, and be applied.
	start := time.Now()
	ix, _ := runIndex(b, history.Config{Dir: filepath.Join(dir, "history"), Archive: c.archive, Committed: func() *projections.State { return s }, WorkingCopy: s.Clone})
	b.Logf("the index reached event %d in %s", s.Seq, time.Since(start))
	start = time.Now()
	for record, err := range c.archive.Permanent(0) {
		if err == nil {
			_, err = events.Decode(record.Data, nil)
		}
		if err != nil { // An assertion for each event would cost more than the scan.
			b.Fatal(err)
		}
	}
	scan := time.Since(start)
	page := func(request *protocol.HistoryRequest) *protocol.HistoryResponse {
		filter, err := history.NewFilter(s, request, nil)
		require.NoError(b, err)
		response, err := ix.Page(b.Context(), s, filter)
		require.NoError(b, err)
		require.NotEmpty(b, response.Entries)
		return response
	}
	at := func(seq uint64) {
		past, err := ix.At(b.Context(), s, &protocol.Moment{Seq: seq})
		require.NoError(b, err)
		require.Equal(b, seq, past.Seq)
	}
	measure(b, scan, "application", func() {
		page(&protocol.HistoryRequest{App: events.NewAppID(formedMs, 1+c.random.Int64N(int64(*benchApps)))})
	})
	measure(b, scan, "node-one-page", func() {
		page(&protocol.HistoryRequest{Node: benchNode(c.random.IntN(benchNodes)), After: c.random.Uint64N(s.Seq / 2)})
	})
	measure(b, scan, "node-all-events", func() {
		request := &protocol.HistoryRequest{Node: benchNode(c.random.IntN(benchNodes))}
		for response := page(request); response.More; response = page(request) {
			request.After = response.Cursor
		}
	})
	measure(b, scan, "at", func() { at(2000 + c.random.Uint64N(s.Seq-2000)) })
	measure(b, scan, "at-with-heartbeats", func() { at(s.Seq - c.random.Uint64N(30_000)) })
	usage := func(request *protocol.UsageRequest) (rows int) {
		for {
			response, err := ix.Usage(b.Context(), s, request, "")
			require.NoError(b, err)
			rows, request.After = rows+len(response.Rows), response.Cursor
			if response.Cursor == "" {
				return rows
			}
		}
	}
	measure(b, scan, "usage-by-user", func() { require.Equal(b, 50, usage(&protocol.UsageRequest{ByUser: true})) })
	measure(b, scan, "usage-by-app", func() { require.Equal(b, *benchApps, usage(&protocol.UsageRequest{ByApp: true})) })
}

func measure(b *testing.B, scan time.Duration, name string, query func()) {
	b.Run(name, func(b *testing.B) {
		var slowest time.Duration
		for b.Loop() {
			start := time.Now()
			query()
			slowest = max(slowest, time.Since(start))
		}
		b.ReportMetric(float64(slowest.Microseconds())/1000, "slowest-ms")
		b.ReportMetric(float64(b.N)*scan.Seconds()/b.Elapsed().Seconds(), "x-faster-than-scan")
	})
}
