// Package ipctest makes single Hadoop IPC calls, for tests that need no Java.
package ipctest

import (
	"cmp"
	"context"
	"net"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
)

const patience = 2 * time.Minute

// Exception is what Java would throw.
type Exception = ipc.Exception

// CauseOf returns the class of the refusal that a YarnException wraps, or else the exception's own.
func CauseOf(thrown *Exception) ipc.Class {
	cause, _, _ := strings.Cut(thrown.Message, ": ")
	if thrown.Class == ipc.General && strings.HasPrefix(cause, "org.apache.hadoop.security.") {
		return ipc.Class(cause)
	}
	return thrown.Class
}

// Client makes each call on a new connection. Its fields are as in ipc.Dialer.
type Client struct {
	Address string
	// With neither of these, the client only claims to be User.
	Token    *yarn.Token
	Kerberos *kerberos.Initiator

	User, RealUser string
	// Protection may be zero for as little as the server allows, as triple DES is slow under the race detector.
	Protection ipc.Protection
}

func (c Client) dialer(protocol string) ipc.Dialer {
	return ipc.Dialer{
		Protocol: protocol, Token: c.Token, Kerberos: c.Kerberos, User: c.User, RealUser: c.RealUser,
		Protection: c.Protection, Timeout: patience,
	}
}

// Call makes one call, and does not repeat it.
func (c Client) Call(protocol, method string, request, response proto.Message) error {
	dialer := c.dialer(protocol)
	dialer.Protection = cmp.Or(c.Protection, ipc.Authentication)
	client, err := dialer.Connect(context.Background(), c.Address)
	if c.Protection == 0 && errors.Is(err, ipc.ErrProtection) {
		client, err = c.dialer(protocol).Connect(context.Background(), c.Address)
	}
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Call(context.Background(), method, request, response)
}

// Dial returns the socket of a connection that is ready for frames in clear.
func (c Client) Dial() (conn net.Conn, err error) {
	c.Protection = ipc.Authentication
	dialer := c.dialer(yarn.ClientProtocol)
	dialer.Dial = func(_ context.Context, network, address string) (_ net.Conn, err error) {
		conn, err = net.DialTimeout(network, address, patience)
		return conn, errors.WithStack(err)
	}
	if _, err := dialer.Connect(context.Background(), c.Address); err != nil {
		return nil, err
	}
	return conn, errors.WithStack(conn.SetDeadline(time.Now().Add(patience)))
}
