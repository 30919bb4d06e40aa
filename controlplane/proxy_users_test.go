package controlplane_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/rmtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/sysuser"
	"github.com/bobbin-rm/bobbin/protocol"
)

func TestHadoopClientsActForAUserWithoutKerberos(t *testing.T) {
	t.Parallel()
	account, err := sysuser.Current()
	require.NoError(t, err)
	ports, err := freeport.Take(1)
	require.NoError(t, err)
	address := fmt.Sprint("127.0.0.1:", ports[0])
	cluster := rmtest.Start(t, 1, "yarn.resourcemanager.address="+address, "bobbin.hadoop.proxy-accounts="+account.Name,
		"hadoop.proxyuser.livy.users=ada", "hadoop.proxyuser.livy.hosts=127.0.0.1",
		"hadoop.proxyuser.hue.users=ada", "hadoop.proxyuser.hue.hosts=192.0.2.1",
		"hadoop.proxyuser."+account.Name+".users=ada", "hadoop.proxyuser."+account.Name+".hosts=127.0.0.0/8")
	admin := client.On(cluster.Connect(rmtest.Admin))
	gateway := func(name, actingAs string) *yarn.Token {
		created, err := admin.CreateToken(patient(t), protocol.Principal{Role: protocol.RoleUser, Name: name}, 0)
		require.NoError(t, err)
		config := cluster.Config(ann)
		config.Token, config.ProxyUser = created.Token, actingAs
		c, err := client.Connect(patient(t), config)
		require.NoError(t, err)
		defer c.Close()
		access, err := c.HadoopAccess(patient(t))
		require.NoError(t, err)
		credentials, err := yarn.ParseTokenFile(access.TokenFile)
		require.NoError(t, err)
		return credentials.Tokens[0].Token
	}

	for name, c := range map[string]struct {
		java              ipctest.Client
		realUser, refusal string
	}{
		"by hadoop-env":    {java: ipctest.Client{Token: gateway("livy", "ada")}, realUser: "livy"},
		"by its token":     {java: ipctest.Client{Token: gateway("livy", ""), User: "ada", RealUser: "livy"}, realUser: "livy"},
		"by its account":   {java: ipctest.Client{User: "ada", RealUser: account.Name}, realUser: account.Name},
		"an unlisted user": {java: ipctest.Client{User: "bob", RealUser: account.Name}, refusal: "not allowed to impersonate bob"},
		"an unlisted host": {
			java: ipctest.Client{Token: gateway("hue", ""), User: "ada", RealUser: "hue"}, refusal: "hue from IP 127.0.0.1",
		},
		"another's name": {
			java: ipctest.Client{Token: gateway("eve", ""), User: "ada", RealUser: "livy"}, refusal: "eve is not allowed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.java.Address = address
			var issued yarn.NewApplicationResponse
			err := c.java.Call(yarn.ClientProtocol, "getNewApplication", &yarn.Empty{}, &issued)
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				require.Regexp(t, `^[a-z.]+YarnException: [a-z.]+AuthorizationException: `, err.Error(), "Hadoop 2 retries any other")
				return
			}
			require.NoError(t, err)
			event := history(t, admin.Conn(), &protocol.HistoryRequest{App: issued.Id.Text()})[0].Event
			require.Equal(t, []string{"ada", c.realUser, "127.0.0.1"}, []string{event.Actor, event.RealUser, event.Address})
		})
	}
}

// startInAnUpgrade forms a cluster at the first version, where it stays until rm3 is started.
// It changes what the whole process supports meanwhile, so its test must not be parallel.
func startInAnUpgrade(t *testing.T, sets ...string) *rmtest.Cluster {
	supported := events.SupportedVersion
	t.Cleanup(func() { events.SupportedVersion = supported })
	events.SupportedVersion = func() uint32 { return events.FirstVersion }
	cluster := rmtest.Start(t, 3, sets...)
	for _, id := range []string{"rm1", "rm2", "rm3"} {
		cluster.Stop(id)
	}
	events.SupportedVersion = supported
	cluster.Restart("rm1")
	cluster.Restart("rm2")
	return cluster
}

func TestNobodyActsForAUserUntilTheUpgradeEnds(t *testing.T) {
	ports, err := freeport.Take(3)
	require.NoError(t, err)
	sets, addresses := []string{"hadoop.proxyuser.livy.users=ada", "hadoop.proxyuser.livy.hosts=*"}, map[string]string{}
	for i, port := range ports {
		id := fmt.Sprint("rm", i+1)
		addresses[id] = fmt.Sprint("127.0.0.1:", port)
		sets = append(sets, "yarn.resourcemanager.address."+id+"="+addresses[id])
	}
	cluster := startInAnUpgrade(t, sets...)
	config := cluster.Config(ann)
	created, err := client.On(cluster.Connect(rmtest.Admin)).CreateToken(patient(t),
		protocol.Principal{Role: protocol.RoleUser, Name: "livy"}, 0)
	require.NoError(t, err)
	config.Token = created.Token
	livy, err := client.Connect(patient(t), config)
	require.NoError(t, err)
	defer livy.Close()
	access, err := livy.HadoopAccess(patient(t))
	require.NoError(t, err)
	credentials, err := yarn.ParseTokenFile(access.TokenFile)
	require.NoError(t, err)

	overIPC := func() error {
		java := ipctest.Client{Address: addresses[cluster.Leader()], Token: credentials.Tokens[0].Token, User: "ada", RealUser: "livy"}
		return java.Call(yarn.ClientProtocol, "getNewApplication", &yarn.Empty{}, &yarn.Empty{})
	}
	overREST := func() string {
		url := config.Replicas[0].HTTP + "/ws/v1/cluster/apps/new-application?doAs=ada"
		request, err := http.NewRequestWithContext(patient(t), http.MethodPost, url, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+created.Token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	const refusal = "nobody can act as another user yet"
	// The leader may change between finding it and calling it.
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.ErrorContains(t, overIPC(), refusal) }, time.Minute, 50*time.Millisecond)
	require.Contains(t, overREST(), refusal)

	cluster.Restart("rm3")
	require.Eventually(t, func() bool { return overIPC() == nil }, time.Minute, 50*time.Millisecond)
	require.Contains(t, overREST(), "application-id")
}
