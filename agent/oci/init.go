package oci

import (
	"encoding/gob"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/errors"
	"golang.org/x/sys/unix"
)

// These are the codes that shells give.
const exitNotRunnable, exitNotFound, signalExitBase = 126, 127, 128

// signalDelay is how long a signal to the whole container may take to reach this process.
const signalDelay = 20 * time.Millisecond

// serveInit runs the command, as the image's first process or for an exec beside that.
// The command cannot be the first itself: the kernel would drop the signals for which it has no handler.
func serveInit() (code int, err error) {
	// The command has the same user, and must not reach the agent's program or the runtime's log through /proc.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return exitCannotStart, errors.WithStack(err)
	}
	for fd := commandFD; fd <= lifelineFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	// The agent signals every process of a container, so the command needs none passed on.
	signal.Notify(make(chan os.Signal, 1))
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, unix.SIGTERM)
	var command Command
	if err := gob.NewDecoder(os.NewFile(commandFD, "command")).Decode(&command); err != nil {
		return exitCannotStart, errors.Wrap(err, "read the command")
	}
	if len(command.Argv) == 0 { // It is a probe.
		return 0, nil
	}
	pid, err := command.start()
	if err != nil {
		return command.explain(err), nil
	}
	go endWithRuntime(pid)
	if os.Getpid() != 1 {
		go relaySignals(pid)
		code = reap(pid)
		_ = unix.Kill(-pid, unix.SIGKILL) // It may have left nothing behind.
		return code, nil
	}
	code = reap(pid)
	stopTheRest(stopping, command.Grace)
	return code, nil
}

func (c Command) start() (pid int, err error) {
	if err := os.Chdir(c.Dir); err != nil {
		return 0, err
	}
	for _, variable := range c.Env {
		if path, found := strings.CutPrefix(variable, "PATH="); found {
			_ = os.Setenv("PATH", path) // It holds no NUL.
		}
	}
	program, err := exec.LookPath(c.Argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return 0, errors.UnwrapOnce(err)
	}
	attributes := &syscall.ProcAttr{
		Env: c.Env, Files: []uintptr{stdinFD, stdoutFD, stderrFD},
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: c.Terminal},
	}
	if owner := c.Rootless; owner != nil {
		attributes.Sys.Cloneflags = syscall.CLONE_NEWUSER
		attributes.Sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: owner.UID, Size: 1}}
		attributes.Sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: owner.GID, Size: 1}}
	}
	pid, err = syscall.ForkExec(program, c.Argv, attributes)
	if errors.Is(err, unix.ENOEXEC) { // As on the host, a script needs no #! line.
		return syscall.ForkExec("/bin/sh", append([]string{"sh", program}, c.Argv[1:]...), attributes)
	}
	return pid, err
}

// explain says on the container's stderr why the command did not start, and returns the exit code.
func (c Command) explain(err error) int {
	fmt.Fprintf(os.NewFile(stderrFD, "stderr"), "cannot run %s in the image: %v\n", c.Argv[0], err)
	if errors.IsAny(err, exec.ErrNotFound, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitNotRunnable
}

// endWithRuntime carries a SIGKILL of the runtime over to the command.
func endWithRuntime(pid int) {
	_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
	_ = unix.Kill(-pid, unix.SIGKILL) // It may have ended.
	os.Exit(signalExitBase + int(unix.SIGKILL))
}

// relaySignals is for an exec, whose caller can signal only the runtime.
func relaySignals(pid int) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	for received := range signals {
		_ = unix.Kill(-pid, received.(syscall.Signal)) // It may have ended.
	}
}

// reap collects children until one has the pid, and returns its exit code. With 0 it collects them all.
func reap(pid int) int {
	for {
		var status unix.WaitStatus
		ended, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR), err == nil && ended != pid:
		case err != nil:
			return exitCannotStart
		case status.Signaled():
			return signalExitBase + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}

// stopTheRest gives what the command leaves behind its SIGTERM and its time, since our exit kills it.
func stopTheRest(stopping <-chan os.Signal, grace time.Duration) {
	gone := make(chan int, 1)
	go func() { gone <- reap(0) }()
	select {
	case <-gone:
		return
	case <-stopping:
	case <-time.After(signalDelay):
		_ = unix.Kill(-1, unix.SIGTERM) // They may have ended.
	}
	select {
	case <-gone:
	case <-time.After(grace):
	}
}
