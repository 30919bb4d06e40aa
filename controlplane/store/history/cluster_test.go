package history_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/fsm"
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/controlplane/store/history"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
	"github.com/bobbin-rm/bobbin/raftstore/archive"
)

const formedMs = 1_700_000_000_000

// cluster runs the real rules on a seeded workload, into a real archive, and remembers all that was ever so.
type cluster struct {
	t       testing.TB
	random  *rand.Rand
	dir     string
	archive *archive.Archive
	machine *fsm.Machine
	working *projections.State
	now     events.Time

	log []logged
	// states has the committed state after each batch that had events.
	states []*projections.State
}

// logged is an event, with the queues that its application was in just before and after.
type logged struct {
	*protocol.HistoryEntry
	queues []string
}

func newCluster(t testing.TB, seed uint64, sets ...string) *cluster {
	c := &cluster{t: t, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), machine: fsm.NewMachine(), now: events.Time{WallMs: formedMs}}
	c.archive, c.working = openArchive(t, c.dir), c.machine.WorkingCopy()
	for _, set := range []string{"root.queues=p,c", "root.p.queues=a,b", "root.p.capacity=1w", "root.c.capacity=1w", "root.p.a.capacity=1w", "root.p.b.capacity=1w"} {
		sets = append(sets, settings.CapacityPrefix+set)
	}
	values, err := settings.Load("", append(sets, "yarn.resourcemanager.max-completed-applications=2")...)
	require.NoError(t, err)
	founding, err := conf.Founding(values)
	require.NoError(t, err)
	c.do(func(b *decide.Batch) error { return b.TakeOver(1, founding) })
	for n := range 3 {
		c.do(func(b *decide.Batch) error {
			_, err := b.RegisterNode(protocol.Principal{Role: protocol.RoleNode, Name: nodeName(n)},
				&protocol.RegisterNodeRequest{Instance: "first", Capacity: withLicences(65536, 100)})
			return err
		})
	}
	return c
}

// withLicences has two licences for each MiB, so that their usage can be checked against the memory's.
func withLicences(mib, vcores int64) *events.Resource {
	return &events.Resource{MemoryMib: mib, Vcores: vcores, Named: map[string]int64{"licence": 2 * mib}}
}

func nodeName(n int) events.NodeID { return fmt.Sprintf("Host%d:%d", n/2, n) }

func openArchive(t testing.TB, dir string) *archive.Archive {
	opened, err := archive.Open(filepath.Join(dir, "archive"), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, opened.Close()) })
	return opened
}

// index runs one until stop is called, or the test ends.
func (c *cluster) index() (ix *history.Index, stop func()) {
	return runIndex(c.t, history.Config{
		Dir: filepath.Join(c.dir, "history"), Archive: c.archive, Committed: c.machine.Committed, WorkingCopy: c.machine.WorkingCopy, SpanEvents: 100,
	})
}

func runIndex(t testing.TB, config history.Config) (ix *history.Index, stop func()) {
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	ix = history.New(config)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		ix.Run(ctx)
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	awaitIndex(t, ix, config.Committed())
	return ix, stop
}

func awaitIndex(t testing.TB, ix *history.Index, s *projections.State) {
	require.Eventually(t, func() bool {
		_, err := ix.Utilization(t.Context(), s, &protocol.UtilizationRequest{Steps: 1})
		return !errors.Is(err, protocol.ErrUnavailable)
	}, time.Hour, time.Millisecond)
}

func (c *cluster) do(command func(*decide.Batch) error) {
	before := c.machine.Committed()
	b := decide.NewBatch(c.working, scheduler.Capacity{}, "rm", c.now)
	require.NoError(c.t, command(b))
	decided := b.Close()
	batch, err := fsm.BatchOf(1, c.working, decided)
	require.NoError(c.t, err)
	for i, record := range batch.Records {
		require.NoError(c.t, c.archive.Append(archive.Record{
			Seq: batch.FirstSeq + uint64(i), WallMs: batch.WallMs, ClusterMs: batch.ClusterMs, Data: record.Data, Prunable: record.Prunable,
		}))
	}
	require.NoError(c.t, c.machine.Apply(batch))
	for i, event := range decided {
		entry := logged{HistoryEntry: &protocol.HistoryEntry{Seq: batch.FirstSeq + uint64(i), TimeMs: batch.WallMs, Event: event}}
		if app := c.working.App(event.App); app != nil && event.GetAppIdIssued() == nil {
			entry.queues = append(entry.queues, app.Queue)
		}
		if app := before.App(event.App); app != nil && (event.GetAppMoved() != nil || entry.queues == nil) {
			entry.queues = append(entry.queues, app.Queue)
		}
		c.log = append(c.log, entry)
	}
	if len(decided) > 0 {
		c.states = append(c.states, c.machine.Committed())
	}
}

