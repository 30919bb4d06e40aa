package chaos_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/store/bootstrap"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// formerKeys is a cluster with a copy of its first keys, and an ApplicationMaster that was granted two containers
// under them. The first runs, and the second has yet to start.
type formerKeys struct {
	*hadoopUser
	old    bootstrap.Replica
	admin  protocol.Principal
	master *client.Master
	grants []*protocol.Grant
	// delegation, session and cookie were issued under the first keys. The cookie is for ui.
	delegation          *yarn.Token
	session, cookie, ui string
}

func TestRetiredKeysOpenNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	f := &formerKeys{hadoopUser: newHadoopUser(t, c), old: loadReplica(t, c, "rm1")}
	f.startMaster()
	f.visitUI()
	invitation := strings.TrimSpace(c.Run("cluster", "invite", "replica"))
	file := func(name string) string { return filepath.Join(c.Root, name) }
	require.NoError(t, f.config().Write(file("stale.json")))
	require.NoError(t, f.config().Write(filepath.Join(c.Dir, "rm2", protocol.ConfigFileName)))
	prompt := strings.TrimSpace(c.Run("token", "create", "--user", "prompt"))
	late := strings.TrimSpace(c.Run("token", "create", "--user", "late"))
	c.Run("history", "export", "--format", "bundle", "-o", file("bundle"))
	c.Run("cluster", "backup", file("before"))
	require.Contains(t, f.with(protocol.EnvToken, prompt).Try("token", "reissue").Stderr, "no new token")

	require.Contains(t, c.Run("cluster", "rotate-keys", "--keep-old"), "The old keys still work")
	reissued := strings.TrimSpace(f.with(protocol.EnvToken, prompt).Run("token", "reissue"))
	require.NoError(t, f.config().Write(file("both.json")))
	c.Run("cluster", "backup", file("during"))
	down := aFollower(c)
	c.Kill(down)
	opened := f.openWithOldKeys()
	require.Contains(t, c.Run("cluster", "rotate-keys", "--force"), "Not waited for: replica "+down+".")

	for door, conn := range opened {
		_, err := io.Copy(io.Discard, conn)
		require.False(t, errors.Is(err, os.ErrDeadlineExceeded), "the connection to %s is still open", door)
	}
	c.Restart(down)
	c.Run("cluster", "status", "--wait", "2m")
	c.Await(down+" to retire its old keys", func() bool { return loadReplica(t, c, down).Next == nil })
	f.requireOldKeysRefused()
	f.requireEarlierGrantsWork()

	f.with(protocol.EnvToken, reissued).Run("app", "list")
	f.with(protocol.EnvConfig, filepath.Join(c.Dir, "rm2", protocol.ConfigFileName)).Run("app", "list")
	f.with(protocol.EnvConfig, file("both.json")).Run("app", "list")
	both, err := protocol.ReadConfig(file("both.json"))
	require.NoError(t, err)
	require.Equal(t, f.config().CAPEM, both.CAPEM, "a client file goes on trusting the old CA")
	require.Regexp(t, `late +user +- +REVOKED`, c.Run("token", "list"))
	require.Contains(t, f.with(protocol.EnvToken, late).Try("app", "list").Stderr, "rotated its keys")
	require.Contains(t, f.with(protocol.EnvConfig, file("stale.json")).Try("app", "list").Stderr, "has rotated its keys")
	require.Contains(t, c.Try("cluster", "join", invitation, "--dir", file("joined")).Stderr, "has rotated its keys")
	require.Len(t, c.History("--type", "TOKEN_REISSUED"), 2, "the admin's and one user's")
	for _, earlier := range []string{"bundle", "before", "during"} {
		require.Contains(t, c.Run("history", "verify", file(earlier)), "keys of another time")
	}
	f.requireRestoredRotationFinishes(file("during"))
}

func (f *formerKeys) config() protocol.Config {
	config, err := protocol.ReadConfig(f.Config)
	require.NoError(f.t, err)
	return config
}

func (f *formerKeys) with(variable, value string) *harness.Sandbox {
	other := *f.Sandbox
	other.Env = append(slices.Clone(f.Env), variable+"="+value)
	return &other
}

func (f *formerKeys) startMaster() {
	t := f.t
	sdk, err := client.Connect(t.Context(), f.config())
	require.NoError(t, err)
	defer sdk.Close()
	f.admin = sdk.Conn().Self()
	f.delegation = delegationToken(t, sdk)
	page := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(page.Close)
	_, config, err := sdk.SubmitUnmanaged(t.Context(), &protocol.SubmitAppRequest{})
	require.NoError(t, err)
	f.master, err = client.Register(t.Context(), config, client.Registration{TrackingURL: page.URL})
	require.NoError(t, err)
	t.Cleanup(f.master.Close)
	require.NoError(t, f.master.Request(&events.Ask{Count: 2, Resource: &events.Resource{MemoryMib: 128, Vcores: 1}}))
	for len(f.grants) < 2 {
		f.grants = append(f.grants, (<-f.master.News()).Granted...)
		require.NoError(t, f.master.Err())
	}
	require.NoError(t, f.start(f.grants[0], "sleep 600"))
}

