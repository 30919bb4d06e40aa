package execserver

import (
	"context"
	"sync"
	"time"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// streamBytes lets one chunk fill while another is on its way.
	streamBytes = 2 * protocol.ExecChunkBytes
	// maxWait ends a call before the leader repeats it.
	maxWait = time.Second
)

// stream is the bytes from an offset on, which the other side has yet to take.
type stream struct {
	offset int64
	data   []byte
	ended  bool
}

func (s *stream) end() int64 { return s.offset + int64(len(s.data)) }

func (s *stream) room() int { return max(streamBytes-len(s.data), 0) }

// dropBefore ignores an offset that it has passed, which is that of a late repeat.
func (s *stream) dropBefore(offset int64) {
	if offset > s.offset {
		s.data = s.data[offset-s.offset:]
		s.offset = offset
	}
}

func (s *stream) chunk() []byte { return s.data[:min(len(s.data), protocol.ExecChunkBytes)] }

// session is one command, and what is on its way to and from it.
type session struct {
	container Runner
	request   *protocol.OpenExecRequest
	// ctx ends when the session is closed.
	ctx    context.Context
	cancel context.CancelFunc
	start  sync.Once

	mu sync.Mutex
	// changed is closed and replaced at every change.
	changed               chan struct{}
	stdin, stdout, stderr stream
	size                  *protocol.WindowSize
	// files is set while the command runs.
	files *files
	// These are set once the streams have all of the output.
	ended       bool
	exitCode    int32
	diagnostics string
}

func newSession(container Runner, request *protocol.OpenExecRequest) *session {
	s := &session{container: container, request: request, size: request.Terminal, changed: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// update makes a change under the lock, and wakes all who wait.
func (s *session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// await returns false if ctx ends before the condition holds.
func (s *session) await(ctx context.Context, condition func() bool) bool {
	for {
		s.mu.Lock()
		holds, changed := condition(), s.changed
		s.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *session) awaitFor(ctx context.Context, waitMs int64, condition func() bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(waitMs, maxWait.Milliseconds()))*time.Millisecond)
	defer cancel()
	s.await(ctx, condition)
}

func (s *session) read(
	ctx context.Context, request *protocol.ReadExecRequest,
) (_ *protocol.ReadExecResponse, err error) {
	s.start.Do(func() { go s.run() })
	s.update(func() {
		if request.StdoutOffset > s.stdout.end() || request.StderrOffset > s.stderr.end() {
			err = protocol.ErrInvalid.Errorf("the offset lies past the command's output")
			return
		}
		s.stdout.dropBefore(request.StdoutOffset)
		s.stderr.dropBefore(request.StderrOffset)
	})
	if err != nil {
		return nil, err
	}
	s.awaitFor(ctx, request.WaitMs, func() bool { return s.ended || len(s.stdout.data)+len(s.stderr.data) > 0 })
	s.mu.Lock()
	defer s.mu.Unlock()
	if request.StdoutOffset != s.stdout.offset || request.StderrOffset != s.stderr.offset {
		return nil, protocol.ErrInvalid.Errorf("the output at that offset has been acknowledged, and is gone")
	}
	response := &protocol.ReadExecResponse{Stdout: s.stdout.chunk(), Stderr: s.stderr.chunk()}
	if s.ended && max(len(s.stdout.data), len(s.stderr.data)) <= protocol.ExecChunkBytes {
		response.Ended, response.ExitCode, response.Diagnostics = true, s.exitCode, s.diagnostics
	}
	return response, nil
}

func (s *session) write(
	ctx context.Context, request *protocol.WriteExecRequest,
) (response *protocol.WriteExecResponse, err error) {
	hasInput := len(request.Stdin) > 0 || request.StdinEnded
	if hasInput && !s.request.Stdin {
		return nil, protocol.ErrInvalid.Errorf("the session was opened without input")
	}
	if len(request.Stdin) > 0 {
		s.awaitFor(ctx, request.WaitMs, func() bool { return s.stdin.room() > 0 })
	}
	s.update(func() {
		if request.Terminal != nil && s.size != nil {
			s.size = request.Terminal
			s.files.resize(s.size)
		}
		if hasInput {
			err = s.stdin.take(request)
		}
		response = &protocol.WriteExecResponse{StdinOffset: s.stdin.end()}
	})
	return response, err
}

// take adds what is new in a request, as far as there is room.
func (s *stream) take(request *protocol.WriteExecRequest) error {
	if request.StdinOffset < 0 || request.StdinOffset > s.end() {
		return protocol.ErrInvalid.Errorf("the input has a gap: %d bytes have come, not %d", s.end(), request.StdinOffset)
	}
	known := s.end() - request.StdinOffset
	if s.ended || known > int64(len(request.Stdin)) {
		return nil
	}
	fresh := request.Stdin[known:]
	taken := min(len(fresh), s.room())
	s.data = append(s.data, fresh[:taken]...)
	s.ended = request.StdinEnded && taken == len(fresh)
	return nil
}

func (s *session) run() {
	exitCode, err := s.runCommand()
	s.update(func() {
		s.ended, s.exitCode = true, exitCode
		if err != nil {
			s.diagnostics = protocol.Clip(err.Error(), protocol.MaxDiagnosticsBytes)
		}
	})
}

func (s *session) runCommand() (int32, error) {
	f, err := openFiles(s.request)
	if err != nil {
		return 0, err
	}
	defer f.close()
	s.update(func() {
		s.files = f
		f.resize(s.size)
	})
	defer s.update(func() { s.files = nil })
	var copying sync.WaitGroup
	defer copying.Wait()
	copying.Go(func() { s.copyOutput(&s.stdout, f.stdout) })
	if f.stderr != nil {
		copying.Go(func() { s.copyOutput(&s.stderr, f.stderr) })
	}
	if s.request.Stdin {
		go s.copyInput(f)
	}
	defer f.finishOutput()
	return s.container.Run(s.ctx, s.command(f))
}

func (s *session) command(f *files) executor.Command {
	command := f.command
	for _, argument := range s.request.Argv {
		command.Argv = append(command.Argv, string(argument))
	}
	if command.Terminal && s.request.Term != "" {
		command.Env = []string{"TERM=" + s.request.Term}
	}
	return command
}

// copyOutput reads only while the stream has room, which holds back a command whose client is slow.
func (s *session) copyOutput(to *stream, from *output) {
	buffer := make([]byte, pipeBytes)
	for s.await(s.ctx, func() bool { return to.room() > 0 }) {
		n, err := from.Read(buffer)
		s.update(func() { to.data = append(to.data, buffer[:n]...) })
		if err != nil {
			return
		}
	}
}

func (s *session) copyInput(f *files) {
	var data []byte
	atLineStart := true
	pending := func() bool {
		data = s.stdin.chunk()
		return len(data) > 0 || s.stdin.ended
	}
	for s.await(s.ctx, pending) {
		if len(data) == 0 {
			f.endInput(atLineStart)
			return
		}
		if _, err := f.stdin.Write(data); err != nil {
			return // The command has ended.
		}
		atLineStart = data[len(data)-1] == '\n'
		s.update(func() { s.stdin.dropBefore(s.stdin.offset + int64(len(data))) })
	}
}
