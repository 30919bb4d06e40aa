package localizer_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/events"
)

const cacheSize = "yarn.nodemanager.localizer.cache.target-size-mb="

func TestTheLeastRecentlyReleasedIsEvicted(t *testing.T) {
	t.Parallel()
	n, w := newNode(t, cacheSize+"1"), newWeb(t, strings.Repeat("x", 300<<10))
	held := n.get(container("ann", 1), w.file("held", public))
	n.use(w.file("held", public))
	a, b := n.use(w.file("a", private)), n.use(w.file("b", public))
	require.Equal(t, a, n.use(w.file("a", private)))
	c := n.use(w.file("c", private))
	awaitGone(t, filepath.Dir(b))
	for _, path := range []string{held, a, c} {
		require.FileExists(t, path)
	}
}

func TestRestart(t *testing.T) {
	t.Parallel()
	n, w, running := newNode(t), newWeb(t, "text"), container("ann", 1)
	held, idle, finished := n.get(running, w.file("held", public)), n.use(w.file("idle", private)), n.get(container("ann", 2), w.file("app", ""))
	remains := []string{"filecache/7_tmp", "usercache/ann/filecache/8", "usercache/ann/appcache/" + running.App + "/filecache/9_tmp"}
	for _, dir := range remains {
		write(t, filepath.Join(n.dirs[0], dir, "part"), "", 0o500)
	}
	write(t, n.config.StateDir+"/8", `{"format":1,"bo`, 0o600)
	n.restart(running.App)
	for _, dir := range remains {
		awaitGone(t, filepath.Join(n.dirs[0], dir))
	}
	awaitGone(t, finished)
	require.Equal(t, idle, n.use(w.file("idle", private)))

	n.config.Settings = newNode(t, cacheSize+"0").config.Settings
	n.restart(running.App)
	awaitGone(t, idle)
	require.Equal(t, held, n.use(w.file("held", public)))
	require.NoError(t, n.CleanupContainer(running))
	awaitGone(t, held)
}

func TestARebootEmptiesTheCache(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	unsynced := n.use(newWeb(t, "text").file("a", public))
	n.config.Boot = "2"
	n.restart()
	awaitGone(t, unsynced)
}

func TestALostCopyIsFetchedAgain(t *testing.T) {
	t.Parallel()
	n, file, running := newNode(t), newWeb(t, "text").file("a", private), container("ann", 1)
	first, good := n.get(running, file), n.dirs[:1]
	if strings.HasPrefix(first, n.dirs[0]) {
		good = n.dirs[1:]
	}
	n.usable.Store(&good)
	second := n.use(file)
	require.True(t, strings.HasPrefix(second, good[0]))
	require.FileExists(t, first, "a running container may still read it")
	require.NoError(t, n.CleanupContainer(running))
	awaitGone(t, first)

	require.NoError(t, os.Remove(second))
	require.Equal(t, "text", read(t, n.use(file)))
	require.NoError(t, n.CleanupApp(running.App, running.User))
	for _, dir := range n.dirs {
		require.NoDirExists(t, dir+"/usercache/ann/appcache/"+running.App)
	}
}

func TestBrokenDisksAreTheNodesFault(t *testing.T) {
	t.Parallel()
	n, w := newNode(t), newWeb(t, "text")
	write(t, n.dirs[0]+"/usercache", "not a directory", 0o600)
	n.get(container("ann", 1), w.file("a", private))
	n.get(container("ann", 1), w.file("b", private))
	for _, usable := range [][]string{n.dirs[:1], nil} {
		n.usable.Store(&usable)
		_, err := n.try(container("ann", 1))
		require.True(t, errors.Is(err, localizer.ErrNoDisk), err)
	}
}

func TestAFullDiskIsTheNodesFault(t *testing.T) {
	small := openDir(t)
	if err := syscall.Mount("tmpfs", small, "tmpfs", 0, "size=64k"); err != nil {
		t.Skipf("mounting a small disk needs root: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(small, syscall.MNT_DETACH)) })
	n, large := newNode(t), strings.Repeat("x", 1<<20)
	n.usable.Store(&[]string{small})
	n.runAsUsers()
	for _, file := range []*events.LocalResource{
		newWeb(t, large).file("a", public), {Name: "a.zip", Content: []byte(zipped(t, "x", large)), Type: events.TypeArchive}, {Name: "a", Content: []byte(large)},
	} {
		_, err := n.try(container("nobody", 1), file)
		require.ErrorContains(t, err, "no space left")
		require.True(t, errors.Is(err, localizer.ErrNoDisk), err)
	}
}

func TestAgentsThatShareADirectoryKeepApart(t *testing.T) {
	t.Parallel()
	one, two, w, claims := newNode(t), newNode(t), newWeb(t, "text"), container("ann", 1)
	two.config.LocalDirs, two.config.CleanupDirs = one.config.LocalDirs, one.config.CleanupDirs
	kept := []string{one.get(claims, w.file("a", public)), one.get(container("ann", 1), w.file("a", ""))}
	two.restart()
	other := two.get(container("ann", 1), w.file("a", public))
	require.NotEqual(t, kept[0], other)
	require.NoError(t, two.CleanupApp(claims.App, claims.User))
	two.config.Boot = "2"
	two.restart()
	awaitGone(t, other)
	for _, path := range kept {
		require.FileExists(t, path)
	}
}

func TestDebugDelay(t *testing.T) {
	t.Parallel()
	for delay, restart := range map[string]bool{"3600": true, "-1": true, "1": false} {
		n, claims := newNode(t, "yarn.nodemanager.delete.debug-delay-sec="+delay), container("ann", 1)
		workspace, err := n.try(claims, newWeb(t, "text").file("a", ""))
		require.NoError(t, err)
		require.NoError(t, n.CleanupContainer(claims))
		require.NoError(t, n.CleanupApp(claims.App, claims.User))
		if restart {
			require.Equal(t, "text", read(t, workspace.Dir, "a"))
			n.restart()
		}
		awaitGone(t, filepath.Dir(workspace.Dir))
	}
}
