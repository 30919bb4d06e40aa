// Package signin lets HTTP requests in. It finds who sent one, and hands the page a client whose
// calls reach the leader as that person's, so no page holds a second copy of any rule.
package signin

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/front/tokenguard"
	"github.com/bobbin-rm/bobbin/controlplane/store/bootstrap"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/internal/monitoring"
	"github.com/bobbin-rm/bobbin/internal/rest"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Authenticator is what a replica gives its HTTP pages.
type Authenticator struct {
	Replica  bootstrap.Replica
	Keys     *auth.Keys
	Tokens   *tokenguard.Guard
	Settings *settings.Values
	// Kerberos checks the tickets of Bobbin's own clients, and SPNEGO those of all others. Either may be nil.
	Kerberos *kerberos.Acceptor
	SPNEGO   *rest.Negotiator
	// Conn is the replica's own connection.
	Conn *rpc.Conn
	// Status and State are this replica's own, and may be stale.
	Status func() *protocol.ReplicaStatus
	State  func() *projections.State
	// Refused puts a refusal in history. The leader does that for those that it makes.
	Refused func(caller protocol.Principal, method string, refusal error)
}

// Caller is who sent a request, with a client that acts for them.
type Caller struct {
	protocol.Principal
	*client.Client
	// Anonymous callers have no credential, and an auditor's client. Pages must show them only what is for monitoring.
	Anonymous bool
}

// anonymous has the name that YARN gives such a caller.
var anonymous = protocol.Principal{Role: protocol.RoleAuditor, Name: "dr.who"}

// Page answers a request, or returns the refusal before it has written anything.
type Page func(http.ResponseWriter, *http.Request, Caller) error

// Handle serves a page to people with a credential.
func (a *Authenticator) Handle(page Page) http.Handler { return a.handle(page, false) }

// HandleMonitored is Handle for a page that the operator may open to everyone.
func (a *Authenticator) HandleMonitored(page Page) http.Handler {
	return a.handle(page, settings.OpenReads.Get(a.Settings))
}

// HandleWatched is Handle for the pages that both daemons have.
func (a *Authenticator) HandleWatched(page monitoring.Page) http.Handler {
	return a.Handle(func(w http.ResponseWriter, r *http.Request, caller Caller) error {
		if err := page(w, r, caller.Principal); err != nil {
			return Own(err)
		}
		return nil
	})
}

// HandleAs is Handle for someone who is known by other means, to whom the same rules apply.
func (a *Authenticator) HandleAs(holder protocol.Principal, page Page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := a.serve(page, w, r, Caller{Principal: holder.From(r.RemoteAddr)}); err != nil {
			rest.Fail(w, err)
		}
	})
}

func (a *Authenticator) handle(page Page, open bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := a.admit(w, r, open)
		if err == nil {
			err = a.serve(page, w, r, caller)
		} else {
			a.note(caller, r, err)
		}
		if err != nil {
			a.SPNEGO.Fail(w, r, err)
		}
	})
}

func (a *Authenticator) serve(page Page, w http.ResponseWriter, r *http.Request, caller Caller) error {
	err := a.whileTokenHolds(page, w, r, caller)
	a.note(caller, r, err)
	return err
}

func (a *Authenticator) note(caller Caller, r *http.Request, err error) {
	// A client of SPNEGO starts with a request that has no credential, to be asked for one.
	firstStep := a.SPNEGO != nil && caller.Name == "" && !a.HasCredential(r)
	if errors.HasType(err, ownRefusal{}) && !firstStep {
		a.Refused(caller.From(r.RemoteAddr), r.Pattern, err)
	}
}

// whileTokenHolds serves a page, and ends it, a stream or a proxied connection too, if the caller's token ends.
func (a *Authenticator) whileTokenHolds(page Page, w http.ResponseWriter, r *http.Request, caller Caller) error {
	if err := checkRole(caller.Principal, r); err != nil {
		return err
	}
	ctx, cut := context.WithCancelCause(r.Context())
	defer cut(nil)
	current, release, err := a.Tokens.Enter(ctx, caller.Principal, cut)
	if err != nil {
		return ownRefusal{err}
	}
	defer release()
	caller.Principal, caller.Client = current, client.On(a.Conn.For(current))
	r = r.WithContext(ctx)
	user := caller.Name
	if caller.Anonymous {
		user = ""
	}
	err = rest.Admit(r, user)
	if err == nil {
		err = a.Tokens.CheckProxy(ctx, current)
	}
	if err == nil {
		err = page(w, r, caller)
	}
	if err == nil || ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

func (a *Authenticator) admit(w http.ResponseWriter, r *http.Request, open bool) (Caller, error) {
	if open && !a.HasCredential(r) {
		// Any site can point its own name at loopback. Over TLS the certificate gives that away.
		host := (&url.URL{Host: r.Host}).Hostname()
		if r.TLS == nil && host != "" && !identity.IsLoopback(strings.ToLower(host)) {
			return Caller{}, Refusal(protocol.ErrForbidden,
				"without a token, call this replica by a loopback address, not as %.100q", host)
		}
		return Caller{Principal: anonymous, Anonymous: true}, nil
	}
	who, err := a.authenticate(w, r)
	if err != nil {
		return Caller{}, err
	}
	user, err := rest.DoAs(r)
	if err != nil {
		return Caller{Principal: who}, ownRefusal{err}
	}
	who, err = a.Tokens.Impersonate(r.Context(), who, user)
	return Caller{Principal: who}, err
}

// checkRole is for the pages that answer without the leader, which would refuse a node or an ApplicationMaster.
func checkRole(who protocol.Principal, r *http.Request) error {
	if slices.Contains(rpc.GetReplicaStatus.Roles, who.Role) || monitoring.Lets(who, r) {
		return nil
	}
	return Refusal(protocol.ErrForbidden,
		"permission denied: %s has the role %s, which may not use this page", who.Name, who.Role)
}

// ownRefusal is one that the leader has not seen, and so has not logged.
type ownRefusal struct{ error }

func (r ownRefusal) Unwrap() error { return r.error }

// Own marks a refusal as a page's own, which the Authenticator puts in history.
func Own(refusal error) error { return ownRefusal{refusal} }

// Refusal makes one that is the page's Own.
func Refusal(code protocol.Code, format string, args ...any) error {
	return ownRefusal{code.Errorf(format, args...)}
}
