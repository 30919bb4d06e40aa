package loghandler_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/loghandler"
	"github.com/bobbin-rm/bobbin/client/logs"
	"github.com/bobbin-rm/bobbin/controlplane/store/logstore/logtest"
	"github.com/bobbin-rm/bobbin/events"
)

func TestOutputThatNeverReachedTheDirectoryIsReported(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	n.write(dir, "stdout", "the start")
	n.NoteLoss(id, "the disk was full")
	n.StopContainer(id)
	n.restart()
	report := n.settle()
	require.Equal(t, events.LogsFailed, report.LogStatus)
	require.Equal(t, id+": the disk was full", report.LogDiagnostics)
	files, _ := n.read()
	require.Equal(t, map[string]string{"1/stdout": "the start"}, files)
	n.Forget(n.app)
	require.Empty(t, n.leftovers(), "all that reached the disk was uploaded")
}

func TestLogsAreUploadedLiveAndThenDeleted(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	n.write(dir, "stdout", "one\n")
	n.write(dir, "stderr", "")
	n.awaitText("1/stdout", "one\n")
	require.Equal(t, events.LogsRunning, n.Apps()[0].LogStatus)

	require.NoError(t, os.Mkdir(filepath.Join(dir, "gc"), 0o700))
	n.write(dir, "gc/0.log", "nested")
	n.write(dir, "caf\xe9", "\x00\xff")
	n.write(dir, "stdout", "two")
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	files, notices := n.read()
	require.Equal(t, map[string]string{"1/stdout": "one\ntwo", "1/gc/0.log": "nested", `1/"caf\xe9"`: "\x00\xff"}, files)
	require.Empty(t, notices)
	n.Forget(n.app)
	require.Empty(t, n.Apps())
	require.Empty(t, n.leftovers())

	id, dir = n.start(2)
	n.Forget(n.app)
	n.write(dir, "stdout", "late")
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	n.awaitText("2/stdout", "late")
}

func TestWithoutLocalCleanupUploadedLogsStayOnTheNode(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1), "yarn.log-aggregation.enable-local-cleanup=false")
	id, dir := n.start(1)
	n.write(dir, "stdout", "one")
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	n.Forget(n.app)
	n.restart()
	files, _ := n.read()
	require.Equal(t, map[string]string{"1/stdout": "one"}, files)
	require.FileExists(t, filepath.Join(dir, "stdout"))
	require.Empty(t, n.Apps())
}

func TestManyTinyTasks(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	want := map[string]string{}
	for i := range 1000 {
		id, dir := n.start(i)
		n.write(dir, "stdout", id)
		n.StopContainer(id)
		want[fmt.Sprint(i, "/stdout")] = id
	}
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	files, _ := n.read()
	require.Equal(t, want, files)
}

func TestLogsWaitOnTheNodeThroughAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	stopped, stoppedDir := n.start(1)
	running, runningDir := n.start(2)
	n.write(runningDir, "stdout", "before ")
	n.awaitText("2/stdout", "before ")

	n.cluster.Stop("rm1")
	n.write(stoppedDir, "stdout", "unsent")
	n.write(runningDir, "stdout", "during ")
	n.StopContainer(stopped)
	n.restart()
	_, again := n.start(2)
	require.Equal(t, runningDir, again)
	n.FinishApp(n.app)
	require.False(t, events.LogsSettled(n.Apps()[0].LogStatus))
	require.FileExists(t, filepath.Join(stoppedDir, "stdout"))

	n.cluster.Restart("rm1")
	n.cluster.Leader()
	n.awaitText("2/stdout", "before during ")
	n.write(runningDir, "stdout", "after")
	n.StopContainer(running)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	files, _ := n.read()
	require.Equal(t, map[string]string{"1/stdout": "unsent", "2/stdout": "before during after"}, files)
}

