package trust

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin-rm/bobbin/internal/oidc/oidctest"
	"github.com/bobbin-rm/bobbin/protocol"
)

// A credential is tried at every row of table_test.go. At its doors it gets in just where the caller that it counts
// as does, or is refused in words that name the cause. At every other door it is refused.
type credential struct {
	name string
	caller
	at      doors
	verdict verdict
}

type verdict struct {
	as, cause string
	// except are the rows at which the verdict is the opposite.
	except []string
}

func countsAs(name string, except ...string) verdict { return verdict{as: name, except: except} }
func refused(cause string) verdict                   { return verdict{cause: cause} }

const (
	// A ticket and a cookie get to the console by buying a session.
	ticketDoors = atHTTP | atIPC
	cookieDoors = atReplicaHTTP | atConsole
	tokenDoors  = atNATS | atHTTP | atIPC
	// NATS closes a connection without a word, and the console is shown only sessions.
	tellsOfTickets = atReplicaHTTP | atNode | atIPC
	tellsOfTokens  = atHTTP | atIPC
	tellsOfProxies = atReplicaHTTP | atIPC
)

var (
	// Where there is Kerberos, YARN has these take nothing else.
	needATicket = []string{"ipc getDelegationToken", "ipc renewDelegationToken", "ipc cancelDelegationToken"}
	// The other user is these rows' renewer, which not every stranger is.
	forTheRenewer = []string{"nats renew-delegation-token", "nats cancel-delegation-token"}
)

func (c *company) tickets(t *testing.T) []credential {
	ann, ops := c.kinit(t, c.home, "ann"), c.kinit(t, c.home, "ops")
	return []credential{
		{"the owner's ticket", ann, ticketDoors, countsAs("owner")},
		{"another user's ticket", c.kinit(t, c.home, "bob"), ticketDoors, countsAs("other")},
		{"an auditor's ticket", c.kinit(t, c.home, "audit"), ticketDoors, countsAs("auditor")},
		{"an admin's ticket", ops, ticketDoors, countsAs("admin")},
		{"a replayed ticket", c.replayed(t, ops), tellsOfTickets, refused("is a replay")},
		{"a ticket of another realm", c.kinit(t, c.away, "ops"), tellsOfTickets, refused("the realm AWAY.TEST is not trusted")},
		{"a ticket that no rule maps", c.kinit(t, c.home, "ops/batch"), tellsOfTickets, refused("no auth_to_local rule maps")},
		{"a ticket for another service", c.forNameNode(t, ops), tellsOfTickets, refused("for the wrong principal")},

		{"a replica's cookie", cookieFrom(t, ann, c.http), cookieDoors, countsAs("owner")},
		{"a node's cookie", cookieFrom(t, ann, c.nodeHTTP), atNode, countsAs("owner")},
		{"a cookie with another name in it", renamed(cookieFrom(t, ann, c.http), "ops"), nowhere, refused("")},

		{"the token that a ticket bought", c.boughtWith(t, ann), tokenDoors, countsAs("owner")},
	}
}

// endedTickets are admins', with all that they bought while they were good.
func (c *company) endedTickets(t *testing.T, expired purchases) []credential {
	revoked := c.revokedSignIn(t, "gone")
	return []credential{
		{"an expired ticket", expired.ticket, tellsOfTickets | atConsole, refused("expired")},
		{"its token", expired.token, tellsOfTokens, refused("has expired")},
		{"its cookie", expired.cookie, atConsole, refused("has expired")},
		{"its cookie of a node", expired.nodeCookie, nowhere, refused("")},

		{"a ticket whose token was revoked by value", revoked.ticket, tellsOfTickets | atConsole, refused("was revoked")},
		{"that token", revoked.token, tellsOfTokens, refused("was revoked")},
		{"that ticket's cookie", revoked.cookie, cookieDoors, refused("was revoked")},
		{"that ticket's cookie of a node", revoked.nodeCookie, atNode, refused("was revoked")},
	}
}

