package loghandler_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/loghandler"
	"github.com/bobbin-rm/bobbin/client/logs"
	"github.com/bobbin-rm/bobbin/controlplane/store/logstore/logtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/remotefs/hdfstest"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

func remoteDir(url string) string { return settings.RemoteLogDir.Name + "=" + url }

func archiveName(container string) string { return "127.0.0.1_1_" + container }

// archivePath is below the remote directory, where `yarn logs` looks.
func (n *node) archivePath(container string) string {
	return filepath.Join("owner/logs", n.app, archiveName(container))
}

func (n *node) awaitFailure(diagnostics string) {
	require.Eventually(n.t, func() bool {
		report := n.Apps()[0]
		return report.LogStatus == events.LogsRunningWithFailure && strings.Contains(report.LogDiagnostics, diagnostics)
	}, logtest.Patience, poll)
}

// checkOutlivesTheStream returns the path of an archive below the remote directory.
func checkOutlivesTheStream(t *testing.T, url string, sets ...string) string {
	sets = append(sets, remoteDir(url))
	c := logtest.Start(t, 1, append(sets, "bobbin.logs.retain-seconds=3")...)
	n := newNode(t, c, sets...)
	text := string(numberedLines(0, 8<<20))
	first, dir := n.start(1)
	n.write(dir, "stdout", text)
	n.write(dir, "caf\xe9", "odd")
	second, dir := n.start(2)
	n.write(dir, "stderr", "two")
	n.StopContainer(first)
	n.StopContainer(second)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	n.Forget(n.app)
	require.Empty(t, n.leftovers())
	c.Kill(n.app)
	require.Eventually(t, func() bool {
		page, err := rpc.ListLogs.Call(c.Ctx, c.OwnerConn, &protocol.ListLogsRequest{App: n.app})
		return err == nil && page.Outage == "" && len(page.Entries) == 0
	}, logtest.Patience, 100*time.Millisecond)

	for _, follow := range []bool{false, true} {
		files, notices := c.Read(logs.Query{App: n.app, Follow: follow})
		require.Empty(t, notices)
		require.True(t, files["1/stdout"] == text)
		delete(files, "1/stdout")
		require.Equal(t, map[string]string{`1/"caf\xe9"`: "odd", "2/stderr": "two"}, files)
	}
	for _, query := range []logs.Query{{App: n.app, Container: second}, {App: n.app, File: "stderr"}} {
		files, _ := c.Read(query)
		require.Equal(t, map[string]string{"2/stderr": "two"}, files)
	}
	stranger := c.Connect(protocol.Principal{Role: protocol.RoleUser, Name: "stranger"})
	_, err := rpc.ListLogArchives.Call(c.Ctx, stranger, &protocol.ListLogArchivesRequest{App: n.app})
	require.ErrorIs(t, err, protocol.ErrForbidden)
	_, err = rpc.ReadLogArchive.Call(c.Ctx, stranger, &protocol.ReadLogArchiveRequest{App: n.app, Name: archiveName(first)})
	require.ErrorIs(t, err, protocol.ErrForbidden)
	_, err = rpc.ReadLogArchive.Call(c.Ctx, c.OwnerConn, &protocol.ReadLogArchiveRequest{App: n.app, Name: "../" + archiveName(first)})
	require.ErrorIs(t, err, protocol.ErrInvalid)
	return n.archivePath(first)
}

func TestARemoteDirectoryOutlivesTheStream(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	info, err := os.Stat(filepath.Join(dir, checkOutlivesTheStream(t, dir)))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestARealHDFSOutlivesTheStream(t *testing.T) {
	t.Parallel()
	url := hdfstest.Start(t)
	info, err := hdfstest.Client(t, url).Stat("/tmp/" + checkOutlivesTheStream(t, url+"/tmp"))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
	require.Equal(t, "owner", info.(interface{ Owner() string }).Owner())
}

func TestCutLogsAreReadFromTheRemoteDirectory(t *testing.T) {
	t.Parallel()
	remote := t.TempDir()
	n := newNode(t, logtest.Start(t, 1, remoteDir(remote), "bobbin.logs.application-quota-mb=1"), remoteDir(remote))
	id, dir := n.start(1)
	text := string(numberedLines(0, 16<<20))
	n.write(dir, "stdout", text)
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	require.NoDirExists(t, dir)
	n.cluster.Kill(n.app)
	files, notices := n.read()
	require.True(t, files["1/stdout"] == text)
	require.Empty(t, notices)
	files, _ = n.cluster.Read(logs.Query{App: n.app, Follow: true})
	require.True(t, files["1/stdout"] == text)

	require.NoError(t, os.Truncate(filepath.Join(remote, n.archivePath(id)), 100_000))
	files, notices = n.read()
	require.True(t, files["1/stdout"] != "" && strings.HasPrefix(text, files["1/stdout"]))
	require.Len(t, notices, 2)
	require.Contains(t, notices[0], "the remote log directory could not be read")
	require.Contains(t, notices[1], "logs were cut")
}

func TestCutLogsStayOnTheNodeIfTheRemoteDirectoryNeverGetsThem(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1, "bobbin.logs.application-quota-mb=1"), remoteDir(filepath.Join(t.TempDir(), "not mounted")))
	id, dir := n.start(1)
	n.write(dir, "stdout", string(numberedLines(0, 16<<20)))
	n.StopContainer(id)
	n.awaitFailure("remote log directory")
	var err error
	n.config.Settings, err = settings.Load("")
	require.NoError(t, err)
	n.restart()
	report := n.settle()
	require.Equal(t, events.LogsFailed, report.LogStatus)
	require.Contains(t, report.LogDiagnostics, "logs were cut")
	require.DirExists(t, dir)
}

func TestLogsStayOnTheNodeWhileTheRemoteDirectoryIsBroken(t *testing.T) {
	t.Parallel()
	remote := filepath.Join(t.TempDir(), "not mounted")
	n := newNode(t, logtest.Start(t, 1), remoteDir(remote))
	id, dir := n.start(1)
	n.write(dir, "stdout", "kept")
	n.StopContainer(id)
	n.awaitFailure("remote log directory")
	n.restart()
	n.FinishApp(n.app)
	n.awaitFailure("remote log directory")
	require.FileExists(t, filepath.Join(dir, "stdout"))

	require.NoError(t, os.Mkdir(remote, 0o700))
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	require.FileExists(t, filepath.Join(remote, n.archivePath(id)))
	require.NoDirExists(t, dir)
}

func TestARemoteDirectoryThatCanNeverWorkIsRefused(t *testing.T) {
	values, err := settings.Load("", remoteDir("gs://bucket/logs"))
	require.NoError(t, err)
	_, err = loghandler.Open(loghandler.Config{Settings: values})
	require.ErrorContains(t, err, `remote-app-log-dir: the URL scheme "gs" is not supported`)
}
