package oci

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
)

func TestDestinationsAreCheckedWhereTheImagesLinksLead(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, "var"), 0o755))
	for name, target := range map[string]string{"var/run": "/run", "var/lock": "../run/lock", "top": "..", "p": "/proc"} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, name)))
	}
	place := func(list string) (destinations []string, _ error) {
		wanted, err := events.ParseMounts(list)
		require.NoError(t, err)
		mounts := new(Runtime).Mounts(wanted)
		err = placeMounts(mounts, root)
		for _, mount := range mounts {
			destinations = append(destinations, mount.Destination)
		}
		return destinations, err
	}
	for list, want := range map[string][]string{
		"/data/in:/data/in,/data:/data,/data:/data": {"/data", "/data", "/data/in"},
		"/var/run/a:/var/run/a,/var/run:/var/run":   {"/run", "/run/a"},
		"/data:/var/lock,/other:/srv":               {"/run/lock", "/srv"},
	} {
		destinations, err := place(list)
		require.NoError(t, err, list)
		require.Equal(t, want, destinations, list)
	}
	for list, cause := range map[string]string{
		"/data:/out,/data/file:/out/new":       "is within the mount of /data",
		"/data:/run,/data/file:/var/run/a/new": "is within the mount of /data",
		"/run:/run,/var/lock:/var/lock":        "is within the mount of /run",
		"/data:/top":                           "the runtime's own",
		"/data:/p/sys":                         "the runtime's own",
	} {
		_, err := place(list)
		require.ErrorContains(t, err, cause, list)
	}
}

func TestASourceIsNotReachedThroughAProcess(t *testing.T) {
	t.Parallel()
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(t.TempDir(), link))
	source, err := openSource(link)
	require.NoError(t, err)
	defer source.Close()

	_, err = openSource("/proc/self/fd/" + strconv.Itoa(int(source.Fd())))
	require.ErrorIs(t, err, syscall.ELOOP)
}

// workingRuntime returns one that can run a container on this machine.
func workingRuntime(t *testing.T, program *os.File) *Runtime {
	for _, name := range []string{"crun", "runc"} {
		path, err := exec.LookPath(name)
		if runtime := (&Runtime{Path: path}); err == nil && runtime.Probe(Bundle(t.TempDir()), program) == nil {
			return runtime
		}
	}
	t.Skip("neither crun nor runc can run a container here")
	return nil
}

func TestTheRuntimeMakesNoMountPointOnTheHost(t *testing.T) {
	t.Parallel()
	program, err := os.Open("/proc/self/exe")
	require.NoError(t, err)
	defer program.Close()
	runtime, layer, shared := workingRuntime(t, program), t.TempDir(), t.TempDir()
	runtime.writable = []string{shared}
	require.NoError(t, os.Symlink("/a", filepath.Join(layer, "link")))
	run := func(destinations ...string) (complaint string) {
		var wanted []events.Mount
		for _, destination := range destinations {
			wanted = append(wanted, events.Mount{Source: shared, Destination: destination})
		}
		bundle := Bundle(t.TempDir())
		require.NoError(t, bundle.Write(Container{
			Runtime: runtime, Layers: []string{layer}, Mounts: runtime.Mounts(wanted), TempMiB: 1,
		}))
		wrapper := exec.Command("bash", "--norc", "-c", `exec 5>&2; . "$0"`, bundle.Script())
		wrapper.ExtraFiles = []*os.File{nil, program}
		bundle.Enclose(wrapper)
		if err := wrapper.Run(); err != nil {
			return err.Error() + ": " + bundle.Complaint()
		}
		return ""
	}
	require.Empty(t, run("/b", "/link/new"))
	complaint := run("/a", "/link/new")
	require.NoDirExists(t, filepath.Join(shared, "new"))
	require.Contains(t, complaint, "is within the mount of")
}
