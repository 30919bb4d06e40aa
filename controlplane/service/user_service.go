package service

import (
	"context"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/placement"
	"github.com/bobbin-rm/bobbin/controlplane/users"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// UserService signs people in, lets gateways act for them, and says what role and groups each has now.
// Its lookups happen on the request's own goroutine, never in the loop.
type UserService struct {
	TokenService
	Directory *users.Directory
	Host      *hostconf.Host
}

// Identify refuses a caller whose token has ended, and gives a person the role and groups that they have now.
func (u UserService) Identify(ctx context.Context, who protocol.Principal, method string) (protocol.Principal, error) {
	if err := u.Admit(ctx, who); err != nil || !who.Role.IsPerson() {
		return who, err
	}
	who, err := u.withRole(ctx, who)
	if err != nil || method == rpc.CheckToken.Name { // A front end's check needs no more, and cannot wait.
		return who, err
	}
	if err := u.checkProxied(ctx, who); err != nil {
		return who, err
	}
	// ACLs only grant, so without groups a caller can do less, but nothing wrong. A mapping would pick the wrong queue.
	needsGroups := method == rpc.SubmitApp.Name && placement.UsesGroups(u.Loop.Committed())
	if !needsGroups && !access.BoundByACLs(who) {
		return who, nil
	}
	if who.MappedGroups, err = u.groupsOf(ctx, who); err != nil {
		who.GroupsFailure = err.Error()
	}
	if needsGroups {
		return who, err
	}
	return who, nil
}

// groupsOf returns those that the principal's credential does not carry. With an error it returns the known ones.
func (u UserService) groupsOf(ctx context.Context, who protocol.Principal) ([]string, error) {
	mapping, token := u.Directory.Rules().Groups, u.Loop.Committed().Token(who.IssuedID())
	switch {
	case who.RealUser != "", token != nil && token.Delegation != nil && boughtBySignIn(token):
		return mapping.Of(ctx, who.Name)
	case token != nil && token.SignIn != nil:
		mapped, err := mapping.Of(ctx, who.Name)
		return slices.Concat(token.Groups, mapped), err
	}
	return mapping.OfTokenHolder(ctx, who.Name)
}

func boughtBySignIn(token *projections.Token) bool {
	return protocol.Principal{TokenID: token.Delegation.ParentId}.SignInMethod() != ""
}

// withRole corrects the role of one who has signed in, and logs a change for those who must do without a leader.
// While their groups cannot be looked up, it is the role that they have without them.
func (u UserService) withRole(ctx context.Context, who protocol.Principal) (protocol.Principal, error) {
	if who.SignInMethod() == "" || who.RealUser != "" {
		return who, nil
	}
	token := u.Loop.Committed().Token(who.IssuedID())
	if token == nil {
		return who, protocol.TokenExpired(who)
	}
	role, err := u.Directory.Rules().LookUpRole(ctx, who.Name, token.Groups)
	who.Role = role
	if err != nil {
		who.GroupsFailure = err.Error()
	}
	if string(role) == token.Role {
		return who, nil
	}
	_, err = u.Loop.Do(ctx, func(b *decide.Batch) error { return b.ChangeRole(token.ID, role) })
	return who, err
}

// SignIn makes the token of a proof that a replica has checked work.
func (u UserService) SignIn(
	ctx context.Context, _ protocol.Principal, proof *protocol.SignInRequest,
) (*protocol.SignInResponse, error) {
	who, err := u.describeProof(ctx, proof)
	if state := u.Loop.Committed(); err == nil && !access.Covers(state, state.Token(who.TokenID), proof) {
		_, err = u.Loop.Do(ctx, func(b *decide.Batch) error { return b.SignIn(proof, who.Role) })
	}
	return &protocol.SignInResponse{Role: string(who.Role)}, protocol.RefusedAs(who, err)
}

func (u UserService) describeProof(ctx context.Context, proof *protocol.SignInRequest) (protocol.Principal, error) {
	who := proof.Principal()
	if who.SignInMethod() != proof.Method || len(proof.Id) == 0 {
		return who, protocol.ErrInvalid.Errorf("a proof needs an ID, and the method kerberos or oidc")
	}
	if err := who.Check(); err != nil {
		return who, err
	}
	// Whoever reads the mail of livy@example.com must not be livy.
	if proof.Method == protocol.OIDC && u.Directory.Rules().IsProxyUser(who.Name) {
		err := protocol.ErrForbidden.Errorf("%s may not sign in: that is the name of a proxy user", who.Name)
		return who, errors.WithHint(err, "A gateway uses Kerberos, or a token from `bobbin token create`.")
	}
	proof.Groups = protocol.UsableGroups(proof.Groups)
	who.Role, _ = u.Directory.Rules().LookUpRole(ctx, who.Name, proof.Groups) // Each call looks again.
	return who, nil
}

// CheckProof tells a node about someone who has shown it a proof. It issues nothing: a node's word must buy no token.
func (u UserService) CheckProof(
	ctx context.Context, _ protocol.Principal, proof *protocol.SignInRequest,
) (*protocol.CheckTokenResponse, error) {
	who, err := u.describeProof(ctx, proof)
	if err != nil {
		return nil, err
	}
	state := u.Loop.Committed()
	if token := state.Token(who.TokenID); token != nil && token.Revoked {
		return nil, protocol.TokenRevoked(who)
	}
	groups, _ := u.Directory.Rules().Groups.Of(ctx, who.Name) // Without them the caller sees less.
	return &protocol.CheckTokenResponse{
		Seq: state.Seq, LeftMs: proof.EndsMs - state.Now.WallMs, Role: string(who.Role), MappedGroups: groups,
	}, nil
}

// CheckToken adds the holder's role, and for a node their groups, to the word that a token holds.
func (u UserService) CheckToken(
	ctx context.Context, who protocol.Principal, request *protocol.CheckTokenRequest,
) (*protocol.CheckTokenResponse, error) {
	response, err := u.TokenService.CheckToken(ctx, who, request)
	if err == nil && request.Token != "" {
		who, err = u.Keys.Verifier().Verify(request.Token)
		if err == nil {
			who, err = u.Identify(ctx, who.From(request.Address), rpc.ListLogs.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	response.Role, response.MappedGroups = string(who.Role), who.MappedGroups
	if proxied, _ := who.Proxied(); proxied && response.Report != nil { // The listed token is the real user's.
		response.Report.User, response.Report.Role, response.Report.Groups = who.Name, string(who.Role), nil
	}
	return response, nil
}

// GetGroups says which groups the cluster finds for a user.
func (u UserService) GetGroups(
	ctx context.Context, caller protocol.Principal, request *protocol.GetGroupsRequest,
) (_ *protocol.GetGroupsResponse, err error) {
	who := caller
	switch {
	case request.User == "" || request.User == caller.Name:
		who.MappedGroups, err = u.groupsOf(ctx, who)
	case access.BoundByACLs(caller):
		err = protocol.ErrForbidden.Errorf("permission denied: %s may not see the groups of %.100q",
			caller.Name, request.User)
		err = errors.WithHint(err, "Only auditors and admins see those of others.")
	default:
		who = protocol.Principal{Role: protocol.RoleUser, Name: request.User}
		err = who.Check()
		if err == nil {
			who.MappedGroups, err = u.Directory.Rules().Groups.Of(ctx, who.Name)
		}
	}
	return &protocol.GetGroupsResponse{User: who.Name, Groups: protocol.UsableGroups(who.AllGroups())}, err
}
