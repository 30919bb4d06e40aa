package natsserver

import (
	"context"
	"crypto/subtle"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/bobbin-rm/bobbin/controlplane/front/tokenguard"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// authenticator checks a connection's credential, confines it to its holder's subjects, and cuts it
// when its token ends.
type authenticator struct {
	keys    *auth.Keys
	tokens  *tokenguard.Guard
	refused func(caller protocol.Principal, method string, refusal error)
	server  *server.Server
	counted connections
	// inquiries are counted apart, so that a token that has ended takes no room from its holder's others.
	inquiries connections
	// systemToken lets the replica itself into NATS's system account. It never leaves the process.
	systemToken string

	mu sync.Mutex
	// clients are by ID. NATS does not say when a client leaves, so sweep looks.
	clients map[uint64]admitted
	// inquirers are the holders of proxy tokens who have come to ask why they were refused, with their addresses.
	inquirers map[uint64]protocol.Principal
}

// admitted is a connection that was let in.
type admitted struct {
	tokenID, name string
	// user and credential are set for a person who can be given a new one in a rotation.
	user, credential string
	from             net.Addr
	release          func()
	// missed counts the sweeps that have found it closed.
	missed int
}

// A connection is remembered for a few sweeps after it has closed, so that one who sends a request and leaves is found.
const (
	sweepEvery = time.Second
	maxMissed  = 2
)

func (a *authenticator) Check(client server.ClientAuthentication) bool {
	if subtle.ConstantTimeCompare([]byte(client.GetOpts().Token), []byte(a.systemToken)) == 1 {
		client.RegisterUser(&server.User{Username: "bus", Account: a.server.SystemAccount()})
		return true
	}
	retirement := a.keys.Retirement()
	who, err := a.keys.Verifier().Verify(client.GetOpts().Token)
	if err == nil && client.GetOpts().Name == rpc.InquiryName {
		return a.admitInquiry(client, who)
	}
	if err == nil {
		err = a.counted.admit(who, client.GetID(), a.isOpen)
	}
	if err == nil {
		err = a.hold(client, who)
	}
	if err == nil && retirement.Err() != nil { // The hold may have begun too late to be cut.
		_, err = a.keys.Verifier().Verify(client.GetOpts().Token)
	}
	if err != nil {
		if client.GetOpts().Name != rpc.InquiryName {
			address := fmt.Sprint(client.RemoteAddress())
			a.refused(who.From(address), "connect", errors.Wrapf(err, "from %s", address))
		}
		return false
	}
	permissions := allowing(rpc.Permissions(who))
	if who.Role == protocol.RoleNode {
		permissions.Response = &server.ResponsePermission{MaxMsgs: 1, Expires: time.Minute}
	}
	client.RegisterUser(&server.User{Username: who.Name, Permissions: permissions})
	return true
}

func (a *authenticator) isOpen(id uint64) bool { return a.server.GetClient(id) != nil }

func allowing(publish, subscribe []string) *server.Permissions {
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: publish},
		Subscribe: &server.SubjectPermission{Allow: subscribe},
	}
}

func (a *authenticator) hold(client server.ClientAuthentication, who protocol.Principal) error {
	if _, remote := client.RemoteAddress().(*net.TCPAddr); !remote && who.Role == protocol.RoleReplica {
		return nil // The replica's own connection outlasts its keys.
	}
	id := client.GetID()
	who = who.From(fmt.Sprint(client.RemoteAddress()))
	// It fails only if the client has gone already.
	release, err := a.tokens.Hold(context.Background(), who, func(error) { _ = a.server.DisconnectClientByID(id) })
	if err != nil {
		return err
	}
	entry := admitted{
		tokenID: who.TokenID, name: client.GetOpts().Name, from: client.RemoteAddress(), release: release,
	}
	if who.Role.IsPerson() && who.IssuedID() != "" {
		entry.user, entry.credential = who.Name, client.GetOpts().Token
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if earlier, ok := a.clients[id]; ok { // A client may send CONNECT again.
		earlier.release()
	}
	a.clients[id] = entry
	return nil
}

func (a *authenticator) admittedClients() map[uint64]admitted {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.clients)
}

func (a *authenticator) sweep() {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.inquirers, func(id uint64, _ protocol.Principal) bool { return !a.isOpen(id) })
	for id, held := range a.clients {
		switch {
		case a.isOpen(id):
		case held.missed < maxMissed:
			held.missed++
			a.clients[id] = held
		default:
			held.release()
			delete(a.clients, id)
		}
	}
}

func (a *authenticator) find(
	_ context.Context, _ protocol.Principal, request *protocol.FindConnectionsRequest,
) (*protocol.FindConnectionsResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	candidates := a.clients
	if id := request.ClientId; id != 0 {
		candidates = map[uint64]admitted{id: a.clients[id]}
	}
	response := &protocol.FindConnectionsResponse{}
	for id, held := range candidates {
		from, remote := held.from.(*net.TCPAddr)
		if remote && a.matches(id, held, request) {
			response.Addresses = append(response.Addresses, from.IP.String())
		}
	}
	return response, nil
}

func (a *authenticator) matches(id uint64, held admitted, request *protocol.FindConnectionsRequest) bool {
	switch {
	case held.tokenID != request.TokenId:
		return false
	case request.AnyName:
		return true
	}
	return held.name == request.Name && (request.ClientId != 0 || a.isOpen(id))
}
