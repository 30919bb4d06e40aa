package chaos_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/protocol"
)

// inspection is a cluster on which ann runs one task. Its ACLs are off, which must open no container.
type inspection struct {
	*harness.Cluster
	app, task, node string
	tokens          map[string]string
}

func startInspection(t *testing.T) inspection {
	c := inspection{Cluster: harness.Start(t, "--set", "yarn.acl.enable=false"), tokens: map[string]string{}}
	for user, role := range map[string]string{"ann": "user", "bob": "user", "audrey": "auditor"} {
		c.tokens[user] = strings.TrimSpace(c.Run("token", "create", "--user", user, "--role", role, "--groups", user+"s-team"))
	}
	const task = `rm launch_container.sh; touch here; until [ -e stop ]; do [ -e here ] || exit; sleep 0.2; done`
	c.app = strings.TrimSpace(c.as("ann").Run("run", "--detach", "--memory", "512", "--env", "COLOUR=deep red", "--", "sh", "-c", task))
	c.Await("the task to run", func() bool {
		for _, r := range harness.Read[[]map[string]any](c.Cluster, "container", "list") {
			if r["master"] == false && r["phase"] == "RUNNING" {
				c.task, c.node = r["id"].(string), r["nodeId"].(string)
			}
		}
		return c.task != ""
	})
	return c
}

func (c inspection) as(user string) *harness.Sandbox {
	other := *c.Sandbox
	other.Env = append(slices.Clip(other.Env), protocol.EnvToken+"="+c.tokens[user])
	return &other
}

func (c inspection) execArgs(flag, script string) []string {
	return slices.Concat([]string{"container", "exec"}, strings.Fields(flag), []string{c.task, "--", "sh", "-c", script, c.Root})
}

func (c inspection) command(args ...string) *exec.Cmd {
	command := exec.Command(c.Binary, args...)
	command.Env = append(c.as("ann").Env, "TERM=vt100")
	return command
}

// onTerminal starts bobbin on a terminal, and returns that with a way to wait for text on it.
func (c inspection) onTerminal(t *testing.T, command *exec.Cmd) (keyboard *os.File, await func(string)) {
	keyboard, err := pty.StartWithSize(command, &pty.Winsize{Rows: 31, Cols: 141})
	require.NoError(t, err)
	t.Cleanup(func() { _ = command.Process.Kill(); keyboard.Close() })
	var mu sync.Mutex
	var screen []byte
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := keyboard.Read(buffer)
			mu.Lock()
			screen = append(screen, buffer[:n]...)
			mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return keyboard, func(text string) {
		c.Await(text+" on the screen", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return bytes.Contains(screen, []byte(text))
		})
	}
}

func (c inspection) runs(mark string) bool {
	return slices.ContainsFunc(c.Processes(), func(process procfs.Proc) bool {
		argv, _ := process.CmdLine()
		return strings.Contains(strings.Join(argv, " "), mark)
	})
}

func TestALookInsideAContainer(t *testing.T) {
	t.Parallel()
	c := startInspection(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"streams and exit code", c.checkStreams}, {"who may", c.checkWhoMay}, {"terminal", c.checkTerminal},
		{"top", c.checkTop}, {"failover", c.checkFailover}, {"agent's restart", c.checkRestart}, {"end", c.checkEnd},
	} {
		t.Log(step.name)
		step.run(t)
	}
}

func (c inspection) checkStreams(t *testing.T) {
	result := c.as("ann").Try(c.execArgs("", `echo "$COLOUR $CONTAINER_ID"; ls here; cat; echo oops >&2; exit 42`)...)
	require.Equal(t, harness.Result{Code: 42, Stdout: "deep red " + c.task + "\nhere\n", Stderr: "oops\n"}, result)
	result = c.Try("container", "exec", c.task, "no-such-program", "-i")
	require.Equal(t, harness.Result{Code: 127, Stderr: "no-such-program: command not found in the container\n"}, result)

	input := bytes.Repeat([]byte("any\x00\xffbytes\r\n"), 500_000)
	command := c.command("container", "exec", c.task, "-i", "--", "cat")
	command.Stdin = bytes.NewReader(input)
	output, err := command.Output()
	require.NoError(t, err)
	require.True(t, bytes.Equal(input, output))

	interrupted := c.Spawn(c.execArgs("", `echo ready; while :; do sleep 0.1; done # interrupted`)...)
	interrupted.AwaitStdout("ready")
	interrupted.Signal(syscall.SIGINT)
	require.Equal(t, 130, interrupted.Wait().Code)
	c.Await("the command to be killed", func() bool { return !c.runs("# interrupted") })
}

func (c inspection) checkWhoMay(t *testing.T) {
	before := len(c.History("--type", "CONTAINER_EXEC_REQUESTED"))
	for _, user := range []string{"bob", "audrey"} {
		result := c.as(user).Try(c.execArgs("", `touch "$0/entered"`)...)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, "permission denied")
	}
	require.NoFileExists(t, filepath.Join(c.Root, "entered"))
	require.Len(t, c.History("--type", "CONTAINER_EXEC_REQUESTED"), before)

	c.as("ann").Run("container", "exec", c.task, "--", "echo", "two words")
	event := c.Run("history", "--type", "CONTAINER_EXEC_REQUESTED", "--last", "1")
	for _, part := range []string{`"actor":"ann"`, `"command":"echo 'two words'"`, `"address":"127.0.0.1"`, c.task} {
		require.Contains(t, event, part)
	}
}

