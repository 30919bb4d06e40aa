package chaos_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
)

type arrayReport struct {
	ID, State, FinalStatus, Diagnostics string
	WaitingFor                          []string
	Attempts                            []struct{ AppAttemptState string }
	Tasks                               struct {
		Total, Running, Succeeded, Failed int
		FailedIndexes                     string
	}
}

func statusOf(c *harness.Cluster, id string) arrayReport {
	return harness.Read[arrayReport](c, "app", "status", id)
}

// runsOf counts the lines that each task has added to a file.
func runsOf(t *testing.T, path string) map[int]int {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	runs := map[int]int{}
	for line := range strings.FieldsSeq(string(text)) {
		index, err := strconv.Atoi(line)
		require.NoError(t, err)
		runs[index]++
	}
	return runs
}

func TestAnArrayKeepsItsFailuresThroughKilledMastersAndALeader(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	const script = `i=$BOBBIN_TASK_INDEX; echo $i >> "$0/runs"
		case $i in 1|2|5) exit 1; esac
		[ $i -lt 8 ] || until [ -e "$0/go" ]; do [ -d "$0" ] || exit 1; sleep 0.1; done`
	run := c.Spawn("run", "-n", "12", "--keep-going", "--retries", "1", "--max-parallel", "2", "--", "sh", "-c", script, c.Root)
	id := c.AwaitEvent("APP_SUBMITTED").App
	next := strings.TrimSpace(c.Run("run", "--detach", "--after", id, "--", "true"))

	for attempt := 1; attempt <= 3; attempt++ {
		c.Await("the last tasks to run", func() bool {
			app := statusOf(c, id)
			return len(app.Attempts) == attempt && app.State == "RUNNING" && app.Tasks.Succeeded+app.Tasks.Failed == 8 && app.Tasks.Running == 2
		})
		require.Equal(t, "1-2,5", statusOf(c, id).Tasks.FailedIndexes)
		if attempt == 2 {
			leader := c.Leader()
			c.Kill(leader)
			c.Leader(leader)
		}
		signal := syscall.SIGKILL
		if attempt == 1 {
			signal = syscall.SIGQUIT // It prints its stacks as it dies.
		}
		require.NoError(t, syscall.Kill(c.AMPID(), signal))
	}
	require.Equal(t, []string{id}, statusOf(c, next).WaitingFor)
	require.NoError(t, os.WriteFile(filepath.Join(c.Root, "go"), nil, 0o600))

	result := run.Wait()
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "3 of 12 tasks failed: 1-2,5")
	require.Contains(t, result.Stderr, "attempt 2 takes over")
	require.NotRegexp(t, "bobbin: bobbin:|goroutine", result.Stderr)
	logs := c.Try("logs", id)
	require.Contains(t, logs.Stderr+logs.Stdout, "goroutine")
	runs := runsOf(t, filepath.Join(c.Root, "runs"))
	for index, want := range []int{1, 2, 2, 1, 1, 2, 1, 1} {
		require.Equal(t, want, runs[index], "runs of task %d", index)
	}
	require.Equal(t, 9, statusOf(c, id).Tasks.Succeeded)
	require.Contains(t, statusOf(c, next).Diagnostics, id+" ended with the status FAILED: 3 of 12 tasks failed")
	require.Equal(t, 2, mostTasksAtOnce(c.History("--app", id)))
}

func mostTasksAtOnce(history harness.History) (most int) {
	live := 0
	isMaster := func(e harness.Event) bool { return strings.HasSuffix(e.Container, "_000001") }
	for _, event := range slices.DeleteFunc(history, isMaster) {
		switch event.Type {
		case "CONTAINER_ALLOCATED":
			live++
		case "CONTAINER_COMPLETED":
			live--
		}
		most = max(most, live)
	}
	return most
}

func TestAJobWaitsForApplicationsThatOnlyHistoryHas(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--replicas", "1", "--set", "yarn.resourcemanager.max-completed-applications=0")
	good := strings.TrimSpace(c.Run("run", "--detach", "--view", "bob", "--", "true"))
	bad := strings.TrimSpace(c.Run("run", "--detach", "--after", good, "--indexes", "4,9", "--keep-going", "--", "false"))
	c.Await("both to leave memory", func() bool { return len(c.History("--type", "APP_RETIRED")) == 2 })

	require.Equal(t, "4,9", statusOf(c, bad).Tasks.FailedIndexes)
	require.Equal(t, "ran\n", c.Run("run", "--after", good, "--", "echo", "ran"))
	result := c.Try("run", "--after", good, "--after", bad, "--", "echo", "ran")
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, bad+" ended with the status FAILED: 2 of 2 tasks failed: 4,9")
	require.Empty(t, result.Stdout)

	defer func(admins []string) { c.Env = admins }(c.Env)
	c.Env = append(c.Env, "BOBBIN_TOKEN="+strings.TrimSpace(c.Run("token", "create", "--user", "bob")))
	c.Run("app", "status", good)
	require.Contains(t, c.Try("app", "kill", good).Stderr, "bob may not kill")
	require.Contains(t, c.Try("run", "--after", bad, "--", "true").Stderr, "bob may not view")
}

func TestRunShowsTheErrorsOfAMasterOnlyIfTheyEndTheJob(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--replicas", "1", "--set", "yarn.resourcemanager.am.max-attempts=1")
	killed := c.StartJob(2)
	killed.AwaitStarts(2)
	c.Run("app", "kill", onlyApp(t, c).ID)
	require.Regexp(t, `\Abobbin: \S+ ended with the status KILLED: [^\n]*\n\z`, killed.Wait().Stderr)
	c.Await("its containers to end", func() bool { return len(c.History("--type", "CONTAINER_COMPLETED")) == 3 })

	crashed := c.StartJob(2, "--keep-going")
	crashed.AwaitStarts(2)
	require.NoError(t, syscall.Kill(c.AMPID(), syscall.SIGQUIT))
	require.Contains(t, crashed.Wait().Stderr, "the end of the ApplicationMaster's stderr:\n    ")
}
