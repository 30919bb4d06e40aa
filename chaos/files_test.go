package chaos_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
)

// streamBytes is what a JetStream stream takes on the disks of all replicas.
func streamBytes(c *harness.Cluster, name string) (size int64) {
	_ = filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(path, "/streams/"+name+"/msgs/") {
			if info, err := entry.Info(); err == nil { // Files come and go.
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestAHundredMegabytesOfLogsSurviveAKilledLeader(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	const lines = 2_000_000 // Of 50 bytes.
	want := sha256.New()
	for i := 1; i <= lines; i++ {
		fmt.Fprintf(want, "line %09d of the output of a very chatty job\n", i)
	}
	leader, gate := c.Leader(), filepath.Join(c.Root, "gate")
	// The last quarter waits for the gate, so the kill cannot come too late.
	run := c.Spawn("run", "--", "sh", "-c", `part() { seq -f 'line %09.0f of the output of a very chatty job' $1 $2; }
part 1 1500000; until [ -e "$0" ]; do sleep 0.05; done; part 1500001 2000000`, gate)
	c.Await("the first logs", func() bool { return streamBytes(c, "LOGS") > 100<<10 || run.Ended() })
	c.Kill(leader)
	require.NoError(t, os.WriteFile(gate, nil, 0o600))

	followed := run.Output()
	for _, got := range []string{followed, c.Run("logs", onlyApp(t, c).ID, "--file", "stdout")} {
		require.Equal(t, 100_000_000, len(got))
		require.Equal(t, [32]byte(want.Sum(nil)), sha256.Sum256([]byte(got)))
	}
	requireUndisturbed(t, c)
}

func TestStagingSurvivesAKilledLeader(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--set", "bobbin.staging.retain-seconds=1")
	data := make([]byte, 64<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	require.NoError(t, os.WriteFile(filepath.Join(c.Root, "big file"), data, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(c.Root, "note"), []byte("unpacked\n"), 0o600))
	require.NoError(t, exec.Command("tar", "-C", c.Root, "-czf", filepath.Join(c.Root, "notes.tgz"), "note").Run())

	leader := c.Leader()
	run := c.Spawn("run", "-n", "2", "--file", "big file#data", "--archive", "notes.tgz#notes", "--", "sh", "-c", "sha256sum data; cat notes/note")
	c.Await("the first chunks", func() bool { return streamBytes(c, "FILES") > 4<<20 || run.Ended() })
	c.Kill(leader)
	require.Less(t, streamBytes(c, "FILES"), 3*int64(len(data)), "the kill came during staging")

	sum := fmt.Sprintf("%x  data", sha256.Sum256(data))
	require.Equal(t, slices.Sorted(slices.Values([]string{"[0] " + sum, "[0] unpacked", "[1] " + sum, "[1] unpacked"})),
		slices.Sorted(slices.Values(harness.Lines(run.Output()))))
	requireUndisturbed(t, c)
	c.Restart(leader)
	c.Await("the files to leave every replica", func() bool { return streamBytes(c, "FILES") < int64(len(data))/2 })
}
