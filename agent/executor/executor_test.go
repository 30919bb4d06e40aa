package executor

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const id = "container_1_0001_01_000001"

type bench struct {
	*executor
	t   *testing.T
	dir string
}

func newBench(t *testing.T, sets ...string) bench {
	values, err := settings.Load("", append([]string{"yarn.nodemanager.container-executor.class=default", "bobbin.nodemanager.cgroups=off"}, sets...)...)
	require.NoError(t, err)
	e, err := Open(Config{StateDir: t.TempDir(), Settings: values})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.CombineErrors(e.Release(id), e.Close())) })
	return bench{e.(*executor), t, t.TempDir()}
}

func (b bench) self() string { return b.users.(agentUser).self }

func (b bench) script(body string) string {
	path := filepath.Join(b.dir, "script")
	require.NoError(b.t, os.WriteFile(path, []byte("export CONTAINER_ID="+id+"\n"+body+"\n"), 0o644))
	return path
}

func (b bench) start(body string) Process { return b.startAs(id, b.self(), body) }

func (b bench) startAs(container, user, body string) Process {
	output, err := os.OpenFile(filepath.Join(b.dir, "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(b.t, err)
	defer output.Close()
	process, err := b.Start(Spec{
		Container: container, User: user, Resource: &events.Resource{MemoryMib: 32, Vcores: 1},
		Dir: b.dir, Script: b.script(body), Enter: testEnter, Stdout: output, Stderr: output,
	})
	require.NoError(b.t, err)
	b.t.Cleanup(func() {
		_ = process.Stop(context.Background()) // A test that cares has called it itself.
		process.Detach()
	})
	return process
}

// pid waits for the script to have written a pid to the file.
func (b bench) pid(name string) (pid int) {
	require.Eventually(b.t, func() bool {
		text, _ := os.ReadFile(filepath.Join(b.dir, name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	}, time.Minute, time.Millisecond)
	return pid
}

func (b bench) alive(pid int) bool {
	table, err := processScan.fresh()
	require.NoError(b.t, err)
	_, alive := table.byPID[pid]
	return alive
}

func exitOf(t *testing.T, process Process) int32 {
	<-process.Done()
	exit, exited := process.Exit()
	require.True(t, exited)
	return exit.Status
}

func TestStopReachesTheSessionAndTheTree(t *testing.T) {
	b := newBench(t, "yarn.nodemanager.sleep-delay-before-sigkill.ms=50")
	process := b.start(`trap '' TERM
		(sh -c 'echo $$ >orphan; exec sleep 600' &)
		setsid sh -c 'echo $$ >detached; exec sleep 600' &
		wait`)
	orphan, detached := b.pid("orphan"), b.pid("detached")
	_, exited := process.Exit()
	require.False(t, exited)
	require.NoError(t, process.Stop(t.Context()))
	require.False(t, b.alive(orphan))
	require.False(t, b.alive(detached))
	require.EqualValues(t, 137, exitOf(t, process))
}

func TestStopDoesNotWaitOutTheDelay(t *testing.T) {
	b := newBench(t, "yarn.nodemanager.sleep-delay-before-sigkill.ms=2000000000")
	process := b.start(`set -m; sh -c 'echo $$ >leftover; exec sleep 600' & exit 3`)
	leftover := b.pid("leftover")
	require.EqualValues(t, 3, exitOf(t, process))
	require.True(t, b.alive(leftover))
	require.NoError(t, process.Stop(t.Context()))
	require.False(t, b.alive(leftover))
	require.NoError(t, process.Stop(t.Context()))
}

func TestContainersAreAsMuchNicerAsTheSettingSays(t *testing.T) {
	niceness := func(adjustment string) int {
		b := newBench(t, settings.PriorityAdjustment.Name+"="+adjustment)
		return int(exitOf(t, b.start("exit $(($(nice) + 20))"))) - 20
	}
	require.Equal(t, min(niceness("0")+3, 19), niceness("3"))
}

func TestReacquire(t *testing.T) {
	b := newBench(t)
	none, err := b.Reacquire(id)
	require.NoError(t, err)
	require.Nil(t, none)

	first := b.start(`sh -c 'echo $$ >leftover; exec sleep 600' & until [ -e go ]; do sleep 0.01; done; exit 42`)
	leftover := b.pid("leftover")
	running, err := b.Reacquire(id)
	require.NoError(t, err)
	defer running.Detach()
	_, exited := running.Exit()
	require.False(t, exited)
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, "go"), nil, 0o600))
	require.EqualValues(t, 42, exitOf(t, running))

	<-first.Done()
	ended, err := b.Reacquire(id)
	require.NoError(t, err)
	require.EqualValues(t, 42, exitOf(t, ended))
	require.NoError(t, ended.Stop(t.Context()))
	require.False(t, b.alive(leftover))
}

func TestAStrangerWithTheSamePidIsLeftAlone(t *testing.T) {
	b := newBench(t)
	stranger := exec.Command("sleep", "600")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, stranger.Start())
	defer func() { _, _ = stranger.Process.Kill(), stranger.Wait() }()
	actual, err := identify(stranger.Process.Pid)
	require.NoError(t, err)

	for boot, started := range map[string]uint64{b.boot: actual.started - 1, "an-earlier-boot": actual.started} {
		namesake := recordedProcess{actual.pid, started}
		require.NoError(t, b.runFile(id).append(runRecord{Format: runFormat, Boot: boot, Processes: []recordedProcess{namesake, namesake}}))
		process, err := b.Reacquire(id)
		require.NoError(t, err)
		require.EqualValues(t, events.ExitAborted, exitOf(t, process))
		require.NoError(t, process.Stop(t.Context()))
		require.True(t, b.alive(actual.pid))
	}
}

func TestAnUnrecordedScriptRunsNothing(t *testing.T) {
	b := newBench(t)
	require.NoError(t, b.runFile(id).append(runRecord{Format: runFormat, Boot: b.boot}))
	run, err := os.Open(string(b.runFile(id)))
	require.NoError(t, err)
	defer run.Close()
	script := exec.Command("bash", "-c", wrapper, b.script("echo ran"))
	script.ExtraFiles = []*os.File{nil, nil, nil, run}
	output, err := script.Output()
	require.Error(t, err)
	require.Empty(t, output)
	process, err := b.Reacquire(id)
	require.NoError(t, err)
	require.Nil(t, process)
}

func TestOnlyAllowedUsersAreAdmitted(t *testing.T) {
	b := newBench(t, "bobbin.nodemanager.default-executor.allowed-users=ann")
	require.NoError(t, b.Admit(b.self()))
	require.NoError(t, b.Admit("ann"))
	require.True(t, errors.Is(b.Admit("someone-else"), protocol.ErrForbidden))
}