func (c inspection) checkTerminal(t *testing.T) {
	command := c.command(c.execArgs("-it", `trap 'stty size' WINCH; trap 'exit 9' INT; echo $TERM; stty size; while :; do sleep 0.1; done`)...)
	keyboard, await := c.onTerminal(t, command)
	await("vt100\r\n31 141\r\n")
	require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 50, Cols: 99}))
	await("50 99")
	_, err := io.WriteString(keyboard, "\x03")
	require.NoError(t, err)
	require.EqualError(t, command.Wait(), "exit status 9")
}

type useReport struct {
	ID                       string
	Unmeasured               bool
	Containers               int
	AllocatedMB, MemoryBytes int64
	UsedVCores               float64
}

func (c inspection) taskUse() useReport {
	rows := harness.Read[[]useReport](c.Cluster, "top", c.app)
	return rows[slices.IndexFunc(rows, func(row useReport) bool { return row.ID == c.task })]
}

func (c inspection) checkTop(t *testing.T) {
	busy := c.Spawn(c.execArgs("", `held=$(head -c 30000000 /dev/zero | tr '\0' x); while :; do :; done`)...)
	c.Await("the command's use to show", func() bool {
		use := c.taskUse()
		return use.MemoryBytes > 30_000_000 && use.UsedVCores > 0.01 && use.AllocatedMB == 512
	})
	busy.Signal(syscall.SIGTERM)
	busy.Wait()
	apps := harness.Read[[]useReport](c.Cluster, "top", "--user", "ann")
	require.Len(t, apps, 1)
	require.Equal(t, 2, apps[0].Containers)
	require.Empty(t, harness.Read[[]useReport](c.Cluster, "top", "--user", "bob"))

	c.Signal(c.node, syscall.SIGSTOP)
	frozen, note := c.taskUse(), c.Try("top").Stderr
	c.Signal(c.node, syscall.SIGCONT)
	require.True(t, frozen.Unmeasured)
	require.Contains(t, note, c.node)

	command := c.command("top")
	keyboard, await := c.onTerminal(t, command)
	await(c.app)
	_, err := io.WriteString(keyboard, "\x03")
	require.NoError(t, err)
	require.NoError(t, command.Wait())
	await("\x1b[?1049l")
}

func (c inspection) checkFailover(t *testing.T) {
	before, leader := len(c.History("--type", "CONTAINER_EXEC_REQUESTED")), c.Leader()
	counting := c.Spawn(c.execArgs("", `i=0; until [ -e "$0/enough" ]; do i=$((i+1)); echo $i; sleep 0.01; done; echo $i >&2`)...)
	counting.AwaitStdout("3\n")
	c.Kill(leader)
	c.Leader(leader)
	require.NoError(t, os.WriteFile(filepath.Join(c.Root, "enough"), nil, 0o600))
	lines := harness.Lines(counting.Output())
	require.Equal(t, counting.Wait().Stderr, strconv.Itoa(len(lines))+"\n")
	for i, line := range lines {
		require.Equal(t, strconv.Itoa(i+1), line)
	}
	require.Len(t, c.History("--type", "CONTAINER_EXEC_REQUESTED"), before+1)
	c.Restart(leader)
}

func (c inspection) checkRestart(t *testing.T) {
	orphan := c.Spawn(c.execArgs("", `echo ready; while :; do sleep 0.1; done # orphan`)...)
	orphan.AwaitStdout("ready")
	c.Kill(c.node)
	c.Restart(c.node)
	require.Contains(t, orphan.Wait().Stderr, "the session")
	c.Await("the command to be killed", func() bool { return !c.runs("# orphan") })
	require.Equal(t, "deep red\nhere\n", c.Run(c.execArgs("", `echo "$COLOUR"; ls here`)...))
}

func (c inspection) checkEnd(t *testing.T) {
	result := c.Try(c.execArgs("", `touch stop; sleep 600`)...)
	require.Contains(t, result.Stderr, "the container has ended")
	c.Run("app", "wait", c.app)
	require.Contains(t, c.Try(c.execArgs("", "true")...).Stderr, c.task+" has ended")
	app := harness.Read[struct{ PeakMemoryBytes, CPUMs int64 }](c.Cluster, "app", "status", c.app)
	require.Positive(t, app.PeakMemoryBytes)
	require.Positive(t, app.CPUMs)
	require.Regexp(t, `Peak memory .* in a task`, c.Run("app", "status", c.app))

	usage := harness.Read[struct{ Rows []map[string]any }](c.Cluster, "history", "usage", "--by", "app,group")
	require.Len(t, usage.Rows, 1)
	require.Equal(t, []any{c.app, "anns-team"}, []any{usage.Rows[0]["app"], usage.Rows[0]["group"]})
	require.Positive(t, usage.Rows[0]["unusedMemorySeconds"])
	require.Less(t, usage.Rows[0]["unusedMemorySeconds"], usage.Rows[0]["memorySeconds"])
}
