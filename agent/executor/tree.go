package executor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/bobbin-rm/bobbin/agent/cgroup"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
)

const (
	firstRescan = 500 * time.Microsecond
	lastRescan  = 50 * time.Millisecond
)

// processTree is the members of a cgroup or, if there is none, a session and its descendants.
type processTree struct {
	leader processID
	group  *cgroup.Group
	// foreign says that the session ID may now be someone else's.
	foreign bool

	mu sync.Mutex
	// known stay members when they leave the session and lose their parents. They are from the scan at seen.
	known []processID
	seen  time.Time
	// guests lead the sessions of the commands that Run has started, while those run.
	guests []processID
}

func (t *processTree) Members(table ProcessTable) (members []procfs.ProcStat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := map[int]bool{}
	for queue := t.roots(table); len(queue) > 0; queue = queue[1:] {
		if stat, alive := table.byPID[queue[0]]; alive && !found[stat.PID] {
			found[stat.PID] = true
			members = append(members, stat)
			queue = append(queue, table.byParent[stat.PID]...)
		}
	}
	if table.began.After(t.seen) {
		t.known, t.seen = t.known[:0], table.began
		for _, stat := range members {
			t.known = append(t.known, idOf(stat))
		}
	}
	return members
}

func (t *processTree) roots(table ProcessTable) (pids []int) {
	if t.group != nil {
		pids, _ = t.group.Pids() // It is only measured, and will be again.
		return pids
	}
	// Another holder of the pid means that the session emptied, and its ID was given out again.
	if holder, held := table.byPID[t.leader.pid]; !t.foreign && (!held || idOf(holder) == t.leader) {
		pids = slices.Clone(table.bySession[t.leader.pid])
	}
	for _, guest := range t.guests {
		if idOf(table.byPID[guest.pid]) == guest {
			pids = append(pids, table.bySession[guest.pid]...)
		}
	}
	for _, member := range t.known {
		if idOf(table.byPID[member.pid]) == member {
			pids = append(pids, member.pid)
		}
	}
	return pids
}

func (t *processTree) pids() (pids []int, err error) {
	if t.group != nil {
		return t.group.Pids()
	}
	table, err := ScanProcesses()
	for _, member := range t.Members(table) {
		pids = append(pids, member.PID)
	}
	return pids, err
}

// surelyEmpty spares a clean exit the scan of /proc.
func (t *processTree) surelyEmpty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.group == nil && !sessionExists(t.leader.pid) && !slices.ContainsFunc(t.known, func(member processID) bool {
		return unix.Kill(member.pid, 0) == nil
	})
}

func (t *processTree) kill(pids []int) {
	if t.group != nil {
		t.group.Kill()
		return
	}
	if slices.ContainsFunc(pids, t.inProcessGroup) {
		_ = unix.Kill(-t.leader.pid, unix.SIGKILL) // They get it at one instant, which no fork can outrun.
	}
	signalAll(pids, unix.SIGKILL)
}

func (t *processTree) inProcessGroup(pid int) bool {
	id, err := unix.Getpgid(pid)
	return err == nil && id == t.leader.pid
}

func signalAll(pids []int, signal unix.Signal) {
	for _, pid := range pids {
		_ = unix.Kill(pid, signal) // It has just died, or drain will find it again.
	}
}

// drain acts on the members until there are none or the time is up, and returns how many are left.
func (t *processTree) drain(ctx context.Context, limit time.Duration, act func(pids []int)) (left int, err error) {
	err = poll(ctx, limit, func() (bool, error) {
		pids, err := t.pids()
		left = len(pids)
		if left > 0 {
			act(pids)
		}
		return left == 0, err
	})
	return left, err
}

// poll calls check, ever less often, until it is done or the time is up.
func poll(ctx context.Context, limit time.Duration, check func() (done bool, err error)) error {
	deadline := time.Now().Add(limit)
	for pause := firstRescan; ; pause = min(2*pause, lastRescan) {
		if done, err := check(); done || err != nil || !time.Now().Before(deadline) {
			return err
		}
		if !ctxtime.Sleep(ctx, min(pause, time.Until(deadline))) {
			return errors.WithStack(ctx.Err())
		}
	}
}
