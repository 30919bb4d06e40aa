package service

import (
	"context"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Impersonate gives the caller a credential that acts as another user. It ends with the caller's own,
// and each use of it is checked against the rules of that moment.
func (u UserService) Impersonate(
	ctx context.Context, caller protocol.Principal, request *protocol.ImpersonateRequest,
) (*protocol.ImpersonateResponse, error) {
	who := caller.As(request.User)
	if err := u.authorizeProxy(ctx, caller, who); err != nil {
		return nil, protocol.RefusedAs(who, err)
	}
	// During an upgrade the rule refuses, as history could not name the real user.
	if request.CheckOnly && u.Loop.Committed().ClusterVersion() > events.FirstVersion {
		return &protocol.ImpersonateResponse{}, nil
	}
	if _, err := u.Loop.Do(ctx, func(b *decide.Batch) error { return b.RecordProxyToken(who) }); err != nil {
		return nil, err
	}
	token, err := u.Keys.Credential(who)
	return &protocol.ImpersonateResponse{Token: token}, err
}

func (u UserService) authorizeProxy(ctx context.Context, caller, who protocol.Principal) error {
	if err := who.Check(); err != nil {
		return err
	}
	const refusal = "User: %s is not allowed to impersonate %s: %s"
	switch token := u.Loop.Committed().Token(caller.IssuedID()); {
	case caller.RealUser != "":
		return protocol.ErrForbidden.Errorf(refusal, caller.Name, who.Name, caller.RealUser+" is acting as that user")
	case protocol.IsSession(caller.TokenID):
		return protocol.ErrForbidden.Errorf(refusal, caller.Name, who.Name, "a session of the console cannot")
	case caller.SignInMethod() == protocol.OIDC: // It may be older than the rule.
		return protocol.ErrForbidden.Errorf(refusal, caller.Name, who.Name, "a sign-in with OpenID Connect cannot")
	case token != nil && token.Delegation != nil: // It is handed to containers.
		return protocol.ErrForbidden.Errorf(refusal, caller.Name, who.Name, "a delegation token cannot")
	}
	return u.checkProxied(ctx, who)
}

// checkProxied holds a proxied caller to the rules. A Hadoop token that it bought is meant for other hosts.
func (u UserService) checkProxied(ctx context.Context, who protocol.Principal) error {
	proxied, directly := who.Proxied()
	if !proxied {
		return nil
	}
	rules := u.Directory.Rules()
	if err := rules.CheckProxy(ctx, who); err != nil || !directly {
		return err
	}
	return rules.CheckProxyHost(ctx, who)
}
