package ipc

import (
	"context"
	"log/slog"
	"net"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/internal/membudget"
	"github.com/bobbin-rm/bobbin/protocol"
)

const acceptPause = 100 * time.Millisecond

// Method is how a caller has proved who it is.
type Method int

// The methods.
const (
	// Simple proves nothing.
	Simple Method = iota
	ByToken
	ByKerberos
)

// Caller is who is at the other end of a connection.
type Caller struct {
	// Principal is whom its calls are from, or zero if that is not known.
	protocol.Principal
	Method Method
	// Identifier is that of the token that it has shown, or nil.
	Identifier []byte
	// Ticket is what Kerberos has proved, or nil.
	Ticket *kerberos.Context
	// Claimed is the name that it gave without proof, and ClaimedReal who it said acts for that user.
	Claimed, ClaimedReal string
	// Protocol is the one that it said it would call.
	Protocol      string
	Local, Remote net.Addr
}

// Server answers calls. Set its fields and add its methods, then Start it.
type Server struct {
	// Protection, if set, returns the levels that a new connection may choose from. Otherwise it may choose any.
	Protection func() Protection
	// InClear are the protocols that a client may open with no SASL at every level, as no call of theirs holds a job.
	InClear []string
	// Acceptor, if set, takes Kerberos tickets.
	Acceptor *kerberos.Acceptor
	// SignIn, if set, names a caller who has shown no token, or returns zero.
	SignIn func(ctx context.Context, caller Caller) (protocol.Principal, error)
	// ActFor, if set, returns whom the calls of a named caller are from: that caller, or a user that it may act for.
	ActFor func(ctx context.Context, caller Caller) (protocol.Principal, error)
	// Verify returns the password and holder that a token with this identifier has, if the token is genuine.
	Verify func(identifier []byte) (password []byte, holder protocol.Principal, err error)
	// Hold, if set, refuses a genuine token that has ended. Until release, it calls cut if the token ends later.
	Hold func(ctx context.Context, holder protocol.Principal, cut func(refusal error)) (release func(), err error)
	// OnRefusal, if set, is told of each connection that is refused, other than by SignIn or ActFor.
	OnRefusal func(caller protocol.Principal, method string, refusal error)
	Logger    *slog.Logger
	// WrapRefusals sends them as YarnExceptions, which a client does not take to the next replica.
	WrapRefusals bool
	// LongMethod, if set, is the one call in which an ApplicationMaster may exceed MaxFrameBytes.
	LongMethod string
	// Listings are the methods that gather any number of records.
	Listings []string
	// UserOf, if set, says against whose part of the memory a token's holder counts. Otherwise each has its own.
	UserOf func(holder protocol.Principal) string

	budget      membudget.Budget
	connections membudget.Connections
	methods     map[methodName]func(context.Context, Caller, *Frame) (proto.Message, error)
}

type methodName struct{ protocol, method string }

// Handle has the server answer one method of a protocol, which is named by its Java class.
func Handle[Request, Response proto.Message](
	s *Server, protocolName, method string, handler func(context.Context, Caller, Request) (Response, error),
) {
	if s.methods == nil {
		s.methods = map[methodName]func(context.Context, Caller, *Frame) (proto.Message, error){}
	}
	name := methodName{protocolName, method}
	s.methods[name] = func(ctx context.Context, caller Caller, frame *Frame) (proto.Message, error) {
		var none Request
		request := none.ProtoReflect().New().Interface().(Request)
		if err := frame.Next(request); err != nil {
			return nil, err
		}
		return handler(ctx, caller, request)
	}
}

// Start listens until stop is called, which closes every connection and waits for its calls.
func (s *Server) Start(ctx context.Context, address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, errors.Wrap(err, "serve Hadoop IPC")
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case err == nil:
				running.Go(func() { s.ServeConn(ctx, conn) })
			case errors.Is(err, net.ErrClosed):
				return
			default: // Out of descriptors, for now.
				s.Logger.Warn("a Hadoop IPC connection was not accepted", "error", err)
				time.Sleep(acceptPause)
			}
		}
	})
	return func() {
		cancel()
		listener.Close()
		running.Wait()
	}, nil
}

func (s *Server) dispatch(ctx context.Context, caller Caller, frame *Frame) (_ proto.Message, err error) {
	var call CallHeader
	if err := frame.Next(&call); err != nil {
		return nil, err
	}
	if len(*frame) > MaxFrameBytes && call.Method != s.LongMethod {
		return nil, protocol.ErrOverLimit.Errorf("a call of %d bytes is over the limit of %d", len(*frame), MaxFrameBytes)
	}
	// Clients repeat a call on the next replica, which it would crash too.
	defer func() {
		if cause := recover(); cause != nil {
			s.Logger.Error("a Hadoop IPC call panicked", "method", call.Method, "cause", cause, "stack", string(debug.Stack()))
			err = protocol.ErrInternal.Errorf("%s failed; the server's log has the cause", call.Method)
		}
	}()
	handler, served := s.methods[methodName{call.Protocol, call.Method}]
	if !served {
		shortName := call.Protocol[strings.LastIndexByte(call.Protocol, '.')+1:]
		return nil, protocol.ErrInvalid.Errorf("Bobbin does not serve the call %.100s of %.100s", call.Method, shortName)
	}
	return handler(ctx, caller, frame)
}
