package trust

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/kerberos/realm"
	"github.com/bobbin-rm/bobbin/internal/kerberos/realmtest"
	"github.com/bobbin-rm/bobbin/internal/oidc/oidctest"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// company is a world whose people sign in with Kerberos and with an OpenID Connect provider.
type company struct {
	*world
	// The home KDC gives tickets for the cluster to the users of away, whom the cluster has no rule for.
	home, away *realm.Realm
	provider   *oidctest.Provider
	// kinits are by principal.
	kinits map[string]caller
}

func newRealms(t *testing.T) *company {
	c := &company{home: realmtest.Start(t, "HOME.TEST"), away: realmtest.Start(t, "AWAY.TEST"), kinits: map[string]caller{}}
	require.NoError(t, c.home.Trust(c.away))
	return c
}

func newCompany(t *testing.T) *company {
	c := newRealms(t)
	c.provider = oidctest.Start(t)
	c.world = newWorld(t, slices.Concat(realmtest.Settings(t, c.home), c.provider.Settings(), []string{
		`hadoop.security.auth_to_local=RULE:[1:$1@$0](.*@HOME\.TEST)s/@.*//`,
		"yarn.admin.acl=ops,late,gone admins",
		"bobbin.auditor.acl=audit",
		"hadoop.user.group.static.mapping.overrides=ann=analysts;bob=sales",

		"hadoop.proxyuser.livy.users=ann,ops,hive", "hadoop.proxyuser.livy.hosts=127.0.0.1",
		"hadoop.proxyuser.hive.groups=analysts", "hadoop.proxyuser.hive.hosts=127.0.0.0/24",
		"hadoop.proxyuser.oozie.users=*", "hadoop.proxyuser.oozie.hosts=127.0.0.2",
		"hadoop.proxyuser.gateway.hosts=*",
	})...)
	return c
}

// renewedToken returns a token that has been renewed, and one that expires no sooner than it would have.
func (w *world) renewedToken(t *testing.T) (renewed, twin caller) {
	var life time.Duration
	renewed = w.shortLived(t, protocol.RoleUser, "ann", func(c *caller) bool {
		life = max(time.Second, 2*life)
		_, err := w.admin.RenewToken(patient(t), c.TokenID, time.Hour)
		return err == nil
	})
	return renewed, w.issue(t, protocol.RoleUser, "twin", life)
}

// revokedByValue is done by a stranger who has found the credential, after it has bought a session.
func (w *world) revokedByValue(t *testing.T, c caller) caller {
	w.signIn(t, &c)
	value := &protocol.TokenValue{Credential: c.token}
	if c.header != nil {
		value = &protocol.TokenValue{HadoopIdentifier: c.hadoop.Identifier, HadoopPassword: c.hadoop.Password}
	}
	_, err := rpc.RevokeTokenValue.Call(patient(t), w.Connect(protocol.Principal{Role: protocol.RoleUser, Name: "finder"}), value)
	require.NoError(t, err)
	return c
}

// actingFor asks with each request. NATS has no way to, and is shown nothing.
func (c caller) actingFor(user string) caller {
	if c.ticket == nil && c.header == nil {
		c.header = []string{"Authorization", "Bearer " + c.token}
	}
	c.doAs, c.token, c.session = user, "", ""
	return c
}

func (w *world) connect(t *testing.T, c caller) *rpc.Conn {
	conn, err := rpc.Connect(patient(t), w.configOf(c))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// proxyToken is what `--proxy-user` gets for a gateway.
func (w *world) proxyToken(t *testing.T, gateway caller, user string) caller {
	issued, err := rpc.Impersonate.Call(patient(t), w.connect(t, gateway), &protocol.ImpersonateRequest{User: user})
	require.NoError(t, err)
	return callerOf(t, w.Keys(), issued.Token)
}

// signedFor is the proxy token that a gateway would have got under other rules.
func (w *world) signedFor(t *testing.T, gateway caller, user string) caller {
	token, err := w.Keys().Credential(gateway.As(user))
	require.NoError(t, err)
	return callerOf(t, w.Keys(), token)
}

// carriedOff is a proxy token from the gateway's own host. It has bought no Hadoop token, which is good at any host.
func (w *world) carriedOff(t *testing.T, gateway caller) caller {
	c := w.signedFor(t, gateway, "ann")
	c.hadoop, c.nodeHadoop = nil, nil
	return c
}

func (c *company) checkImpersonate(t *testing.T) {
	token := func(role protocol.Role, name string) caller { return c.issue(t, role, name, 0) }
	livy, hive := token(protocol.RoleUser, "livy"), token(protocol.RoleUser, "hive")
	for _, try := range []struct {
		name    string
		gateway caller
		user    string
		allowed bool
	}{
		{"a listed user", livy, "ann", true},
		{"a listed group", hive, "ann", true},
		{"a gateway that has signed in", c.boughtWith(t, c.kinit(t, c.home, "livy")), "ann", true},
		{"a gateway that is an admin", token(protocol.RoleAdmin, "livy"), "ann", true},
		{"an unlisted user", livy, "bob", false},
		{"a listed user in other letters", livy, "ANN", false},
		{"an unlisted group", hive, "bob", false},
		{"an unlisted host", token(protocol.RoleUser, "oozie"), "ann", false},
		{"a gateway through another", c.proxyToken(t, livy, "hive"), "ann", false},
		{"an auditor with a gateway's name", token(protocol.RoleAuditor, "livy"), "ann", false},
		{"a monitor with a gateway's name", token(protocol.RoleMonitor, "livy"), "ann", false},
	} {
		in, answer := c.method(rm, "impersonate", nobody, &protocol.ImpersonateRequest{User: try.user}).try(t, try.gateway)
		assert.Equal(t, try.allowed, in, "%s: %s", try.name, answer)
		assert.Equal(t, try.allowed, answer == "", "%s: %s", try.name, answer)
	}
}
