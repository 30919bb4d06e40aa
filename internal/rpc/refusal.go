package rpc

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/nats-io/nats.go"

	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// InquiryName names a connection that has come only to ask why its credential was refused, which NATS cannot say.
	InquiryName = "why-refused"
	// InquiryTime is how long such a connection lasts.
	InquiryTime = 3 * time.Second
	// inquiryPause spaces the inquiries of a connection whose token cannot be checked for now.
	inquiryPause = time.Second
)

// ErrTokenEnded marks the error of Connect for a genuine token that has expired or was revoked.
var ErrTokenEnded = errors.New("the token has ended")

// ExplainRefusal fails as the sender's connection did, or succeeds if it would now be let in.
var ExplainRefusal = onReplica[*protocol.Empty, *protocol.Empty]("explain-refusal", nil)

// InquiryPermissions are all that a genuine credential is good for once its token has ended.
func InquiryPermissions(p protocol.Principal) (publish, subscribe []string) {
	publish = []string{subject(ServiceReplica, "*", auth.Sender(p), ExplainRefusal.Name)}
	return publish, []string{inboxPrefix(auth.Sender(p)) + "." + InquiryName + ".>"}
}

// inquire returns why the credential is refused for good, or nil if it is worth another try.
func (c *Conn) inquire(addresses string, options []nats.Option) error {
	ctx, cancel := context.WithTimeout(context.Background(), InquiryTime)
	defer cancel()
	options = append(slices.Clip(options), nats.Name(InquiryName), nats.NoReconnect(), nats.RetryOnFailedConnect(false),
		nats.CustomInboxPrefix(inboxPrefix(c.sender)+"."+InquiryName), nats.NoCallbacksAfterClientClose())
	conn, err := nats.Connect(addresses, options...)
	if errors.Is(err, nats.ErrAuthorization) {
		return c.notIssued()
	} else if err != nil {
		return nil
	}
	defer conn.Close()
	inquiry := &Conn{session: &session{nats: conn, self: c.self, sender: c.sender, route: ctx}}
	call := Call{Service: ServiceReplica, Instance: conn.ConnectedServerName(), Method: ExplainRefusal.Name}
	reply, err := inquiry.try(ctx, call, InquiryTime)
	switch {
	case err != nil:
	case reply.Failure.GetCode() == string(protocol.ErrUnauthenticated):
		return errors.Mark(reply.Failure.Err(), ErrTokenEnded)
	case reply.Failure.GetCode() == string(protocol.ErrForbidden): // The rules do not allow this proxy token.
		return reply.Failure.Err()
	}
	return nil
}

// onReconnectError closes a connection whose token has ended, so that its calls fail with the reason.
func (c *Conn) onReconnectError(conn *nats.Conn, cause error, options []nats.Option) {
	// A node keeps trying, as it would stop its containers on the word of a server that has proved nothing.
	if missed := c.MissedRotation(cause); missed != nil && c.self.Role != protocol.RoleNode {
		c.refusal.Store(&missed)
		go conn.Close()
		return
	}
	if !errors.Is(cause, nats.ErrAuthorization) || !c.inquiring.CompareAndSwap(false, true) {
		return
	}
	go func() {
		refusal := c.inquire(strings.Join(conn.Servers(), ","), options)
		if refusal == nil {
			time.AfterFunc(inquiryPause, func() { c.inquiring.Store(false) })
			return
		}
		c.refusal.Store(&refusal)
		conn.Close()
	}()
}

// whyClosed is the error of a call on a closed connection.
func (c *Conn) whyClosed(closed error) error {
	if refusal := c.refusal.Load(); refusal != nil {
		return *refusal
	}
	return errors.Wrap(closed, "send a request")
}
