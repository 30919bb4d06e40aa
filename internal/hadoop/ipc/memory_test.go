package ipc_test

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/protocol"
)

func TestOneUsersUnreadRepliesAreBoundedAndKeepNobodyOut(t *testing.T) {
	password := []byte("password")
	server := &ipc.Server{Logger: slog.Default(), Listings: []string{"list"}}
	server.Verify = func(identifier []byte) ([]byte, protocol.Principal, error) {
		return password, protocol.Principal{Role: protocol.RoleUser, Name: string(identifier)}, nil
	}
	var answered atomic.Int32
	large := &ipc.Sasl{State: ipc.Sasl_SUCCESS.Enum(), Token: make([]byte, 12<<20)}
	ipc.Handle(server, "p", "list", func(_ context.Context, caller ipc.Caller, _ *yarn.Empty) (*ipc.Sasl, error) {
		if caller.Name == "greedy" {
			answered.Add(1)
		}
		return large, nil
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go server.ServeConn(t.Context(), conn)
		}
	}()
	as := func(name string) ipctest.Client {
		token := &yarn.Token{Identifier: []byte(name), Password: password}
		return ipctest.Client{Address: listener.Addr().String(), Token: token}
	}

	const part = 4
	began := time.Now()
	for range 40 {
		conn, err := as("greedy").Dial()
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write(frame(t, 0, &ipc.CallHeader{Protocol: "p", Method: "list"}, &yarn.Empty{}))
		require.NoError(t, err)
	}
	require.Eventually(t, func() bool { return answered.Load() >= part }, time.Minute, 10*time.Millisecond)
	require.NoError(t, as("other").Call("p", "list", &yarn.Empty{}, &ipc.Sasl{}))
	turns := 1 + int32(time.Since(began)/(5*time.Second))
	require.LessOrEqual(t, answered.Load(), part*turns)
}

func TestUnfinishedTicketsCountAgainstTheMemoryForConnections(t *testing.T) {
	server := &ipc.Server{Logger: slog.Default()}
	opening := binary.BigEndian.AppendUint32(append([]byte(ipc.Magic), ipc.Version, 0, ipc.WithSASL), kerberos.MaxTokenBytes)
	var clients []net.Conn
	// The memory has room for twice as many that send nothing.
	for range 1000 {
		client, accepted := net.Pipe()
		defer client.Close()
		go server.ServeConn(t.Context(), accepted)
		_, err := client.Write(opening)
		require.NoError(t, err)
		_, err = client.Write([]byte{0}) // It is read once the frame has been counted.
		require.NoError(t, err)
		clients = append(clients, client)
	}
	_, err := clients[0].Write([]byte{0})
	require.ErrorIs(t, err, io.ErrClosedPipe, "the oldest has been cut")
}
