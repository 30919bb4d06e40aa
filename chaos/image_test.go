package chaos_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/image/imagetest"
	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// imageCluster has one node, whose containers run as nobody.
type imageCluster struct {
	*harness.Cluster
	t        *testing.T
	registry *imagetest.Registry
	image    string
	// shared has the directories ro and rw, which may be mounted so.
	shared string
}

const nobodyID = 65534

func TestTasksRunInAnImage(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 || exec.Command("unshare", "--mount", "--pid", "--fork", "--mount-proc", "true").Run() != nil {
		t.Skip("it needs root, and namespaces")
	}
	registry := imagetest.Start(t)
	file := imagetest.File
	base := imagetest.Layer(t, imagetest.Tar(t, append(imagetest.Programs(t, "sh", "cat", "id", "ls", "sleep", "tail"),
		file("data/removed", ""), file("data/kept", ""), file("data/changed", "old"), file("hidden/old", ""), file("anew/old", ""))...))
	upper := imagetest.Layer(t, imagetest.Tar(t, file("data/.wh.removed", ""), file("data/changed", "new\n"),
		file("hidden/new", ""), file("hidden/.wh..wh..opq", ""), file("anew/new", ""), file(".wh.anew", ""),
		imagetest.Link("opt/tools/show", "/bin/cat")), tarball.WithCompression(compression.ZStd))
	image := registry.Push(t, "team/app:1", imagetest.Image(t, []string{"PATH=/opt/tools:/bin", "FROM=image", "BOTH=image"}, upper, base, upper))
	for _, variant := range []string{"crun", "runc", "crun rootless", "runc rootless"} {
		t.Run(variant, func(t *testing.T) {
			runtime, rootless := strings.CutSuffix(variant, " rootless")
			before := registry.Downloads(t, base)
			c := startImageCluster(t, registry, runtime, rootless)
			c.image = image
			c.checkWhatTasksSee()
			c.checkALiveTask()
			if variant == "runc" {
				c.checkFailures(base)
			}
			if !rootless {
				c.checkOutOfMemory()
			}
			require.Equal(t, 1, registry.Downloads(t, base)-before)
			c.Await("the bundles to go", func() bool {
				left, _ := filepath.Glob(filepath.Join(c.Dir, "*/nmPrivate/runs/*"))
				return len(left) == 0
			})
		})
	}
}

func startImageCluster(t *testing.T, registry *imagetest.Registry, runtime string, rootless bool) *imageCluster {
	imagetest.Need(t, runtime, "nsenter", "setpriv")
	if controllers, _ := os.ReadFile("/sys/fs/cgroup/unified/cgroup.controllers"); runtime == "crun" && len(controllers) > 1 {
		t.Skip("crun does not support this machine's mix of cgroups v1 and v2")
	}
	c := &imageCluster{Cluster: &harness.Cluster{Sandbox: harness.NewSandbox(t)}, t: t, registry: registry}
	c.Dir, c.shared = filepath.Join(c.Root, "dev: cluster"), filepath.Join(c.Root, "shared")
	c.Env = append(c.Env, protocol.EnvConfig+"="+filepath.Join(c.Dir, protocol.ConfigFileName))
	for _, dir := range []string{filepath.Dir(c.Root), c.Root, c.shared} {
		require.NoError(t, os.MkdirAll(dir, 0o755))
		require.NoError(t, os.Chmod(dir, 0o755))
	}
	for _, dir := range []string{c.shared + "/ro", c.shared + "/rw"} {
		require.NoError(t, os.Mkdir(dir, 0o755))
		require.NoError(t, os.Chown(dir, nobodyID, nobodyID))
	}
	if rootless {
		c.becomeNobody()
	}
	c.StartDev("--replicas", "1", "--nodes", "1", "--set", settings.DefaultExecutorUsers.Name+"=",
		"--set", settings.ImageRuntime.Name+"="+runtime, "--set", settings.ImageRegistries.Name+"="+registry.Host+"/team",
		"--set", settings.ImageReadOnlyMounts.Name+"="+c.shared+"/ro", "--set", settings.ImageWritableMounts.Name+"="+c.shared+"/rw")
	c.Env = append(c.Env, protocol.EnvToken+"="+strings.TrimSpace(c.Run("token", "create", "--user", "ada")))
	t.Cleanup(func() { c.Env = c.Env[:len(c.Env)-1] }) // History is checked as the admin.
	return c
}

