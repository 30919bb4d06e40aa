package hostconf_test

import (
	"log/slog"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/protocol"
)

func TestAnInheritedPortThatIsTakenIsLeftOutAndNamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	for key, value := range map[string]string{
		"yarn.resourcemanager.address": "a.example:" + port, "yarn.web-proxy.address.rm1": "a.example:" + port,
		"mapreduce.shuffle.port": port,
	} {
		cluster := &events.ConfigChanged{Seq: 9, Settings: []*events.Setting{{Key: key, Value: value, Part: events.PartDaemons}}}
		config := hostconf.Config{
			Dir: t.TempDir(), ID: "rm1", ReplicaHost: "127.0.0.1", Cluster: cluster, Logger: slog.New(slog.DiscardHandler),
		}
		if value == port {
			config.ID, config.IsNode = "127.0.0.1:8041", true
		}
		host := hostconf.Open(config)
		_, runsOnIt := host.Running().Lookup(key)
		require.False(t, runsOnIt, key)
		require.Empty(t, host.Chosen(), "the other hosts keep it")
		found, err := host.Compare(t.Context(), protocol.Principal{}, cluster)
		require.NoError(t, err)
		require.Len(t, found.Differences, 1, key)
		require.Contains(t, found.Differences[0].Problem, listener.Addr().String()+" was taken")

		config.Own = flags(t, key+"="+value)
		_, runsOnIt = hostconf.Open(config).Running().Lookup(key)
		require.True(t, runsOnIt, "a host's own choice stands")
	}
}
