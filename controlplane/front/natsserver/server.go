// Package natsserver runs the NATS server inside each replica.
//
// Clients connect over TLS with a signed credential, and are held to the
// subjects of their role and name. Routes accept only replica certificates.
package natsserver

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"net/url"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bobbin-rm/bobbin/controlplane/front/tokenguard"
	"github.com/bobbin-rm/bobbin/controlplane/store/bootstrap"
	"github.com/bobbin-rm/bobbin/controlplane/store/copies"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/natsinternals"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	startTimeout = time.Minute
	// handshakeSeconds allows for every node of a cluster reconnecting at once.
	handshakeSeconds = 10
	// maxSubjectBytes has room for a subject and a reply that each name a sender with all its groups.
	maxSubjectBytes = 16 << 10
)

// Server is a replica's NATS server.
type Server struct {
	// Copies runs its JetStream.
	Copies *copies.Manager

	server        *server.Server
	replica       bootstrap.Replica
	log           *natsinternals.Log
	authenticator *authenticator
	routes        acceptedRoutes
	stopSweeping  context.CancelFunc
}

// Start returns once the server takes clients. JetStream keeps its files in dir. Bad credentials go to refused.
func Start(
	replica bootstrap.Replica, dir string, logger *slog.Logger,
	tokens *tokenguard.Guard, refused func(protocol.Principal, string, error),
) (*Server, error) {
	options, err := serverOptions(replica, dir)
	if err != nil {
		return nil, err
	}
	a := &authenticator{
		keys: replica.Keys(), tokens: tokens, refused: refused, systemToken: rand.Text(),
		clients: map[uint64]admitted{}, inquirers: map[uint64]protocol.Principal{},
	}
	options.CustomClientAuthentication = a
	s := &Server{replica: replica, authenticator: a, log: &natsinternals.Log{Logger: logger, Fatal: make(chan error, 1)}}
	options.Cluster.TLSConfig.GetConfigForClient = s.routes.note
	if s.Copies, err = copies.Open(replica, options, s.log, a.systemToken); err != nil {
		return nil, err
	}
	if s.server, err = natsinternals.NewServer(options); err != nil {
		return nil, err
	}
	a.server = s.server
	sweeping, stopSweeping := context.WithCancel(context.Background())
	s.stopSweeping = stopSweeping
	go ctxtime.Repeat(sweeping, sweepEvery, a.sweep)
	s.server.SetLogger(s.log, false, false)
	s.server.Start()
	for deadline := time.Now().Add(startTimeout); !s.server.ReadyForConnections(50 * time.Millisecond); {
		if len(s.log.Fatal) > 0 || time.Now().After(deadline) {
			s.log.Fatalf("it did not start in %s", startTimeout) // Dropped if there is a better reason.
			s.Stop()
			return nil, <-s.log.Fatal
		}
	}
	if err := s.Copies.Start(s.server); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func serverOptions(replica bootstrap.Replica, dir string) (*server.Options, error) {
	forClients, err := identity.ServerTLS(replica.Certificates())
	if err != nil {
		return nil, err
	}
	self := replica.Now().Self()
	options := &server.Options{
		ServerName: self.ID, Host: self.Host, Port: self.NATSPort, NoSigs: true,
		TLSConfig: forClients, TLSTimeout: handshakeSeconds, AuthTimeout: handshakeSeconds,
		MaxPayload: protocol.MaxMessageBytes, MaxControlLine: maxSubjectBytes,
		StoreDir: dir, DisableJetStreamBanner: true,
	}
	forRoutes, err := replica.PeerTLS()
	if err != nil {
		return nil, err
	}
	verify := forRoutes.VerifyConnection
	forRoutes.VerifyConnection = func(state tls.ConnectionState) error {
		if id := state.PeerCertificates[0].Subject.CommonName; replica.WasRemoved(id) {
			return errors.Newf("replica %s was removed", id)
		}
		return verify(state)
	}
	options.Cluster = server.ClusterOpts{
		Name: "bobbin", Host: self.Host, Port: self.RoutePort, NoAdvertise: true, PoolSize: 1,
		TLSConfig: forRoutes, TLSTimeout: handshakeSeconds, AuthTimeout: handshakeSeconds,
		// By default a frozen peer keeps its route, and holds up its senders, for a minute.
		PingInterval: time.Second, MaxPingsOut: 3,
	}
	// A replica that joins later knows of this one, and makes the route.
	members := replica.Now().Members
	for _, member := range members {
		// Listing itself would make JetStream wait for one peer too many, but it insists on some route.
		if member.ID != self.ID || len(members) == 1 {
			options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: member.Address(member.RoutePort)})
		}
	}
	return options, nil
}

// Connect returns the replica's own connection, which never leaves the process.
func (s *Server) Connect(ctx context.Context) (*rpc.Conn, error) {
	self := protocol.Principal{Role: protocol.RoleReplica, Name: s.replica.ID}
	config, err := s.replica.ClientConfig(self)
	if err != nil {
		return nil, err
	}
	return rpc.Connect(ctx, config, nats.InProcessServer(s.server), func(o *nats.Options) error {
		o.Secure, o.RootCAsCB = false, nil
		o.TokenHandler = func() string {
			credential, _ := s.authenticator.keys.Credential(self) // It was made once already.
			return credential
		}
		// The server cannot be frozen while we run, so impatience would only drop a sound connection.
		o.PingInterval, o.FlusherTimeout, o.Timeout = time.Minute, time.Minute, time.Minute
		return nil
	})
}

// FindConnections says where a credential's connections to this server come from.
func (s *Server) FindConnections(
	ctx context.Context, caller protocol.Principal, request *protocol.FindConnectionsRequest,
) (*protocol.FindConnectionsResponse, error) {
	return s.authenticator.find(ctx, caller, request)
}

// Failed delivers the reason if the server cannot go on.
func (s *Server) Failed() <-chan error { return s.log.Fatal }

// Stop closes every connection and waits for JetStream's files.
func (s *Server) Stop() {
	s.stopSweeping()
	s.server.Shutdown()
	s.server.WaitForShutdown()
	s.Copies.Wait()
}