func TestCloseUploadsWhatARunningContainerHasWritten(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	_, dir := n.start(1)
	n.write(dir, "stdout", "so far")
	n.Close(n.cluster.Ctx)
	files, _ := n.read()
	require.Equal(t, map[string]string{"1/stdout": "so far"}, files)
	require.DirExists(t, dir)
}

func TestARewrittenFileFollowsItsOldContents(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	_, dir := n.start(1)
	all := ""
	for _, text := range []string{"first\n", "2\n", "longer than both\n"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "stdout"), []byte(text), 0o600))
		all += text
		n.awaitText("1/stdout", all)
	}
	_, notices := n.read()
	require.Len(t, notices, 1)
	require.Contains(t, notices[0], "truncated")
}

func TestOnlyTheContainersOwnRegularFilesAreUploaded(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	outside := t.TempDir()
	n.write(outside, "private", "not a log")
	id, dir := n.start(1)
	require.NoError(t, os.Symlink(filepath.Join(outside, "private"), filepath.Join(dir, "stderr")))
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "linked-dir")))
	require.NoError(t, os.Link(filepath.Join(outside, "private"), filepath.Join(dir, "hard")))
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	n.write(dir, "stdout", "mine")
	n.StopContainer(id)

	report := n.settle()
	require.Equal(t, events.LogsFailed, report.LogStatus)
	require.Contains(t, report.LogDiagnostics, "2 hard links")
	files, notices := n.read()
	require.Equal(t, map[string]string{"1/stdout": "mine"}, files)
	require.Equal(t, []string{`not uploaded: "hard": it has 2 hard links`}, notices)
}

func TestAnotherUsersFileIsNotUploaded(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	require.NoError(t, os.Chown(dir, 12345, 12345))
	n.write(dir, "stdout", "root's")
	n.StopContainer(id)
	require.Contains(t, n.settle().LogDiagnostics, "belongs to user 0")
	files, _ := n.read()
	require.Empty(t, files)
}

func TestTheNumberOfFilesIsBounded(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	for i := range 300 {
		n.write(dir, strconv.Itoa(i), "x")
	}
	n.write(dir, "stdout", "always")
	n.StopContainer(id)
	require.Contains(t, n.settle().LogDiagnostics, "more than 256 log files")
	files, _ := n.read()
	require.Len(t, files, 257)
	require.Equal(t, "always", files["1/stdout"])
	require.DirExists(t, dir)
}

func numberedLines(from, size int) []byte {
	var text []byte
	for i := from; len(text) < size; i++ {
		text = fmt.Appendf(text, "line %d of a long log, with %x to vary it\n", i, uint32(i)*2654435761)
	}
	return text
}

func TestCutLogsAreReportedAndKept(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1, "bobbin.logs.application-quota-mb=1"))
	id, dir := n.start(1)
	text := numberedLines(0, 16<<20)
	n.write(dir, "stdout", string(text))
	n.StopContainer(id)
	n.settle()
	n.restart()
	report := n.Apps()[0]
	require.Equal(t, events.LogsFailed, report.LogStatus)
	require.Contains(t, report.LogDiagnostics, "logs were cut")
	n.Forget(n.app)
	require.FileExists(t, filepath.Join(dir, "stdout"))

	files, notices := n.read()
	require.NotEmpty(t, files["1/stdout"])
	require.True(t, bytes.HasPrefix(text, []byte(files["1/stdout"])))
	require.Len(t, notices, 1)
}

func TestWithoutAggregationLogsAreKeptForTheRetentionTime(t *testing.T) {
	t.Parallel()
	cluster := logtest.Start(t, 1)
	n := newNode(t, cluster, "yarn.log-aggregation-enable=false", "yarn.nodemanager.log.retain-seconds=3")
	id, dir := n.start(1)
	n.write(dir, "stdout", "local")
	n.StopContainer(id)
	began := time.Now()
	require.Equal(t, events.LogsDisabled, n.settle().LogStatus)
	n.Forget(n.app)
	n.restart()
	require.Empty(t, n.Apps())
	require.Eventually(t, func() bool { return len(n.leftovers()) == 0 }, logtest.Patience, poll)
	require.GreaterOrEqual(t, time.Since(began), 3*time.Second)
	files, _ := n.read()
	require.Empty(t, files)
}

