package controlplane_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/rmtest"
	"github.com/bobbin-rm/bobbin/controlplane/users/ldaptest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// company is three replicas whose groups are in LDAP, where livy may act for the members of etl from 127.0.0.2.
type company struct {
	*rmtest.Cluster
	ldap     *ldaptest.Server
	conf     string
	admin    *client.Client
	replica  *rpc.Conn
	follower protocol.Endpoint
}

func startCompany(t *testing.T) *company {
	c := &company{ldap: ldaptest.Start(t), conf: t.TempDir()}
	c.writeSite(t, "yarn.admin.acl= cluster admins")
	c.Cluster = rmtest.StartWithFiles(t, 3, c.conf, append(c.ldap.Settings(),
		"hadoop.proxyuser.livy.groups=etl", "hadoop.proxyuser.livy.hosts=127.0.0.2",
		"yarn.scheduler.capacity.root.queues=default,etl", "yarn.scheduler.capacity.root.default.capacity=50",
		"yarn.scheduler.capacity.root.etl.capacity=50", "yarn.scheduler.capacity.queue-mappings=g:etl:etl",
	)...)
	c.admin = client.On(c.Connect(rmtest.Admin))
	c.replica = c.Connect(protocol.Principal{Role: protocol.RoleReplica, Name: "test"})
	replicas, leader := c.Config(ann).Replicas, c.Leader()
	c.follower = replicas[slices.IndexFunc(replicas, func(e protocol.Endpoint) bool { return e.ID != leader })]
	return c
}

func (c *company) writeSite(t *testing.T, set string) {
	name, value, _ := strings.Cut(set, "=")
	site := fmt.Sprintf("<configuration><property><name>%s</name><value>%s</value></property></configuration>", name, value)
	require.NoError(t, os.WriteFile(filepath.Join(c.conf, "yarn-site.xml"), []byte(site), 0o600))
}

func (c *company) refresh(t *testing.T) *protocol.RefreshResponse {
	response, err := rpc.RefreshUsers.Call(patient(t), c.admin.Conn(), &protocol.Empty{})
	require.NoError(t, err)
	return response
}

func (c *company) token(t *testing.T, role protocol.Role, name string) string {
	created, err := c.admin.CreateToken(patient(t), protocol.Principal{Role: role, Name: name}, 0)
	require.NoError(t, err)
	return created.Token
}

// dial reaches the follower from one of loopback's addresses.
func (c *company) dial(t *testing.T, token, from string) *rpc.Conn {
	conn, err := c.tryDial(t, token, from)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func (c *company) tryDial(t *testing.T, token, from string) (*rpc.Conn, error) {
	config := c.Config(ann)
	config.Token, config.Replicas = token, []protocol.Endpoint{c.follower}
	return rpc.Connect(patient(t), config, nats.Dialer(&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}))
}

func (c *company) signIn(t *testing.T, name string, claimed ...string) (*rpc.Conn, protocol.Proof) {
	proof := protocol.Proof{Method: protocol.OIDC, Name: name, ID: t.Name(), Ends: time.Now().Add(time.Hour), Groups: claimed}
	response, err := rpc.SignIn.Call(patient(t), c.replica, proof.Request())
	require.NoError(t, err)
	who := proof.Principal()
	who.Role = protocol.Role(response.Role)
	return c.Connect(who), proof
}

func (c *company) submitted(t *testing.T, conn *rpc.Conn) *events.Event {
	request := &protocol.HistoryRequest{App: submit(t, conn), Types: []string{"APP_SUBMITTED"}}
	return history(t, c.admin.Conn(), request)[0].Event
}

func isAdmin(t *testing.T, conn *rpc.Conn) bool {
	_, err := rpc.ListTokens.Call(patient(t), conn, &protocol.ListTokensRequest{})
	if err != nil {
		require.ErrorIs(t, err, protocol.ErrForbidden)
	}
	return err == nil
}

func TestACompanysUsers(t *testing.T) {
	c := startCompany(t)
	t.Run("history has the address that the server saw", c.testAddresses)
	t.Run("a client cannot hide by leaving", c.testClosedConnections)
	t.Run("a change of group needs no new token", c.testGroups)
	t.Run("a sign-in's role follows the ACL", c.testRoles)
	t.Run("a follower forwards doAs with its address", c.testDoAs)
	t.Run("a gateway acts for its users", c.testProxy)
	t.Run("a new proxy user's name is kept from sign-ins", c.testNewProxyUser)
	t.Run("a directory that hangs grants nothing", c.testOutage)
}

