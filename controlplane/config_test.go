package controlplane_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/rmtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const maxAppsKey = "yarn.scheduler.capacity.maximum-applications"

func writeMaxApps(t *testing.T, dir, value string) string {
	site := "<configuration><property><name>" + maxAppsKey + "</name><value>" + value + "</value></property></configuration>"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "capacity-scheduler.xml"), []byte(site), 0o600))
	return dir
}

func TestChangesToTheConfiguration(t *testing.T) {
	t.Parallel()
	dirs := map[string]string{"rm1": writeMaxApps(t, t.TempDir(), "100"), "rm2": writeMaxApps(t, t.TempDir(), "100")}
	c := rmtest.StartWithFiles(t, 2, dirs["rm1"])
	c.Configure(dirs["rm2"])
	c.Restart("rm2")
	admin := c.Connect(rmtest.Admin)
	lead := func(id string) { call(t, admin, rpc.TransferLeader, &protocol.TransferLeaderRequest{To: id}) }
	config := func() *events.ConfigChanged { return call(t, admin, rpc.GetConfig, &protocol.Empty{}) }
	refresh := func(force bool) (*protocol.RefreshResponse, error) {
		return rpc.RefreshQueues.Call(patient(t), admin, &protocol.RefreshQueuesRequest{Force: force})
	}
	apply := func(begunSeq uint64, all ...*events.Setting) error {
		_, err := rpc.ApplyConfig.Call(patient(t), admin, &protocol.ApplyConfigRequest{Settings: all, BegunSeq: begunSeq})
		return err
	}

	t.Run("a refresh does not undo another replica's", func(t *testing.T) {
		lead("rm2")
		writeMaxApps(t, dirs["rm1"], "200")
		require.Eventually(t, func() bool {
			response, err := refresh(false)
			return err == nil && strings.Contains(strings.Join(response.Warnings, ""), "rm1 differs in "+maxAppsKey)
		}, time.Minute, 10*time.Millisecond, "one that changes nothing names the replica that has the edit")
		lead("rm1")
		_, err := refresh(false)
		require.NoError(t, err)
		lead("rm2")
		_, err = refresh(false)
		require.ErrorContains(t, err, "from the files of rm1: "+maxAppsKey+" is 200")
		writeMaxApps(t, dirs["rm2"], "100")
		c.Restart("rm2")
		lead("rm2")
		_, err = refresh(false)
		require.ErrorContains(t, err, "would undo", "neither a new date nor a restart makes stale files an edit")
		require.Equal(t, "200", config().Setting(maxAppsKey).Value)

		writeMaxApps(t, dirs["rm2"], "200")
		_, err = refresh(false)
		require.NoError(t, err)
		writeMaxApps(t, dirs["rm2"], "100")
		longAgo := time.Unix(1, 0)
		require.NoError(t, os.Chtimes(filepath.Join(dirs["rm2"], "capacity-scheduler.xml"), longAgo, longAgo))
		response, err := refresh(false)
		require.NoError(t, err, "files that had the change may go back on it, whatever their date")
		require.Contains(t, response.Warnings[0], "this replaces the change of event")
	})

	t.Run("nor an apply, unless it is forced or edited", func(t *testing.T) {
		require.NoError(t, apply(0, &events.Setting{Key: maxAppsKey, Value: "300"}))
		writeMaxApps(t, dirs["rm2"], "100")
		_, err := refresh(false)
		require.ErrorContains(t, err, "by `bobbin config apply`")
		writeMaxApps(t, dirs["rm2"], "400")
		_, err = refresh(false)
		require.NoError(t, err)
		require.NoError(t, apply(0, &events.Setting{Key: maxAppsKey, Value: "300"}))
		_, err = refresh(true)
		require.NoError(t, err)
		require.Equal(t, "400", config().Setting(maxAppsKey).Value)
	})

	t.Run("a late repeat undoes nothing", func(t *testing.T) {
		begun, first := config().Seq, &events.Setting{Key: maxAppsKey, Value: "1"}
		require.NoError(t, apply(begun, first))
		require.NoError(t, apply(begun, first))
		require.NoError(t, apply(config().Seq, &events.Setting{Key: maxAppsKey, Value: "2"}))
		require.ErrorContains(t, apply(begun, first), "overtaken")
	})

	t.Run("a request is refused whole, and names nothing on the leader", func(t *testing.T) { testBadConfigurations(t, admin) })
}

func testBadConfigurations(t *testing.T, admin *rpc.Conn) {
	list := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(list, []byte("a.example\n"), 0o600))
	before := call(t, admin, rpc.GetConfig, &protocol.Empty{}).Seq
	for refusal, setting := range map[string]*events.Setting{
		"without the text of its file":  {Key: settings.ExcludePath.Name, Value: list},
		"is not a host name":            {Key: settings.ExcludePath.Name, Value: list, File: []byte("a/b")},
		"keytab can be set only":        {Key: settings.ResourceManagerKeytab.Name, Value: list, Part: events.PartQueues},
		"password.file can be set only": {Key: settings.LDAPPasswordFile.Name, Value: list},
		"password can be set only":      {Key: settings.LDAPPassword.Name, Value: "x"},
		"script.path can be set only":   {Key: "yarn.nodemanager.health-checker.script.path", Value: list},
		"is given twice":                {Key: maxAppsKey, Value: "6"},
		"want a whole number":           {Key: settings.MaxPriority.Name, Value: "${env.UNSET:-5}"},
		"is not a range":                {Key: "hadoop.proxyuser.livy.hosts", Value: "10.0.0.0/33"},
	} {
		request := &protocol.ApplyConfigRequest{Settings: []*events.Setting{{Key: maxAppsKey, Value: "5"}, setting}}
		_, err := rpc.ApplyConfig.Call(patient(t), admin, request)
		require.ErrorIs(t, err, protocol.ErrInvalid, refusal)
		require.ErrorContains(t, err, refusal)
	}
	require.Equal(t, before, call(t, admin, rpc.GetConfig, &protocol.Empty{}).Seq)
}
