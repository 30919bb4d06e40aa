package client

import (
	"context"
	"crypto/rand"
	"io"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// execPoll is how long a node holds a read or a write, and how often it hears that the client is there.
	execPoll = time.Second
	// execCloseTimeout is short, as a session that is not closed expires.
	execCloseTimeout = 2 * time.Second
)

// Exec is a command to run inside a container.
type Exec struct {
	Argv []string
	// Without Stdin the command's input is empty. Output that has no writer is dropped.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, gives the command one. All its output then goes to Stdout.
	Terminal *Terminal
}

// Terminal describes the caller's own.
type Terminal struct {
	// Name is the value of TERM.
	Name string
	// Size is asked each second, and whenever Resized delivers.
	Size    func() *protocol.WindowSize
	Resized <-chan struct{}
}

// Exec runs a command in a container's directory, environment, account and cgroup, and returns its exit code.
// Only the container's owner and admins may. The command is killed when ctx ends, or the container does.
// A read of Stdin may still be in progress when it returns, and so may a write if it returns an error.
func (c *Client) Exec(ctx context.Context, container events.ContainerID, command Exec) (exitCode int, err error) {
	session, err := call(ctx, c, rpc.OpenExec, command.request(container))
	if err != nil {
		return 0, err
	}
	s := &execSession{Exec: command, client: c, name: session}
	defer s.close(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(s.keepAlive(ctx)) }()
	go func() {
		if err := s.send(ctx); err != nil {
			cancel(err)
		}
	}()
	exited := make(chan int, 1)
	go func() {
		if code, err := s.receive(ctx); err != nil {
			cancel(err)
		} else {
			exited <- code
		}
	}()
	select {
	case code := <-exited:
		return code, nil
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

func (e Exec) request(container events.ContainerID) *protocol.OpenExecRequest {
	request := &protocol.OpenExecRequest{Container: container, Stdin: e.Stdin != nil, Nonce: rand.Text()}
	for _, argument := range e.Argv {
		request.Argv = append(request.Argv, []byte(argument))
	}
	if e.Terminal != nil {
		request.Terminal, request.Term = e.Terminal.Size(), e.Terminal.Name
	}
	return request
}

type execSession struct {
	Exec
	client *Client
	name   *protocol.ExecSession
}

// callInSession waits for a leader as long as the node waits for the client.
func callInSession[Request, Response proto.Message](
	ctx context.Context, s *execSession, method rpc.Method[Request, Response], request Request,
) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, protocol.ExecExpiry)
	defer cancel()
	response, err := method.Call(ctx, s.client.conn, request)
	if errors.Is(err, protocol.ErrUnavailable) {
		err = errors.Wrapf(err, "the session was cut off for %v, after which its node kills the command",
			protocol.ExecExpiry)
	}
	return response, err
}

func (s *execSession) receive(ctx context.Context) (exitCode int, err error) {
	request := &protocol.ReadExecRequest{Session: s.name, WaitMs: execPoll.Milliseconds()}
	for {
		response, err := callInSession(ctx, s, rpc.ReadExec, request)
		if err != nil {
			return 0, err
		}
		if err := errors.CombineErrors(pass(s.Stdout, response.Stdout), pass(s.Stderr, response.Stderr)); err != nil {
			return 0, err
		}
		request.StdoutOffset += int64(len(response.Stdout))
		request.StderrOffset += int64(len(response.Stderr))
		if response.Diagnostics != "" {
			return 0, errors.Newf("the command did not run to its end: %s", response.Diagnostics)
		}
		if response.Ended {
			return int(response.ExitCode), nil
		}
	}
}

func pass(to io.Writer, data []byte) error {
	if to == nil || len(data) == 0 {
		return nil
	}
	_, err := to.Write(data)
	return errors.Wrap(err, "write the command's output")
}

// send fails if the input does, so that the command does not take a part of it for the whole.
func (s *execSession) send(ctx context.Context) error {
	if s.Stdin == nil {
		return nil
	}
	buffer := make([]byte, protocol.ExecChunkBytes)
	request := &protocol.WriteExecRequest{Session: s.name, WaitMs: execPoll.Milliseconds()}
	for !request.StdinEnded {
		n, err := s.Stdin.Read(buffer)
		request.Stdin, request.StdinEnded = buffer[:n], errors.Is(err, io.EOF)
		if err != nil && !request.StdinEnded {
			return errors.Wrap(err, "read the command's input")
		}
		if err := s.sendChunk(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// sendChunk moves the request on as the node takes its bytes, until none is left.
func (s *execSession) sendChunk(ctx context.Context, request *protocol.WriteExecRequest) error {
	for {
		response, err := callInSession(ctx, s, rpc.WriteExec, request)
		if err != nil {
			return err
		}
		taken := response.StdinOffset - request.StdinOffset
		if taken < 0 || taken > int64(len(request.Stdin)) {
			return errors.Newf("the node has input up to byte %d, which was not sent", response.StdinOffset)
		}
		request.StdinOffset, request.Stdin = response.StdinOffset, request.Stdin[taken:]
		if len(request.Stdin) == 0 {
			return nil
		}
	}
}

// keepAlive goes on while the output waits for a slow reader. It also carries the terminal's size.
func (s *execSession) keepAlive(ctx context.Context) error {
	var resized <-chan struct{}
	if s.Terminal != nil {
		resized = s.Terminal.Resized
	}
	for {
		select {
		case <-ctx.Done():
			return errors.WithStack(ctx.Err())
		case <-resized:
		case <-time.After(execPoll):
		}
		request := &protocol.WriteExecRequest{Session: s.name}
		if s.Terminal != nil {
			request.Terminal = s.Terminal.Size()
		}
		if _, err := callInSession(ctx, s, rpc.WriteExec, request); err != nil {
			return err
		}
	}
}

func (s *execSession) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), execCloseTimeout)
	defer cancel()
	request := &protocol.WriteExecRequest{Session: s.name, Close: true}
	_, _ = rpc.WriteExec.Call(ctx, s.client.conn, request) // If this fails, the session expires.
}
