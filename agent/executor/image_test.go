package executor

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/oci"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// imageBench runs containers in an image without layers, which gets this machine's programs as mounts.
type imageBench struct {
	bench
	runtime *oci.Runtime
	program *os.File
}

func eachRuntime(t *testing.T, test func(*testing.T, imageBench), sets ...string) {
	for _, name := range []string{"crun", "runc"} {
		t.Run(name, func(t *testing.T) { test(t, newImageBench(t, name, sets)) })
	}
}

func newImageBench(t *testing.T, name string, sets []string) imageBench {
	if _, err := exec.LookPath(name); err != nil {
		t.Skip(err)
	}
	if exec.Command("unshare", "-r", "-m", "-p", "-f", "--mount-proc", "true").Run() != nil {
		t.Skip("it needs namespaces")
	}
	var mounts []string
	for _, dir := range []string{"/bin", "/lib", "/lib64", "/usr"} {
		if _, err := os.Stat(dir); err == nil {
			mounts = append(mounts, dir+":"+dir)
		}
	}
	b := imageBench{bench: newBench(t, append(sets, settings.Cgroups.Name+"=auto", settings.KillDelay.Name+"=60000",
		settings.ImageRuntime.Name+"="+name, settings.DefaultReadOnlyMounts.Name+"="+strings.Join(mounts, ","))...)}
	runtimes, err := oci.Find(b.config.Settings)
	require.NoError(t, err)
	b.runtime = runtimes[0]
	b.program, err = os.Open("/proc/self/exe")
	require.NoError(t, err)
	t.Cleanup(func() { b.program.Close() })
	err = b.runtime.Probe(oci.Bundle(filepath.Join(t.TempDir(), "probe")), b.program)
	if err != nil && strings.Contains(err.Error(), "hybrid mode not supported") {
		t.Skip(err)
	}
	require.NoError(t, err)
	return b
}

func (b imageBench) start(body string, more ...events.Mount) Process {
	output, err := os.Create(filepath.Join(b.dir, "output"))
	require.NoError(b.t, err)
	defer output.Close()
	own := oci.Mount{Mount: events.Mount{Source: b.dir, Destination: b.dir}, Within: []string{b.dir}}
	process, err := b.Start(Spec{
		Container: id, User: b.self(), Resource: &events.Resource{MemoryMib: 256, Vcores: 1},
		Dir: b.dir, Stdout: output, Stderr: output, Program: b.program,
		Image: &oci.Container{
			Runtime: b.runtime, Mounts: append(b.runtime.Mounts(more), own), User: "ann", TempMiB: 1,
			Command: oci.Command{Argv: []string{"sh", "-c", body}, Env: []string{"PATH=/bin", "OWN=own"}, Dir: b.dir, Grace: time.Minute},
		},
	})
	require.NoError(b.t, err)
	b.t.Cleanup(func() {
		_, _ = process.Signal(syscall.SIGKILL) // It may have ended.
		require.NoError(b.t, process.Stop(context.Background()))
		process.Detach()
	})
	return process
}

func (b imageBench) output() string {
	text, err := os.ReadFile(filepath.Join(b.dir, "output"))
	require.NoError(b.t, err)
	return string(text)
}

// await waits for a file, and polls slowly enough to leave an emulated machine time to start the container.
func (b imageBench) await(name string) {
	written := func() bool {
		info, err := os.Stat(filepath.Join(b.dir, name))
		return err == nil && info.Size() > 0
	}
	if !assert.Eventually(b.t, written, time.Minute, 100*time.Millisecond) {
		b.t.Fatalf("output: %s\nruntime: %s", b.output(), b.runFile(id).bundle().Complaint())
	}
}

const slowToStop = `sh -c 'trap "sleep 0.2; echo saved; exit" TERM; echo $$ >child; while :; do sleep 0.1 & wait; done' & `

func TestInAnImageAChildHasItsGraceAfterTheCommandHasDied(t *testing.T) {
	eachRuntime(t, func(t *testing.T, b imageBench) {
		process := b.start(slowToStop + "wait")
		b.await("child")
		require.NoError(t, process.Stop(t.Context()))
		require.EqualValues(t, 143, exitOf(t, process))
		require.Equal(t, "saved\n", b.output())
	})
}

func TestInAnImageWhatTheCommandLeavesIsStopped(t *testing.T) {
	eachRuntime(t, func(t *testing.T, b imageBench) {
		process := b.start(slowToStop + "until [ -s child ]; do sleep 0.01; done; exit 3")
		require.EqualValues(t, 3, exitOf(t, process))
		require.NoError(t, process.Stop(t.Context()))
		require.Equal(t, "saved\n", b.output())
	})
}

func TestInAnImageTheRuntimesFailureIsTheDiagnostics(t *testing.T) {
	eachRuntime(t, func(t *testing.T, b imageBench) {
		process := b.start("echo ran", events.Mount{Source: "/etc", Destination: "/host", ReadOnly: true})
		require.EqualValues(t, 125, exitOf(t, process))
		exit, _ := process.Exit()
		require.Contains(t, exit.Diagnostics, "/etc is not in the node's "+settings.ImageReadOnlyMounts.Name)
	})
}

func TestInAnImageTheSeccompProfileHolds(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "profile.json")
	const text = `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["symlink", "symlinkat"], "action": "SCMP_ACT_ERRNO"}]}`
	require.NoError(t, os.WriteFile(profile, []byte(text), 0o600))
	eachRuntime(t, func(t *testing.T, b imageBench) {
		require.EqualValues(t, 9, exitOf(t, b.start("touch a && { ln -s a b || exit 9; }")))
	}, settings.ImageSeccomp.Name+"="+profile)
}

func TestInAnImageACommandEntersAfterARestart(t *testing.T) {
	eachRuntime(t, func(t *testing.T, b imageBench) {
		first := b.start("echo mine >/tmp/note; cat /proc/self/cgroup >cgroups; echo $$ >ready; exec sleep 600")
		b.await("ready")
		cgroups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", first.(*session).leader.pid))
		require.NoError(t, err)
		process, err := b.Reacquire(id)
		require.NoError(t, err)
		defer process.Detach()

		master, terminal, err := pty.Open()
		require.NoError(t, err)
		defer master.Close()
		code, err := process.Run(t.Context(), Command{
			Argv: []string{"sh", "-c", `[ -t 0 ] && echo $(id -u) $OWN $TERM $(cat /tmp/note) >/dev/tty; cat cgroups /proc/self/cgroup; exit 4`},
			Env:  []string{"TERM=vt100", "OWN=other"}, Stdin: terminal, Stdout: terminal, Stderr: terminal, Terminal: true,
		})
		require.NoError(t, err)
		require.NoError(t, terminal.Close())
		shown, _ := io.ReadAll(master) // A terminal ends with EIO.
		require.Equal(t, fmt.Sprintf("%d own vt100 mine\n%s%[2]s", os.Getuid(), cgroups), strings.ReplaceAll(string(shown), "\r", ""))
		require.EqualValues(t, 4, code)

		hanging, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := process.Run(hanging, Command{Argv: []string{"sh", "-c", "echo $$ >guest; exec sleep 600"}})
			ended <- err
		}()
		b.await("guest")
		cancel()
		require.ErrorIs(t, <-ended, context.Canceled)
		code, err = process.Run(t.Context(), Command{Argv: []string{"sh", "-c", "while kill -0 $(cat guest); do sleep 0.01; done"}})
		require.NoError(t, err)
		require.Zero(t, code)
	})
}
