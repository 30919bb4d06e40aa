package outputs

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/client/logs"
	"github.com/bobbin-rm/bobbin/controlplane/store/logstore/logtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// node keeps the outputs of one application's containers in a real cluster.
type node struct {
	*logtest.Cluster
	t     testing.TB
	app   events.AppID
	owner *account.Account
	count int
}

func start(t testing.TB, sets ...string) *node {
	c := logtest.Start(t, 1, sets...)
	return &node{Cluster: c, t: t, app: c.Submit("true")}
}

func dirWith(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return string(data)
}

func (n *node) keep(dir string, globs ...string) (_ events.ContainerID, notice string, _ error) {
	n.count++
	id, token := n.Token(n.app, n.count)
	keeper := NewKeeper(Config{
		Conn: n.NodeConn, Logger: slog.New(slog.DiscardHandler),
		Account:       func(string) (*account.Account, error) { return n.owner, nil },
		OpenWorkspace: func(*protocol.ContainerClaims) (*os.Root, error) { return os.OpenRoot(dir) },
	})
	launch := &events.LaunchContext{Outputs: globs, Files: []*events.LocalResource{{Name: "input"}}}
	notice, err := keeper.Keep(n.Ctx, &protocol.ContainerClaims{}, &protocol.ContainerStart{Token: token, Launch: launch})
	return id, notice, err
}

func (n *node) list() *logs.Outputs {
	outputs, err := logs.ListOutputs(n.Ctx, n.OwnerConn, n.app)
	require.NoError(n.t, err)
	return outputs
}

func (n *node) stored(id events.ContainerID) map[string]string {
	outputs, files := n.list(), map[string]string{}
	require.Contains(n.t, outputs.Whole, id)
	require.NoError(n.t, outputs.Read(n.Ctx, []*logs.Output{outputs.Whole[id]}, func(_ *logs.Output, in io.Reader) error {
		archive := tar.NewReader(in)
		for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
			require.NoError(n.t, err)
			content, err := io.ReadAll(archive)
			require.NoError(n.t, err)
			files[header.Name] = string(content)
		}
		return nil
	}))
	return files
}

func TestGlobsMatchAsInAShell(t *testing.T) {
	t.Parallel()
	root, err := os.OpenRoot(dirWith(t, map[string]string{"a.csv": "", "b.txt": "", "[x]": "", "out/c.csv": "", "out/deep/d.csv": ""}))
	require.NoError(t, err)
	defer root.Close()
	for glob, want := range map[string]string{
		"*.csv": "a.csv", "./out/*.csv": "out/c.csv", "out/": "out/c.csv out/deep/d.csv", "*/*/?.csv": "out/deep/d.csv",
		"**/*.csv": "a.csv out/c.csv out/deep/d.csv", "[!a].*": "b.txt", `\[x]`: "[x]", "a.csv/x": "", "A.CSV": "",
		".": "[x] a.csv b.txt out/c.csv out/deep/d.csv", strings.Repeat("**/", 300) + "d.csv": "out/deep/d.csv",
	} {
		found := newSearch(root, &events.LaunchContext{Outputs: []string{glob}})
		require.NoError(t, found.run(context.Background()))
		var names []string
		for _, f := range found.files {
			names = append(names, f.path)
		}
		slices.Sort(names)
		require.Equal(t, want, strings.Join(names, " "), glob)
		require.Equal(t, want == "", strings.Contains(found.notice(), "matched no file"), glob)
	}
}

func TestAFileThatCameInTheLaunchIsKeptOnlyIfTheTaskChangedIt(t *testing.T) {
	t.Parallel()
	root, err := os.OpenRoot(dirWith(t, map[string]string{"conf/same": "secret", "longer": "secret and more"}))
	require.NoError(t, err)
	defer root.Close()
	found := newSearch(root, &events.LaunchContext{Outputs: []string{"*"}, Files: []*events.LocalResource{
		{Name: "./conf/same", Content: []byte("secret")}, {Name: "longer", Content: []byte("secret")},
	}})
	require.NoError(t, found.run(context.Background()))
	require.Equal(t, []file{{"longer", 15}}, found.files)
}