func (c *company) testAddresses(t *testing.T) {
	token := c.token(t, protocol.RoleUser, "ann")
	here, there := c.dial(t, token, "127.0.0.3"), c.dial(t, token, "127.0.0.4")
	require.Equal(t, "127.0.0.3", c.submitted(t, here).Address)
	require.Equal(t, "127.0.0.4", c.submitted(t, there).Address)
	require.Equal(t, "192.0.2.1", c.submitted(t, c.replica.For(bob.From("192.0.2.1:9"))).Address, "a front end's word counts")

	// The first release names no connection. Nor does it help to name a wrong one, or an address.
	id, err := there.NATS().GetClientID()
	require.NoError(t, err)
	wrong := rpc.Connection{Name: "guess", ID: id, Replica: c.follower.ID}
	for _, header := range []nats.Header{nil, {"From": {"192.0.2.9"}, "For": {auth.Sender(bob)}, "Via": {wrong.String()}}} {
		message, err := here.NATS().RequestMsgWithContext(patient(t), &nats.Msg{Subject: leaderSubject(here.Self(), "new-app"), Header: header})
		require.NoError(t, err)
		var reply protocol.Reply
		var issued protocol.NewAppResponse
		require.NoError(t, proto.Unmarshal(message.Data, &reply))
		require.NoError(t, proto.Unmarshal(reply.Body, &issued))
		require.Equal(t, "127.0.0.3,127.0.0.4", history(t, here, &protocol.HistoryRequest{App: issued.App})[0].Event.Address)
	}
	found := history(t, c.admin.Conn(), &protocol.HistoryRequest{Address: "::ffff:127.0.0.4", Types: []string{"APP"}})
	require.Equal(t, []string{"APP_ID_ISSUED", "APP_SUBMITTED", "APP_ID_ISSUED", "APP_ID_ISSUED"}, typesOf(found))
}

func (c *company) testClosedConnections(t *testing.T) {
	gone := c.dial(t, c.token(t, protocol.RoleUser, "dan"), "127.0.0.5")
	id, err := gone.NATS().GetClientID()
	require.NoError(t, err)
	named := rpc.Connection{Name: gone.NATS().Opts.Name, ID: id, Replica: c.follower.ID}
	find := func() []string {
		request := &protocol.FindConnectionsRequest{TokenId: gone.Self().TokenID, Name: named.Name, ClientId: id}
		found, err := rpc.FindConnections.CallOn(patient(t), c.replica, named.Replica, request)
		require.NoError(t, err)
		return found.Addresses
	}
	config := gone.Config()
	gone.Close()
	require.Equal(t, []string{"127.0.0.5"}, find())
	require.Eventually(t, func() bool { return len(find()) == 0 }, time.Minute, 50*time.Millisecond)

	moved := c.dial(t, config.Token, "127.0.0.6")
	request := &nats.Msg{Subject: leaderSubject(moved.Self(), "new-app"), Header: nats.Header{"Via": {named.String()}}}
	_, err = moved.NATS().RequestMsgWithContext(patient(t), request)
	require.NoError(t, err)
	issued := history(t, moved, &protocol.HistoryRequest{User: "dan", Types: []string{"APP_ID_ISSUED"}})
	require.Equal(t, "127.0.0.6", issued[0].Event.Address, "nor can it name where it was")
}

func (c *company) testGroups(t *testing.T) {
	ada := c.dial(t, c.token(t, protocol.RoleUser, "ada"), "127.0.0.1")
	shared, _, err := client.On(c.Connect(bob)).SubmitUnmanaged(patient(t), &protocol.SubmitAppRequest{ViewAcl: " Data Platform (EMEA)$"})
	require.NoError(t, err)
	_, err = rpc.GetApp.Call(patient(t), ada, &protocol.GetAppRequest{App: shared})
	require.ErrorIs(t, err, protocol.ErrForbidden)
	require.Equal(t, "root.default", c.submitted(t, ada).GetAppSubmitted().Queue)

	dn := c.ldap.AddUser("ada", 2001, 3000)
	c.ldap.AddGroup("etl", dn)
	c.ldap.AddGroup("Data Platform (EMEA)$", dn)
	require.Empty(t, c.refresh(t).Changes)
	_, err = rpc.GetApp.Call(patient(t), ada, &protocol.GetAppRequest{App: shared})
	require.NoError(t, err)
	require.Equal(t, "root.etl", c.submitted(t, ada).GetAppSubmitted().Queue)

	node := c.Connect(protocol.Principal{Role: protocol.RoleNode, Name: "n1:1"})
	answer, err := rpc.CheckToken.Call(patient(t), node, &protocol.CheckTokenRequest{Token: ada.Config().Token})
	require.NoError(t, err)
	require.True(t, answer.Correct(ada.Self()).InACL(" etl"), "a node is told too")
	_, err = client.On(ada).Groups(patient(t), "bob")
	require.ErrorIs(t, err, protocol.ErrForbidden)
	found, err := c.admin.Groups(patient(t), "ada")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"etl", "Data Platform (EMEA)$"}, found.Groups)
}

