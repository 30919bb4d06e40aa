package trust

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/cockroachdb/errors"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/rmtest"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// A row is one thing that can be tried, and the callers who get past its checks of identity.
// To be told that a request is invalid, or that a thing is not found, is to have got past them.
type row struct {
	door          doors
	name, allowed string
	try           func(*testing.T, caller) (in bool, answer string)
}

// doors is a set of the places that read credentials, each in its own way.
type doors int

const (
	atNATS doors = 1 << iota
	// atREST is YARN's API on a replica, and atPages its other routes but for the console's API.
	atREST
	atPages
	atConsole
	atProxy
	atNode
	atIPC
	atNodeIPC
	atShuffle

	atReplicaHTTP = atREST | atPages | atProxy
	atHTTP        = atReplicaHTTP | atConsole | atNode
	nowhere       = doors(0)
)

func doorOf(server, path string) doors {
	switch {
	case server == "node":
		return atNode
	case server == "proxy":
		return atProxy
	case strings.HasPrefix(path, "/ws/v1/cluster"):
		return atREST
	case strings.HasPrefix(path, "/cluster/api/") && path != "/cluster/api/tickets" && path != "/cluster/api/sign-in":
		return atConsole
	}
	return atPages
}

var unredirected = http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// answer is a response that stays open until the test ends.
type answer struct {
	StatusCode int
	Header     http.Header
	Body       io.ReadCloser
}

func open(t *testing.T, method, url, token, body string, headers ...string) answer {
	request, err := http.NewRequestWithContext(patient(t), method, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := unredirected.Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return answer{response.StatusCode, response.Header, response.Body}
}

// fetch leaves a stream unread.
func fetch(t *testing.T, method, url, token, body string, headers ...string) (status int, text string) {
	response := open(t, method, url, token, body, headers...)
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "application/x-ndjson" {
		return response.StatusCode, ""
	}
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(data)
}

// fetch shows the caller's credential in the form that it has over HTTP.
func (c caller) fetch(t *testing.T, method, url, body string) (status int, text string) {
	if c.doAs != "" {
		url += "?doAs=" + c.doAs
	}
	switch {
	case c.ticket != nil:
		return fetch(t, method, url, "", body, negotiate(c.ticket(t, httpService))...)
	case c.header != nil:
		return fetch(t, method, url, "", body, c.header...)
	}
	return fetch(t, method, url, c.token, body)
}

// signIn gives the caller a session of the console, if it can get one.
func (w *world) signIn(t *testing.T, c *caller) bool {
	if c.newSession != nil {
		c.session = c.newSession(t)
		return true
	}
	var granted struct{ Token string }
	_, ticket := c.fetch(t, "POST", w.http+"/cluster/api/tickets", "")
	status, session := fetch(t, "POST", w.http+"/cluster/api/session", "", ticket)
	if status == http.StatusOK {
		require.NoError(t, json.Unmarshal([]byte(session), &granted))
		c.session = granted.Token
	}
	return status == http.StatusOK
}

// route is a row for a pattern of the server "replica", "proxy" or "node". The console's API is shown the session.
func (w *world) route(server, pattern, allowed string, body ...string) row {
	method, path, found := strings.Cut(pattern, " ")
	if !found {
		method, path = "GET", pattern
	}
	app := w.app
	if method == "PUT" || strings.HasSuffix(path, "/kill") {
		app = w.ended
	}
	url := map[string]string{"replica": w.http, "proxy": w.proxy, "node": w.nodeHTTP}[server] + strings.NewReplacer(
		"/proxy/", protocol.UIPath(app), "nodes/{id}", "nodes/"+w.node, "{node}", w.node, "{id}", app, "{app}", app,
		"{attempt}", w.attempt, "{container}", w.container, "{file...}", "stdout", "{$}", "",
		"{type}", "LIFETIME", "{command}", "CONT",
		"/profile", "/profile?seconds=1", "/trace", "/trace?seconds=0.01",
	).Replace(path)
	door := doorOf(server, path)
	return row{door, server + " " + pattern, allowed, func(t *testing.T, c caller) (bool, string) {
		if path == "/cluster/api/sign-out" {
			w.signIn(t, &c) // The other rows need the first session.
		}
		if door == atConsole && c.session != c.token {
			c = caller{token: c.session}
		}
		if path == "/cluster/api/apps/{id}/logs" {
			return followLog(t, url, c.token)
		}
		status, text := c.fetch(t, method, url, strings.Join(body, ""))
		require.True(t, status < http.StatusInternalServerError || path == "/readyz", text)
		return status != http.StatusUnauthorized && status != http.StatusForbidden, text
	}}
}

// followLog reads the console's stream, which may refuse in a line of its own, up to its first piece of a log.
func followLog(t *testing.T, url, session string) (in bool, answer string) {
	response := open(t, "GET", url, session, "")
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if answer = lines.Text(); strings.Contains(answer, `"Piece"`) {
			return true, answer
		}
	}
	require.Regexp(t, "permission denied|AuthorizationException", answer)
	return false, answer
}

// call is a row for a Hadoop IPC call.
func (w *world) call(protocolName, method, allowed string, request ...proto.Message) row {
	door, address := atIPC, w.hadoop
	if protocolName == yarn.ContainerProtocol {
		door, address = atNodeIPC, w.node
	}
	return row{door, "ipc " + method, allowed, func(t *testing.T, c caller) (bool, string) {
		if c.ticket != nil && c.kerberos == nil {
			return showTicket(t, address, c.ticket(t, rmService))
		}
		client := c.ipcClient(address)
		if door == atNodeIPC {
			client.Token = c.nodeHadoop
		}
		err := client.Call(protocolName, method, append(request, &yarn.Empty{})[0], &yarn.Empty{})
		if err == nil || errors.Is(err, ipc.ErrNoMethod) {
			return err == nil, fmt.Sprint(err)
		}
		var thrown *ipctest.Exception
		require.ErrorAs(t, err, &thrown)
		require.NotContains(t, thrown.Message, "does not serve")
		require.NotEqual(t, ipc.Standby, thrown.Class)
		cause := ipctest.CauseOf(thrown)
		return cause != ipc.Unauthorized && cause != ipc.AccessControl, thrown.Message
	}}
}

