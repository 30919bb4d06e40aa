package execserver

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// node is a server with one real container.
type node struct {
	*Server
	t         *testing.T
	dir       string
	container executor.Process
}

func newNode(t *testing.T) node {
	const id = "container_1_0001_01_000001"
	values, err := settings.Load("", "yarn.nodemanager.container-executor.class=default", "bobbin.nodemanager.cgroups=off",
		"bobbin.nodemanager.default-executor.allowed-users=*")
	require.NoError(t, err)
	e, err := executor.Open(executor.Config{StateDir: t.TempDir(), Settings: values})
	require.NoError(t, err)
	dir := t.TempDir()
	script := filepath.Join(dir, "script")
	require.NoError(t, os.WriteFile(script, []byte("exec sleep 600"), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	container, err := e.Start(executor.Spec{
		Container: id, User: "ann", Dir: dir, Script: script, Enter: `export PATH; exec "$@" ` + executor.RestoreStderr, Stdout: log, Stderr: log,
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = container.Stop(context.Background()) // A test that cares has called it itself.
		container.Detach()
		require.NoError(t, errors.CombineErrors(e.Release(id), e.Close()))
	})
	find := func([]byte) (Runner, error) { return container, nil }
	return node{New(Config{Node: "host:1", Find: find, Expiry: time.Hour}), t, dir, container}
}

func shell(script string) *protocol.OpenExecRequest {
	return &protocol.OpenExecRequest{Argv: [][]byte{[]byte("sh"), []byte("-c"), []byte(script)}, Nonce: "n"}
}

func (n node) open(user string, request *protocol.OpenExecRequest) (*protocol.ExecSession, error) {
	return n.Open(n.t.Context(), protocol.Principal{}, &protocol.NodeExecRequest{User: user, Open: request})
}

func (n node) mustOpen(request *protocol.OpenExecRequest) *protocol.ExecSession {
	session, err := n.open("ann", request)
	require.NoError(n.t, err)
	n.t.Cleanup(func() { n.close(session.Id) })
	return session
}

func (n node) read(request *protocol.ReadExecRequest) *protocol.ReadExecResponse {
	response, err := n.Read(n.t.Context(), protocol.Principal{}, &protocol.NodeExecRequest{User: "ann", Read: request})
	require.NoError(n.t, err)
	return response
}

func (n node) write(request *protocol.WriteExecRequest) int64 {
	response, err := n.Write(n.t.Context(), protocol.Principal{}, &protocol.NodeExecRequest{User: "ann", Write: request})
	require.NoError(n.t, err)
	return response.StdinOffset
}

// finish returns all the output in the last response.
func (n node) finish(session *protocol.ExecSession) *protocol.ReadExecResponse {
	var stdout, stderr []byte
	for {
		response := n.read(&protocol.ReadExecRequest{Session: session, StdoutOffset: int64(len(stdout)), StderrOffset: int64(len(stderr)), WaitMs: 1000})
		stdout, stderr = append(stdout, response.Stdout...), append(stderr, response.Stderr...)
		if response.Ended {
			response.Stdout, response.Stderr = stdout, stderr
			return response
		}
	}
}

func (n node) await(what string, condition func() bool) {
	require.Eventually(n.t, condition, time.Minute, time.Millisecond, what)
}

func (n node) exists(name string) bool {
	_, err := os.Stat(filepath.Join(n.dir, name))
	return err == nil
}

func TestRepeatedCallsLoseAndDoubleNothing(t *testing.T) {
	n := newNode(t)
	request := shell("echo ran >>runs; tee /dev/stderr; exit 3")
	request.Stdin = true
	session := n.mustOpen(request)
	require.Equal(t, session.Id, n.mustOpen(request).Id)
	require.NotEqual(t, session.Id, n.mustOpen(shell("another command")).Id)

	source := rand.NewChaCha8([32]byte{})
	input, random := make([]byte, 4<<20), rand.New(source)
	_, _ = source.Read(input)
	read := &protocol.ReadExecRequest{Session: session, WaitMs: 5}
	var stdout, stderr []byte
	for taken := int64(0); ; {
		from := max(taken-random.Int64N(1000), 0)
		to := min(from+random.Int64N(protocol.ExecChunkBytes), int64(len(input)))
		taken = n.write(&protocol.WriteExecRequest{Session: session, StdinOffset: from, Stdin: input[from:to], StdinEnded: to == int64(len(input))})
		response := n.read(read)
		if random.IntN(3) == 0 {
			continue // The reply was lost.
		}
		stdout, stderr = append(stdout, response.Stdout...), append(stderr, response.Stderr...)
		read.StdoutOffset, read.StderrOffset = int64(len(stdout)), int64(len(stderr))
		if response.Ended {
			require.EqualValues(t, 3, response.ExitCode)
			break
		}
	}
	require.True(t, bytes.Equal(input, stdout) && bytes.Equal(input, stderr))
	require.True(t, n.read(read).Ended)
	runs, err := os.ReadFile(filepath.Join(n.dir, "runs"))
	require.NoError(t, err)
	require.Equal(t, "ran\n", string(runs))
}

func TestASlowReaderHoldsTheCommandBack(t *testing.T) {
	n := newNode(t)
	session := n.mustOpen(shell("head -c 5000000 /dev/zero; touch done"))
	n.read(&protocol.ReadExecRequest{Session: session})
	s := n.sessions[session.Id]
	require.True(t, s.await(t.Context(), func() bool { return s.stdout.room() == 0 }))
	s.update(func() { require.Less(t, len(s.stdout.data), streamBytes+pipeBytes) })
	require.False(t, n.exists("done"))
	require.Len(t, n.finish(session).Stdout, 5000000)
}

func TestOutputEndsWithTheCommandThoughADaemonHoldsThePipe(t *testing.T) {
	n := newNode(t)
	session := n.mustOpen(shell(`setsid sh -c 'touch away; while [ -e away ]; do sleep 0.1; done' & until [ -e away ]; do sleep 0.01; done; echo bye`))
	require.Equal(t, "bye\n", string(n.finish(session).Stdout))
}

func TestATerminalHasItsSizeAndTheEndOfInput(t *testing.T) {
	n := newNode(t)
	request := shell(`stty -echo size; touch ready; cat >typed; stty size; cat typed >&2; echo " $TERM" >/dev/tty`)
	request.Stdin, request.Term, request.Terminal = true, "vt100", &protocol.WindowSize{Rows: 10, Columns: 20}
	session := n.mustOpen(request)
	n.read(&protocol.ReadExecRequest{Session: session})
	n.await("the first size", func() bool { return n.exists("ready") })
	n.write(&protocol.WriteExecRequest{Session: session, Terminal: &protocol.WindowSize{Rows: 30, Columns: 40}, Stdin: []byte("half"), StdinEnded: true})
	require.Equal(t, "10 20\r\n30 40\r\nhalf vt100\r\n", string(n.finish(session).Stdout))
}

func TestACommandEndsWithItsContainer(t *testing.T) {
	n := newNode(t)
	session := n.mustOpen(shell("echo so far; touch ready; sleep 600"))
	n.read(&protocol.ReadExecRequest{Session: session})
	n.await("the command", func() bool { return n.exists("ready") })
	require.NoError(t, n.container.Stop(t.Context()))
	last := n.finish(session)
	require.Equal(t, "so far\n", string(last.Stdout))
	require.Contains(t, last.Diagnostics, "the container has ended")
}

func TestASilentClientLosesItsSession(t *testing.T) {
	n := newNode(t)
	session := n.mustOpen(shell("sleep 600"))
	n.read(&protocol.ReadExecRequest{Session: session})
	s := n.sessions[session.Id]
	s.expiry.Reset(0)
	require.True(t, s.await(t.Context(), func() bool { return s.ended }))
	_, err := n.Read(t.Context(), protocol.Principal{}, &protocol.NodeExecRequest{User: "ann", Read: &protocol.ReadExecRequest{Session: session}})
	require.ErrorContains(t, err, "heard nothing from this client")
}

func TestSessionsAreTheirUsersOwnAndLimited(t *testing.T) {
	n := newNode(t)
	var session *protocol.ExecSession
	for i := range protocol.MaxExecSessions {
		session = n.mustOpen(shell(fmt.Sprint("touch ran; exit ", i)))
	}
	_, err := n.open("ann", shell("true"))
	require.True(t, errors.Is(err, protocol.ErrOverLimit), err)
	_, err = n.open("bob", shell("true"))
	require.NoError(t, err)
	read := &protocol.ReadExecRequest{Session: session}
	for _, other := range []*protocol.NodeExecRequest{{User: "bob", Read: read}, {User: "ann", Role: "admin", Read: read}, {User: "ann"}} {
		_, err = n.Read(t.Context(), protocol.Principal{}, other)
		require.True(t, errors.Is(err, protocol.ErrNotFound), err)
	}
	n.write(&protocol.WriteExecRequest{Session: session, Close: true})
	n.mustOpen(shell("true"))
	require.False(t, n.exists("ran"), "opening runs nothing")
}
