package executor

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/cockroachdb/errors"
	"golang.org/x/sys/unix"

	"github.com/bobbin-rm/bobbin/agent/cgroup"
	"github.com/bobbin-rm/bobbin/agent/relay"
	"github.com/bobbin-rm/bobbin/events"
)

const (
	// killTimeout bounds the wait for processes that are stuck in the kernel, or not ours to signal.
	killTimeout = 30 * time.Second
	// signalExitBase plus a signal's number is how shells report death by that signal.
	signalExitBase = 128
)

// session is a Process. Without a cgroup it is known by its session ID, the pid of its wrapper.
type session struct {
	*processTree
	run   runFile
	grace time.Duration
	pidfd *os.File
	// limits are those of the node for a container of some size.
	limits func(*events.Resource) cgroup.Limits
	// output is nil after a reboot, and for a container that has tees instead.
	output *relay.Output
	tees   []processID

	executor *executor
	commands *commands

	done chan struct{}
	// reaped is set before done is closed, if the script was our child.
	reaped *os.ProcessState
}

func (s *session) Resize(size *events.Resource) error {
	if s.group == nil {
		return nil
	}
	return errors.Wrap(s.group.Resize(s.limits(size)), "resize the container's cgroup")
}

func (s *session) reap(script *exec.Cmd) {
	_ = script.Wait() // The state tells how it ended.
	s.reaped = script.ProcessState
	close(s.done)
}

func (s *session) abandon() {
	s.foreign = true
	close(s.done)
}

// adopt watches a script that is not our child.
func (s *session) adopt(id events.ContainerID) error {
	fd, err := unix.PidfdOpen(s.leader.pid, 0)
	// Checked after the open, so that the descriptor is known to be of the same process.
	if now, _ := identify(s.leader.pid); now != s.leader {
		if err == nil {
			unix.Close(fd)
		}
		s.foreign = s.group == nil && !sessionHasEnv(s.leader.pid, "CONTAINER_ID="+id)
		close(s.done)
		return nil
	}
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return errors.Wrapf(err, "watch process %d", s.leader.pid)
	}
	s.pidfd = os.NewFile(uintptr(fd), "pidfd")
	poller, err := s.pidfd.SyscallConn()
	if err != nil {
		return errors.WithStack(err)
	}
	go func() {
		if poller.Read(isReadable) == nil {
			close(s.done)
		}
	}()
	return nil
}

func isReadable(fd uintptr) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

func (s *session) Done() <-chan struct{} { return s.done }

func (s *session) Reacquired() bool { return s.pidfd != nil }

func (s *session) Cgroup() *cgroup.Group { return s.group }

func (s *session) Detach() {
	s.commands.end()
	if s.pidfd != nil {
		s.pidfd.Close()
	}
	if s.output != nil {
		s.output.Detach()
	}
}

func (s *session) Exit() (Exit, bool) {
	gone := false
	select {
	case <-s.done:
		gone = true
	default:
	}
	if gone && s.reaped != nil {
		exit := Exit{Status: exitCodeOf(s.reaped), CPU: s.reaped.UserTime() + s.reaped.SystemTime()}
		exit.LargestBytes = largestBytes(s.reaped)
		return s.explain(exit), true
	}
	if code, exited := s.run.exitCode(); exited {
		return s.explain(Exit{Status: code}), true
	}
	const diagnostics = "The container left no exit code: its node rebooted, or its launch script was killed."
	return Exit{Status: events.ExitAborted, Diagnostics: diagnostics}, gone
}

func exitCodeOf(state *os.ProcessState) int32 {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return signalExitBase + int32(status.Signal())
	}
	return int32(state.ExitCode())
}

// largestBytes ignores a figure that could be the agent's own, which a child inherits.
func largestBytes(state *os.ProcessState) int64 {
	var own unix.Rusage
	kib := state.SysUsage().(*syscall.Rusage).Maxrss
	if unix.Getrusage(unix.RUSAGE_SELF, &own) == nil && kib > own.Maxrss {
		return int64(kib) << 10 //nolint:unconvert // It has 32 bits on some machines.
	}
	return 0
}

func (s *session) Signal(signal syscall.Signal) (int, error) {
	pids, err := s.pids()
	pids = slices.DeleteFunc(pids, func(pid int) bool { return pid == s.leader.pid })
	signalAll(pids, signal)
	return len(pids), err
}

func (s *session) SetGrace(grace time.Duration) { s.grace = grace }

func (s *session) Stop(ctx context.Context) error {
	s.commands.end()
	err := s.terminate(ctx)
	return errors.CombineErrors(s.finishOutput(ctx), err)
}

func (s *session) terminate(ctx context.Context) error {
	if s.surelyEmpty() {
		return nil
	}
	pids, err := s.pids()
	if err != nil || len(pids) == 0 {
		return err
	}
	signalAll(pids, unix.SIGTERM)
	// What a container starts in order to shut down may run.
	if left, err := s.drain(ctx, s.grace, func([]int) {}); err != nil || left == 0 {
		return err
	}
	left, err := s.drain(ctx, killTimeout, s.kill)
	if err == nil && left > 0 {
		err = errors.Newf("%d processes are still there %v after SIGKILL", left, killTimeout)
	}
	return err
}
