package rpc

import (
	"cmp"
	"context"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/protocol"
)

// Timeouts are only a backstop: a new leader or server ends a try at once.
// They grow, so that a slow responder is not buried under repeats.
const (
	firstTryTimeout = 2 * time.Second
	lastTryTimeout  = 16 * time.Second
	firstRetryPause = 10 * time.Millisecond
	lastRetryPause  = 250 * time.Millisecond
	// serverlessPause is for a connection that is between servers. Reaching one ends it.
	serverlessPause = time.Second
)

// Method is one kind of request, with its response and the roles that may send it.
type Method[Request, Response proto.Message] struct {
	Service string
	Name    string
	// Roles is nil for a method that any credential may call.
	Roles []protocol.Role
}

// Call sends the request to the leader, and repeats it until it is answered or
// ctx ends. Past a deadline the error is ErrUnavailable, and the request may
// still take effect.
func (m Method[Request, Response]) Call(ctx context.Context, conn *Conn, request Request) (Response, error) {
	return m.CallOn(ctx, conn, leaderInstance, request)
}

// CallOn is Call for the methods of one node or replica, named by its ID.
func (m Method[Request, Response]) CallOn(
	ctx context.Context, conn *Conn, instance string, request Request,
) (Response, error) {
	response := newMessage[Response]()
	data, err := encodeRequest(request)
	if err != nil {
		return response, err
	}
	var wait time.Duration
	if waiting, ok := any(request).(interface{ GetWaitMs() int64 }); ok {
		wait = time.Duration(waiting.GetWaitMs()) * time.Millisecond
	}
	body, err := conn.carry(ctx, Call{Service: m.Service, Instance: instance, Method: m.Name, Data: data, Wait: wait})
	if errors.Is(err, errSilence) {
		err = m.unanswered(instance)
	}
	if err != nil {
		return response, err
	}
	return response, errors.Wrapf(proto.Unmarshal(body, response), "decode the reply to %s", m.Name)
}

// Notify sends the request once, and does not wait for the reply.
func (m Method[Request, Response]) Notify(conn *Conn, instance string, request Request) error {
	data, err := encodeRequest(request)
	if err != nil {
		return err
	}
	to := subject(m.Service, SubjectToken(instance), conn.sender, m.Name)
	return errors.WithStack(conn.nats.PublishRequest(to, conn.nats.NewInbox(), data))
}

func (m Method[Request, Response]) unanswered(instance string) error {
	if m.Service != ServiceLeader {
		return protocol.ErrUnavailable.Errorf("%s did not answer %s", instance, m.Name)
	}
	err := protocol.ErrUnavailable.Errorf("no leader answered in time: the cluster has no quorum, or is overloaded")
	return errors.WithHint(err, "Most replicas must run and reach each other; `bobbin cluster status` shows which do.")
}

func newMessage[M proto.Message]() M {
	var none M
	return none.ProtoReflect().New().Interface().(M)
}

func encodeRequest(request proto.Message) ([]byte, error) {
	data, err := proto.Marshal(request)
	if err != nil {
		return nil, protocol.ErrInvalid.Errorf("the request cannot be encoded: %v", err)
	}
	if len(data) > protocol.MaxMessageBytes {
		return nil, protocol.ErrOverLimit.Errorf("the request takes %d bytes; the limit is %d",
			len(data), protocol.MaxMessageBytes)
	}
	return data, nil
}

// Call is an encoded request, and where it is bound.
type Call struct {
	Service, Instance, Method string
	Data                      []byte
	// Wait is how long the responder may hold it.
	Wait time.Duration
}

// Carrier repeats a call until it is answered, and returns the encoded response.
type Carrier func(context.Context, Call) ([]byte, error)

// Over returns a connection whose calls go by a carrier instead of NATS. It can do nothing but make calls.
func Over(self protocol.Principal, carrier Carrier) *Conn {
	return &Conn{session: &session{self: self, carrier: carrier, book: newAddressBook(protocol.Config{})}}
}

func (c *Conn) carry(ctx context.Context, call Call) ([]byte, error) {
	if c.carrier != nil {
		return c.carrier(ctx, call)
	}
	return c.request(ctx, call)
}

var errSilence = errors.New("no answer")

// request repeats tries. At a deadline it returns the last reason that a responder gave, if any.
func (c *Conn) request(ctx context.Context, call Call) ([]byte, error) {
	timeout, backoff := firstTryTimeout, firstRetryPause
	reason := errSilence
	for {
		route := c.currentRoute()
		reply, err := c.try(ctx, call, call.Wait+timeout+c.spread.extraWait())
		c.checkServer(call.Service, err)
		switch {
		case errors.Is(err, nats.ErrConnectionClosed):
			return nil, c.whyClosed(err)
		case errors.Is(err, context.DeadlineExceeded):
			timeout = min(2*timeout, lastTryTimeout)
		case errors.Is(err, context.Canceled):
			backoff = 0
		case errors.Is(err, nats.ErrReconnectBufExceeded):
			reason, backoff = errSilence, serverlessPause
		case err != nil:
			reason = errSilence
		case reply.Failure.GetCode() == string(protocol.ErrUnavailable):
			reason = reply.Failure.Err()
		default:
			return reply.Body, reply.Failure.Err()
		}
		if ctx.Err() != nil || !pauseOn(ctx, route, backoff) {
			if errors.Is(ctx.Err(), context.Canceled) {
				return nil, errors.WithStack(ctx.Err())
			}
			return nil, reason
		}
		backoff = min(max(2*backoff, firstRetryPause), lastRetryPause)
	}
}

// pauseOn is a pause that the end of a route cuts short, as a new leader or server is what a caller waits for.
func pauseOn(ctx, route context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-route.Done():
	case <-time.After(duration):
	}
	return true
}

// try uses NATS unless the call is for the leader, and this connection serves as that.
func (c *Conn) try(ctx context.Context, call Call, timeout time.Duration) (*protocol.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(c.currentRoute(), cancel)()
	if leader := c.leader.Load(); call.Service == ServiceLeader && leader != nil && leader.ctx.Err() == nil {
		return leader.call(ctx, origin{sender: cmp.Or(c.behalf, c.sender), address: c.address}, call.Method, call.Data)
	}
	to := subject(call.Service, SubjectToken(call.Instance), c.sender, call.Method)
	request := &nats.Msg{Subject: to, Data: call.Data, Header: c.header()}
	message, err := c.nats.RequestMsgWithContext(ctx, request)
	if errors.Is(err, nats.ErrMaxPayload) { // The header took it past the limit.
		err = protocol.ErrOverLimit.Errorf("the request takes %d bytes, which is too near the limit", len(call.Data))
		return replyOf(nil, err), nil
	}
	if err != nil {
		return nil, err
	}
	reply := &protocol.Reply{}
	return reply, proto.Unmarshal(message.Data, reply)
}

// header says whose a request is and where it comes from, as far as its subject does not.
func (c *Conn) header() nats.Header {
	switch {
	case c.behalf != "" && c.address != "":
		return nats.Header{behalfHeader: {c.behalf}, addressHeader: {c.address}}
	case c.behalf != "":
		return nats.Header{behalfHeader: {c.behalf}}
	case c.name != "" && c.nats.HeadersSupported():
		id, _ := c.nats.GetClientID() // It fails only between servers, and so does the request.
		return nats.Header{connectionHeader: {Connection{c.name, id, c.nats.ConnectedServerName()}.String()}}
	}
	return nil
}
