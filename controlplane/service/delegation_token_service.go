package service

import (
	"context"
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// delegationPrefix starts their IDs, so that `token list` and history show what they are.
const delegationPrefix = "dt-"

// DelegationTokenService issues the ResourceManager's delegation tokens, which are listed tokens in Hadoop's form.
type DelegationTokenService struct {
	Leader
	Settings *settings.Values
	// UserOf maps a Kerberos principal to a user.
	UserOf func(principal string) (string, error)
}

// GetDelegationToken issues a token to the caller.
func (d DelegationTokenService) GetDelegationToken(
	ctx context.Context, caller protocol.Principal, request *protocol.GetDelegationTokenRequest,
) (*protocol.DelegationTokenResponse, error) {
	terms := decide.DelegationTerms{
		Renewer:         strings.TrimSpace(request.Renewer),
		RenewIntervalMs: settings.DelegationRenewInterval.Get(d.Settings).Milliseconds(),
		MaxLifeMs:       settings.DelegationMaxLife.Get(d.Settings).Milliseconds(),
	}
	if terms.Renewer != "" {
		user, err := d.UserOf(terms.Renewer)
		if err != nil {
			return nil, protocol.ErrInvalid.Errorf("the renewer %.100q names no user: %.300v", terms.Renewer, err)
		}
		terms.Renewer = user
	}
	holder := d.holderFor(caller, request.Nonce)
	var issued *projections.Token
	_, err := d.Loop.Do(ctx, func(b *decide.Batch) (err error) {
		issued, err = b.IssueDelegationToken(caller, holder, terms)
		return err
	})
	if err != nil {
		return nil, err
	}
	token := yarn.DelegationToken(d.Keys.TokenKey(), holder, &yarn.DelegationIdentifier{
		Renewer: issued.Delegation.Renewer, RealUser: issued.Delegation.Gateway,
		IssueDate: issued.CreatedWallMs, MaxDate: issued.Delegation.MaxWallMs,
	})
	response := describeDelegation(issued)
	response.Token = token.Parts()
	return response, nil
}

// holderFor leaves out an admin's role, as the token is handed to containers and may outlast that role.
func (d DelegationTokenService) holderFor(caller protocol.Principal, nonce string) protocol.Principal {
	holder := protocol.Principal{
		Role: protocol.RoleUser, Name: caller.Name, RealUser: caller.RealUser, Groups: caller.Groups,
	}
	// The groups that a sign-in's proof gave are in no credential, and no mapping finds them.
	if parent := d.Loop.Committed().Token(caller.IssuedID()); parent != nil && caller.RealUser == "" {
		holder.Groups = fitForACredential(parent.Groups)
	}
	holder = auth.WithTokenIDFor(holder, caller, nonce)
	holder.TokenID = delegationPrefix + holder.TokenID
	return holder
}

// fitForACredential leaves out names such as "Data Platform", which a provider may claim and no token can carry.
func fitForACredential(groups []string) (fit []string) {
	for _, group := range groups {
		named := protocol.Principal{Role: protocol.RoleUser, Name: group}
		if named.Check() == nil && len(fit) < protocol.MaxGroups {
			fit = append(fit, group)
		}
	}
	return fit
}

// RenewDelegationToken gives a token another interval, up to its maximum life.
func (d DelegationTokenService) RenewDelegationToken(
	ctx context.Context, caller protocol.Principal, token *protocol.DelegationToken,
) (*protocol.DelegationTokenResponse, error) {
	holder, err := yarn.DelegationHolder(d.Keys, yarn.DelegationTokenOf(token))
	if err != nil {
		return nil, err
	}
	var renewed *projections.Token
	_, err = d.Loop.Do(ctx, func(b *decide.Batch) (err error) {
		renewed, err = b.RenewDelegationToken(caller, holder)
		return err
	})
	if err != nil {
		return nil, err
	}
	return describeDelegation(renewed), nil
}

// CancelDelegationToken revokes a token.
func (d DelegationTokenService) CancelDelegationToken(
	ctx context.Context, caller protocol.Principal, token *protocol.DelegationToken,
) (*protocol.Empty, error) {
	holder, err := yarn.DelegationHolder(d.Keys, yarn.DelegationTokenOf(token))
	if err != nil {
		return nil, err
	}
	_, err = d.Loop.Do(ctx, func(b *decide.Batch) error { return b.CancelDelegationToken(caller, holder) })
	return &protocol.Empty{}, err
}

func describeDelegation(token *projections.Token) *protocol.DelegationTokenResponse {
	return &protocol.DelegationTokenResponse{ExpiryTime: token.ExpiresWallMs, MaxTime: token.Delegation.MaxWallMs}
}
