// Package tokenguard makes the end of a token hold at one replica's front ends: NATS, HTTP and Hadoop IPC.
//
// A front end checks the signature, and the guard asks the leader, which answers from memory. So a replica that is
// behind, or whose clock is wrong, lets nobody back in. While no leader answers, the guard goes by the latest
// that this replica ever knew, so that status and metrics can be read in an outage. It cuts the connections
// and requests that it let in as soon as the replica learns that their token has ended.
package tokenguard

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/crashpoint"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// shortWait is for a leader when the replica could do without one. It is well within a client's time to connect.
	shortWait = 300 * time.Millisecond
	longWait  = 3 * time.Second
	// sweepEvery is how long a connection can outlive its token.
	sweepEvery = 100 * time.Millisecond
)

var errUnconfirmed = protocol.ErrUnavailable.Errorf(
	"the token cannot be checked: no leader answers, so the cluster has no quorum or is overloaded")

// Guard is one replica's.
type Guard struct {
	// Keys, if set before the first use, has all that is held cut when some of them retire.
	Keys *auth.Keys

	dir string
	// incarnation is the directory's. A state that has another is from before a restore, which ends all its tokens.
	incarnation string
	state       func() *projections.State
	logger      *slog.Logger
	conn        atomic.Pointer[rpc.Conn]
	// memory is what the replica knew when it last ran.
	memory memory

	mu   sync.Mutex
	held map[*hold]bool
}

// hold is a connection or a request in progress.
type hold struct {
	who protocol.Principal
	cut func(refusal error)
	// from is the first seq at which the state can speak of the token.
	from uint64
	// unconfirmed marks one that was let in without the leader's word.
	unconfirmed bool
}

// New returns the guard of the replica in dir, whose committed state is given. It reaches the leader once it is Run.
func New(dir, incarnation string, state func() *projections.State, logger *slog.Logger) *Guard {
	return &Guard{
		dir: dir, incarnation: incarnation, state: state, logger: logger, memory: recall(dir, logger), held: map[*hold]bool{},
	}
}

// Admit refuses a genuine credential whose token has ended. The error is ErrUnavailable if there is no telling.
func (g *Guard) Admit(ctx context.Context, who protocol.Principal) error {
	return g.admit(ctx, &hold{who: who})
}

// Hold is Enter and CheckProxy, for a connection.
func (g *Guard) Hold(ctx context.Context, who protocol.Principal, cut func(refusal error)) (release func(), err error) {
	_, release, err = g.Enter(ctx, who, cut)
	if err != nil {
		return release, err
	}
	if err := g.CheckProxy(ctx, who); err != nil {
		release()
		return func() {}, err
	}
	return release, nil
}

// Enter is Admit for a connection or a request. Until release, cut is called once if the token ends.
// It returns the caller in their present role, which may have changed since a sign-in.
func (g *Guard) Enter(
	ctx context.Context, who protocol.Principal, cut func(refusal error),
) (current protocol.Principal, release func(), err error) {
	h := &hold{who: who, cut: cut}
	cutAtRetirement := g.watchKeys()
	if err := g.admit(ctx, h); err != nil {
		return who, func() {}, err
	}
	spare := cutAtRetirement(cut)
	if who.IssuedID() == "" {
		return who, spare, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held[h] = false
	return h.who, func() {
		spare()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.held, h)
	}, nil
}

func (g *Guard) admit(ctx context.Context, h *hold) error {
	if h.who.IssuedID() == "" {
		return nil
	}
	state, wait := g.state(), shortWait
	known := g.lastKnown(state, h.who)
	if errors.Is(known, protocol.ErrUnauthenticated) {
		return known
	} else if known != nil {
		wait = longWait
	}
	answer, err := g.ask(ctx, h.who, wait)
	h.from, h.who = answer.GetSeq(), answer.Correct(h.who)
	if errors.Is(err, protocol.ErrUnavailable) {
		h.from = max(state.Seq+1, g.memory.Seq)
		h.unconfirmed = true
		h.who.Role = roleBy(g.lastToken(state, h.who), h.who)
		return known
	}
	return err
}

