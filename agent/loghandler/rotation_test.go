package loghandler_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/client/logs"
	"github.com/bobbin-rm/bobbin/controlplane/store/logstore/logtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

const shift = `for i in 3 2 1; do [ ! -e app.log.$i$z ] || mv app.log.$i$z app.log.$((i+1))$z; done; `

// rotations each keep four backups of app.log. $n is the number of the rotation.
var rotations = map[string]string{
	"rename":            shift + `mv app.log app.log.1`,
	"inode reuse":       `rm -f app.log.4; ` + shift + `mv app.log app.log.1`,
	"subdirectory":      `mkdir -p old; mv app.log old/part$n; rm -f old/part$((n-4))`,
	"copytruncate":      shift + `cp app.log app.log.1; : >app.log`,
	"gzip":              `z=.gz; ` + shift + `mv app.log app.log.1; gzip app.log.1`,
	"gzip and truncate": `mkdir -p old; gzip -c app.log >old/app-$n.log.gz; : >app.log; rm -f old/app-$((n-4)).log.gz`,
}

func (n *node) rotate(dir, script string, number int) {
	command := exec.Command("sh", "-ec", fmt.Sprintf("n=%d; %s", number, script))
	command.Dir = dir
	output, err := command.CombinedOutput()
	require.NoError(n.t, err, "%s", output)
}

func linesOf(files map[string]string) []string {
	return slices.Sorted(strings.Lines(strings.Join(slices.Collect(maps.Values(files)), "")))
}

func (n *node) awaitLines(want []string) {
	require.EventuallyWithT(n.t, func(t *assert.CollectT) {
		files, _ := n.read()
		require.Equal(t, slices.Sorted(slices.Values(want)), linesOf(files))
	}, logtest.Patience, poll)
}

func TestEachLineComesOnceHoweverALogIsRotated(t *testing.T) {
	t.Parallel()
	cluster := logtest.Start(t, 1)
	for name, script := range rotations {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, cluster)
			id, dir := n.start(1)
			var want []string
			say := func() {
				want = append(want, fmt.Sprintf("line %03d\n", len(want)))
				n.write(dir, "app.log", want[len(want)-1])
			}
			for round := 0; round < 12; round += 4 {
				say()
				n.awaitLines(want)
				say()
				n.rotate(dir, script, round)
				say()
				n.awaitLines(want)
				n.halt()
				for away := 1; away < 4; away++ {
					say()
					n.rotate(dir, script, round+away)
				}
				n.restart()
			}
			n.StopContainer(id)
			require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
			files, notices := n.read()
			require.Equal(t, want, linesOf(files))
			require.Empty(t, notices)
		})
	}
}

func TestLogsThatAreAlikeAreAllKept(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	var want []string
	for round := range 6 {
		n.write(dir, "app.log", "same\n")
		want = append(want, "same\n")
		n.awaitLines(want)
		n.rotate(dir, rotations["inode reuse"], round)
	}
	n.write(dir, "worker.log", "same\n")
	n.write(dir, "worker-1.log", "same\n")
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	n.awaitLines(append(want, "same\n", "same\n"))
}

func TestALoggerThatOutrunsTheNodeIsReported(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	n.write(dir, "app.log", "seen\n")
	n.awaitText("1/app.log", "seen\n")
	n.halt()
	for round := range 6 {
		n.write(dir, "app.log", fmt.Sprintln(round))
		n.rotate(dir, rotations["rename"], round)
	}
	n.restart()
	n.StopContainer(id)
	require.Contains(t, n.settle().LogDiagnostics, `"app.log" was rotated away`)
}

func TestARotatedLogThatWasCutIsCompletedFromItsArchive(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"rename", "gzip"} {
		t.Run(name, func(t *testing.T) {
			remote := remoteDir(t.TempDir())
			n := newNode(t, logtest.Start(t, 1, remote, "bobbin.logs.application-quota-mb=1"), remote)
			id, dir := n.start(1)
			text := "first\n"
			n.write(dir, "app.log", text)
			n.awaitText("1/app.log", text)
			for round, more := range []string{"second\n", string(numberedLines(0, 16<<20)), "last\n"} {
				text += more
				n.write(dir, "app.log", more)
				n.rotate(dir, strings.Replace(rotations[name], "gzip", "gzip -1", 1), round)
			}
			n.StopContainer(id)
			require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
			n.cluster.Kill(n.app)
			for _, follow := range []bool{false, true} {
				var coverage logs.Coverage
				files, _ := n.cluster.Read(logs.Query{App: n.app, Follow: follow, Coverage: &coverage})
				size := 0
				for _, content := range files {
					size += len(content)
				}
				require.Equal(t, len(text), size)
				require.Empty(t, coverage.Gap+coverage.Unconfirmed)
			}
		})
	}
}

