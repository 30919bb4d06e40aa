package controlplane_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/rmtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// migrated is a cluster that runs on files in the style of a distribution, with one node of 32 GiB and 16 vcores.
// What the tests expect of it is worked out from YARN's source. A user is written as "name group,group".
type migrated struct {
	*testing.T
	cluster *rmtest.Cluster
}

func migrate(t *testing.T, distribution string, sets ...string) migrated {
	t.Parallel()
	// The files name hosts that do not exist.
	sets = append(sets, "yarn.resourcemanager.address=", "yarn.web-proxy.address=", "fs.defaultFS=file:///",
		"yarn.nodemanager.remote-app-log-dir=", "net.topology.script.file.name=",
		"yarn.nm.liveness-monitor.expiry-interval-ms=600000")
	m := migrated{t, rmtest.StartWithFiles(t, 1, filepath.Join("admin/conf/testdata", distribution), sets...)}
	m.addNode("n1:1", "")
	return m
}

func (m migrated) addNode(id, label string) {
	node := &playedNode{conn: m.cluster.Connect(protocol.Principal{Role: protocol.RoleNode, Name: id})}
	node.registration = call(m, node.conn, rpc.RegisterNode, &protocol.RegisterNodeRequest{
		Instance: "first", Label: label, Capacity: &events.Resource{MemoryMib: 32 << 10, Vcores: 16},
	})
	go m.heartbeat(node)
}

// heartbeat reports complete whatever the node is told to stop, so that a killed application's room comes back.
func (m migrated) heartbeat(node *playedNode) {
	request := &protocol.NodeHeartbeatRequest{Registration: node.registration.Registration}
	for ctxtime.Sleep(m.Context(), 20*time.Millisecond) {
		response, _ := rpc.NodeHeartbeat.Call(m.Context(), node.conn, request) // The next one tries again.
		request.Containers = nil
		for _, stop := range response.GetStop() {
			status := &protocol.ContainerStatus{Container: stop.Container, Complete: true}
			request.Containers = append(request.Containers, status)
		}
	}
}

func (m migrated) as(user string) *rpc.Conn {
	name, groups, _ := strings.Cut(user, " ")
	return m.cluster.Connect(protocol.Principal{
		Role: protocol.RoleUser, Name: name, Groups: strings.FieldsFunc(groups, func(r rune) bool { return r == ',' }),
	})
}

func (m migrated) submit(user, queue string) (events.AppID, error) {
	conn := m.as(user)
	app := call(m, conn, rpc.NewApp, &protocol.Empty{}).App
	_, err := rpc.SubmitApp.Call(patient(m), conn, &protocol.SubmitAppRequest{App: app, Queue: queue, Unmanaged: true})
	return app, err
}

func (m migrated) report(app events.AppID) *protocol.AppReport {
	return call(m, m.cluster.Connect(rmtest.Admin), rpc.GetApp, &protocol.GetAppRequest{App: app})
}

func (m migrated) kill(user string, app events.AppID) error {
	_, err := rpc.KillApp.Call(patient(m), m.as(user), &protocol.KillAppRequest{App: app})
	return err
}

// places requires that an application which names a queue lands in the one wanted.
func (m migrated) places(user, named, want string) {
	m.Helper()
	app, err := m.submit(user, named)
	require.NoError(m, err)
	require.Equal(m, want, strings.TrimPrefix(m.report(app).Queue, "root."))
	require.NoError(m, m.kill(user, app))
}

func (m migrated) refuses(user, named, because string) {
	m.Helper()
	_, err := m.submit(user, named)
	require.ErrorContains(m, err, because)
}

// administers requires that only the first of two users may kill the owner's application.
func (m migrated) administers(admin, other, owner, queue string) {
	m.Helper()
	app, err := m.submit(owner, queue)
	require.NoError(m, err)
	require.ErrorIs(m, m.kill(other, app), protocol.ErrForbidden)
	require.NoError(m, m.kill(admin, app))
}

// ask starts an application that wants 100 containers of one vcore.
func (m migrated) ask(user, queue string, memoryMiB int64) (events.AppID, error) {
	app, err := m.submit(user, queue)
	require.NoError(m, err)
	am := m.cluster.Connect(amOf(app))
	call(m, am, rpc.RegisterApplicationMaster, &protocol.RegisterApplicationMasterRequest{})
	asks := []*events.Ask{{Count: 100, Resource: &events.Resource{MemoryMib: memoryMiB, Vcores: 1}}}
	_, err = rpc.Allocate.Call(patient(m), am, &protocol.AllocateRequest{Call: 1, Asks: asks})
	return app, err
}