// ipcClient claims to be the owner, unless the caller has a name to give.
func (c caller) ipcClient(address string) ipctest.Client {
	client := ipctest.Client{Address: address, Token: c.hadoop, Kerberos: c.kerberos, User: c.doAs}
	switch {
	case c.kerberos != nil:
	case c.doAs != "":
		client.RealUser = c.Name
	default:
		client.User = "ann"
	}
	return client
}

func dialNATS(t *testing.T, cluster *rmtest.Cluster, address, token string, options ...nats.Option) (*nats.Conn, error) {
	secure, err := identity.ClientTLS(cluster.Config(rmtest.Admin).CAPEM)
	require.NoError(t, err)
	return nats.Connect(address, append(options, nats.Secure(secure), nats.Token(token), nats.NoReconnect(), nats.Timeout(patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
}

// dialBest returns the best connection that a caller can get: failing an ordinary one, that for asking why it was refused.
func (w *world) dialBest(t *testing.T, c caller) *nats.Conn {
	for _, name := range []string{"", rpc.InquiryName} {
		conn, err := dialNATS(t, w.Cluster, w.Config(rmtest.Admin).Replicas[0].NATS, c.token, nats.Name(name))
		if err == nil {
			return conn
		}
		require.ErrorIs(t, err, nats.ErrAuthorization)
	}
	return nil
}

// onNATS keeps a connection for the next row, as handshakes are most of the test's time.
func (w *world) onNATS(t *testing.T, c caller, act func(*nats.Conn) (bool, string)) (in bool, answer string) {
	conn, kept := w.conns[c.token]
	if !kept {
		conn = w.dialBest(t, c)
		w.conns[c.token] = conn
	}
	if conn == nil {
		return false, "no connection"
	}
	defer func() {
		// A complaint stays with its connection, and an inquiry's time is short.
		if conn.LastError() != nil || conn.Opts.Name == rpc.InquiryName {
			conn.Close()
			delete(w.conns, c.token)
		}
	}()
	return act(conn)
}

// permitted relies on the server's complaints coming before its answer to a ping.
func permitted(t *testing.T, conn *nats.Conn, err error) (bool, string) {
	require.NoError(t, cmp.Or(err, conn.FlushTimeout(patience)))
	if err := conn.LastError(); err != nil {
		require.ErrorIs(t, err, nats.ErrPermissionViolation)
		return false, err.Error()
	}
	return true, ""
}

func (w *world) subject(service, sender, method string) string {
	instance := map[string]string{rpc.ServiceLeader: "leader", rpc.ServiceReplica: "rm1", rpc.ServiceNode: w.node}[service]
	return strings.Join([]string{"bobbin", service, rpc.SubjectToken(instance), sender, method}, ".")
}

// method is a row for a request, which is sent bare, as a client that ignores the SDK's manners would.
func (w *world) method(service, name, allowed string, request ...proto.Message) row {
	return row{atNATS, "nats " + name, allowed, func(t *testing.T, c caller) (bool, string) {
		return w.onNATS(t, c, func(conn *nats.Conn) (bool, string) {
			data, err := proto.Marshal(append(request, &protocol.Empty{})[0])
			require.NoError(t, err)
			inbox, err := conn.SubscribeSync("_INBOX." + auth.Sender(c.Principal) + "." + rpc.InquiryName + "." + rand.Text())
			require.NoError(t, err)
			defer func() { _ = inbox.Unsubscribe() }()
			// Only a replica may speak for another.
			message := &nats.Msg{Subject: w.subject(service, auth.Sender(c.Principal), name), Reply: inbox.Subject, Data: data, Header: nats.Header{"For": {auth.Sender(rmtest.Admin)}}}
			if in, why := permitted(t, conn, conn.PublishMsg(message)); !in {
				return false, why
			}
			message, err = inbox.NextMsg(patience)
			require.NoError(t, err)
			reply := &protocol.Reply{}
			require.NoError(t, proto.Unmarshal(message.Data, reply))
			require.NotContains(t, reply.Failure.GetMessage(), "there is no method")
			require.NotErrorIs(t, reply.Failure.Err(), protocol.ErrInternal)
			return !errors.IsAny(reply.Failure.Err(), protocol.ErrForbidden, protocol.ErrUnauthenticated), reply.Failure.GetMessage()
		})
	}}
}

func (w *world) publish(subject, allowed string) row {
	return row{atNATS, "publish " + subject, allowed, func(t *testing.T, c caller) (bool, string) {
		return w.onNATS(t, c, func(conn *nats.Conn) (bool, string) { return permitted(t, conn, conn.Publish(subject, nil)) })
	}}
}

func (w *world) subscribe(subject, allowed string) row {
	return row{atNATS, "subscribe " + subject, allowed, func(t *testing.T, c caller) (bool, string) {
		return w.onNATS(t, c, func(conn *nats.Conn) (bool, string) {
			subscription, err := conn.SubscribeSync(subject)
			defer func() { _ = subscription.Unsubscribe() }()
			return permitted(t, conn, err)
		})
	}}
}
