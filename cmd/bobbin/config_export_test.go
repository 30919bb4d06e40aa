package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/protocol"
)

const distributions = "../../controlplane/admin/conf/testdata"

// writeTemplates writes a configuration with JSON rules in a file of their own, and queues that are created on demand.
func (s *site) writeTemplates(dir string) {
	s.writeSite(dir, "capacity-scheduler.xml", capacityKey+"queues=default,people",
		capacityKey+"default.capacity=1w", capacityKey+"people.capacity=3w",
		capacityKey+"people.auto-queue-creation-v2.enabled=true",
		capacityKey+"people.auto-queue-creation-v2.leaf-template.maximum-applications=7",
		capacityKey+"acl_submit_applications= ", capacityKey+"people.acl_submit_applications= r&amp;d",
		"yarn.scheduler.capacity.mapping-rule-format=json", "yarn.scheduler.capacity.mapping-rule-json-file=rules.json")
	rules := `{"rules": [
  {"type": "user", "matches": "*", "policy": "user", "parentQueue": "root.people", "fallbackResult": "placeDefault"}
]}
`
	require.NoError(s.t, os.WriteFile(s.path(dir, "rules.json"), []byte(rules), 0o600))
}

// saveAsOnWindows copies a directory, and gives each file a byte order mark and CRLF.
func (s *site) saveAsOnWindows(from, to string) {
	require.NoError(s.t, os.CopyFS(s.path(to), os.DirFS(s.path(from))))
	paths, _ := filepath.Glob(s.path(to, "*"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(s.t, err)
		text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
		text = append([]byte("\uFEFF"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
		require.NoError(s.t, os.WriteFile(path, text, 0o600))
	}
}

func TestAnExportGivesAFreshClusterTheSameConfiguration(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"templates", "cloudera", "stock"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			if name == "templates" {
				s.writeTemplates("original")
			} else {
				require.NoError(t, os.CopyFS(s.path("original"), os.DirFS(filepath.Join(distributions, name))))
			}
			s.saveAsOnWindows("original", "windows")
			s.found("first", "cluster", "init")
			founded, before := s.configSeq(), s.do("queue", "list", "--json")
			s.do("config", "apply", "--conf", "windows")
			require.Equal(t, "no difference", s.do("config", "diff", "--conf", "original"))
			s.do("config", "show", "--export", "exported")
			queues := s.do("queue", "list", "--json")
			s.do("config", "rollback", founded)
			require.Equal(t, before, s.do("queue", "list", "--json"))

			s.found("fresh", "cluster", "init")
			s.do("config", "apply", "--conf", "exported")
			for _, dir := range []string{"exported", "original", "windows"} {
				require.Equal(t, "no difference", s.do("config", "diff", "--conf", dir))
			}
			require.Equal(t, queues, s.do("queue", "list", "--json"))
		})
	}
}

func TestOnlyAdminsChangeTheConfigurationAndItHoldsNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	s := newSite(t)
	for dir, percent := range map[string]int{"own": 30, "next": 40} {
		s.writeQueues(dir, percent)
		s.writeSite(dir, "core-site.xml", "hadoop.security.group.mapping.ldap.bind.password="+secret,
			"fs.s3a.secret.key="+secret, "fs.azure.account.key.a.dfs.core.windows.net="+secret, "my.password="+secret,
			"hadoop.security.group.mapping.ldap.bind.user=${my.password}", "ssl.server.keystore.keypassword="+secret,
			"hadoop.security.group.mapping.ldap.url=ldap://eve:"+secret+"@127.0.0.1:1",
			"yarn.nodemanager.admin-env=DB_PASSWORD="+secret, "yarn.scheduler.plugin.secret="+secret)
	}
	s.flags["rm"] = []string{"--conf", s.path("own")}
	s.found("rm", "cluster", "init")
	founded := s.configSeq()
	s.do("config", "apply", "--conf", "next")
	s.do("admin", "refresh-queues", "--force")
	s.do("admin", "refresh-users")
	s.do("config", "show", "--export", "exported")
	for _, command := range []string{"config show", "config show --json", "history --json", "cluster status"} {
		require.NotContains(t, s.do(strings.Fields(command)...), secret, command)
	}
	for _, dir := range []string{"exported", "rm", "rm.log"} {
		require.NoError(t, filepath.WalkDir(s.path(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				text, _ := os.ReadFile(path) // The replica may have removed it.
				require.False(t, bytes.Contains(text, []byte(secret)), path)
			}
			return nil
		}))
	}

	person, err := protocol.ReadConfig(s.path("rm", protocol.PublicFileName))
	require.NoError(t, err)
	admin := s.config
	for _, role := range []string{"auditor", "user"} {
		s.config = admin
		person.Token = s.do("token", "create", "--user", "eve", "--role", role)
		s.config = s.path("person.json")
		require.NoError(t, person.Write(s.config))
		s.refused("may not", "config", "apply", "--conf", "next")
		s.refused("may not", "config", "rollback", founded)
		if role == "auditor" {
			s.do("config", "diff", "--conf", "own")
		} else {
			s.refused("may not", "config", "show")
		}
	}
}