// visitUI signs in to the console, and goes on to the application's page.
func (f *formerKeys) visitUI() {
	t, api := f.t, f.member(f.Leader())
	post := func(path, credential string, body map[string]any) (reply map[string]any) {
		text, _ := json.Marshal(body)
		response := f.send(http.MethodPost, identity.HTTPURL(api.Host, api.HTTPPort)+"/cluster/api/"+path, string(text),
			"Authorization", "Bearer "+credential)
		require.Equal(t, http.StatusOK, response.StatusCode, path)
		require.NoError(t, json.NewDecoder(response.Body).Decode(&reply))
		return reply
	}
	f.session = post("session", "", post("tickets", f.config().Token, nil))["token"].(string)
	app, _ := events.AppOfAttempt(f.master.Attempt())
	link := post("apps/"+app+"/ui", f.session, map[string]any{})["url"].(string)
	f.cookie, _, _ = strings.Cut(f.get(link, "").Header.Get("Set-Cookie"), ";")
	origin, err := url.Parse(link)
	require.NoError(t, err)
	f.ui = origin.Scheme + "://" + origin.Host + protocol.UIPath(app)
	require.Equal(t, http.StatusOK, f.send(http.MethodGet, f.ui, "", "Cookie", f.cookie).StatusCode)
}

func (f *formerKeys) start(grant *protocol.Grant, command string) error {
	launch := &events.LaunchContext{ShellCommand: []string{command}}
	return (<-f.master.Start(f.t.Context(), client.Start{Grant: grant, Launch: launch})).Err
}

func (f *formerKeys) oldCredential(who protocol.Principal) string {
	credential, err := f.old.Keys().Credential(who)
	require.NoError(f.t, err)
	return credential
}

// oldHadoopClients are by door.
func (f *formerKeys) oldHadoopClients(replica string) map[string]ipctest.Client {
	keys, grant := f.old.Keys(), f.grants[0]
	ofNode := keys.ContainerKey(grant.Node, auth.Claimed(grant.Token).Registration).TokenKey()
	return map[string]ipctest.Client{
		"Hadoop IPC as a user":     {Address: f.addresses[replica], Token: yarn.UserToken(keys.TokenKey(), f.admin, "")},
		"Hadoop IPC by delegation": {Address: f.addresses[replica], Token: f.delegation},
		"Hadoop IPC as an AM":      {Address: f.addresses[replica], Token: yarn.AMToken(keys.TokenKey(), f.master.Attempt())},
		"a node's Hadoop IPC":      {Address: grant.Node, Token: yarn.NodeTokenOf(ofNode, f.master.Attempt(), grant.Node).Token},
	}
}

// dialAsReplica shows a certificate from the old CA, and reports whether the server took it.
func (f *formerKeys) dialAsReplica(address string, protocols ...string) (conn *tls.Conn, accepted bool) {
	secure, err := identity.ClientTLS(f.config().CAPEM)
	require.NoError(f.t, err)
	secure.NextProtos = protocols
	secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return f.old.Certificates().Current()
	}
	conn, err = tls.Dial("tcp", address, secure)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	// In TLS 1.3 a refusal comes after the handshake. The route port speaks first, and the Raft port not at all.
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(time.Second)))
	_, err = conn.Read(make([]byte, 1))
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn, err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

func (f *formerKeys) member(id string) bootstrap.Member {
	f.old.ID = id
	return f.old.Self()
}

// openReply is a response whose body the test's cleanup closes.
type openReply struct{ *http.Response }

func (f *formerKeys) get(address, credential string) openReply {
	return f.send(http.MethodGet, address, "", "Authorization", "Bearer "+credential)
}

// send follows no redirect, and takes an application's private host for loopback, as a browser does.
func (f *formerKeys) send(method, address, body, header, value string) openReply {
	ctx, cancel := context.WithTimeout(f.t.Context(), harness.Patience)
	f.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	require.NoError(f.t, err)
	if strings.HasSuffix(request.URL.Hostname(), ".localhost") {
		request.URL.Host = net.JoinHostPort("127.0.0.1", request.URL.Port())
	}
	request.Header.Set(header, value)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { response.Body.Close() })
	return openReply{response}
}

// openWithOldKeys returns connections to the leader that have been let in, by door.
func (f *formerKeys) openWithOldKeys() map[string]io.Reader {
	t, leader := f.t, f.member(f.Leader())
	opened := map[string]io.Reader{}
	for door, java := range f.oldHadoopClients(leader.ID) {
		conn, err := java.Dial()
		require.NoError(t, err, door)
		t.Cleanup(func() { conn.Close() })
		opened[door] = conn
	}
	raft, accepted := f.dialAsReplica(leader.Address(leader.RaftPort), "bobbin-raft/1")
	require.True(t, accepted)
	opened["Raft"] = raft
	stream := f.get(identity.HTTPURL(leader.Host, leader.HTTPPort)+"/ws/v1/history/stream", f.oldCredential(f.admin))
	require.Equal(t, http.StatusOK, stream.StatusCode)
	opened["an HTTP stream"] = stream.Body
	opened["NATS"] = f.dialNATS(leader, protocol.Principal{Role: protocol.RoleReplica, Name: "rm9"})
	return opened
}

