package execserver

import (
	"io"
	"math"
	"os"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	pipeBytes = 64 << 10
	// maxPipeBytes is the most that an ordinary user can make a pipe hold.
	maxPipeBytes = 1 << 20
	// endOfText is Ctrl-D.
	endOfText = "\x04"
)

// files are both ends of a command's pipes, or of its terminal.
type files struct {
	command executor.Command
	// These are the agent's ends. With a terminal, stderr is nil and the others are one file.
	stdin          *os.File
	stdout, stderr *output
	opened         []*os.File
}

func openFiles(request *protocol.OpenExecRequest) (*files, error) {
	f := &files{}
	var err error
	if request.Terminal != nil {
		err = f.openTerminal()
	} else {
		err = f.openPipes(request.Stdin)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *files) openPipes(withInput bool) (err error) {
	pipe := func() (reader, writer *os.File) {
		reader, writer, failure := os.Pipe()
		f.opened = append(f.opened, reader, writer)
		err = errors.CombineErrors(err, failure)
		return reader, writer
	}
	if withInput {
		f.command.Stdin, f.stdin = pipe()
	}
	f.stdout, f.stderr = &output{}, &output{}
	f.stdout.file, f.command.Stdout = pipe()
	f.stderr.file, f.command.Stderr = pipe()
	return errors.Wrap(err, "make the command's pipes")
}

func (f *files) openTerminal() error {
	blocking, slave, err := pty.Open()
	if err != nil {
		return errors.Wrap(err, "open a terminal")
	}
	defer blocking.Close()
	f.opened = append(f.opened, slave)
	// Only a file that does not block from the start heeds deadlines and Close.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return errors.Wrap(err, "open a terminal")
	}
	err = unix.SetNonblock(fd, true)
	master := os.NewFile(uintptr(fd), blocking.Name())
	f.opened = append(f.opened, master)
	f.stdin, f.stdout = master, &output{file: master}
	f.command = executor.Command{Stdin: slave, Stdout: slave, Stderr: slave, Terminal: true}
	return errors.Wrap(err, "open a terminal")
}

// resize does nothing unless there is a terminal. The kernel sends SIGWINCH only if the size is new.
func (f *files) resize(size *protocol.WindowSize) {
	if f != nil && f.command.Terminal {
		rows, columns := min(size.Rows, math.MaxUint16), min(size.Columns, math.MaxUint16)
		_ = pty.Setsize(f.stdin, &pty.Winsize{Rows: uint16(rows), Cols: uint16(columns)}) // An open terminal takes any.
	}
}

// endInput may fail only because the command has ended.
func (f *files) endInput(atLineStart bool) {
	switch {
	case !f.command.Terminal:
		_ = f.stdin.Close()
	case atLineStart:
		_, _ = f.stdin.WriteString(endOfText)
	default:
		_, _ = f.stdin.WriteString(endOfText + endOfText) // The first only ends the line.
	}
}

// finishOutput says that the command is gone, so that reads take what is there and wait no more.
func (f *files) finishOutput() {
	for _, from := range []*output{f.stdout, f.stderr} {
		if from != nil {
			_ = from.file.SetReadDeadline(time.Now()) // Pipes and terminals have deadlines.
		}
	}
}

func (f *files) close() {
	for _, file := range f.opened {
		_ = file.Close() // It may be nil or closed.
	}
}

// output ends with the command, though a daemon that it has left behind may hold the other end open.
type output struct {
	file *os.File
	// late counts what was read after the command's end.
	late int
}

func (o *output) Read(buffer []byte) (int, error) {
	n, err := o.file.Read(buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := o.file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buffer) })
	}
	if err != nil || n <= 0 || o.late >= maxPipeBytes {
		return 0, io.EOF
	}
	o.late += n
	return n, nil
}
