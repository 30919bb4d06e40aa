package chaos_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/chaos/rig"
	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// envServeHTTP makes the test binary a service's task, which answers every request with its pid.
const envServeHTTP = "BOBBIN_TEST_SERVE_HTTP"

func init() {
	rig.RunHelper(envServeHTTP, func(string) error {
		address := net.JoinHostPort(os.Getenv("NM_HOST"), os.Getenv("BOBBIN_PORT_HTTP"))
		return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getpid()) }))
	})
}

type serviceEndpoint struct {
	Task          int
	Name, Address string
}

type serviceContainer struct {
	ID, NodeID, Tag, State, Diagnostics string
	Master                              bool
	ExitCode                            int
}

type runningService struct {
	*harness.Cluster
	id string
}

func startService(c *harness.Cluster, args ...string) runningService {
	return runningService{c, strings.TrimSpace(c.Run(append([]string{"run", "--detach", "--service", "--memory", "256"}, args...)...))}
}

func (s runningService) endpoints() []serviceEndpoint {
	return harness.Read[[]serviceEndpoint](s.Cluster, "app", "endpoints", s.id)
}

// awaitTasks waits until the endpoints are those of the tasks from 0, one each, and none is at an old address.
func (s runningService) awaitTasks(count int, old ...string) (endpoints []serviceEndpoint) {
	s.Await(fmt.Sprintf("%d healthy tasks", count), func() bool {
		endpoints = s.endpoints()
		for i, e := range endpoints {
			if e.Task != i || slices.Contains(old, e.Address) {
				return false
			}
		}
		return len(endpoints) == count
	})
	return endpoints
}

func (s runningService) containers(flags ...string) []serviceContainer {
	return harness.Read[[]serviceContainer](s.Cluster, append([]string{"container", "list", s.id}, flags...)...)
}

func (s runningService) awaitAttempt(number int) {
	s.Await(fmt.Sprintf("attempt %d to run", number), func() bool {
		app := harness.Read[appReport](s.Cluster, "app", "status", s.id)
		return app.State == "RUNNING" && len(app.Attempts) == number
	})
}

func fetchPID(address string) (int, error) {
	web := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := web.Get("http://" + address)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(body))
}

// useThroughout lists the endpoints and fetches from them, again and again. Stop says how often, and what went wrong.
func (s runningService) useThroughout(t *testing.T, tasks int) (stop func() (rounds int, err error)) {
	config, err := protocol.ReadConfig(filepath.Join(s.Dir, protocol.ConfigFileName))
	require.NoError(t, err)
	user, err := client.Connect(t.Context(), config)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var using sync.WaitGroup
	var rounds int
	using.Go(func() {
		defer user.Close()
		for ; ctx.Err() == nil && err == nil; _ = rig.Sleep(ctx, 20*time.Millisecond) {
			err = useOnce(t.Context(), user, s.id, tasks)
			rounds++
		}
	})
	t.Cleanup(using.Wait)
	return func() (int, error) {
		cancel()
		using.Wait()
		return rounds, err
	}
}

// useOnce wants every task listed, and an answer from each address unless that has left the list since.
func useOnce(ctx context.Context, user *client.Client, id string, tasks int) error {
	listed, err := user.Endpoints(ctx, id)
	if err != nil {
		return err
	}
	for task := range tasks {
		if !slices.ContainsFunc(listed, func(e *protocol.TaskEndpoint) bool { return e.Tag == strconv.Itoa(task) }) {
			return errors.Newf("task %d has no endpoint in %v", task, listed)
		}
	}
	answered := false
	for _, endpoint := range listed {
		_, failure := fetchPID(endpoint.Address)
		answered = answered || failure == nil
		if failure == nil {
			continue
		}
		later, err := user.Endpoints(ctx, id)
		if err != nil || slices.ContainsFunc(later, func(e *protocol.TaskEndpoint) bool { return e.Container == endpoint.Container }) {
			return errors.CombineErrors(errors.Wrapf(failure, "%v is still listed", endpoint), err)
		}
	}
	if !answered {
		return errors.Newf("none of %v answered", listed)
	}
	return nil
}

func TestAServiceAlwaysHasHealthyEndpoints(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes", "3")
	self, err := os.Executable()
	require.NoError(t, err)
	s := startService(c, "-n", "3", "--port", "http", "--health-http", "http/", "--health-timeout", "1m", "--health-start-period", "5m",
		"--view", "tess", "--env", envServeHTTP+"=1", "--", self)
	first := s.awaitTasks(3)
	nodes := map[string]bool{}
	for _, container := range s.containers() {
		nodes[container.NodeID] = nodes[container.NodeID] || !container.Master
	}
	require.Equal(t, map[string]bool{c.Nodes[0].ID: true, c.Nodes[1].ID: true, c.Nodes[2].ID: true}, nodes, "the tasks are spread")
	stop := s.useThroughout(t, 3)

	for attempt := 1; attempt <= 5; attempt++ {
		require.NoError(t, syscall.Kill(c.AMPID(), syscall.SIGKILL))
		s.awaitAttempt(attempt + 1)
	}
	leader := c.Leader()
	c.Kill(leader)
	c.Leader(leader)
	require.Equal(t, first, s.endpoints(), "no task was started again")

	drained := harness.Read[appReport](c, "app", "status", s.id).Attempts[5].NodeID
	c.Run("node", "drain", drained, "--timeout", "never")
	s.awaitAttempt(7)
	s.awaitTasks(3)
	c.Run("app", "scale", s.id, "5")
	s.awaitTasks(5)
	rounds, err := stop()
	require.NoError(t, err)
	require.Greater(t, rounds, 10)
	require.Len(t, s.containers("--all"), 7+3+1+2, "ApplicationMasters, first tasks, the moved one and the added ones")
	require.Len(t, c.History("--type", "CONTAINER_HEALTH_CHANGED"), 6, "only changes are logged")

	c.Run("app", "scale", s.id, "5")
	scaled := c.History("--type", "APP_SCALED")
	require.Len(t, scaled, 1)
	require.Equal(t, c.History("--type", "APP_SUBMITTED")[0].Actor, scaled[0].Actor)
	requireOnlyViewersSeeEndpoints(t, s)
}

