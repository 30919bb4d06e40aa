package chaos_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/chaos/rig"
	"github.com/bobbin-rm/bobbin/protocol"
)

var inputs = flag.Int("inputs", 200, "how many inputs the array with seven bad ones has")

// filesIn returns the contents of the files beneath a directory, by path.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	}))
	return files
}

// processInput notes its start, and fails with half a result if its input is bad. It waits while its gate is closed.
const processInput = `i=$BOBBIN_TASK_INDEX
echo $i >> "$0/starts"
while [ -e "$0/closed.$i" ]; do sleep 0.1; done
mkdir out
if [ -e "$0/bad.$i" ]; then echo half > out/result; echo "input $i is bad" >&2; exit 3; fi
read prefix < prefix; read suffix < lib/suffix
echo "$prefix $i $SECRET $suffix" > out/result`

func TestSevenBadInputsAreRunAgainAndAllResultsFetched(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	n := *inputs
	path := func(name ...any) string { return filepath.Join(c.Root, fmt.Sprint(name...)) }
	write := func(path, content string) { require.NoError(t, os.WriteFile(path, []byte(content), 0o600)) }
	starts := func() []string {
		text, _ := os.ReadFile(path("starts"))
		return strings.Fields(string(text))
	}
	var bad []string
	for _, index := range []int{0, 3, n / 4, n/2 - 3, n/2 + 5, n - 9, n - 1} {
		bad = append(bad, strconv.Itoa(index))
		write(path("bad.", index), "")
	}
	write(path("closed.", n/3), "")
	write(path("closed.", 2*n/3), "")
	write(path("prefix"), "result\n")
	write(path("suffix"), "done\n")
	require.NoError(t, exec.Command("tar", "-C", c.Root, "-czf", path("lib.tgz"), "suffix").Run())

	first := strings.TrimSpace(c.Run("run", "--detach", "-n", strconv.Itoa(n), "--keep-going", "--output", "out/*", "--env", "SECRET=hush-hush",
		"--file", "prefix", "--archive", "lib.tgz#lib", "--", "sh", "-c", processInput, c.Root))
	for _, name := range []string{"prefix", "suffix", "lib.tgz"} {
		require.NoError(t, os.Remove(path(name)))
	}
	c.Await("a third of the tasks", func() bool { return slices.Contains(starts(), strconv.Itoa(n/3)) })
	c.Kill(c.Leader())
	require.NoError(t, os.Remove(path("closed.", n/3)))
	c.Await("two thirds of the tasks", func() bool { return slices.Contains(starts(), strconv.Itoa(2*n/3)) })
	require.NoError(t, syscall.Kill(c.AMPID(), syscall.SIGKILL))
	require.NoError(t, os.Remove(path("closed.", 2*n/3)))
	ended := c.Try("app", "wait", first)
	require.Equal(t, 1, ended.Code)
	require.Contains(t, ended.Stderr, strings.Join(bad, ","))
	fetched := c.Try("app", "fetch", first, "results")
	require.Zero(t, fetched.Code, fetched.Stderr)
	require.Contains(t, fetched.Stderr, "tasks "+strings.Join(bad, ",")+": did not succeed")
	require.Equal(t, "input 3 is bad\n", c.Run("logs", first, "--task", "3"))

	for _, index := range bad {
		require.NoError(t, os.Remove(path("bad.", index)))
	}
	require.NoError(t, os.Remove(path("starts")))
	second := strings.TrimSuffix(c.Run("app", "rerun", first, "--failed"), "\n")
	c.Run("app", "wait", second)
	require.ElementsMatch(t, bad, starts())
	require.Contains(t, c.Try("app", "rerun", second, "--failed").Stderr, "nothing to run again")
	require.NotContains(t, c.Run("history")+c.Run("app", "status", second, "--json"), "hush-hush")

	want := map[string]string{}
	for i := range n {
		want[fmt.Sprintf("%d/out/result", i)] = fmt.Sprintf("result %d hush-hush done\n", i)
	}
	for _, app := range []string{second, first} {
		c.Run("app", "fetch", app, "results")
		require.Equal(t, want, filesIn(t, path("results")))
	}
}

func TestATaskSucceedsOnlyOnceItsOutputsAreStored(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--set", "bobbin.logs.output-quota-mb=1")

	tooLarge := c.Try("run", "--output", "f", "--", "sh", "-c", "head -c 2000000 /dev/urandom > f")
	require.Equal(t, 1, tooLarge.Code)
	require.Contains(t, tooLarge.Stderr, "It exited with code 0, but its outputs were not kept: they need 1.9 MiB")

	typo := c.Try("run", "-n", "2", "--output", "*.cvs", "--", "sh", "-c", `touch a.csv; printf 'x\0y' > "$LOG_DIRS/core"`)
	require.Zero(t, typo.Code, typo.Stderr)
	require.Equal(t, 1, strings.Count(typo.Stderr, `The output "*.cvs" matched no file`), typo.Stderr)
	require.Contains(t, typo.Stderr, "task 1 core: binary data is not shown")
	require.NotContains(t, typo.Stdout+typo.Stderr, "\x00")

	// The task exits while no replica can store anything, and its agent dies with the upload in progress.
	job := c.StartJob(1, "--view", "ann", "--env", "SECRET=hush-hush", "--output", ".")
	task := job.AwaitStarts(1)[0]
	require.NoError(t, os.WriteFile(fmt.Sprintf("/proc/%d/cwd/result", task.PID), []byte("\x00\xff"), 0o600))
	app := harness.Read[[]appReport](c, "app", "list", "--state", "RUNNING")[0].ID
	for _, replica := range c.Replicas {
		c.Signal(replica.ID, syscall.SIGSTOP)
	}
	job.Release(0)
	c.Await("the task's exit", func() bool { return !rig.Alive(task.PID) })
	c.Kill(task.Node)
	for _, replica := range c.Replicas {
		c.Signal(replica.ID, syscall.SIGCONT)
	}
	c.Restart(task.Node)
	job.RequireRanOnce(job.Finish())
	c.Kill(task.Node)

	as := func(user, role string, args ...string) harness.Result {
		token := strings.TrimSpace(c.Run("token", "create", "--user", user, "--role", role))
		defer func(env []string) { c.Env = env }(c.Env)
		c.Env = append(slices.Clone(c.Env), protocol.EnvToken+"="+token)
		return c.Try(args...)
	}
	require.Equal(t, 1, as("bob", "user", "app", "fetch", app, "stolen").Code)
	require.Equal(t, 1, as("ada", "auditor", "app", "fetch", app, "stolen").Code)
	require.NoDirExists(t, filepath.Join(c.Root, "stolen"))
	require.Contains(t, as("ann", "user", "app", "rerun", app).Stderr, "only its owner may rerun")
	require.Zero(t, as("ann", "user", "app", "fetch", app, "shared").Code)
	require.Equal(t, map[string]string{"0/result": "\x00\xff"}, filesIn(t, filepath.Join(c.Root, "shared")))
}