func (c *imageCluster) becomeNobody() {
	asNobody := strings.Fields(fmt.Sprintf("setpriv --reuid %d --regid %[1]d --clear-groups --pdeathsig keep", nobodyID))
	if exec.Command(asNobody[0], append(asNobody[1:], "unshare", "--map-root-user", "--mount", "true")...).Run() != nil {
		c.t.Skip("ordinary users get no namespaces here")
	}
	program := filepath.Join(c.Root, "bobbin")
	require.NoError(c.t, exec.Command("cp", c.Binary, program).Run())
	c.Binary = filepath.Join(c.Root, "as-nobody")
	script := fmt.Sprintf("#!/bin/sh\nexec %s %q \"$@\"\n", strings.Join(asNobody, " "), program)
	syscall.ForkLock.RLock() // Or another test's child could keep it open, and busy.
	require.NoError(c.t, os.WriteFile(c.Binary, []byte(script), 0o755))
	syscall.ForkLock.RUnlock()
	require.NoError(c.t, os.Chown(c.Root, nobodyID, nobodyID))
	require.NoError(c.t, os.Chown(c.Temp, nobodyID, nobodyID))
}

func (c *imageCluster) spawn(script string, flags ...string) *harness.Command {
	return c.Spawn(slices.Concat([]string{"run", "--image", c.image}, flags, []string{"--", "sh", "-c", script})...)
}

func (c *imageCluster) mounts(list string) string {
	return "--env=" + protocol.EnvDockerMounts + "=" + strings.ReplaceAll(list, "SHARED", c.shared)
}

func (c *imageCluster) checkWhatTasksSee() {
	require.NoError(c.t, os.WriteFile(filepath.Join(c.Root, "input"), []byte("localized\n"), 0o644))
	output := c.spawn(`
		echo "$(id -u) $(id -un) $FROM $BOTH" $(show /data/changed input) /data/* /hidden/* /anew/*
		while read -r name value; do case $name in CapPrm:|CapEff:|NoNewPrivs:) echo $name $value; esac; done </proc/self/status
		for dir in / /etc /data /ro /rw /tmp . "$LOG_DIRS"; do (: >"$dir/written-$$") 2>/dev/null && echo writable || echo read-only; done
		ls "$NODE"/*/nmPrivate "$NODE"/*.json /usr /proc/$AGENT/cwd/ 2>/dev/null
		echo end >/dev/stdout`,
		"-n", "3", "--file", "input", "--env", "BOTH=job", "--env", "NODE="+c.Dir, "--env", fmt.Sprint("AGENT=", c.Nodes[0].PID),
		c.mounts("SHARED/ro:/ro:ro,SHARED/rw:/rw")).Output()
	want := "65534 ada image job new localized /data/changed /data/kept /hidden/new /anew/new\n" +
		"CapPrm: 0000000000000000\nCapEff: 0000000000000000\nNoNewPrivs: 1\n" +
		strings.Repeat("read-only\n", 4) + strings.Repeat("writable\n", 4) + "end\n"
	for task := range 3 {
		var got string
		for line := range strings.Lines(output) {
			if rest, found := strings.CutPrefix(line, fmt.Sprintf("[%d] ", task)); found {
				got += rest
			}
		}
		require.Equal(c.t, want, got)
	}
	written, _ := filepath.Glob(c.shared + "/rw/written-*")
	require.NotEmpty(c.t, written)
}

