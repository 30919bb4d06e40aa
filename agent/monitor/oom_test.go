package monitor

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/cgroup"
	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/events"
)

// confined is a process that the test itself has started in a cgroup.
type confined struct {
	executor.Process
	group *cgroup.Group
}

func (c confined) Cgroup() *cgroup.Group { return c.group }

func (confined) Reacquired() bool            { return false }
func (confined) Exit() (executor.Exit, bool) { return executor.Exit{}, true }

// nest returns a group of 24 MiB beneath one of 40 MiB.
func nest(t *testing.T) (outer, inner *cgroup.Group) {
	parent, err := cgroup.Open()
	if err != nil {
		t.Skipf("needs cgroups that it may write to: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, parent.Close()) })
	outer = parent.Group(rand.Text())
	inner = &cgroup.Group{Unified: outer.Unified, Dirs: map[string]string{}}
	for controller, dir := range outer.Dirs {
		inner.Dirs[controller] = filepath.Join(dir, "inner")
	}
	t.Cleanup(func() { require.NoError(t, inner.Remove()); require.NoError(t, outer.Remove()) })
	require.NoError(t, outer.Create(cgroup.Limits{MemoryBytes: 40 << 20, Pids: 100}))
	if outer.Unified {
		control := filepath.Join(outer.Dirs["memory"], "cgroup.subtree_control")
		require.NoError(t, os.WriteFile(control, []byte("+memory +cpu +pids"), 0))
	}
	require.NoError(t, inner.Create(cgroup.Limits{MemoryBytes: 24 << 20, Pids: 100}))
	return outer, inner
}

func TestCgroupKillIsBlamedOnWhatRanOut(t *testing.T) {
	for name, c := range map[string]struct {
		tightParent, cacheFirst, watchedLate bool
		status                               int32
		says                                 string
	}{
		"its own limit":                  {status: events.ExitOverMemory, says: "with a limit of 24 MiB"},
		"its own, with no agent":         {watchedLate: true, status: events.ExitOverMemory, says: "Ask for more"},
		"a parent's":                     {tightParent: true, status: 137, says: "The node ran out"},
		"a parent's, with no agent":      {tightParent: true, watchedLate: true, status: 137, says: "The node ran out"},
		"a parent's, after a full cache": {tightParent: true, cacheFirst: true, status: 137, says: "The node ran out"},
	} {
		t.Run(name, func(t *testing.T) {
			outer, inner := nest(t)
			run := func(script string) error {
				command := exec.Command("/bin/sh", "-c", script)
				command.Dir = t.TempDir()
				require.NoError(t, inner.Start(command))
				return command.Wait()
			}
			m := &Monitor{watched: map[events.ContainerID]*meter{}}
			container := Container{ID: id, Limit: &events.Resource{MemoryMib: 24}, Process: confined{group: inner}}
			if !c.watchedLate {
				m.Watch(container)
			}
			// Only v1 has to go by the peak, which page cache raises too.
			if c.cacheFirst && !inner.Unified && run(`dd if=/dev/zero of=file bs=1M count=40 oflag=dsync; rm file`) != nil {
				t.Skip("needs a temporary directory that is not in memory")
			}
			if c.tightParent {
				limit := map[bool]string{false: "memory.limit_in_bytes", true: "memory.max"}[outer.Unified]
				require.NoError(t, os.WriteFile(filepath.Join(outer.Dirs["memory"], limit), []byte("12M"), 0))
			}
			require.Error(t, run(`exec dd if=/dev/zero of=/dev/null bs=100M count=1`))
			if c.watchedLate {
				m.Watch(container)
			}
			_, overrun := m.Finish(id)
			require.NotNil(t, overrun)
			require.Equal(t, c.status, overrun.ExitStatus)
			require.Contains(t, overrun.Diagnostics, c.says)
		})
	}
}