func (c *company) signInsByOIDC(t *testing.T) []credential {
	ann, byGroup := oidctest.User("ann@example.com"), oidctest.User("eve@example.com", "admins")
	return []credential{
		{"the token of `bobbin login`", c.login(t, ann), tokenDoors, countsAs("owner")},
		{"that of an admin by group", c.login(t, byGroup), tokenDoors, countsAs("admin")},
		{"one that was revoked by value", c.revokedByValue(t, c.login(t, byGroup)), tellsOfTokens, refused("was revoked")},
		{"a session from the provider", c.consoleSession(t, ann), atConsole, countsAs("owner")},
		{"the provider's ID token itself", c.idToken(t, byGroup), nowhere, refused("")},
	}
}

func (c *company) hadoopTokens(t *testing.T, expired caller) []credential {
	const at, noSecond = atREST | atIPC, "replica POST /ws/v1/cluster/delegation-token"
	ann, ops := c.kinit(t, c.home, "ann"), c.kinit(t, c.home, "ops")
	return []credential{
		{"the owner's delegation token", c.delegatedBy(t, ann), at, countsAs("owner", noSecond)},
		{"an admin's delegation token", c.delegatedBy(t, ops), at, countsAs("other", noSecond)},
		{"an expired delegation token", expired, at, refused("has expired")},
		{"a cancelled delegation token", c.cancelled(t, ann), at, refused("was revoked")},
		{"a delegation token revoked by value", c.revokedByValue(t, c.delegatedBy(t, ann)), at, refused("was revoked")},
		{"a delegation token of another cluster", foreignDelegationToken(), at, refused("cluster")},
		{"a client-to-AM token", c.clientToken(t, ann), at, refused("cluster")},
		{"an HDFS token", hdfsToken(), at, refused("cluster")},
	}
}

// proxyUsers go by the rules in newCompany. A node takes no doAs.
func (c *company) proxyUsers(t *testing.T) []credential {
	const at, notAllowed, wrongHost = cookieDoors | atIPC, "is not allowed to impersonate", "Unauthorized connection"
	livy, hive, oozie := c.kinit(t, c.home, "livy"), c.kinit(t, c.home, "hive"), c.kinit(t, c.home, "oozie")
	token := func(role protocol.Role, name string) caller { return c.issue(t, role, name, 0) }
	ofLivy := token(protocol.RoleUser, "livy")
	return []credential{
		{"a gateway, for a listed user", livy.actingFor("ann"), at, countsAs("owner")},
		{"a gateway, for a listed group", hive.actingFor("ann"), at, countsAs("owner")},
		{"a gateway, for an admin", livy.actingFor("ops"), at, countsAs("other")},
		{"a gateway, for an unlisted user", livy.actingFor("bob"), tellsOfProxies, refused(notAllowed)},
		{"a gateway, for an unlisted group", hive.actingFor("bob"), tellsOfProxies, refused(notAllowed)},
		{"a gateway, at an unlisted host", oozie.actingFor("ann"), tellsOfProxies, refused(wrongHost)},
		{"a gateway of another realm", c.kinit(t, c.away, "livy").actingFor("ann"), tellsOfProxies, refused("is not trusted")},

		{"a gateway's token, for a listed user", ofLivy.actingFor("ann"), at, countsAs("owner")},
		{"a gateway's token, for an unlisted user", ofLivy.actingFor("bob"), tellsOfProxies, refused(notAllowed)},
		{"a gateway's delegation token", c.delegatedBy(t, livy).actingFor("ann"), atREST | atIPC, refused(notAllowed)},
		{"an auditor with a gateway's name", token(protocol.RoleAuditor, "livy").actingFor("ann"), tellsOfProxies, refused("denied")},
		{"an admin who is no gateway", token(protocol.RoleAdmin, "ops").actingFor("ann"), tellsOfProxies, refused(notAllowed)},
		{"a gateway, through another", c.proxyToken(t, ofLivy, "hive").actingFor("ann"), tellsOfProxies, refused(notAllowed)},

		{"a proxy token", c.proxyToken(t, ofLivy, "ann"), tokenDoors, countsAs("owner")},
		{"a proxy token for an admin", c.proxyToken(t, ofLivy, "ops"), tokenDoors, countsAs("other", forTheRenewer...)},
		{"a proxy token, at an unlisted host", c.carriedOff(t, token(protocol.RoleUser, "oozie")), atReplicaHTTP | atNode, refused(wrongHost)},
		{"a proxy token whose rule is gone", c.signedFor(t, ofLivy, "bob"), atReplicaHTTP | atNode | atIPC, refused(notAllowed)},
		{"a revoked proxy token", c.revokedByValue(t, c.proxyToken(t, token(protocol.RoleUser, "livy"), "ann")), tellsOfTokens, refused("was revoked")},
	}
}

