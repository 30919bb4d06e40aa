// Package execserver holds the sessions of `bobbin container exec` on a node.
//
// Opening a session runs nothing. The leader logs its ID, which only the node could know, before it tells the user,
// and the user's first read starts the command. So no command runs unlogged, and no repeat of a call runs one twice.
// Every byte has an offset and is kept until it is acknowledged, so calls can be repeated through any leader.
package execserver

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Runner is what a session needs of an executor.Process.
type Runner interface {
	Run(context.Context, executor.Command) (exitCode int32, err error)
}

// Config is what a server needs.
type Config struct {
	Node events.NodeID
	// Find returns the running container that a token names.
	Find func(token []byte) (Runner, error)
	// Expiry ends a session whose client is silent.
	Expiry time.Duration
}

// Server is safe for concurrent use.
type Server struct {
	config Config

	mu       sync.Mutex
	sessions map[string]*lease
}

// lease is a session, and who holds it until when.
type lease struct {
	*session
	user, role string
	expiry     *time.Timer
}

// New returns a server with no sessions. Their commands end with their containers, or when the agent lets go of those.
func New(config Config) *Server { return &Server{config: config, sessions: map[string]*lease{}} }

// Serve has the rpc server answer open, read and write.
func (s *Server) Serve(server *rpc.Server) {
	rpc.OpenNodeExec.Handle(server, s.Open)
	rpc.ReadNodeExec.Handle(server, s.Read)
	rpc.WriteNodeExec.Handle(server, s.Write)
}

// Open returns a new session, or the one that the same request has opened before.
func (s *Server) Open(
	_ context.Context, _ protocol.Principal, request *protocol.NodeExecRequest,
) (*protocol.ExecSession, error) {
	if request.Open == nil {
		return nil, protocol.ErrInvalid.Errorf("the request has no command")
	}
	container, err := s.config.Find(request.Token)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	open := 0
	for id, held := range s.sessions {
		if held.isFor(request) && request.Open.Nonce != "" && proto.Equal(held.request, request.Open) {
			return &protocol.ExecSession{Node: s.config.Node, Id: id}, nil
		}
		if held.user == request.User {
			open++
		}
	}
	if open >= protocol.MaxExecSessions {
		err := protocol.ErrOverLimit.Errorf("%s has %d commands open on %s, which is the limit",
			request.User, open, s.config.Node)
		return nil, errors.WithHint(err, "End one of them first.")
	}
	id := rand.Text()
	s.sessions[id] = &lease{
		session: newSession(container, request.Open), user: request.User, role: request.Role,
		expiry: time.AfterFunc(s.config.Expiry, func() { s.close(id) }),
	}
	return &protocol.ExecSession{Node: s.config.Node, Id: id}, nil
}

func (l *lease) isFor(request *protocol.NodeExecRequest) bool {
	return l.user == request.User && l.role == request.Role
}

// Read starts the command if need be, and returns its output from the offsets on.
func (s *Server) Read(
	ctx context.Context, _ protocol.Principal, request *protocol.NodeExecRequest,
) (*protocol.ReadExecResponse, error) {
	held, err := s.renew(request, request.Read.GetSession())
	if err != nil {
		return nil, err
	}
	return held.read(ctx, request.Read)
}

// Write takes input and the terminal's size, or closes the session.
func (s *Server) Write(
	ctx context.Context, _ protocol.Principal, request *protocol.NodeExecRequest,
) (*protocol.WriteExecResponse, error) {
	held, err := s.renew(request, request.Write.GetSession())
	if err != nil {
		return nil, err
	}
	if request.Write.Close {
		s.close(request.Write.Session.Id)
		return &protocol.WriteExecResponse{}, nil
	}
	return held.write(ctx, request.Write)
}

// renew takes another user's session for one that does not exist.
func (s *Server) renew(request *protocol.NodeExecRequest, name *protocol.ExecSession) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.sessions[name.GetId()]
	if held == nil || !held.isFor(request) {
		return nil, protocol.ErrNotFound.Errorf("the session has ended, and its command was killed: "+
			"the agent of %s restarted, or heard nothing from this client for %v", s.config.Node, s.config.Expiry)
	}
	held.expiry.Reset(s.config.Expiry)
	return held.session, nil
}

func (s *Server) close(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.sessions[id]; held != nil {
		held.expiry.Stop()
		held.cancel()
		delete(s.sessions, id)
	}
}
