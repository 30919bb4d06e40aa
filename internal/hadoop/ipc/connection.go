package ipc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/internal/membudget"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// MaxFrameBytes is for those who have proved a token, and maxAnonymousBytes for all others.
	MaxFrameBytes     = 4 << 20
	maxAnonymousBytes = 16 << 10
	// maxLongFrameBytes is for the Server's LongMethod.
	maxLongFrameBytes = 64 << 20
	// maxOpenCalls bounds those of one connection. Its further frames are not read meanwhile.
	maxOpenCalls = 16

	// A client pings once a minute while it waits, and hangs up after 10 s without a call.
	idleTimeout = 3 * time.Minute
	// anonymousTimeout is the whole life of a connection that proves no token.
	anonymousTimeout = 30 * time.Second
	writeTimeout     = 30 * time.Second

	// These bound what is read and dropped after a fatal reply.
	lingerTimeout  = 2 * time.Second
	maxLingerBytes = MaxFrameBytes
)

type connection struct {
	*Server
	conn   *membudget.Conn
	stream stream
	// accepted is the server's levels as they were when the connection came.
	accepted Protection
	caller   Caller
	// user is whom the connection and its calls count against.
	user string
	// callID is that of the last frame, which a fatal reply answers.
	callID int32

	writing sync.Mutex
}

// ServeConn answers one connection until either side ends it.
func (s *Server) ServeConn(ctx context.Context, accepted net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn := s.connections.Add(accepted)
	context.AfterFunc(ctx, func() { conn.Close() })
	c := &connection{
		Server: s, conn: conn, accepted: AnyProtection, callID: -1,
		stream: stream{in: bufio.NewReader(conn), out: conn, saslHeader: succeeded(SASLCallID)},
		caller: Caller{Local: conn.LocalAddr(), Remote: conn.RemoteAddr()},
	}
	if s.Protection != nil {
		c.accepted = s.Protection().orAny()
	}
	err := errors.WithStack(conn.SetReadDeadline(time.Now().Add(anonymousTimeout)))
	if err == nil {
		err = c.greet(ctx)
	}
	if err == nil {
		c.assign()
		err = c.serveCalls(ctx)
	}
	// Any other error is the connection's own, so there is nobody to tell.
	if code := protocol.Code(""); errors.As(err, &code) {
		c.refuse(code, err)
	}
}

// refuse sends the last reply, and gives the client time to read it. To close a socket with unread bytes would
// reset it, and Hadoop's clients answer a reset by trying again.
func (c *connection) refuse(code protocol.Code, refusal error) {
	header := c.failed(c.callID, ReplyHeader_FATAL, refusal)
	header.Detail = ReplyHeader_FATAL_INVALID_RPC_HEADER
	if code != protocol.ErrInvalid && code != protocol.ErrOverLimit {
		header.Detail = ReplyHeader_FATAL_UNAUTHORIZED
	}
	tcp, isTCP := c.conn.Conn.(*net.TCPConn)
	if c.send(nil, header) != nil || !isTCP {
		return
	}
	if tcp.CloseWrite() == nil && tcp.SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		_, _ = io.CopyN(io.Discard, tcp, maxLingerBytes)
	}
}

func (c *connection) greet(ctx context.Context) error {
	var opening [7]byte
	if _, err := io.ReadFull(c.stream.in, opening[:]); err != nil {
		return errors.WithStack(err)
	}
	switch {
	case string(opening[:4]) != Magic || opening[4] != Version:
		return protocol.ErrInvalid.Errorf("this port speaks Hadoop IPC version %d, and nothing else", Version)
	case opening[6] == WithSASL:
		if err := c.authenticate(ctx); err != nil {
			return err
		}
	}
	var context ConnectionContext
	if err := c.expect(ContextCallID, maxAnonymousBytes, &context); err != nil {
		return err
	}
	c.caller.Protocol = context.Protocol
	c.caller.Claimed, c.caller.ClaimedReal = context.User.GetName(), context.User.GetRealUser()
	return c.identify(ctx)
}

// identify settles who the calls are from, before any is read.
func (c *connection) identify(ctx context.Context) (err error) {
	if err := c.checkProtection(); err != nil {
		return c.noted(err)
	}
	if c.caller.Method != ByToken && c.SignIn != nil {
		c.caller.Principal, err = c.SignIn(ctx, c.caller)
		if err != nil || c.caller.Name == "" {
			return err
		}
		if err := c.holdToken(ctx); err != nil {
			return c.noted(err)
		}
	}
	if c.caller.Name == "" || c.ActFor == nil {
		return nil
	}
	effective, err := c.ActFor(ctx, c.caller)
	if err == nil {
		c.caller.Principal = effective
	}
	return err
}