func TestOnlyTheTasksOwnRegularFilesAreKept(t *testing.T) {
	t.Parallel()
	n := start(t)
	want := map[string]string{"empty": "", "caf\xe9 \n": "odd", strings.Repeat("long/", 100) + "big": noise(3<<20 + 1)}
	dir, outside := dirWith(t, want), dirWith(t, map[string]string{"secret": "s"})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "launch_container.sh"), []byte("PASSWORD=x"), 0o700))
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for name, target := range map[string]string{"input": outside, "dir": outside, "file": outside + "/secret", "up": "../" + filepath.Base(outside) + "/secret", "alias": "caf\xe9 \n"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	want["alias"] = "odd"

	id, notice, err := n.keep(dir, "*", "dir/secret")
	require.NoError(t, err)
	require.Regexp(t, `^The output "dir/secret" matched no file. Outputs such as "(pipe|dir|file|up)" were left out`, notice)
	require.True(t, maps.Equal(want, n.stored(id)))
	require.Equal(t, notice, n.list().Whole[id].Notice)

	files, _ := n.Read(logs.Query{App: n.app})
	require.Empty(t, files, "outputs are not logs")
	for _, role := range []protocol.Role{protocol.RoleUser, protocol.RoleAuditor} {
		_, err := logs.ListOutputs(n.Ctx, n.Connect(protocol.Principal{Role: role, Name: "stranger"}), n.app)
		require.ErrorIs(t, err, protocol.ErrForbidden)
	}

	if os.Geteuid() == 0 {
		n.owner = &account.Account{Name: "nobody", UID: 65534, GID: 65534}
		require.NoError(t, os.Chmod(dir, 0o755))
		require.NoError(t, os.Chmod(filepath.Join(dir, "empty"), 0o600))
		_, _, err = n.keep(dir, "empty")
		require.ErrorIs(t, err, os.ErrPermission)
	}
}

func TestOutputsHaveAQuotaAndAShareThatLogsCannotUseUp(t *testing.T) {
	t.Parallel()
	n := start(t, "bobbin.logs.stream-mb=16", "bobbin.logs.output-quota-mb=1")
	flood := func(app events.AppID) (err error) {
		for offset := 0; err == nil; offset += 200 << 10 {
			err = n.Upload(app, 100, logtest.Chunk("stdout", offset, noise(200<<10)))
		}
		return err
	}
	require.ErrorContains(t, flood(n.app), "has used its quota")
	for !strings.Contains(flood(n.Submit("true")).Error(), "has used their share") {
		continue
	}

	refused, _, err := n.keep(dirWith(t, map[string]string{"f": noise(2 << 20)}), "f")
	require.ErrorContains(t, err, "they need 2.0 MiB, and the application has 1.0 MiB left of its quota")
	want := map[string]string{"f": noise(700 << 10)}
	id, _, err := n.keep(dirWith(t, want), "f")
	require.NoError(t, err)

	n.Restart("rm1")
	_, _, err = n.keep(dirWith(t, want), "f")
	require.ErrorIs(t, err, protocol.ErrOverLimit)
	require.True(t, maps.Equal(want, n.stored(id)))
	require.NotContains(t, n.list().Whole, refused)
}

func TestOutputsExpireOnlyAfterTheirApplicationsEnd(t *testing.T) {
	t.Parallel()
	n := start(t, "bobbin.logs.retain-seconds=1")
	want := map[string]string{"f": "x"}
	running := n.app
	id, _, err := n.keep(dirWith(t, want), "f")
	require.NoError(t, err)
	n.app = n.Submit("true")
	_, _, err = n.keep(dirWith(t, want), "f")
	require.NoError(t, err)
	n.Kill(n.app)
	require.Eventually(t, func() bool { return len(n.list().Whole) == 0 }, logtest.Patience, 50*time.Millisecond)
	require.Contains(t, n.list().Expiry, "the outputs have expired")
	n.app = running
	require.Equal(t, want, n.stored(id))
}

func BenchmarkKeep(b *testing.B) {
	n := start(b)
	for _, count := range []int{100, 10_000} {
		files := map[string]string{}
		for i := range count {
			files[fmt.Sprintf("out/%d", i)] = noise(1000 + i%256)
		}
		dir := dirWith(b, files)
		b.Run(fmt.Sprint(count, " files"), func(b *testing.B) {
			for b.Loop() {
				_, _, err := n.keep(dir, "out")
				require.NoError(b, err)
			}
		})
	}
}
