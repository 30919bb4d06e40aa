// Package hadoopipc lets stock Hadoop clients, and Spark with them, use the ResourceManager.
//
// It only translates. Each call becomes calls of the leader's services, made within this
// process on the caller's behalf, so it holds no rule and no state, and any replica can take over.
package hadoopipc

import (
	"context"
	"log/slog"
	"net"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/front/tokenguard"
	"github.com/bobbin-rm/bobbin/controlplane/store/bootstrap"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Config is what a replica gives its Hadoop port.
type Config struct {
	Replica  bootstrap.Replica
	Keys     *auth.Keys
	Tokens   *tokenguard.Guard
	Settings *settings.Values
	// Kerberos is nil unless the replica takes tickets.
	Kerberos *kerberos.Acceptor
	// Conn is the replica's own connection.
	Conn *rpc.Conn
	// Active reports whether the replica leads and serves. Its State is then no older than any reply.
	Active  func() bool
	State   func() *projections.State
	Refused func(caller protocol.Principal, method string, refusal error)
	// UsedToken, if set, is told of each call that a person makes with a Hadoop token.
	UsedToken func(user string, identifier []byte)
	Logger    *slog.Logger
}

type server struct {
	Config
	ipc *ipc.Server
	// rules is nil without Kerberos.
	rules *kerberos.Rules
}

// Start serves until stop is called, if the settings give this replica an address.
func Start(ctx context.Context, config Config) (stop func(), err error) {
	address, err := config.Replica.Self().HadoopAddress(config.Settings)
	if err != nil || address == "" {
		return func() {}, err
	}
	host, _, _ := net.SplitHostPort(address)
	protection := ipc.ProtectionAt(host, settings.HadoopProtection.Get(config.Settings))
	s := &server{Config: config}
	if config.Kerberos != nil {
		if s.rules, err = kerberos.RulesOf(config.Settings); err != nil {
			return nil, err
		}
	}
	s.ipc = &ipc.Server{
		Protection: func() ipc.Protection { return protection },
		// rmadmin can carry no token.
		InClear:  []string{yarn.AdminProtocol, yarn.HAProtocol},
		Acceptor: config.Kerberos, SignIn: s.signIn, ActFor: s.actFor,
		Verify:    s.verify,
		Hold:      config.Tokens.Hold,
		OnRefusal: config.Refused, Logger: config.Logger,
		WrapRefusals: true,
		// Its diagnostics are cut. To refuse them would lose the application's result.
		LongMethod: "finishApplicationMaster",
		Listings: []string{
			"getApplications", "getContainers", "getClusterNodes", "getClusterNodeLabels", "getQueueInfo", "getQueueUserAcls",
			"getNodeToLabels", "getLabelsToNodes", "checkForDecommissioningNodes",
		},
		UserOf: config.userOf,
	}
	s.serveApps()
	s.serveCluster()
	s.serveFeaturesOff()
	s.serveDelegationTokens()
	s.serveAMs()
	s.serveAdmins()
	return s.ipc.Start(ctx, address)
}

func (s *server) verify(identifier []byte) ([]byte, protocol.Principal, error) {
	return yarn.Verify(s.Keys.TokenKey(), identifier)
}

// userOf counts an ApplicationMaster as its application's owner, who could otherwise start many for more room.
func (c Config) userOf(holder protocol.Principal) string {
	if id, ok := events.AppOfAttempt(holder.Name); ok && holder.Role == protocol.RoleMaster {
		if app := c.State().App(id); app != nil {
			return app.User
		}
	}
	return holder.Name
}

// session is one call's caller, with a client that acts for them.
type session struct {
	*server
	*client.Client
	who    protocol.Principal
	caller ipc.Caller
}

// handle serves a call on the active replica, to a caller who has proved who they are.
func handle[Request, Response proto.Message](
	s *server, protocolName, method string, handler func(session, context.Context, Request) (Response, error),
) {
	ipc.Handle(s.ipc, protocolName, method, func(
		ctx context.Context, caller ipc.Caller, request Request,
	) (none Response, err error) {
		// This comes first, as a refusal would keep rmadmin from going on to the leader's loopback.
		if !s.Active() {
			return none, s.standby()
		}
		who, err := s.identify(ctx, caller, protocolName)
		if err != nil {
			s.Refused(protocol.Principal{}, method, errors.Wrapf(err, "from %s", caller.Remote))
			return none, err
		}
		if s.UsedToken != nil && caller.Method == ipc.ByToken && who.Role.IsPerson() {
			s.UsedToken(who.Name, caller.Identifier)
		}
		return handler(session{s, client.On(s.Conn.For(who)), who, caller}, ctx, request)
	})
}

// ask is for the methods that the SDK does not wrap.
func ask[Request, Response proto.Message](
	ctx context.Context, s session, method rpc.Method[Request, Response], request Request,
) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, client.Patience)
	defer cancel()
	return method.Call(ctx, s.Conn(), request)
}

func mapped[From, To any](all []From, convert func(From) To) (converted []To) {
	for _, one := range all {
		converted = append(converted, convert(one))
	}
	return converted
}
