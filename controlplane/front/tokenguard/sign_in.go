package tokenguard

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// signInWait covers an election, or a lookup of groups that hangs, and a commit.
const signInWait = 5 * time.Second

// SignIn returns the holder of the token that a proof is given. The front end has checked the proof,
// which was shown from the remote address. The same proof always gives the same token.
func (g *Guard) SignIn(ctx context.Context, proof protocol.Proof, remote string) (protocol.Principal, error) {
	who, request := proof.Principal().From(remote), proof.Request()
	request.Address = who.Address
	if proof.SingleUse {
		request.Nonce = rand.Text()
	}
	// A proof that has its token is as good as that token, also while there is no leader.
	if state := g.state(); access.Covers(state, state.Token(who.TokenID), request) {
		h := &hold{who: who}
		err := g.admit(ctx, h)
		if !errors.Is(err, protocol.ErrUnauthenticated) {
			return h.who, err
		}
	}
	conn := g.conn.Load()
	if conn == nil {
		return who, errUnconfirmed
	}
	ctx, cancel := context.WithTimeout(ctx, signInWait)
	defer cancel()
	response, err := rpc.SignIn.Call(ctx, conn, request)
	if err != nil {
		return who, err
	}
	who.Role = protocol.Role(response.Role)
	return who, nil
}

// Impersonate returns the user as whom a caller acts, if hadoop.proxyuser.* allows that from the caller's Address.
func (g *Guard) Impersonate(ctx context.Context, caller protocol.Principal, user string) (protocol.Principal, error) {
	if user == "" || user == caller.Name {
		return caller, nil
	}
	conn := g.conn.Load()
	if conn == nil {
		return caller, errUnconfirmed
	}
	ctx, cancel := context.WithTimeout(ctx, signInWait)
	defer cancel()
	_, err := rpc.Impersonate.Call(ctx, conn.For(caller), &protocol.ImpersonateRequest{User: user, CheckOnly: true})
	if err != nil {
		return caller, err
	}
	return caller.As(user), nil
}

// CheckProxy refuses a proxy token that hadoop.proxyuser.* does not allow from the holder's Address.
// The leader holds each call to those rules, so any call will do.
func (g *Guard) CheckProxy(ctx context.Context, who protocol.Principal) error {
	if proxied, _ := who.Proxied(); !proxied {
		return nil
	}
	conn := g.conn.Load()
	if conn == nil {
		return errUnconfirmed
	}
	ctx, cancel := context.WithTimeout(ctx, signInWait)
	defer cancel()
	_, err := rpc.GetSeq.Call(ctx, conn.For(who), &protocol.Empty{})
	return err
}