// The first try fills the quota, and its answer is lost, so the node hears only that its repeat is refused.
func TestARotatedLogComesOnceThoughAStoredUploadIsRefusedAsARepeat(t *testing.T) {
	t.Parallel()
	remote := remoteDir(t.TempDir())
	n := newNode(t, logtest.Start(t, 1, remote, "bobbin.logs.application-quota-mb=1"), remote)
	id, dir := n.start(1)
	n.halt()
	noise := make([]byte, 190<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
	text := string(noise)
	for i := range 4 {
		require.NoError(t, n.cluster.Upload(n.app, 2, logtest.Chunk("filler", i*len(text), text)))
	}
	require.NoError(t, n.cluster.Upload(n.app, 1, logtest.Chunk("app.log", 0, text)))
	n.write(dir, "app.log", text)
	n.restart()
	require.Eventually(t, func() bool {
		records, _ := filepath.Glob(filepath.Join(n.config.StateDir, id+"*"))
		return slices.ContainsFunc(records, func(path string) bool {
			record, _ := os.ReadFile(path)
			return strings.Contains(string(record), `"Refused":true`)
		})
	}, logtest.Patience, poll)

	n.write(dir, "app.log", "last\n")
	n.rotate(dir, rotations["rename"], 0)
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	n.cluster.Kill(n.app)
	files, _ := n.cluster.Read(logs.Query{App: n.app, Container: id})
	require.Equal(t, len(text+"last\n"), len(strings.Join(slices.Collect(maps.Values(files)), "")))
}

func TestARotatedLogThatHasExpiredIsReadFromItsArchive(t *testing.T) {
	t.Parallel()
	remote := remoteDir(t.TempDir())
	c := logtest.Start(t, 1, remote, "bobbin.logs.retain-seconds=3")
	n := newNode(t, c, remote)
	id, dir := n.start(1)
	n.halt()
	n.write(dir, "app.log", "one\n")
	n.rotate(dir, rotations["gzip"], 0)
	// The node sees the backup while it has no log beside it.
	n.write(dir, "stdout", "scanned\n")
	n.restart()
	n.awaitText("1/stdout", "scanned\n")
	n.write(dir, "app.log", "two\n")
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	c.Kill(n.app)
	require.Eventually(t, func() bool {
		page, err := rpc.ListLogs.Call(c.Ctx, c.OwnerConn, &protocol.ListLogsRequest{App: n.app})
		return err == nil && page.Outage == "" && len(page.Entries) == 0
	}, logtest.Patience, 10*poll)
	files, notices := n.read()
	require.Equal(t, map[string]string{"1/app.log.1": "one\n", "1/app.log": "two\n", "1/stdout": "scanned\n"}, files)
	require.Empty(t, notices)
}

func TestARecordOfTheFirstReleaseResumes(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	n.write(dir, "app.log", "one\n")
	n.awaitText("1/app.log", "one\n")
	n.halt()
	_, token := n.cluster.Token(n.app, 1)
	record, err := json.Marshal(map[string]any{
		"Version": 1, "ID": id, "App": n.app, "Tag": "1", "Token": token, "Dir": dir,
		"Files": map[string]any{"app.log": map[string]any{"Offset": 4, "Position": 4, "Fingerprint": crc32.ChecksumIEEE([]byte("one\n"))}},
	})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(n.config.StateDir, id+".json"), record, 0o600))
	n.write(dir, "app.log", "two\n")
	n.rotate(dir, rotations["rename"], 0)
	n.write(dir, "app.log", "three\n")
	n.restart()
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	files, notices := n.read()
	require.Equal(t, map[string]string{"1/app.log": "one\ntwo\nthree\n"}, files)
	require.Empty(t, notices)
}

func TestLogsThatARebootMayHaveCutAreNotCalledWhole(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	n.config.Boot = "first"
	n.restart()
	id, dir := n.start(1)
	n.halt()
	n.write(dir, "stdout", "what reached the disk")
	n.config.Boot = "second"
	n.restart()
	n.StopContainer(id)
	require.Contains(t, n.settle().LogDiagnostics, "rebooted")
	n.awaitText("1/stdout", "what reached the disk")
}

func TestTheEndOfAWholeContainerIsMarked(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	silent, _ := n.start(1)
	n.start(2)
	n.StopContainer(silent)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var coverage logs.Coverage
		n.cluster.Read(logs.Query{App: n.app, Coverage: &coverage})
		require.Equal(t, map[string]bool{silent: true}, coverage.Whole)
		require.NotEmpty(t, coverage.Unconfirmed)
	}, logtest.Patience, poll)
}

// logrotate packs a log even if nothing was written to it.
func TestAnEmptyLogThatWasPackedAddsNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, logtest.Start(t, 1))
	id, dir := n.start(1)
	n.write(dir, "app.log", "first\n")
	n.awaitLines([]string{"first\n"})
	n.rotate(dir, rotations["gzip"]+"; : >app.log; "+rotations["gzip"], 0)
	n.write(dir, "stdout", "second\n")
	n.awaitLines([]string{"first\n", "second\n"})
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	files, notices := n.read()
	require.Equal(t, []string{"first\n", "second\n"}, linesOf(files))
	require.Empty(t, notices)
}
