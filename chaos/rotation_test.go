package chaos_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/store/bootstrap"
	"github.com/bobbin-rm/bobbin/deploy"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

type rotationReport struct {
	Phase                  string
	WaitingFor, LeftBehind []string
}

// awaitPhase returns once the phase waits for the holder, and for nobody else if alone is set.
func awaitPhase(c *harness.Cluster, phase, holder string, alone bool) {
	c.Await(phase+" to wait for "+holder, func() bool {
		var report rotationReport
		status := c.Try("cluster", "rotate-keys", "--status", "--json")
		if json.Unmarshal([]byte(status.Stdout), &report) != nil || report.Phase != phase {
			return false
		}
		named := slices.ContainsFunc(report.WaitingFor, func(name string) bool { return strings.HasPrefix(name, holder) })
		return named && (!alone || len(report.WaitingFor) == 1)
	})
}

func aFollower(c *harness.Cluster) string {
	if leader := c.Leader(); leader != c.Replicas[0].ID {
		return c.Replicas[0].ID
	}
	return c.Replicas[1].ID
}

func loadReplica(t *testing.T, c *harness.Cluster, id string) bootstrap.Replica {
	replica, err := bootstrap.Load(filepath.Join(c.Dir, id))
	require.NoError(t, err)
	return replica
}

// Each phase is held open by someone who is stopped, so that the leader dies in the middle of it.
func TestKeysRotateUnderLoadThoughALeaderDiesInEachPhase(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	old := loadReplica(t, c, "rm1")
	long := c.StartJob(3, "--memory", "128m")
	long.AwaitStarts(3)
	am, node := c.AMPID(), otherNode(c, onlyApp(t, c).Attempts[0].NodeID)
	var short []*harness.Job
	submitted := 1
	killLeader := func() {
		job := c.StartJob(1, "--memory", "128m")
		job.ReleaseFirst(1)
		short = append(short, job)
		submitted++
		// A kill beside a replica that is down is an outage, which a submit may not outwait.
		c.Await("the submit", func() bool { return len(harness.Read[[]appReport](c, "app", "list")) == submitted })
		leader := c.Leader()
		c.Kill(leader)
		c.Restart(leader)
	}

	down := aFollower(c)
	c.Kill(down)
	interrupted := c.Spawn("cluster", "rotate-keys")
	awaitPhase(c, events.RotationStarted, "replica "+down, true)
	interrupted.Signal(syscall.SIGKILL)
	rotation := c.Spawn("cluster", "rotate-keys")
	rotation.AwaitStderr("Waiting for replica " + down)
	c.Signal(node, syscall.SIGSTOP)
	killLeader()
	c.Restart(down)

	awaitPhase(c, events.RotationTrusted, "node "+node, true)
	killLeader()
	require.NoError(t, syscall.Kill(am, syscall.SIGSTOP))
	c.Signal(node, syscall.SIGCONT)

	awaitPhase(c, events.RotationActive, "ApplicationMaster", false)
	killLeader()
	for _, job := range short {
		job.RequireRanOnce(job.Output())
	}
	short = nil
	awaitPhase(c, events.RotationActive, "ApplicationMaster", true)
	c.Signal(node, syscall.SIGSTOP)
	require.NoError(t, syscall.Kill(am, syscall.SIGCONT))

	awaitPhase(c, events.RotationRetired, "node "+node, true)
	killLeader()
	c.Signal(node, syscall.SIGCONT)
	require.Contains(t, rotation.Output(), "Rotation 1, by ")

	for _, agent := range c.Nodes {
		c.Kill(agent.ID)
		c.Restart(agent.ID)
	}
	for _, job := range append(short, long) {
		job.RequireRanOnce(job.Finish())
	}
	requireUndisturbed(t, c)
	var phases []string
	for _, event := range c.History().Where(func(e harness.Event) bool { return strings.HasPrefix(e.Type, "KEY") }) {
		phases = append(phases, event.Type)
	}
	require.Equal(t,
		[]string{"KEY_ROTATION_STARTED", "KEYS_TRUSTED", "KEYS_ACTIVATED", "KEYS_RETIRED", "KEY_ROTATION_FINISHED"}, phases)
	c.Run("history", "verify")
	c.Run("cluster", "backup", filepath.Join(c.Root, "backup"))
	backup, err := os.ReadFile(filepath.Join(c.Root, "backup"))
	require.NoError(t, err)
	requireNoneIn(t, "a later backup", backup, formsOf(old))
	requireKeysOnlyInReplicaFiles(t, c, old)
}

