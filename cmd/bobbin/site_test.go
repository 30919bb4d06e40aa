package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/protocol"
)

// A site is an operator's machines: real daemons on loopback, each in a directory with its name, driven by the command line alone.
type site struct {
	t   *testing.T
	dir string
	// config is the client file that commands use, and sets are for every daemon.
	config  string
	sets    []string
	daemons map[string]*exec.Cmd
	// flags are for one daemon.
	flags map[string][]string
	// personEnv is added for the commands of asPerson.
	personEnv []string
}

func newSite(t *testing.T, sets ...string) *site {
	s := &site{t: t, dir: t.TempDir(), sets: sets, daemons: map[string]*exec.Cmd{}, flags: map[string][]string{}}
	t.Cleanup(func() {
		for name := range s.daemons {
			if strings.HasPrefix(name, "node") {
				s.stop(name, syscall.SIGINT) // This stops its containers too.
			}
		}
		for name := range s.daemons {
			s.stop(name, syscall.SIGKILL)
		}
		if logs, _ := filepath.Glob(s.path("*.log")); t.Failed() {
			for _, path := range logs {
				text, _ := os.ReadFile(path)
				t.Logf("%s ends:\n%s", path, text[max(len(text)-4000, 0):])
			}
		}
	})
	return s
}

func (s *site) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

func (s *site) try(args ...string) (stdout string, err error) {
	cmd := bobbinCommand(s.t, protocol.EnvConfig+"="+s.config, args...)
	stderr := &bytes.Buffer{}
	cmd.Dir, cmd.Stderr = s.dir, stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("bobbin %s: %w: %s", args[0], err, stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func (s *site) do(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	require.NoError(s.t, err, out)
	return out
}

func (s *site) refused(reason string, args ...string) {
	s.t.Helper()
	_, err := s.try(args...)
	require.ErrorContains(s.t, err, reason)
}

func (s *site) read(into any, args ...string) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.do(append(args, "--json")...)), into))
}

func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

func (s *site) freePorts(n int) []int {
	ports, err := freeport.Take(n)
	require.NoError(s.t, err)
	return ports
}

// place has the flags that put a new replica in a directory, on ports of its own.
func (s *site) place(name string) []string {
	p := s.freePorts(4)
	return []string{"--dir", s.path(name), "--host", "127.0.0.1", "--ports", fmt.Sprintf("%d,%d,%d,%d", p[0], p[1], p[2], p[3])}
}

// found runs init or restore, starts the replica and becomes its admin.
func (s *site) found(name string, args ...string) {
	s.t.Helper()
	s.do(append(args, s.place(name)...)...)
	s.config = s.path(name, protocol.ConfigFileName)
	s.start(name)
	s.awaitReplicas(1)
}

// becomeAdminOf has a replica's directory sign a token.
func (s *site) becomeAdminOf(name string) {
	s.t.Helper()
	admin, err := protocol.ReadConfig(s.path(name, protocol.PublicFileName))
	require.NoError(s.t, err)
	admin.Token, s.config = s.do("token", "create", "--dir", name, "--user", "admin", "--role", "admin"), s.path("admin.json")
	require.NoError(s.t, admin.Write(s.config))
}

func (s *site) joinReplicas(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.do(append([]string{"cluster", "join", s.do("cluster", "invite", "replica")}, s.place(name)...)...)
		s.start(name)
	}
	s.awaitReplicas(1 + len(names))
}

func (s *site) joinNode(name string, flags ...string) {
	s.t.Helper()
	s.do(append([]string{"cluster", "join", s.do("cluster", "invite", "node"), "--dir", s.path(name)}, flags...)...)
	s.start(name)
}

// awaitReplicas waits until so many vote, and have all of history and the streams.
func (s *site) awaitReplicas(n int) {
	s.t.Helper()
	s.await(fmt.Sprint(n, " replicas are whole"), func() bool {
		var status struct {
			Replicas []struct {
				ArchiveComplete, StreamsReady bool
				Voters                        []string
			}
		}
		out, err := s.try("cluster", "status", "--json")
		whole := err == nil && json.Unmarshal([]byte(out), &status) == nil && len(status.Replicas) == n
		for _, replica := range status.Replicas {
			whole = whole && replica.ArchiveComplete && replica.StreamsReady && len(replica.Voters) == n
		}
		return whole
	})
}

// start runs a NodeManager if the name begins with node, and else a replica.
func (s *site) start(name string) {
	args := []string{"resourcemanager"}
	if strings.HasPrefix(name, "node") {
		args = []string{
			"nodemanager", "--dev", "--set", fmt.Sprint("yarn.nodemanager.webapp.address=127.0.0.1:", s.freePorts(1)[0]),
			"--set", "yarn.nodemanager.resource.cpu-vcores=16", "--set", "yarn.nodemanager.resource.memory-mb=16384",
			"--set", "yarn.nodemanager.disk-health-checker.enable=false",
			"--set", "bobbin.nodemanager.default-executor.allowed-users=*",
		}
	}
	for _, set := range s.sets {
		args = append(args, "--set", set)
	}
	args = append(args, s.flags[name]...)
	log, err := os.OpenFile(s.path(name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(s.t, err)
	defer log.Close()
	cmd := exec.Command("bobbin", append(args, "--dir", s.path(name))...)
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, []string{"PATH=" + filepath.Dir(cmd.Path) + ":/usr/bin:/bin"}
	require.NoError(s.t, cmd.Start())
	s.daemons[name] = cmd
}

func (s *site) stop(name string, signal syscall.Signal) {
	cmd := s.daemons[name]
	delete(s.daemons, name)
	_ = cmd.Process.Signal(signal) // It may have exited by itself.
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
}

type appStatus struct{ ID, State, FinalStatus, Diagnostics, LogAggregationStatus string }

func (s *site) app(id string) (status appStatus) {
	s.t.Helper()
	s.read(&status, "app", "status", id)
	return status
}

// finish runs a script, and waits until its logs are stored.
func (s *site) finish(script string, flags ...string) (id string) {
	s.t.Helper()
	id = s.do(append(append([]string{"run", "--detach"}, flags...), "--", "sh", "-c", script)...)
	s.await(id+" has stored its logs", func() bool { return s.app(id).LogAggregationStatus == "SUCCEEDED" })
	return id
}

// linger starts a task that prints until it is stopped, and adds its process ID to a file each time that it starts.
func (s *site) linger(name string) (id string) {
	s.t.Helper()
	id = s.do("run", "--detach", "--", "sh", "-c", `echo $$ >> "$0"; while date; do sleep 0.2; done & exec sleep 600`, s.path(name+".pids"))
	s.await(id+" runs", func() bool { return len(s.pids(name)) > 0 })
	return id
}

func (s *site) pids(name string) []string {
	text, _ := os.ReadFile(s.path(name + ".pids"))
	return strings.Fields(string(text))
}

func (s *site) awaitEndOfOnlyRun(name string) {
	s.t.Helper()
	require.Len(s.t, s.pids(name), 1, "the task ran again")
	s.await("the task "+name+" has been stopped", func() bool {
		command, _ := os.ReadFile("/proc/" + s.pids(name)[0] + "/cmdline")
		return !bytes.HasPrefix(command, []byte("sleep"))
	})
}

func (s *site) head() string {
	s.t.Helper()
	var verdict struct{ Head string }
	s.read(&verdict, "history", "verify")
	return verdict.Head
}
