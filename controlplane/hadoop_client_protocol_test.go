package controlplane_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/rmtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

func requireThrown(t *testing.T, class ipc.Class, err error) {
	t.Helper()
	var thrown *ipctest.Exception
	require.ErrorAs(t, err, &thrown)
	require.Equal(t, class, ipctest.CauseOf(thrown), thrown.Message)
}

func TestHadoopClientsChangeALifetime(t *testing.T) {
	t.Parallel()
	cluster, address := startWithHadoopIPC(t)
	app := submitUnmanaged(t, cluster.Connect(ann), &protocol.SubmitAppRequest{})
	java := ipctest.Client{Address: address, Token: yarn.UserToken(cluster.Keys().TokenKey(), ann, address)}
	timeout := func() *yarn.TimeoutEntry_Timeout {
		var found yarn.AppResponse
		require.NoError(t, java.Call(yarn.ClientProtocol, "getApplicationReport", &yarn.AppRequest{Id: yarn.AppIDOf(app)}, &found))
		return found.Report.Timeouts[0].Timeout
	}
	var granted yarn.TimeoutsResponse
	update := func(id, expiry string) error {
		request := &yarn.TimeoutsRequest{Id: yarn.AppIDOf(id), Timeouts: []*yarn.Expiry{{Type: yarn.TimeoutType_LIFETIME, Time: expiry}}}
		return java.Call(yarn.ClientProtocol, "updateApplicationTimeouts", request, &granted)
	}
	require.Equal(t, "UNLIMITED", timeout().ExpiryTime)
	require.EqualValues(t, -1, timeout().GetRemainingSeconds())

	inAnHour := time.Now().Add(time.Hour).In(time.FixedZone("", 19800)).Format("2006-01-02T15:04:05.000-0700")
	require.NoError(t, update(app, inAnHour))
	require.Equal(t, inAnHour, granted.Timeouts[0].Time)
	requireThrown(t, ipc.General, update(app, "2001-01-01T00:00:00.000+0000"))
	requireThrown(t, ipc.General, update(app, "soon"))
	requireThrown(t, yarn.AppNotFound, update("application_1_0001", inAnHour))

	cluster.Restart("rm1")
	cluster.Leader()
	require.InDelta(t, 3600, timeout().GetRemainingSeconds(), 120)
}

func TestHadoopClientsReadLabelsAndFindFeaturesOff(t *testing.T) {
	t.Parallel()
	cluster, address := startWithHadoopIPC(t)
	for id, label := range map[string]string{"a:1": "gpu", "b:1": "gpu", "c:1": "ssd", "d:1": ""} {
		registerLabelled(t, cluster, id, label)
	}
	java := ipctest.Client{Address: address, Token: yarn.UserToken(cluster.Keys().TokenKey(), ann, address)}
	ask := func(method string, request, response proto.Message) {
		require.NoError(t, java.Call(yarn.ClientProtocol, method, request, response))
	}

	var byNode yarn.NodeToLabelsResponse
	ask("getNodeToLabels", &yarn.Empty{}, &byNode)
	require.Len(t, byNode.Entries, 3)
	require.Equal(t, []any{"c", []string{"ssd"}}, []any{byNode.Entries[2].Node.Host, byNode.Entries[2].Labels})
	var byLabel yarn.LabelsToNodesResponse
	ask("getLabelsToNodes", &yarn.LabelsToNodesRequest{}, &byLabel)
	require.Len(t, byLabel.Entries, 2)
	ask("getLabelsToNodes", &yarn.LabelsToNodesRequest{Labels: []string{"gpu", "none", "gpu"}}, &byLabel)
	require.Len(t, byLabel.Entries, 1)
	require.Len(t, byLabel.Entries[0].Nodes, 2)
	var queue yarn.QueueResponse
	ask("getQueueInfo", &yarn.QueueRequest{Name: "default"}, &queue)
	require.EqualValues(t, 4096, queue.Queue.Statistics.GetAvailableMib(), "the node without a label")

	ask("getNodesToAttributes", &yarn.Empty{}, &yarn.Empty{})
	for method, class := range map[string]ipc.Class{
		"getResourceProfiles": yarn.FeatureNotEnabled, "getResourceProfile": yarn.FeatureNotEnabled,
		"listReservations": ipc.General,
	} {
		requireThrown(t, class, java.Call(yarn.ClientProtocol, method, &yarn.Empty{}, &yarn.Empty{}))
	}
}

func registerLabelled(t *testing.T, cluster *rmtest.Cluster, id, label string) {
	node := cluster.Connect(protocol.Principal{Role: protocol.RoleNode, Name: id})
	capacity := &events.Resource{MemoryMib: 4096, Vcores: 4}
	call(t, node, rpc.RegisterNode, &protocol.RegisterNodeRequest{Instance: "1", Capacity: capacity, Label: label})
}

func TestHadoopClientsAreLedToTheHistoryServer(t *testing.T) {
	t.Parallel()
	cluster, address := startWithHadoopIPC(t)
	am := registerOverHadoopIPC(t, cluster, address)
	finish := &yarn.FinishRequest{FinalStatus: yarn.FinalStatus_APP_SUCCEEDED, TrackingUrl: "jhs.example:19888/jobhistory/job/1"}
	require.NoError(t, am.Call(yarn.AMProtocol, "finishApplicationMaster", finish, &yarn.DoneResponse{}))
	user := cluster.Connect(ann)
	killed := submitUnmanaged(t, user, &protocol.SubmitAppRequest{})
	call(t, user, rpc.KillApp, &protocol.KillAppRequest{App: killed})

	java := ipctest.Client{Address: address, Token: yarn.UserToken(cluster.Keys().TokenKey(), ann, address)}
	var found yarn.AppsResponse
	require.NoError(t, java.Call(yarn.ClientProtocol, "getApplications", &yarn.AppsRequest{}, &found))
	require.Equal(t, "http://"+finish.TrackingUrl, found.Reports[0].TrackingUrl)
	require.Regexp(t, "^http://.*/cluster/app/"+killed+"$", found.Reports[1].TrackingUrl)
	for _, report := range found.Reports {
		require.Equal(t, report.TrackingUrl, report.OriginalTrackingUrl, "the yarn command prints this one")
	}
}
