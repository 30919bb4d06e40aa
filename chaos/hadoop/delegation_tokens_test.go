//go:build hadoop

package hadoop_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/kerberos/realmtest"
	"github.com/bobbin-rm/bobbin/internal/remotefs/hdfstest"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

func TestStockClientsUseDelegationTokens(t *testing.T) {
	for _, peer := range []string{spark2, spark4} {
		t.Run(peer, func(t *testing.T) {
			s := &site{t: t, realm: realmtest.Start(t, "SITE.TEST"), sets: []string{"hadoop.rpc.protection=privacy"}}
			t.Setenv("KRB5_CONFIG", s.realm.Conf)
			args := []string{"--nodes", "1", "--replicas", "1"}
			for _, set := range slices.Concat(realmtest.Settings(t, s.realm), s.sets) {
				args = append(args, "--set", set)
			}
			r := start(t, peer, args...)
			s.kinit(r, "ada")
			jars := r.sparkHome + "/jars/*"
			jars += ":" + r.buildJar(jars, "testdata/DelegationTokens.java")
			out := r.shell(`exec java -cp "$HADOOP_CONF_DIR:$1" DelegationTokens`, jars)
			require.Equal(t, []string{
				"owner: ada, renewer: ada", "days: 7", "applications: 0", "another: YarnException of AccessControlException",
				"renewed for hours: 24", "cancelled: YarnException of AuthorizationException",
			}, harness.Lines(out.Output()))
		})
	}
}

func TestMapReduceOutlivesItsTokensIntervalAndALeader(t *testing.T) {
	s := startSite(t, append(slices.Clone(hdfstest.Private), "dfs.namenode.delegation.token.renew-interval=20000")...)
	sorter := startSorter(t, s.devArgs(settings.TokenRemovalDelay.Name+"=0")...)
	sorter.dir = "/user/ada/sort"
	s.put(sorter.dir+"/input-0", "b\t2\na\t1\n")
	s.kinit(sorter.rig, "ada")
	// The job's jar goes first for testdata/SecureIOUtils.java.
	j := sorter.sort([]string{"map", "reduce"}, "mapreduce.job.reduces=1", "mapreduce.job.user.classpath.first=true")
	tokens := j.tokensOf(j.awaitAt("map", 1)[0])

	leader := j.Leader()
	j.Kill(leader)
	// This one is younger than the dead leader's last renewal, and nobody renews it.
	control := s.hdfs.TokenFile("ada")
	j.Leader(leader)
	j.await("a token that is not renewed to expire", func() bool { return s.use(control) != nil })
	require.ErrorIs(t, s.use(control), hdfs.ErrNoValidToken)
	require.NoError(t, s.use(tokens))

	j.open("map")
	// The client has this from the ApplicationMaster, which checks its client-to-AM token.
	j.client.AwaitStderr("map 100% reduce 0%")
	j.open("reduce")
	require.Equal(t, "SUCCEEDED\n", j.client.Output())
	require.Equal(t, "a\t1\nb\t2\n", s.get(j.output+"/part-r-00000"))
	app := s.requireArchived(sorter.rig, "")
	assert.Len(t, app.Attempts, 1)
	assert.Empty(t, j.History("--type", "APP_TOKEN_NOT_RENEWED"))

	j.AwaitEvent("APP_TOKEN_RELEASED")
	require.ErrorContains(t, s.use(tokens), "can't be found in cache")
	t.Log(j.Run("history", "--app", app.ID, "--type", "APP_TOKEN_ADDED,APP_TOKEN_RENEWED,APP_TOKEN_RELEASED"))
}

// use signs in to HDFS anew with a token file.
func (s *site) use(tokens []byte) error {
	client, err := s.hdfs.Config().Connect(s.t.Context(), s.hdfs.Address(), hdfs.Identity{Tokens: tokens})
	require.NoError(s.t, err)
	defer client.Close()
	_, err = client.Stat("/")
	return err
}

// tokensOf reads the token file of a running container, which must have one for HDFS and none for the ResourceManager.
func (r *rig) tokensOf(container string) []byte {
	paths, _ := filepath.Glob(filepath.Join(r.Dir, "node*/*/usercache/*/appcache/*", container, "container_tokens"))
	require.Len(r.t, paths, 1)
	file, err := os.ReadFile(paths[0])
	require.NoError(r.t, err)
	require.Contains(r.t, string(file), hdfs.TokenKind)
	require.NotContains(r.t, string(file), yarn.UserKind)
	return file
}