// checkALiveTask follows one through signals, an exec and a restart of its agent to its exit code.
func (c *imageCluster) checkALiveTask() {
	run := c.spawn(`trap 'echo signalled' USR1; trap 'echo stopping; exit 7' TERM; echo mine >/tmp/note
		cat /proc/self/cgroup; echo "ready $CONTAINER_ID"; while :; do sleep 1 & wait; done`)
	run.AwaitStdout("ready container_")
	cgroups, id, _ := strings.Cut(strings.TrimSpace(run.Stdout()), "ready ")
	require.Equal(c.t, c.cgroupsOfWrapper(id), cgroups, "the runtime has moved the task")
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	require.NoError(c.t, err)
	require.NotContains(c.t, string(mounts), c.Root)

	if !strings.HasSuffix(c.Binary, "as-nobody") { // The harness restarts a daemon as root.
		c.Kill(c.Nodes[0].ID)
		c.Restart(c.Nodes[0].ID)
	}
	c.Run("container", "signal", id, "USR1")
	run.AwaitStdout("signalled")
	inside := c.Try("container", "exec", id, "--", "sh", "-c", `echo $(id -u) $FROM $(show /tmp/note) ${PWD##*/}; cat /proc/self/cgroup; exit 3`)
	require.Equal(c.t, "65534 image mine "+id+"\n"+cgroups, inside.Stdout, inside.Stderr)
	require.Equal(c.t, 3, inside.Code)

	c.Run("container", "signal", id, "TERM")
	result := run.Wait()
	require.True(c.t, strings.HasSuffix(result.Stdout, id+"\nsignalled\nstopping\n"), result.Stdout)
	require.Equal(c.t, 7, harness.Read[struct{ ExitCode int }](c.Cluster, "container", "status", id).ExitCode)
}

func (c *imageCluster) cgroupsOfWrapper(container string) string {
	for _, process := range c.Processes() {
		if argv, _ := process.CmdLine(); len(argv) > 0 && argv[0] == "bash" && strings.Contains(argv[len(argv)-1], container) {
			cgroups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", process.PID))
			require.NoError(c.t, err)
			return string(cgroups)
		}
	}
	return ""
}

func (c *imageCluster) checkOutOfMemory() {
	result := c.spawn("tail /dev/zero", "--memory", "128MiB").Wait()
	require.Contains(c.t, result.Stderr, "memory")
	require.Contains(c.t, result.Stderr, "-104")
}

func (c *imageCluster) checkFailures(base v1.Layer) {
	t, registry := c.t, c.registry
	corrupt := imagetest.Layer(t, imagetest.Tar(t, imagetest.File("file", "content")))
	climbing := imagetest.Layer(t, imagetest.Tar(t, imagetest.File("../../escaped", "")))
	registry.Push(t, "team/corrupt:1", imagetest.Image(t, nil, base, corrupt))
	registry.Push(t, "team/climbing:1", imagetest.Image(t, nil, base, climbing))
	registry.Corrupt(t, corrupt)
	require.NoError(t, os.Symlink("/etc", c.shared+"/rw/link"))
	image := "--image=" + registry.Host
	runs := map[string]*harness.Command{}
	for flag, cause := range map[string]string{
		image + "/team/unknown:1":                             "not found in the registry",
		image + "/team/app@sha256:" + strings.Repeat("0", 64): "not found in the registry",
		image + "/team/corrupt:1":                             "error verifying sha256 checksum",
		image + "/team/climbing:1":                            `"../../escaped" leads outside`,
		image + "/other/app:1":                                "no node allows the registry",
		"--image=":                                            "is not the name of an image",
		"--env=PATH=/nowhere":                                 "cannot run sh in the image",
		c.mounts("SHARED/ro:/ro:rw"):                          "is not in the node's " + settings.ImageWritableMounts.Name,
		c.mounts("SHARED/rw/link:/link:ro"):                   "/etc is not in the node's " + settings.ImageReadOnlyMounts.Name,
		c.mounts("SHARED/rw:/rw,SHARED/ro:/rw/inner:ro"):      "is within the mount of",
	} {
		runs[flag+"\n"+cause] = c.spawn("echo ran", flag)
	}
	for key, run := range runs {
		flag, cause, _ := strings.Cut(key, "\n")
		result := run.Wait()
		require.Equal(t, 1, result.Code, flag)
		require.Empty(t, result.Stdout, flag)
		require.Contains(t, result.Stderr, cause, flag)
	}
}