// dialNATS speaks by hand, as a client library would connect again.
func (f *formerKeys) dialNATS(replica bootstrap.Member, who protocol.Principal) io.Reader {
	plain, err := net.Dial("tcp", replica.Address(replica.NATSPort))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { plain.Close() })
	require.NoError(f.t, plain.SetDeadline(time.Now().Add(time.Minute)))
	_, err = bufio.NewReader(plain).ReadString('\n')
	require.NoError(f.t, err)
	secure, err := identity.ClientTLS(f.config().CAPEM)
	require.NoError(f.t, err)
	conn := tls.Client(plain, secure)
	_, err = io.WriteString(conn, `CONNECT {"verbose":false,"auth_token":"`+f.oldCredential(who)+"\"}\r\nPING\r\n")
	require.NoError(f.t, err)
	answer, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(f.t, err)
	require.Equal(f.t, "PONG\r\n", answer)
	return conn
}

func (f *formerKeys) requireOldKeysRefused() {
	t := f.t
	holders := []protocol.Principal{
		f.admin, {Role: protocol.RoleAdmin, Name: "unlisted"}, {Role: protocol.RoleReplica, Name: "rm1"},
		{Role: protocol.RoleMaster, Name: f.master.Attempt()}, {Role: protocol.RoleNode, Name: f.Nodes[0].ID},
	}
	for i, replica := range f.Replicas {
		for _, who := range holders {
			config := f.config()
			config.Replicas, config.Token = config.Replicas[i:i+1], f.oldCredential(who)
			_, err := rpc.Connect(t.Context(), config)
			require.ErrorIs(t, err, protocol.ErrUnauthenticated, "%v at %s", who, replica.ID)
		}
		for door, java := range f.oldHadoopClients(replica.ID) {
			_, err := java.Dial()
			requireThrown(t, ipc.Unauthorized, "did not issue", errors.Wrap(err, door))
		}
		require.Equal(t, http.StatusUnauthorized, f.get(replica.HTTP+"/cluster/api/apps", f.session).StatusCode)
		member := f.member(replica.ID)
		for _, port := range []int{member.RaftPort, member.RoutePort} {
			_, accepted := f.dialAsReplica(member.Address(port), "bobbin-raft/1")
			require.False(t, accepted, "port %d of %s", port, replica.ID)
		}
	}
	require.NotEqual(t, http.StatusOK, f.send(http.MethodGet, f.ui, "", "Cookie", f.cookie).StatusCode)
	for _, daemon := range f.Daemons() {
		require.Equal(t, http.StatusUnauthorized, f.get(daemon.HTTP+"/metrics", f.oldCredential(f.admin)).StatusCode)
		require.Equal(t, http.StatusOK, f.get(daemon.HTTP+"/metrics", f.config().Token).StatusCode)
	}
}

func (f *formerKeys) requireEarlierGrantsWork() {
	t, running, waiting := f.t, f.grants[0], f.grants[1]
	claims := auth.Claimed(waiting.Token)
	claims.User = "someone-else"
	token, err := f.old.Keys().SignGrant(claims)
	require.NoError(t, err)
	forged := &protocol.Grant{Container: waiting.Container, Node: waiting.Node, Token: token}
	require.ErrorIs(t, f.start(forged, "true"), protocol.ErrBadToken)

	require.NoError(t, f.start(waiting, "echo started afterwards"))
	f.Await("its log", func() bool {
		return strings.Contains(f.Try("logs", waiting.Container).Stdout, "started afterwards")
	})
	require.NoError(t, (<-f.master.Stop(t.Context(), running)).Err)
	require.NoError(t, f.master.Finish(t.Context(), events.FinalSucceeded, ""))
}

func (f *formerKeys) requireRestoredRotationFinishes(backup string) {
	dir := filepath.Join(f.Root, "restored")
	ports, err := freeport.Take(4)
	require.NoError(f.t, err)
	f.Run("cluster", "restore", backup, "--dir", dir, "--host", "127.0.0.1",
		"--ports", fmt.Sprintf("%d,%d,%d,%d", ports[0], ports[1], ports[2], ports[3]))
	replica := f.Spawn("resourcemanager", "--dir", dir)
	admin := f.with(protocol.EnvConfig, filepath.Join(dir, protocol.ConfigFileName))
	f.Await("the restored replica", func() bool {
		require.False(f.t, replica.Ended(), "it has stopped:\n%s", replica.Cmd.Stderr)
		return admin.Try("cluster", "status", "--wait", "1s").Code == 0
	})
	require.Contains(f.t, admin.Run("cluster", "rotate-keys"), "Rotation 1, by ")
	restored, err := bootstrap.Load(dir)
	require.NoError(f.t, err)
	require.Equal(f.t, loadReplica(f.t, f.Cluster, "rm1").Secret, restored.Secret)
	replica.Signal(syscall.SIGTERM)
	replica.Output()
}