// checkProtection refuses a client that has proved nothing, and so can protect nothing, where that is required.
func (c *connection) checkProtection() error {
	caller := c.caller
	if caller.Method != Simple || c.accepted&Authentication != 0 || slices.Contains(c.InClear, caller.Protocol) {
		return nil
	}
	err := protocol.ErrUnauthenticated.Errorf("this port requires hadoop.rpc.protection=%s, and the client has shown "+
		"no token for this cluster and no Kerberos ticket, so its calls would travel in clear", c.accepted)
	if caller.ClaimedReal != "" {
		return errors.WithHint(err, ProxyHint(caller.Claimed))
	}
	return errors.WithHint(err, `Run: eval "$(bobbin hadoop-env)"`)
}

// ProxyHint is for a client that claims to act for a user and proves nothing. Hadoop gives a proxy user none of
// the real user's tokens.
func ProxyHint(user string) string {
	return fmt.Sprintf(`Without Kerberos, --proxy-user shows no token. Leave it out, and first run: `+
		`eval "$(bobbin hadoop-env --proxy-user %.64s)"`, user)
}

// noted reports a refusal. A client that hangs up is none, and nor is a standby's answer.
func (c *connection) noted(err error) error {
	code := protocol.Code("")
	if c.OnRefusal != nil && errors.As(err, &code) && code != protocol.ErrUnavailable {
		c.OnRefusal(c.caller.Principal, "hadoop-connect", errors.Wrapf(err, "from %s", c.caller.Remote))
	}
	return err
}

// holdToken closes the connection when the caller's token ends. The client connects again, and is told why.
func (c *connection) holdToken(ctx context.Context) error {
	if c.Hold == nil {
		return nil
	}
	release, err := c.Hold(ctx, c.caller.Principal, func(error) { c.conn.Close() })
	if err == nil {
		context.AfterFunc(ctx, release)
	}
	return err
}

func (c *connection) next(limit int, reserve reserver) (*FrameHeader, Frame, error) {
	header := &FrameHeader{}
	frame, err := c.stream.readFrame(limit, reserve)
	if err == nil {
		err = frame.Next(header)
		c.callID = header.GetCallId()
	}
	return header, frame, err
}

func (c *connection) expect(callID int32, limit int, message proto.Message) error {
	header, frame, err := c.next(limit, c.chargeGreeting)
	switch {
	case err != nil:
		return err
	case header.GetCallId() != callID:
		return protocol.ErrInvalid.Errorf("a frame has the call ID %d, where %d was due", header.GetCallId(), callID)
	}
	return frame.Next(message)
}

// serveCalls answers in any order, as the threads of a client share its connection.
func (c *connection) serveCalls(ctx context.Context) error {
	var calls errgroup.Group
	calls.SetLimit(maxOpenCalls)
	for {
		claim := c.budget.Claim(c.user, c.conn.Cut)
		header, frame, err := c.nextCall(ctx, claim)
		switch {
		case err != nil:
			claim.Release()
			return errors.CombineErrors(err, calls.Wait())
		case header.GetCallId() == PingCallID:
			claim.Release()
		case len(frame) > MaxFrameBytes:
			// A connection holds one long frame at a time.
			if err := c.answer(ctx, claim, header, frame); err != nil {
				return errors.CombineErrors(err, calls.Wait())
			}
		default:
			calls.Go(func() error { return c.answer(ctx, claim, header, frame) })
		}
	}
}

func (c *connection) answer(ctx context.Context, claim *membudget.Claim, request *FrameHeader, frame Frame) error {
	defer claim.Release()
	response, err := c.dispatch(ctx, c.caller, &frame)
	switch {
	case ctx.Err() != nil:
		return nil // The client finds the connection closed, and repeats the call elsewhere.
	case err != nil:
		header := c.failed(request.GetCallId(), ReplyHeader_ERROR, err)
		header.Detail, header.ClientId = ReplyHeader_ERROR_APPLICATION, request.ClientId
		return c.send(claim, header)
	}
	header := succeeded(request.GetCallId())
	header.ClientId = request.ClientId
	return c.send(claim, header, response)
}

func succeeded(callID int32) *ReplyHeader {
	return &ReplyHeader{CallId: new(uint32(callID)), Status: ReplyHeader_SUCCESS.Enum(), Version: Version}
}

func (c *connection) failed(callID int32, status ReplyHeader_Status, err error) *ReplyHeader {
	class, message := ExceptionOf(err)
	// An ApplicationMaster may go by the class.
	if c.WrapRefusals && c.caller.Role != protocol.RoleMaster {
		class, message = inYarnException(class, message)
	}
	return &ReplyHeader{
		CallId: new(uint32(callID)), Status: &status, Version: Version, ExceptionClass: string(class), Message: message,
	}
}

// send closes the connection if it fails, or the client would wait for ever. Only the reply to a call has a claim.
func (c *connection) send(claim *membudget.Claim, messages ...proto.Message) error {
	frame, err := EncodeFrame(messages...)
	if claim != nil {
		claim.Grow(int64(cap(frame)))
		claim.Block()
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if err == nil {
		err = c.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	}
	if err == nil {
		err = c.stream.write(frame)
	}
	if err != nil {
		c.conn.Close()
	}
	return errors.WithStack(err)
}