func TestRecordsThatCannotBeRead(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	n.halt()
	n.write(dir, "stdout", "kept")
	record := filepath.Join(n.config.StateDir, id+".json")

	require.NoError(t, os.WriteFile(record, []byte(`{"Version":2}`), 0o600))
	_, err := loghandler.Open(n.config)
	require.ErrorContains(t, err, "has version 2")

	require.NoError(t, os.Truncate(record, 0))
	n.restart()
	require.Equal(t, events.LogsFailed, n.settle().LogStatus)
	require.FileExists(t, filepath.Join(dir, "stdout"))
}

func TestACrashWhileUploadedLogsAreDeletedIsNoLoss(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	n.halt()
	record := filepath.Join(n.config.StateDir, id)
	require.NoError(t, os.Rename(record+".json", record+".uploaded"))
	require.NoError(t, os.RemoveAll(dir))
	n.restart()
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	require.NoFileExists(t, record+".uploaded")
}

func TestAHundredMegabytesComeBackThroughFailovers(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 3))
	c := n.cluster
	followed := sha256.New()
	var following sync.WaitGroup
	defer following.Wait()
	answered := make(chan struct{})
	following.Go(func() {
		first := sync.OnceFunc(func() { close(answered) })
		defer first()
		for piece, err := range logs.Read(c.Ctx, c.OwnerConn, logs.Query{App: n.app, Follow: true}) {
			assert.NoError(t, err)
			assert.Empty(t, piece.Notice)
			followed.Write(piece.Data)
			first()
		}
	})
	id, dir := n.start(1)
	written := sha256.New()
	for part := range 4 {
		text := numberedLines(part*10_000_000, 25<<20)
		written.Write(text)
		n.write(dir, "stdout", string(text))
		if <-answered; part < 3 {
			c.Restart(fmt.Sprint("rm", part+1))
			c.Leader()
		}
	}
	c.Stop(c.Leader())
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	c.Kill(n.app)
	following.Wait()
	require.Equal(t, written.Sum(nil), followed.Sum(nil))
	files, notices := n.read()
	require.Empty(t, notices)
	require.Equal(t, [32]byte(written.Sum(nil)), sha256.Sum256([]byte(files["1/stdout"])))
}

// BenchmarkLine times one line from a running container's file to a reader who follows.
func BenchmarkLine(b *testing.B) {
	n := newNode(b, logtest.Start(b, 3))
	next, stop := iter.Pull2(logs.Read(n.cluster.Ctx, n.cluster.OwnerConn, logs.Query{App: n.app, Follow: true}))
	defer stop()
	var dir string
	for i := 0; b.Loop(); i++ {
		if i%10 == 0 {
			_, dir = n.start(i)
		}
		n.write(dir, "stdout", "line\n")
		_, err, _ := next()
		require.NoError(b, err)
	}
}

// BenchmarkTinyTask times a container of one line, from its start until its log is acknowledged.
func BenchmarkTinyTask(b *testing.B) {
	n := newNode(b, logtest.Start(b, 3))
	b.ResetTimer()
	for i := range b.N {
		id, dir := n.start(i)
		n.write(dir, "stdout", "line\n")
		n.StopContainer(id)
	}
	n.settle()
}

func BenchmarkFlood(b *testing.B) {
	n := newNode(b, logtest.Start(b, 3))
	text := string(numberedLines(0, 32<<20))
	b.SetBytes(int64(len(text)))
	for i := 0; b.Loop(); i++ {
		id, dir := n.start(i)
		n.write(dir, "stdout", text)
		n.StopContainer(id)
		n.settle()
	}
}
