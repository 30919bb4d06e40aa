package hostconf

import (
	"net"
	"slices"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

const proxyAddress = "yarn.web-proxy.address"

var shufflePorts = []string{"mapreduce.shuffle.port", "tez.shuffle.port", settings.SparkShufflePort.Name}

// dropTakenPorts leaves out the inherited ports that something else has, such as another daemon of the
// same cluster. Nobody chose them for this host, so they must not keep it down.
func (h *Host) dropTakenPorts() {
	h.taken = map[string]string{}
	h.inherited = slices.DeleteFunc(h.inherited, func(setting *events.Setting) bool {
		address := h.listenAddress(setting)
		if address == "" || !isTaken(address) {
			return false
		}
		h.taken[setting.Key] = address
		h.config.Logger.Warn("a port of the cluster's configuration is taken on this host, which starts without the key",
			"key", setting.Key, "address", address)
		return true
	})
}

// listenAddress is where a setting has this daemon listen, or "".
func (h *Host) listenAddress(setting *events.Setting) string {
	key, id := setting.Key, h.config.ID
	switch {
	case !setting.IsSet():
		return ""
	case h.config.IsNode && slices.Contains(shufflePorts, key):
		host, _ := identity.ListenHost(events.HostOf(id), "")
		return net.JoinHostPort(host, setting.Value)
	case h.config.IsNode:
		return ""
	case !slices.Contains([]string{hadoopAddress, hadoopAddress + "." + id, proxyAddress, proxyAddress + "." + id}, key):
		return ""
	}
	host, port, _ := net.SplitHostPort(setting.Value) // It was checked where it was set.
	if !net.ParseIP(host).IsUnspecified() || startsWithAny(key, []string{proxyAddress}) {
		host = h.config.ReplicaHost
	}
	return net.JoinHostPort(host, port)
}

func isTaken(address string) bool {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		_ = listener.Close() // It has accepted nothing.
	}
	return errors.Is(err, syscall.EADDRINUSE)
}