func delegationToken(t *testing.T, owner *client.Client) *yarn.Token {
	request := &protocol.GetDelegationTokenRequest{Renewer: "yarn", Nonce: rand.Text()}
	issued, err := rpc.GetDelegationToken.Call(t.Context(), owner.Conn(), request)
	require.NoError(t, err)
	return yarn.DelegationTokenOf(issued.Token)
}

// Hadoop's clients cannot be given new tokens, and Bobbin's can, for a proxied user too.
func TestARotationWaitsOnlyForClientsThatCannotFollowIt(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--replicas", "1", "--nodes", "2",
		"--set", "hadoop.proxyuser.gateway.hosts=*", "--set", "hadoop.proxyuser.gateway.users=*")
	u := newHadoopUser(t, c)
	config, err := protocol.ReadConfig(c.Config)
	require.NoError(t, err)
	config.Token, config.ProxyUser = strings.TrimSpace(c.Run("token", "create", "--user", "gateway")), "ada"
	ada, err := client.Connect(t.Context(), config)
	require.NoError(t, err)
	defer ada.Close()
	held := &yarn.Credentials{}
	held.Put(delegationToken(t, ada))
	launch := &events.LaunchContext{ShellCommand: []string{"sleep 600"}, Tokens: held.File()}
	app, err := ada.Submit(t.Context(), &protocol.SubmitAppRequest{
		Master: launch, MasterResource: &events.Resource{MemoryMib: 128, Vcores: 1},
	})
	require.NoError(t, err)

	rotation := c.Spawn("cluster", "rotate-keys")
	awaitPhase(c, events.RotationActive, "the delegation token of "+app, false)
	u.call(u.token, yarn.ClientProtocol, "getClusterMetrics", &yarn.Empty{}, &yarn.Empty{})
	c.Run("app", "kill", app)
	awaitPhase(c, events.RotationActive, "a client of "+deploy.CurrentUser(), true)
	require.NotContains(t, rotation.Output(), "Not waited for")
	_, err = ada.Groups(t.Context(), "")
	require.NoError(t, err)

	// A node of `bobbin dev` cannot join again, so the next start has to bring it back.
	c.StopDev(syscall.SIGTERM)
	c.StartDev("--nodes", "1")
	require.Contains(t, c.Run("cluster", "rotate-keys", "--force"), "Rotation 2, by ")
	c.StopDev(syscall.SIGTERM)
	c.StartDev("--nodes", "2")
	require.Empty(t, c.Nodes[1].Problem)
	c.Run("run", "-n", "2", "--", "true")
}

func formsOf(keys bootstrap.Replica) []string {
	keyLine := strings.Split(keys.Authority.KeyPEM, "\n")[1]
	return []string{string(keys.Secret), base64.StdEncoding.EncodeToString(keys.Secret), keyLine}
}

func requireNoneIn(t *testing.T, name string, data []byte, secrets []string) {
	for _, secret := range secrets {
		require.False(t, bytes.Contains(data, []byte(secret)), "%s has a secret", name)
	}
}

func requireKeysOnlyInReplicaFiles(t *testing.T, c *harness.Cluster, old bootstrap.Replica) {
	now := loadReplica(t, c, "rm1")
	for _, replica := range c.Replicas {
		file := loadReplica(t, c, replica.ID)
		require.Equal(t, now.Secret, file.Secret)
		require.Nil(t, file.Next)
	}
	require.NoError(t, filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // The daemons run, and delete files.
		}
		data, _ := os.ReadFile(path)
		secrets := formsOf(old)
		if entry.Name() != bootstrap.FileName {
			secrets = append(secrets, formsOf(now)...)
		}
		requireNoneIn(t, path, data, secrets)
		return nil
	}))
}
