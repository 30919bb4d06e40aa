package natsserver

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// admitInquiry lets any genuine credential in, only to ask why it was refused.
func (a *authenticator) admitInquiry(client server.ClientAuthentication, who protocol.Principal) bool {
	client.RegisterUser(&server.User{
		Username: who.Name, Permissions: allowing(rpc.InquiryPermissions(who)),
		ConnectionDeadline: time.Now().Add(rpc.InquiryTime),
	})
	// The deadline is no bound, as each CONNECT puts it off.
	if a.inquiries.admit(who, client.GetID(), a.isOpen) != nil {
		return false
	}
	if proxied, _ := who.Proxied(); proxied {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.inquirers[client.GetID()] = who.From(fmt.Sprint(client.RemoteAddress()))
	}
	return true
}

// inquiringFrom returns the set of addresses from which a proxy token has inquiries open.
func (a *authenticator) inquiringFrom(caller protocol.Principal) map[string]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	addresses := map[string]bool{}
	for id, who := range a.inquirers {
		if who.TokenID == caller.TokenID && who.Name == caller.Name && a.isOpen(id) {
			addresses[who.Address] = true
		}
	}
	return addresses
}

// ExplainRefusal tells a caller why NATS turned it away, which NATS does not.
func (s *Server) ExplainRefusal(
	ctx context.Context, caller protocol.Principal, _ *protocol.Empty,
) (_ *protocol.Empty, err error) {
	if err := s.authenticator.tokens.Admit(ctx, caller); err != nil {
		return nil, err
	}
	// A request does not show its connection, and a copy of the token elsewhere must not make its gateway give up.
	for address := range s.authenticator.inquiringFrom(caller) {
		err = s.authenticator.tokens.CheckProxy(ctx, caller.From(address))
		if err == nil {
			break
		}
	}
	return &protocol.Empty{}, err
}