func (c *company) testRoles(t *testing.T) {
	claimed := []string{"bad\x00name", "\xff"}
	for i := range 900 {
		claimed = append(claimed, fmt.Sprintf("CN=Team %d,OU=%s", i, strings.Repeat("x", 70)))
	}
	eve, proof := c.signIn(t, "eve", claimed...)
	own, err := client.On(eve).Groups(patient(t), "")
	require.NoError(t, err)
	require.Equal(t, claimed[2:], own.Groups)
	require.False(t, isAdmin(t, eve))

	admins := c.ldap.AddGroup("cluster admins", c.ldap.AddUser("eve", 2002, 3000))
	c.refresh(t)
	require.True(t, isAdmin(t, eve))
	require.False(t, isAdmin(t, c.dial(t, c.token(t, protocol.RoleUser, "eve"), "127.0.0.1")), "a token keeps its role")
	asAdmin, _ := c.signIn(t, "eve", claimed...)
	c.ldap.Delete(admins)
	c.refresh(t)
	require.False(t, isAdmin(t, asAdmin))
	_, err = rpc.GetDigest.CallOn(patient(t), asAdmin, c.follower.ID, &protocol.Empty{})
	require.ErrorIs(t, err, protocol.ErrForbidden, "a follower goes by the new role too")

	c.writeSite(t, "yarn.admin.acl=eve")
	require.Equal(t, []string{`admins: " cluster admins" -> "eve"`}, c.refresh(t).Changes)
	_, err = rpc.TransferLeader.Call(patient(t), eve, &protocol.TransferLeaderRequest{})
	require.NoError(t, err)
	require.True(t, isAdmin(t, eve), "the next leader has the new ACL")
	require.Len(t, history(t, eve, &protocol.HistoryRequest{Types: []string{"TOKEN_ROLE_CHANGED"}}), 3)

	_, err = c.admin.RevokeTokens(patient(t), &protocol.RevokeTokensRequest{User: "eve"})
	require.NoError(t, err)
	_, err = rpc.SignIn.Call(patient(t), c.replica, proof.Request())
	require.ErrorContains(t, err, "was revoked")
	node := c.Connect(protocol.Principal{Role: protocol.RoleNode, Name: "n1:1"})
	_, err = rpc.CheckProof.Call(patient(t), node, proof.Request())
	require.ErrorContains(t, err, "was revoked")
}

func (c *company) testDoAs(t *testing.T) {
	token := c.token(t, protocol.RoleUser, "livy")
	post := func(from, user string) int {
		dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
		url := c.follower.HTTP + "/ws/v1/cluster/apps/new-application?doAs=" + user
		request, err := http.NewRequestWithContext(patient(t), http.MethodPost, url, nil)
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "X-Forwarded-For": {"127.0.0.2"}}
		response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	require.Equal(t, http.StatusForbidden, post("127.0.0.3", "ada"))
	require.Equal(t, http.StatusForbidden, post("127.0.0.2", "bob"))
	require.Equal(t, http.StatusOK, post("127.0.0.2", "ada"))
	issued := history(t, c.admin.Conn(), &protocol.HistoryRequest{User: "livy", Types: []string{"APP_ID_ISSUED"}})
	require.Len(t, issued, 1)
	event := issued[0].Event
	require.Equal(t, []string{"ada", "livy", "127.0.0.2"}, []string{event.Actor, event.RealUser, event.Address})
}

