package executor

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// testEnter stands for the launcher's script.
const testEnter = `export GREETING=hello; exec "$@" ` + RestoreStderr

func (b bench) runIn(process Process, script string) (output string, exitCode int32) {
	reader, writer, err := os.Pipe()
	require.NoError(b.t, err)
	defer reader.Close()
	exitCode, err = process.Run(b.t.Context(), Command{Argv: []string{"sh", "-c", script}, Stdout: writer, Stderr: writer})
	require.NoError(b.t, err)
	require.NoError(b.t, writer.Close())
	text, err := io.ReadAll(reader)
	require.NoError(b.t, err)
	return string(text), exitCode
}

// lingerIn starts a command that has a child, and returns the child's pid and the command's outcome.
func (b bench) lingerIn(ctx context.Context, process Process) (pid int, outcome <-chan error) {
	require.NoError(b.t, os.RemoveAll(filepath.Join(b.dir, "guest")))
	done := make(chan error, 1)
	go func() {
		_, err := process.Run(ctx, Command{Argv: []string{"sh", "-c", "sleep 600 & echo $! >guest; wait"}})
		done <- err
	}()
	return b.pid("guest"), done
}

func TestACommandIgnoresWhatTheContainerCanChange(t *testing.T) {
	b := newBench(t)
	process := b.start(`echo 'echo planted' >script; echo $$ >ready; exec sleep 600`)
	b.pid("ready")
	output, exitCode := b.runIn(process, `echo $GREETING $PWD; echo oops >&2; ls /proc/$$/fd; sleep 600 & exit 7`)
	require.Equal(t, "hello "+b.dir+"\noops\n0\n1\n2\n", output)
	require.EqualValues(t, 7, exitCode)
	_, exitCode = b.runIn(process, `kill -KILL $$`)
	require.EqualValues(t, 137, exitCode)
}

func TestACommandIsMeasuredWithItsContainerAndEndsWithIt(t *testing.T) {
	for _, cgroups := range []string{"off", "auto"} {
		t.Run(cgroups, func(t *testing.T) {
			b := newBench(t, "bobbin.nodemanager.cgroups="+cgroups)
			process := b.start("exec sleep 600")
			ctx, cancel := context.WithCancel(t.Context())
			pid, outcome := b.lingerIn(ctx, process)
			require.Eventually(t, func() bool {
				table, _ := ScanProcesses()
				return slices.ContainsFunc(process.Members(table), func(stat procfs.ProcStat) bool { return stat.PID == pid })
			}, time.Minute, time.Millisecond)
			cancel()
			require.ErrorIs(t, <-outcome, context.Canceled)
			require.False(t, b.alive(pid))

			pid, outcome = b.lingerIn(t.Context(), process)
			require.NoError(t, process.Stop(t.Context()))
			require.False(t, b.alive(pid))
			require.ErrorIs(t, <-outcome, ErrContainerEnded)
			_, err := process.Run(t.Context(), Command{Argv: []string{"true"}})
			require.ErrorIs(t, err, ErrContainerEnded)
		})
	}
}

func TestTheNextAgentKillsCommandsAndCanRunMore(t *testing.T) {
	b := newBench(t)
	first := b.start("exec sleep 600")
	pid, outcome := b.lingerIn(t.Context(), first)
	require.Eventually(t, func() bool {
		text, _ := os.ReadFile(string(b.runFile(id)) + commandsSuffix)
		return len(text) > 0
	}, time.Minute, time.Millisecond)
	second, err := b.Reacquire(id)
	require.NoError(t, err)
	defer second.Detach()
	require.NoError(t, <-outcome)
	require.Eventually(t, func() bool { return !b.alive(pid) }, time.Minute, time.Millisecond)
	output, _ := b.runIn(second, `echo $GREETING`)
	require.Equal(t, "hello\n", output)
}

func TestACommandHasOnlyTheOwnersRights(t *testing.T) {
	needRoot(t)
	t.Setenv("AGENT_SECRET", "x")
	b := newBench(t, yarnsLinuxClass, "bobbin.nodemanager.cgroups=auto")
	require.NoError(t, os.Chmod(filepath.Dir(b.dir), 0o755))
	process := b.startAs(id, "nobody", "exec sleep 600")
	nobody, err := exec.Command("id", "nobody").Output()
	require.NoError(t, err)
	output, _ := b.runIn(process, `id; echo "[$AGENT_SECRET]" >/dev/stdout`)
	require.Equal(t, string(nobody)+"[]\n", output)

	// The owner may put a link in the place of the directory.
	require.NoError(t, os.Rename(b.dir, b.dir+".old"))
	require.NoError(t, os.Symlink(b.config.StateDir, b.dir))
	require.NoError(t, os.Chmod(b.config.StateDir, 0o700))
	_, err = process.Run(t.Context(), Command{Argv: []string{"true"}})
	require.ErrorIs(t, err, os.ErrPermission)
}
