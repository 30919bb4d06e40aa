//go:build hadoop

package hadoop_test

import (
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/internal/kerberos/realmtest"
	"github.com/bobbin-rm/bobbin/internal/remotefs/hdfstest"
	"github.com/bobbin-rm/bobbin/protocol"
)

// kinitAs makes the user one who has a new ticket of the realm of `bobbin dev --kerberos`, and no token.
func (r *rig) kinitAs(name string) {
	r.t.Helper()
	cache := filepath.Join(r.t.TempDir(), "krb5cc")
	r.user = []string{protocol.EnvConfig + "=" + r.Kerberos.Config, "KRB5_CONFIG=" + r.Kerberos.Krb5Conf, "KRB5CCNAME=FILE:" + cache}
	admin := *r.Sandbox
	admin.Binary, admin.Env = "bash", append(append(r.user[:3:3], r.Env...), "KRB5_KDC_PROFILE="+r.Kerberos.KDCConf)
	admin.Spawn("-ec", `PATH=$PATH:/usr/sbin; kadmin.local addprinc -pw secret "$1"; echo secret | kinit "$1"`, "bash", name).Output()
}

func mayActFor(gateway, users string) []string {
	key := "hadoop.proxyuser." + gateway
	return []string{"--set", key + ".users=" + users, "--set", key + ".hosts=127.0.0.0/8"}
}

// step is an argument of testdata/ProtectedCalls.java, and a pattern for the line that it prints.
type step struct{ words, want string }

// protectedCalls returns a function that runs a script, and then takes the steps in one JVM.
func (r *rig) protectedCalls() func(script string, steps ...step) {
	jars := r.sparkHome + "/jars/*"
	jars += ":" + r.buildJar(jars, "testdata/ProtectedCalls.java")
	return func(script string, steps ...step) {
		r.t.Helper()
		args := []string{jars}
		for _, s := range steps {
			args = append(args, s.words)
		}
		const java = `exec java -cp "$HADOOP_CONF_DIR:$1" ProtectedCalls "${@:2}"`
		lines := harness.Lines(r.shell(script+"\n"+java, args...).Output())
		require.Len(r.t, lines, len(steps))
		for i, s := range steps {
			assert.Regexp(r.t, s.want, lines[i], s.words)
		}
	}
}

func (r *rig) useTokenOf(name string) {
	r.user = []string{"BOBBIN_TOKEN=" + strings.TrimSpace(r.Run("token", "create", "--user", name))}
}

func TestStockClientsAtEachLevelWithTokensAndTickets(t *testing.T) {
	eachLevel := []step{
		{"authentication - run", "^ran as livy$"}, {"integrity - run", "^ran as livy$"}, {"privacy - run", "^ran as livy$"},
	}
	for _, peer := range []string{spark2, spark4} {
		t.Run(peer, func(t *testing.T) {
			r := start(t, peer, append(mayActFor("livy", "bob"), "--kerberos", "--nodes", "1",
				"--set", "yarn.admin.acl=livy", "--set", "hadoop.user.group.static.mapping.overrides=ada=eng,bi")...)
			take := r.protectedCalls()
			r.useTokenOf("livy")
			take("", eachLevel...)

			// Hadoop 2's client would take an IOException round the replicas, and report the last answer.
			r.kinitAs("ada")
			take(`export CONNECT_MAX_WAIT_MS=900000`,
				step{"privacy eve run", "YarnException.*AuthorizationException.*ada is not allowed to impersonate eve"},
				step{"privacy - -refreshQueues", "^exit -1 .*permission denied"},
			)

			r.kinitAs("livy")
			steps := append(slices.Clone(eachLevel),
				step{"privacy bob run", "^ran as bob$"},
				step{"privacy - -getGroups ada", "^exit 0 .*ada : eng bi$"},
				step{"privacy - -getServiceState " + r.Leader(), "^exit 0 .*active$"},
			)
			for _, what := range []string{
				"Queues", "Nodes", "AdminAcls", "ServiceAcl", "SuperUserGroupsConfiguration", "UserToGroupsMappings",
			} {
				steps = append(steps, step{"privacy - -refresh" + what, "^exit 0"})
			}
			if peer == spark4 {
				steps = append(steps, step{"privacy - -refreshClusterMaxPriority", "^exit 0"})
			}
			take(`test -z "$HADOOP_TOKEN_FILE_LOCATION"`, steps...)
		})
	}
}

func TestStockClientsMeetARequiredLevel(t *testing.T) {
	for _, peer := range []string{spark2, spark4} {
		t.Run(peer, func(t *testing.T) {
			r := start(t, peer, append(mayActFor("livy", "bob"),
				"--set", "hadoop.rpc.protection=privacy", "--replicas", "1", "--nodes", "1")...)
			r.useTokenOf("livy")
			r.protectedCalls()(`eval "$(bobbin hadoop-env --proxy-user bob)"`,
				step{"- - run", "^ran as bob$"},
				step{"authentication - run", "No common protection layer"},
				step{"- bob run", "requires hadoop.rpc.protection=privacy.*hadoop-env --proxy-user bob"},
				step{"- - -refreshQueues", "^exit 0"},
			)
		})
	}
}

func TestOneClientReachesBobbinAtPrivacyAndHDFSAtIntegrity(t *testing.T) {
	t.Setenv("BOBBIN_TEST_HDFS_PREFIX", install(t, spark2))
	realm := realmtest.Start(t, "SITE.TEST")
	t.Setenv("KRB5_CONFIG", realm.Conf)
	hdfs := hdfstest.StartSecure(t, realm, "hadoop.rpc.protection=integrity", "dfs.data.transfer.protection=integrity")
	conf := t.TempDir()
	writeSite(t, filepath.Join(conf, "core-site.xml"), append(hdfs.Settings, "fs.defaultFS="+hdfs.URL)...)
	args := []string{"--replicas", "1", "--nodes", "1", "--set", "hadoop.rpc.protection=privacy"}
	for _, set := range realmtest.Settings(t, realm) {
		args = append(args, "--set", set)
	}
	for _, peer := range []string{spark2, spark4} {
		t.Run(peer, func(t *testing.T) {
			r := start(t, peer, args...)
			r.user = []string{"HADOOP_CONF_DIR=" + conf, "KRB5_CONFIG=" + realm.Conf, "KRB5CCNAME=FILE:" + realmtest.Kinit(t, realm, "ada")}
			r.protectedCalls()(`eval "$(bobbin hadoop-env --kerberos)"`,
				step{"- - hdfs", "^hdfs directory of ada$"},
				step{"- - run", "^ran as ada$"},
				step{"privacy - hdfs", "No common protection layer"},
				step{"integrity - run", "No common protection layer"},
			)
		})
	}
}

// Hadoop gives a proxy user no token, so on loopback the kernel says who the gateway is.
func TestSparkSubmitsForAProxyUserWithoutKerberos(t *testing.T) {
	account, err := user.Current()
	require.NoError(t, err)
	r := start(t, spark4, append(mayActFor(account.Username, "bob"), "--replicas", "1")...)
	refused := r.submit("--deploy-mode cluster --proxy-user eve" + r.installedJars()).submit.Wait()
	require.Contains(t, refused.Stderr, "is not allowed to impersonate eve")

	j := r.submit("--deploy-mode cluster --num-executors 1 --proxy-user bob" + r.installedJars())
	j.succeed(1)
	require.Equal(t, "bob", j.report().User)
}