func oneOf[T any](c *cluster, choices ...T) T { return choices[c.random.IntN(len(choices))] }

// work lets time pass while applications come, run, move and go.
func (c *cluster) work(steps int) {
	for range steps {
		elapsed := c.random.Int64N(700)
		c.now.WallMs, c.now.ClusterMs = c.now.WallMs+elapsed, c.now.ClusterMs+elapsed
		live := slices.DeleteFunc(slices.Collect(c.working.Apps("")), (*projections.App).Ended)
		if len(live) < 3 {
			c.submit()
		} else {
			c.act(oneOf(c, live...))
		}
		c.heartbeat(oneOf(c, slices.Collect(c.working.Nodes(""))...))
		for _, work := range slices.Collect(c.working.LauncherWorkAfter(0)) {
			c.do(func(b *decide.Batch) error { return b.RecordLauncherOutcome(work, nil) })
		}
	}
}

func (c *cluster) submit() {
	user := protocol.Principal{Role: protocol.RoleUser, Name: oneOf(c, "ann", "bob")}
	user.Groups = []string{user.Name + "s-team", "staff"}
	c.do(func(b *decide.Batch) error {
		return b.SubmitApp(user, &protocol.SubmitAppRequest{
			App: b.NewApp(user), Queue: oneOf(c, "a", "b", "c"), ViewAcl: oneOf(c, "", "", "cy"),
			MasterResource: withLicences(192, 0), Master: &events.LaunchContext{Argv: [][]byte{[]byte("true")}},
		})
	})
}

func (c *cluster) act(app *projections.App) {
	admin, am := protocol.Principal{Role: protocol.RoleAdmin, Name: "admin"}, protocol.Principal{Role: protocol.RoleMaster, Name: app.AttemptID()}
	c.do(func(b *decide.Batch) error {
		switch choice := c.random.IntN(8); {
		case choice == 0:
			return b.KillApp(admin, &protocol.KillAppRequest{App: app.ID})
		case choice == 1:
			return b.MoveApp(admin, &protocol.MoveAppRequest{App: app.ID, Queue: oneOf(c, "a", "b", "c")})
		case app.State == events.AppStateRunning:
			ask := &events.Ask{Count: oneOf[int64](c, 1, 2, 3, 2, 1, 3, 2, 70), Resource: withLicences(320, 0)}
			return b.Allocate(am, &protocol.AllocateRequest{Call: c.working.Seq, Cursor: c.working.Seq, Asks: []*events.Ask{ask}})
		case app.AMs > 0:
			return b.RegisterApplicationMaster(am, &protocol.RegisterApplicationMasterRequest{})
		}
		return nil
	})
}

func (c *cluster) heartbeat(node *projections.Node) {
	request := &protocol.NodeHeartbeatRequest{Registration: node.Declared.Registration}
	for container := range c.working.ContainersOn(node.ID) {
		request.Containers = append(request.Containers, &protocol.ContainerStatus{
			Container: container.ID, Phases: []string{"NEW", "RUNNING"}, Complete: container.Stop != nil || !container.Master && c.random.IntN(3) == 0,
			PeakMemoryBytes: int64(container.Seq%5) * 100 << 20, CpuMs: int64(container.Seq%4) * 100,
		})
	}
	c.do(func(b *decide.Batch) error {
		return b.NodeHeartbeat(protocol.Principal{Role: protocol.RoleNode, Name: node.ID}, request)
	})
}

// seqs pages through a query, and returns what it finds and any notice.
func (c *cluster) seqs(ix *history.Index, request *protocol.HistoryRequest, viewer *history.Viewer) (seqs []uint64, notice string) {
	s := c.machine.Committed()
	for {
		filter, err := history.NewFilter(s, request, viewer)
		require.NoError(c.t, err)
		page, err := ix.Page(c.t.Context(), s, filter)
		require.NoError(c.t, err)
		for _, entry := range page.Entries {
			seqs = append(seqs, entry.Seq)
		}
		if notice += page.Notice; !page.More {
			return seqs, notice
		}
		if request.NewestFirst {
			request.Before = page.Cursor
		} else {
			request.After = page.Cursor
		}
	}
}
