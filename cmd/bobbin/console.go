package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/errors"
	"golang.org/x/term"
)

type stream int

const (
	stdout stream = iota
	stderr
)

const (
	eraseLine = "\r\x1b[K"
	// With wrapping off, a status wider than the terminal still takes one row.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// console shares stdout and stderr between tasks' output, notes and, on a terminal, a status line.
type console struct {
	// failed hears of an error in writing.
	failed func(error)

	writers  [2]io.Writer
	terminal [2]bool
	// piped says that another program reads stdout.
	piped  bool
	closed atomic.Bool

	mu     sync.Mutex
	status string
	drawn  bool
	// midLine is set while stderr, or the terminal that it shares with stdout, has an unfinished line.
	midLine bool
	// shared is set once that program has had output, which it may print on the status line at any time.
	shared bool
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func isPipe(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}

func newConsole(out, errOut io.Writer) *console {
	c := &console{writers: [2]io.Writer{out, errOut}, piped: isPipe(out)}
	for i, writer := range c.writers {
		c.terminal[i] = isTerminal(writer) && os.Getenv("TERM") != "dumb"
	}
	return c
}

func (c *console) write(to stream, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(to, data)
}

// note tells the user something, on a line of its own.
func (c *console) note(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLine()
	c.put(stderr, []byte("bobbin: "+printable(text)+"\n"))
}

func (c *console) setStatus(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	c.status = printable(text)
	c.draw()
}

// close leaves the cursor on a clean line, unless a write is stuck. Later output is dropped.
func (c *console) close() {
	if c.mu.TryLock() {
		defer c.mu.Unlock()
		c.status = ""
		c.erase()
		c.endLine()
	}
	c.closed.Store(true)
}

func (c *console) put(to stream, data []byte) {
	if len(data) == 0 || c.closed.Load() {
		return
	}
	c.erase()
	c.shared = c.shared || (to == stdout && c.piped)
	if _, err := c.writers[to].Write(data); errors.Is(err, syscall.EPIPE) {
		c.failed(interruption(syscall.SIGPIPE))
	} else if err != nil {
		c.failed(errors.WithStack(err))
	}
	if to == stderr || (c.terminal[stdout] && c.terminal[stderr]) {
		c.midLine = data[len(data)-1] != '\n'
	}
	c.draw()
}

func (c *console) endLine() {
	if c.midLine {
		c.put(stderr, []byte("\n"))
	}
}

func (c *console) erase() {
	if c.drawn {
		fmt.Fprint(c.writers[stderr], eraseLine)
		c.drawn = false
	}
}

func (c *console) draw() {
	if c.terminal[stderr] && c.status != "" && !c.midLine && !c.shared && !c.closed.Load() {
		fmt.Fprint(c.writers[stderr], wrapOff+c.status+wrapOn+"\r")
		c.drawn = true
	}
}
