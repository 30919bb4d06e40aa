package decide

import (
	"cmp"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// maxDelegationTokens bounds those of one user that are good.
	maxDelegationTokens = 10000
	// maxCancelledDelegationTokens bounds those that the state keeps, as cancelled, until they would have expired.
	maxCancelledDelegationTokens = 100000
)

// DelegationTerms are what a new delegation token is issued on.
type DelegationTerms struct {
	Renewer                    string
	RenewIntervalMs, MaxLifeMs int64
}

// IssueDelegationToken makes the holder's TokenID work as a delegation token of the caller's.
func (b *Batch) IssueDelegationToken(
	caller, holder protocol.Principal, terms DelegationTerms,
) (*projections.Token, error) {
	b.actAs(caller)
	fact := &events.TokenDelegated{
		IssuedId: holder.TokenID, Renewer: terms.Renewer, ParentId: caller.IssuedID(),
		Gateway: caller.RealUser, RenewIntervalMs: terms.RenewIntervalMs,
	}
	err := cmp.Or(b.checkDelegator(caller, "get"), holder.Check(), b.CheckVersion(fact))
	if err != nil || b.state.Token(holder.TokenID) != nil {
		return b.state.Token(holder.TokenID), err
	}
	if err := cmp.Or(within(tagBound("the renewer", terms.Renewer)), b.checkDelegationCount(caller)); err != nil {
		return nil, err
	}
	maxLifeMs := min(terms.MaxLifeMs, b.state.Settings.TokenMaxLifeMs)
	// To outlast a sign-in is what a delegation token is for. An admin who chose a token's life meant it.
	if parent := b.state.Token(caller.IssuedID()); parent != nil && parent.SignIn == nil {
		maxLifeMs = min(maxLifeMs, b.leftMs(parent.ExpiresAt, parent.ExpiresWallMs))
	}
	fact.MaxWallMs = b.state.Now.WallMs + maxLifeMs
	b.ReissueCredential(caller) // Or it would end with the old keys, which have not signed it.
	b.emitCluster(b.tokenCreated(holder, min(terms.RenewIntervalMs, maxLifeMs)))
	defer b.followingLast()()
	b.emitCluster(fact)
	return b.state.Token(holder.TokenID), nil
}

// checkDelegator keeps a delegation token from prolonging itself.
func (b *Batch) checkDelegator(caller protocol.Principal, verb string) error {
	if token := b.state.Token(caller.IssuedID()); token != nil && token.Delegation != nil {
		err := protocol.ErrForbidden.Errorf("permission denied: a delegation token cannot %s a delegation token", verb)
		return errors.WithHint(err, "Sign in with Kerberos.")
	}
	return access.CheckToken(b.state, caller)
}

func (b *Batch) checkDelegationCount(caller protocol.Principal) error {
	// Counting one user's takes a scan, which the total nearly always spares.
	if b.state.CountDelegationTokens() < maxDelegationTokens {
		return nil
	}
	var good, cancelled int
	for token := range b.state.TokensOf(caller.Name) {
		switch {
		case token.Delegation == nil:
		case token.Revoked:
			cancelled++
		default:
			good++
		}
	}
	if err := within(bound{"delegation tokens of " + caller.Name, good + 1, maxDelegationTokens}); err != nil {
		return errors.WithHint(err, "Cancel those that are no longer needed.")
	}
	err := within(bound{"cancelled delegation tokens of " + caller.Name, cancelled, maxCancelledDelegationTokens})
	return errors.WithHint(err, "Use one token for many jobs. Those that were cancelled count until they expire.")
}

// delegationToken finds the token of a holder whose password has been checked. It may have been revoked.
func (b *Batch) delegationToken(holder protocol.Principal) (*projections.Token, error) {
	token := b.state.Token(holder.TokenID)
	if token == nil || token.Delegation == nil || token.ExpiredBy(b.state.Now) {
		return nil, protocol.ErrBadToken.Errorf("the delegation token %s of %s has expired", holder.TokenID, holder.Name)
	}
	return token, nil
}

// RenewDelegationToken is for the token's renewer alone.
func (b *Batch) RenewDelegationToken(caller, holder protocol.Principal) (*projections.Token, error) {
	b.actAs(caller)
	token, err := b.delegationToken(holder)
	if err := cmp.Or(b.checkDelegator(caller, "renew"), err); err != nil {
		return nil, err
	}
	if !access.Owns(caller, token.Delegation.Renewer) {
		return nil, protocol.ErrForbidden.Errorf("permission denied: %s may not renew the delegation token %s, "+
			"whose renewer is %s", caller.Name, token.ID, cmp.Or(token.Delegation.Renewer, "nobody"))
	}
	return b.renewDelegation(token, holder)
}

func (b *Batch) renewDelegation(token *projections.Token, holder protocol.Principal) (*projections.Token, error) {
	if token.Revoked {
		return nil, protocol.ErrBadToken.Errorf("the delegation token %s of %s was cancelled", token.ID, token.Holder)
	}
	lifeMs := min(token.Delegation.RenewIntervalMs, token.Delegation.MaxWallMs-b.state.Now.WallMs)
	if b.state.Now.WallMs+lifeMs > token.ExpiresWallMs {
		b.renew(holder, lifeMs)
	}
	return b.state.Token(token.ID), nil
}

// CancelDelegationToken is for the token's owner and its renewer.
func (b *Batch) CancelDelegationToken(caller, holder protocol.Principal) error {
	b.actAs(caller)
	token, err := b.delegationToken(holder)
	if err := cmp.Or(b.checkDelegator(caller, "cancel"), err); err != nil {
		return err
	}
	if !access.Owns(caller, token.Holder) && !access.Owns(caller, token.Delegation.Renewer) {
		return protocol.ErrForbidden.Errorf("permission denied: %s may not cancel the delegation token %s, "+
			"being neither its owner nor its renewer", caller.Name, token.ID)
	}
	b.revoke(token)
	return nil
}

// RenewDelegationForApp renews a token in an application's credentials, whoever its renewer is, as YARN does.
func (b *Batch) RenewDelegationForApp(holder protocol.Principal) (*projections.Token, error) {
	b.actAsLeader()
	token, err := b.delegationToken(holder)
	if err != nil {
		return nil, err
	}
	return b.renewDelegation(token, holder)
}

// CancelDelegationForApp cancels a token whose last application has ended.
func (b *Batch) CancelDelegationForApp(holder protocol.Principal) error {
	b.actAsLeader()
	token, err := b.delegationToken(holder)
	if err == nil {
		b.revoke(token)
	}
	return err
}