func (c *company) credentials(t *testing.T) []credential {
	// These come first, so that they run out while the others are made. The renewed token has outlived its first life.
	renewed, renewedTwin := c.renewedToken(t)
	expired := c.briefSignIn(t, "late")
	outlived := c.briefLogin(t)
	delegated, parent := c.briefDelegationToken(t)
	all := slices.Concat(c.tickets(t), c.endedTickets(t, expired), c.signInsByOIDC(t), c.hadoopTokens(t, delegated), c.proxyUsers(t))
	all = append(all,
		credential{"a login that has outlived its life", outlived, tellsOfTokens, refused("has expired")},
		credential{"a renewed token", renewed, tokenDoors, countsAs("owner")},
		credential{"a token revoked by value", c.revokedByValue(t, c.issue(t, protocol.RoleAdmin, "leaked", 0)), tellsOfTokens, refused("was revoked")},
	)
	for i := range all {
		c.signIn(t, &all[i].caller)
	}
	for _, ending := range []caller{renewedTwin, expired.token, outlived, parent} {
		c.awaitExpiry(t, ending)
	}
	return all
}

func (c credential) opens(r row) bool {
	if slices.Contains(needATicket, r.name) && c.kerberos == nil {
		return false
	}
	usually := c.at&r.door != 0 && r.allows(c.verdict.as)
	return usually != slices.Contains(c.verdict.except, r.name)
}

func (r row) allows(name string) bool { return slices.Contains(strings.Fields(r.allowed), name) }

func (c credential) check(t *testing.T, r row) {
	in, answer := r.try(t, c.caller)
	if want := c.opens(r); in != want {
		t.Errorf("%s: let in is %t, and should be %t: %.200s", c.name, in, want, answer)
	} else if c.at&r.door != 0 && r.allows("owner") {
		assert.Contains(t, answer, c.verdict.cause, c.name)
	}
}

func TestEveryCredentialAtEveryDoor(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	credentials := c.credentials(t)
	t.Run("the sign-in with a ticket", func(t *testing.T) { c.checkTicketSignIn(t, credentials) })
	t.Run("the longest tickets", c.checkLongTickets)
	t.Run("the sign-in with an ID token", c.checkIDTokens)
	t.Run("the making of proxy tokens", c.checkImpersonate)
	for _, row := range c.rows(t, c.issue(t, protocol.RoleUser, "ann", 0), c.am(t)) {
		// What is open to all shows nothing. A profile takes a second, and has the guard of /debug/pprof/.
		if row.allows("none") || strings.HasSuffix(row.name, "/profile") || strings.HasSuffix(row.name, "/trace") {
			continue
		}
		// A subject is one token's, and not its user's.
		if row.allowed == "owner" && !strings.HasPrefix(row.name, "nats ") {
			row.allowed = nobody
		}
		t.Run(row.name, func(t *testing.T) {
			// Those who are refused go first, while there is still something to refuse.
			for _, want := range []bool{false, true} {
				for _, credential := range credentials {
					if credential.opens(row) == want {
						credential.check(t, row)
					}
				}
			}
		})
	}
}