// roleBy returns the role that the log last gave a sign-in, and any other principal's own.
func roleBy(token *projections.Token, who protocol.Principal) protocol.Role {
	if token == nil || token.SignIn == nil || who.RealUser != "" {
		return who.Role
	}
	return protocol.Role(token.Role)
}

func (g *Guard) lastToken(state *projections.State, who protocol.Principal) *projections.Token {
	if state.Seq < g.memory.Seq {
		return g.memory.Tokens[who.IssuedID()]
	} else if state.Restored.Incarnation != g.incarnation {
		return nil
	}
	return state.Token(who.IssuedID())
}

// lastKnown calls a token ended only if the log has said so. The replica's own clock can only put one in doubt.
func (g *Guard) lastKnown(state *projections.State, who protocol.Principal) error {
	token, nowMs := g.lastToken(state, who), crashpoint.Now().UnixMilli()
	statedMs, offline := protocol.OfflineExpiry(who.IssuedID())
	switch {
	case access.SignedOut(state, who) || protocol.IsSession(who.TokenID) && g.memory.Tokens[who.TokenID] != nil:
		return access.ErrSignedOut
	case token == nil && (who.Role == protocol.RoleNode || offline && statedMs > nowMs && who.SignedIn(g.incarnation)):
		return nil // A node can read nothing here, and an admin with a fresh token may have come to mend the outage.
	case token == nil:
		return errUnconfirmed
	case token.Revoked:
		return protocol.TokenRevoked(who)
	case token.ExpiredBy(state.Now):
		return protocol.TokenExpired(who)
	case token.ExpiresWallMs != 0 && token.ExpiresWallMs <= nowMs:
		return errUnconfirmed
	}
	return nil
}

func (g *Guard) ask(
	ctx context.Context, who protocol.Principal, wait time.Duration,
) (*protocol.CheckTokenResponse, error) {
	conn := g.conn.Load()
	if conn == nil {
		return nil, errUnconfirmed
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	answer, err := rpc.CheckToken.Call(ctx, conn.For(who), &protocol.CheckTokenRequest{})
	if err != nil && !errors.Is(err, protocol.ErrUnauthenticated) {
		return nil, errUnconfirmed
	}
	return answer, err
}

// Confirm is Admit for what a replica gives only on the leader's word. It returns the caller in their present role.
func (g *Guard) Confirm(ctx context.Context, caller protocol.Principal) (protocol.Principal, error) {
	if caller.IssuedID() == "" {
		return caller, nil
	}
	answer, err := g.ask(ctx, caller, longWait)
	return answer.Correct(caller), err
}

// Run cuts and remembers until ctx ends. The connection is the replica's own.
func (g *Guard) Run(ctx context.Context, conn *rpc.Conn) {
	g.conn.Store(conn)
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { g.remember(ctx) })
	workers.Go(func() { g.enterOfflineTokens(ctx) })
	var swept uint64
	ctxtime.Repeat(ctx, sweepEvery, func() {
		state := g.state()
		for h, refusal := range g.takeEnded(state, state.TokensSeq != swept) {
			h.cut(refusal)
		}
		swept = state.TokensSeq
	})
}

// takeEnded looks a token up once when it is first held, and again only after some token has changed.
func (g *Guard) takeEnded(state *projections.State, changed bool) map[*hold]error {
	ended := map[*hold]error{}
	g.mu.Lock()
	defer g.mu.Unlock()
	for h, checked := range g.held {
		if checked && !changed || state.Seq < h.from {
			continue
		}
		g.held[h] = true
		if refusal := access.CheckToken(state, h.who); refusal != nil {
			if h.unconfirmed && state.Token(h.who.IssuedID()) == nil {
				refusal = errUnconfirmed // The token may be newer than this state. Its holder comes again, and the leader says.
			}
			ended[h] = refusal
			delete(g.held, h)
		}
	}
	return ended
}
