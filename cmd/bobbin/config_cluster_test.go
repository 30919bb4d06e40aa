package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	capacityKey = "yarn.scheduler.capacity.root."
	ldapSecret  = "correct horse"
)

// writeSite writes a site file of KEY=VALUE pairs.
func (s *site) writeSite(dir, name string, sets ...string) {
	text := "<configuration>\n"
	for _, set := range sets {
		key, value, _ := strings.Cut(set, "=")
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", key, value)
	}
	require.NoError(s.t, os.MkdirAll(s.path(dir), 0o755))
	require.NoError(s.t, os.WriteFile(s.path(dir, name), []byte(text+"</configuration>\n"), 0o600))
}

func (s *site) writeQueues(dir string, etlPercent int) {
	s.writeSite(dir, "capacity-scheduler.xml", capacityKey+"queues=default,etl",
		fmt.Sprint(capacityKey, "etl.capacity=", etlPercent), fmt.Sprint(capacityKey, "default.capacity=", 100-etlPercent))
}

func (s *site) edit(path, old, changed string) {
	text, err := os.ReadFile(s.path(path))
	require.NoError(s.t, err)
	require.Contains(s.t, string(text), old)
	require.NoError(s.t, os.WriteFile(s.path(path), []byte(strings.Replace(string(text), old, changed, 1)), 0o600))
}

func (s *site) restart(name string) {
	s.stop(name, syscall.SIGTERM)
	s.start(name)
	s.do("cluster", "status", "--wait", "2m")
}

func (s *site) configSeq() string {
	var shown struct{ Seq uint64 }
	s.read(&shown, "config", "show")
	return fmt.Sprint(shown.Seq)
}

// differences has "HOST KEY" for each that the status names.
func (s *site) differences() (named []string) {
	var status struct{ SettingsDifferences []struct{ Host, Key string } }
	s.read(&status, "cluster", "status")
	for _, difference := range status.SettingsDifferences {
		named = append(named, difference.Host+" "+difference.Key)
	}
	return named
}

func (s *site) awaitPort(address string) {
	s.await(address+" is open", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

func TestTheClusterOwnsItsConfiguration(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.writeQueues("first", 30)
	s.writeSite("first", "yarn-site.xml")
	s.flags["a"] = []string{"--conf", s.path("first")}
	s.found("a", "cluster", "init", "--id", "a")

	// As in the security guide, files are edited and the host is restarted.
	port := s.freePorts(1)[0]
	s.writeSite("first", "core-site.xml", fmt.Sprint("yarn.resourcemanager.address=a.example:", port),
		"hadoop.rpc.protection=integrity", "yarn.admin.acl=ops", "hadoop.security.group.mapping.ldap.bind.password="+ldapSecret,
		"fs.azure.account.key.a.dfs.core.windows.net="+ldapSecret, "yarn.nodemanager.local-dirs=/data/1")
	s.restart("a")
	s.do("config", "diff", "--conf", "first")
	before := s.configSeq()

	place := s.place("b")
	place[3] = "127.0.0.2"
	s.do(append([]string{"cluster", "join", s.do("cluster", "invite", "replica"), "--id", "b"}, place...)...)
	s.start("b")
	s.awaitReplicas(2)
	s.joinNode("node", "--id", fmt.Sprint("127.0.0.1:", s.freePorts(1)[0]))
	node := s.awaitNode()
	s.awaitPort(node)
	require.Equal(t, []string{"b hadoop.security.group.mapping.ldap.bind.password"}, s.differences())

	s.applyAnEdit()
	require.ElementsMatch(t, []string{
		"a hadoop.rpc.protection", "b hadoop.rpc.protection", node + " hadoop.rpc.protection",
		"b hadoop.security.group.mapping.ldap.bind.password",
	}, s.differences())
	s.refused("would undo the change of event "+s.configSeq(), "admin", "refresh-queues")
	s.refused("would undo", "admin", "refresh-nodes")
	require.NotContains(t, s.do("admin", "refresh-users"), "admins:")
	s.restart("node")
	s.restart("b")
	require.ElementsMatch(t, []string{"a hadoop.rpc.protection", "b hadoop.security.group.mapping.ldap.bind.password"}, s.differences())

	s.do("cluster", "transfer-leader", "--to", "b")
	s.awaitPort(fmt.Sprint("127.0.0.2:", port))
	s.requireEdit()
	require.NotContains(t, s.do("history", "--json"), ldapSecret)
	require.NotContains(t, s.do("config", "show"), "/data/1")

	s.do("cluster", "backup", "backup")
	for _, name := range []string{"node", "a", "b"} {
		s.stop(name, syscall.SIGINT)
	}
	s.found("restored", "cluster", "restore", "backup")
	s.awaitPort(fmt.Sprint("127.0.0.1:", port))
	s.requireEdit()
	s.do("config", "show", "--export", "exported")
	s.do("config", "rollback", before)
	s.do("config", "diff", "--conf", "first")
	s.refused("there is no event", "config", "rollback", "99999999")

	s.found("fresh", "cluster", "init")
	s.refused("differs from the cluster", "config", "diff", "--conf", "exported")
	s.do("config", "apply", "--conf", "exported")
	require.Equal(t, "no difference", s.do("config", "diff", "--conf", "exported"))
	s.do("config", "diff", "--conf", "edit")
}

func (s *site) awaitNode() string {
	var nodes []struct{ ID string }
	s.await("a node runs", func() bool {
		s.read(&nodes, "node", "list")
		return len(nodes) == 1
	})
	return nodes[0].ID
}

func (s *site) applyAnEdit() {
	t, before := s.t, s.configSeq()
	s.do("config", "show", "--export", "edit")
	s.refused("is not empty", "config", "show", "--export", "edit")
	require.Contains(t, s.do("config", "apply", "--conf", "edit"), "nothing changed")
	s.refused("has no site files", "config", "apply", "--conf", t.TempDir())

	s.edit("edit/core-site.xml", "integrity", "privacy")
	s.edit("edit/yarn-site.xml", ">ops<", ">eve<")
	s.writeSite("edit", "resource-types.xml", "yarn.resourcemanager.nodes.exclude-path=gone")
	require.NoError(t, os.WriteFile(s.path("edit", "gone"), []byte("\uFEFFold.example\r\n"), 0o600))
	s.edit("edit/capacity-scheduler.xml", ">30<", ">40<")
	s.refused("add up to 110", "config", "apply", "--conf", "edit")
	s.edit("edit/capacity-scheduler.xml", ">70<", ">60<")
	require.Contains(t, s.do("config", "apply", "--conf", "edit", "--dry-run"), "etl.capacity 30 -> 40")
	require.Equal(t, before, s.configSeq())

	require.Contains(t, s.do("config", "apply", "--conf", "edit"), "only when it restarts:\n  hadoop.rpc.protection")
	applied := s.configSeq()
	require.Contains(t, s.do("config", "apply", "--conf", "edit"), "nothing changed")
	require.Equal(t, applied, s.configSeq())
	require.Contains(t, s.do("history", "--json", "--type", "CONFIG_CHANGED"), `{"name":"yarn.admin.acl","before":"ops","after":"eve"}`)
}

func (s *site) requireEdit() {
	s.do("config", "diff", "--conf", "edit")
	require.Contains(s.t, s.do("config", "show"), "| old.example")
	require.Regexp(s.t, `etl .* 40(\.0)?%`, s.do("queue", "list"))
	s.do("admin", "refresh-users")
	history := strings.Split(s.do("history", "--json", "--type", "USERS_REFRESHED"), "\n")
	require.Contains(s.t, history[len(history)-1], `"adminAcl":"eve"`)
}