func requireOnlyViewersSeeEndpoints(t *testing.T, s runningService) {
	admin := s.Env
	defer func() { s.Env = admin }()
	become := func(user string) {
		s.Env = admin
		s.Env = append(slices.Clone(admin), protocol.EnvToken+"="+strings.TrimSpace(s.Run("token", "create", "--user", user)))
	}
	become("bob")
	requireFails(t, s.Try("app", "endpoints", s.id), "permission denied")
	requireFails(t, s.Try("app", "scale", s.id, "1"), "permission denied")
	require.Empty(t, s.History("--type", "CONTAINER_HEALTH_CHANGED"))
	become("tess")
	require.Len(t, s.endpoints(), 5)
	require.Len(t, s.History("--type", "CONTAINER_HEALTH_CHANGED"), 6)
	requireFails(t, s.Try("app", "scale", s.id, "1"), "permission denied")
}

// stubborn notes its start and its SIGTERM in files named after its port, and ends once the test has removed the first.
const stubborn = `f="$0/$BOBBIN_PORT_WEB"; trap 'touch "$f.term"' TERM; touch "$f.ok" "$f.run"; while [ -e "$f.run" ]; do sleep 0.1; done`

func TestAServicesTasksAreCheckedReplacedAndStoppedWithGrace(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--replicas", "1", "--nodes", "1", "--set", "bobbin.nodemanager.max-grace-ms=3600000")
	s := startService(c, "-n", "2", "--port", "web", "--grace", "1h", "--health-interval", "200ms", "--health-timeout", "1m",
		"--health-start-period", "5m", "--health-cmd", `test -e "$DIR/$BOBBIN_PORT_WEB.ok"`, "--env", "DIR="+c.Root, "--", "sh", "-c", stubborn, c.Root)
	file := func(e serviceEndpoint, suffix string) string {
		_, port, _ := net.SplitHostPort(e.Address)
		return filepath.Join(c.Root, port+suffix)
	}
	awaitSIGTERM := func(e serviceEndpoint) {
		c.Await("SIGTERM", func() bool {
			_, err := os.Stat(file(e, ".term"))
			return err == nil
		})
		require.NotContains(t, s.endpoints(), e)
	}
	first := s.awaitTasks(2)
	c.Kill(c.Nodes[0].ID)
	c.Restart(c.Nodes[0].ID)

	// The new agent carries on with the checks, and the replacement does not wait out the grace period.
	require.NoError(t, os.Remove(file(first[0], ".ok")))
	awaitSIGTERM(first[0])
	second := s.awaitTasks(2, first[0].Address)
	require.Equal(t, first[1], second[1])

	c.Run("app", "scale", s.id, "1")
	awaitSIGTERM(second[1])
	// An exit with 0 does not end a service's task.
	require.NoError(t, os.Remove(file(second[0], ".run")))
	third := s.awaitTasks(1, second[0].Address)

	c.Run("app", "kill", s.id)
	awaitSIGTERM(third[0])
	c.Await("the ApplicationMaster alone to end", func() bool { return len(s.containers()) == 3 })
	for _, e := range []serviceEndpoint{first[0], second[1], third[0]} {
		require.NoError(t, os.Remove(file(e, ".run")))
	}
	c.Await("the tasks to end", func() bool { return len(s.containers()) == 0 })
	unhealthy := slices.DeleteFunc(s.containers("--all"), func(r serviceContainer) bool { return r.ExitCode != events.ExitUnhealthy })
	require.Len(t, unhealthy, 1)
	require.Contains(t, unhealthy[0].Diagnostics, "the command exited with code 1")
	requireFails(t, c.Try("app", "scale", s.id, "2"), "has ended")
}

func TestAPlainJobsGracePeriodIsHeldToTheNodesMaximum(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--replicas", "1", "--nodes", "1", "--set", "bobbin.nodemanager.max-grace-ms=1500")
	run := c.Spawn("run", "--grace", "1h", "--", "sh", "-c", `trap '' TERM; echo ready; sleep 3600`)
	run.AwaitStdout("ready")
	id := c.AwaitEvent("APP_SUBMITTED").App
	requireFails(t, c.Try("app", "scale", id, "2"), "is not a service")
	c.Run("app", "kill", id)
	c.Await("both containers to end", func() bool { return len(c.History("--type", "CONTAINER_COMPLETED")) == 2 })
	history := c.History()
	require.GreaterOrEqual(t, history.OfType("CONTAINER_COMPLETED").Last().Time.Sub(history.OfType("APP_KILLED")[0].Time), 1500*time.Millisecond)
	require.NotZero(t, run.Wait().Code)
}