func (c *company) testProxy(t *testing.T) {
	token := c.token(t, protocol.RoleAdmin, "livy")
	livy := c.dial(t, token, "127.0.0.2")
	granted, err := rpc.Impersonate.Call(patient(t), livy, &protocol.ImpersonateRequest{User: "ada"})
	require.NoError(t, err)
	ada := c.dial(t, granted.Token, "127.0.0.2")
	event := c.submitted(t, ada)
	require.Equal(t, []string{"ada", "ada", "livy", "127.0.0.2", "root.etl"},
		[]string{event.Actor, event.User, event.RealUser, event.Address, event.GetAppSubmitted().Queue})
	require.Len(t, history(t, c.admin.Conn(), &protocol.HistoryRequest{User: "livy", Types: []string{"APP_SUBMITTED"}}), 1)
	require.False(t, isAdmin(t, ada))
	own, err := client.On(ada).OwnToken(patient(t))
	require.NoError(t, err)
	require.Equal(t, []string{"ada", "user"}, []string{own.User, own.Role})

	_, err = c.tryDial(t, granted.Token, "127.0.0.3")
	require.ErrorContains(t, err, "Unauthorized connection for super-user: livy from IP 127.0.0.3")
	_, err = rpc.Impersonate.Call(patient(t), ada, &protocol.ImpersonateRequest{User: "bob"})
	require.ErrorContains(t, err, "livy is acting as that user")
	_, err = rpc.Impersonate.Call(patient(t), livy, &protocol.ImpersonateRequest{User: "mallory"})
	require.ErrorContains(t, err, "User: livy is not allowed to impersonate mallory")
	// From the start it would not wait, but say that no event names her.
	refusal := history(t, c.admin.Conn(), &protocol.HistoryRequest{User: "mallory", After: 1, WaitMs: 30_000})[0].Event
	require.Equal(t, []string{"REQUEST_REFUSED", "livy", "127.0.0.2"}, []string{refusal.Type(), refusal.RealUser, refusal.Address})

	c.writeSite(t, "yarn.resourcemanager.proxyuser.livy.groups=sales")
	c.refresh(t)
	_, err = rpc.NewApp.Call(patient(t), ada, &protocol.Empty{})
	require.ErrorContains(t, err, "not allowed to impersonate ada")
	_, err = c.tryDial(t, granted.Token, "127.0.0.2")
	require.ErrorContains(t, err, "not allowed to impersonate ada")
}

func (c *company) testNewProxyUser(t *testing.T) {
	before, proof := c.signIn(t, "gateway")
	c.writeSite(t, "hadoop.proxyuser.gateway.hosts=*")
	c.refresh(t)
	proof.ID = "another"
	_, err := rpc.SignIn.Call(patient(t), c.replica, proof.Request())
	require.ErrorContains(t, err, "the name of a proxy user")
	_, err = rpc.Impersonate.Call(patient(t), before, &protocol.ImpersonateRequest{User: "ada"})
	require.ErrorContains(t, err, "a sign-in with OpenID Connect cannot")

	proof.Method = protocol.Kerberos
	_, err = rpc.SignIn.Call(patient(t), c.replica, proof.Request())
	require.NoError(t, err)
}

// ask sends a request once, where the SDK would repeat it until its patience ends.
func ask(t *testing.T, conn *rpc.Conn, method string) error {
	message, err := conn.NATS().RequestWithContext(patient(t), leaderSubject(conn.Self(), method), nil)
	require.NoError(t, err)
	var reply protocol.Reply
	require.NoError(t, proto.Unmarshal(message.Data, &reply))
	return reply.Failure.Err()
}

func (c *company) testOutage(t *testing.T) {
	c.writeSite(t, "yarn.admin.acl=carol etl")
	c.refresh(t)
	byGroup, _ := c.signIn(t, "ada")
	byName, _ := c.signIn(t, "carol")
	user := c.dial(t, c.token(t, protocol.RoleUser, "ada"), "127.0.0.1")
	require.True(t, isAdmin(t, byGroup))

	require.NoError(t, c.ldap.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(c.ldap.Process.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	require.True(t, isAdmin(t, byGroup), "her groups are remembered")
	c.refresh(t)
	_, err = rpc.ListTokens.Call(patient(t), byGroup, &protocol.ListTokensRequest{})
	require.ErrorIs(t, err, protocol.ErrForbidden)
	require.Contains(t, errors.FlattenHints(err), "the groups of ada cannot be looked up")
	require.True(t, isAdmin(t, byName))
	_, err = rpc.NewApp.Call(patient(t), user, &protocol.Empty{})
	require.NoError(t, err, "the loop commits while the lookup hangs")
	err = ask(t, user, "submit-app")
	require.ErrorIs(t, err, protocol.ErrUnavailable)
	require.ErrorContains(t, err, "the groups of ada cannot be looked up", "a mapping would pick the wrong queue")

	require.NoError(t, c.ldap.Process.Signal(syscall.SIGCONT))
	require.Equal(t, "root.etl", c.submitted(t, user).GetAppSubmitted().Queue)
	require.True(t, isAdmin(t, byGroup))
}