// grants requires that an application which is alone gets so many containers, and then waits for the limit named.
func (m migrated) grants(user, queue string, memoryMiB int64, want int32, limit string) {
	m.Helper()
	app, err := m.ask(user, queue, memoryMiB)
	require.NoError(m, err)
	require.EventuallyWithT(m, func(c *assert.CollectT) {
		report := m.report(app)
		assert.Equal(c, want, report.RunningContainers, report.Why)
		assert.Contains(c, report.WhyCodes, limit)
	}, time.Minute, 10*time.Millisecond)
	require.NoError(m, m.kill(user, app))
}

const notAllowed = "may not submit"

func TestAClusterFromAmbarisFiles(t *testing.T) {
	m := migrate(t, "ambari")
	m.places("ann", "", "default")
	m.places("hive", "", "llap")
	m.places("eve staff,etl", "default", "batch")
	m.refuses("ann", "batch", notAllowed)
	m.refuses("eve etl", "llap", notAllowed)
	m.places("olga ops", "llap", "llap")
	m.administers("olga ops", "hive", "eve etl", "batch")

	// 1,000 MiB is rounded up to 1 GiB, and one user may have the queue's quarter of the cluster.
	m.grants("ann", "", 1000, 8, "USER_LIMIT")
	// Vcores do not count, so it is 80% of the memory.
	m.grants("eve etl", "", 1024, 25, "QUEUE_MAXIMUM")
}

func TestAClusterFromClouderasFiles(t *testing.T) {
	m := migrate(t, "cloudera")
	m.places("ann analysts", "", "users.ann")
	m.places("ann.lee analysts", "default", "users.ann_dot_lee")
	m.places("ann analysts", "root.default", "default")
	m.places("eve etl", "production.nightly", "production.nightly")
	m.places("eve etl", "nightly", "users.eve")
	m.places("hive", "root.production.reports", "production.reports")
	m.refuses("hive", "production.nightly", notAllowed)
	m.refuses("bob", "", notAllowed)
	m.refuses("eve etl", "production", "leaf")
	m.administers("olga ops", "eve etl", "ann analysts", "")

	// 1,100 MiB is rounded up to the increment, 1,536, of which two fit in maxChildResources.
	m.grants("ann analysts", "", 1100, 2, "QUEUE_MAXIMUM")
	m.grants("eve etl", "production.nightly", 1024, 6, "QUEUE_MAXIMUM")
	m.grants("hive", "production.reports", 1024, 2, "QUEUE_MAXIMUM")
	m.grants("bob", "root.default", 1024, 4, "QUEUE_MAXIMUM")
	_, err := m.ask("hive", "production.reports", 8192)
	require.ErrorIs(t, err, protocol.ErrOverLimit)
}

func TestAClusterFromEMRsFiles(t *testing.T) {
	m := migrate(t, "emr")
	m.places("ann", "", "default")
	m.refuses("ann", "etl", "etl")
	app, err := m.submit("ann", "")
	require.NoError(t, err)
	require.NoError(t, m.kill("bob", app))
	m.grants("ann", "", 1000, 32, "USER_LIMIT")

	// An ApplicationMaster runs only on a core node.
	app = submit(t, m.as("ann"))
	require.Eventually(t, func() bool { return m.report(app).Why != "" }, time.Minute, 10*time.Millisecond)
	require.Zero(t, m.report(app).RunningContainers)
	m.addNode("core:1", "CORE")
	require.Eventually(t, func() bool { return m.report(app).RunningContainers == 1 }, time.Minute, 10*time.Millisecond)
}

func TestAClusterFromDataprocsFiles(t *testing.T) {
	m := migrate(t, "dataproc")
	m.places("bob", "", "default")
	m.places("bob", "notebooks", "notebooks")
	m.places("ann analysts", "root.default", "notebooks")

	// Vcores count, and a quarter of them is 4.
	m.grants("ann analysts", "", 1024, 4, "USER_LIMIT")
	m.grants("bob", "", 1024, 16, "NO_FREE_ROOM")
	_, err := m.ask("ann analysts", "", 8192)
	require.ErrorIs(t, err, protocol.ErrOverLimit)
}
