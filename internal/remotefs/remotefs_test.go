package remotefs_test

import (
	"context"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/internal/remotefs"
	"github.com/bobbin-rm/bobbin/internal/remotefs/hdfstest"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

func read(ctx context.Context, files *remotefs.FS, address string) (string, error) {
	body, _, err := files.Open(ctx, address)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

func fill(text string, failure error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.CombineErrors(err, failure)
	}
}

// checkVolume is what file:// and hdfs:// have in common.
func checkVolume(t *testing.T, files *remotefs.FS, dir string) {
	ctx, text := t.Context(), strings.Repeat("0123456789", 300_000)
	const name = "a b#%,.txt"
	address := dir + "/sub/" + url.PathEscape(name)
	require.NoError(t, files.Write(ctx, dir, "sub/"+name, fill("old", nil)))
	require.NoError(t, files.Write(ctx, dir, "sub/"+name, fill(text, nil)))
	require.ErrorContains(t, files.Write(ctx, dir, "sub/"+name, fill("half", errors.New("broke off"))), "broke off")
	require.ErrorIs(t, files.Write(ctx, dir+"/missing", "x", fill("", nil)), fs.ErrNotExist)
	require.ErrorContains(t, files.Write(ctx, dir, "../x", fill("", nil)), "not a path inside")

	got, err := read(ctx, files, address)
	require.NoError(t, err)
	require.True(t, got == text)
	entries, err := files.List(ctx, dir+"/sub")
	require.NoError(t, err)
	require.Len(t, entries, 1, "no draft is left")
	require.Equal(t, fs.FileMode(0o600), entries[0].Mode())
	require.ErrorContains(t, files.CheckPublic(ctx, address), "not public")
	_, err = read(ctx, files, dir+"/none")
	require.ErrorIs(t, err, fs.ErrNotExist)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, info, err := files.OpenAt(ctx, address, 2_000_003)
	require.NoError(t, err)
	defer body.Close()
	require.EqualValues(t, len(text), info.Size)
	four := make([]byte, 4)
	_, err = io.ReadFull(body, four)
	require.NoError(t, err)
	require.Equal(t, "3456", string(four))
	cancel()
	_, err = body.Read(four)
	require.ErrorIs(t, err, context.Canceled)
}

func TestLocalFiles(t *testing.T) {
	dir, files := t.TempDir(), remotefs.New(nil, hdfs.Identity{})
	checkVolume(t, files, "file://"+dir)
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	_, err := read(t.Context(), files, "file://"+dir+"/fifo")
	require.ErrorContains(t, err, "not a regular file")
	_, err = files.List(t.Context(), "file://"+dir+"/fifo")
	require.ErrorIs(t, err, syscall.ENOTDIR)
	require.NoError(t, os.Symlink("sub", filepath.Join(dir, "link")))
	require.ErrorContains(t, files.Write(t.Context(), "file://"+dir, "link/x", fill("", nil)), "not a directory of user")
}

func TestASetgidDirectoryIsReadableByItsGroupWhateverTheUmask(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o770|fs.ModeSetgid))
	defer syscall.Umask(syscall.Umask(0o077))
	require.NoError(t, remotefs.New(nil, hdfs.Identity{User: "owner"}).Write(t.Context(), "file://"+dir, "a/b/log", fill("text", nil)))
	const open = fs.ModeDir | fs.ModeSetgid | 0o751
	for name, mode := range map[string]fs.FileMode{"a": open, "a/b": open, "a/b/log": 0o640} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode(), name)
	}
}

func TestRootLetsAnOwnerListTheFilesThatItHandsOver(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	dir := t.TempDir()
	require.NoError(t, remotefs.New(nil, hdfs.Identity{User: "nobody"}).Write(t.Context(), "file://"+dir, "a/log", fill("text", nil)))
	for name, mode := range map[string]fs.FileMode{"a": fs.ModeDir | 0o755, "a/log": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode(), name)
		require.Equal(t, info.IsDir(), info.Sys().(*syscall.Stat_t).Uid == 0, name)
	}
}

func TestRealHDFS(t *testing.T) {
	address := hdfstest.Start(t)
	// The first NameNode of the name service hangs up on everyone.
	broken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer broken.Close()
	go func() {
		for conn, err := broken.Accept(); err == nil; conn, err = broken.Accept() {
			_, _ = conn.Read(make([]byte, 4096))
			_ = conn.Close()
		}
	}()
	values, err := settings.Load("", "fs.defaultFS=hdfs://prod", "dfs.ha.namenodes.prod=a, b", "fs.s3a.secret.key=private",
		"dfs.namenode.rpc-address.prod.a="+broken.Addr().String(), "dfs.namenode.rpc-address.prod.b="+strings.TrimPrefix(address, "hdfs://"))
	require.NoError(t, err)
	require.NotContains(t, hdfs.ConfigOf(values), "fs.s3a.secret.key")
	alice := remotefs.New(hdfs.ConfigOf(values), hdfs.Identity{User: "alice"})
	dir, err := alice.Qualify("/tmp")
	require.NoError(t, err)
	require.Equal(t, "hdfs://prod/tmp", dir)
	checkVolume(t, alice, dir)
	_, err = alice.List(t.Context(), "hdfs:///tmp/sub")
	require.NoError(t, err)
	_, err = remotefs.New(nil, hdfs.Identity{User: "bob"}).List(t.Context(), address+"/tmp/sub")
	require.ErrorIs(t, err, fs.ErrPermission)
	require.NoError(t, hdfstest.Client(t, address).Chmod("/tmp/.ready", 0o644))
	require.NoError(t, alice.CheckPublic(t.Context(), "hdfs:///tmp/.ready"))
}

func TestRefusals(t *testing.T) {
	files := remotefs.New(map[string]string{"dfs.ha.namenodes.prod": "a"}, hdfs.Identity{User: "alice"})
	for address, want := range map[string]string{
		"gs://key:secret@bucket/x": `scheme "gs" is not supported`, "s3a://key:secret@bucket/x": "cannot have a login",
		"s3://secret:1/x@bucket/x": "does not start with a bucket", "s3:///x": "does not start with a bucket",
		"file://dir/x": "no absolute path", "file:x": "no absolute path",
		"hdfs:///x": "names no NameNode", "hdfs://prod/x": "dfs.namenode.rpc-address.prod.a is not set",
		"http://u:secret/%zz": "malformed", "file:///x?secret": "cannot have a query",
	} {
		_, err := read(t.Context(), files, address)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
	secure := remotefs.New(hdfs.Config{"hadoop.security.authentication": "KERBEROS"}, hdfs.Identity{User: "alice"})
	_, err := read(t.Context(), secure, hdfstest.StartMock(t).URL+"/")
	require.ErrorIs(t, err, hdfs.ErrNoValidToken)
	_, err = remotefs.New(hdfs.Config{"dfs.data.transfer.protection": "private"}, hdfs.Identity{}).Qualify("hdfs://127.0.0.1:1/x")
	require.ErrorContains(t, err, `"private", which is not`)
}

func TestHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Referer())
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/packed", http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop?secret", http.StatusFound)
		case "/packed":
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = io.WriteString(w, "as stored")
		case "/short":
			w.Header().Set("Content-Length", "10")
		case "/partial":
			w.WriteHeader(http.StatusPartialContent)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	files, base := remotefs.New(nil, hdfs.Identity{}), strings.Replace(server.URL, "//", "//user:secret@", 1)
	defer files.Close()
	text, err := read(t.Context(), files, base+"/moved?secret")
	require.NoError(t, err)
	require.Equal(t, "as stored", text)
	for path, want := range map[string]string{"/loop": "more than 10 redirects", "/none": "404", "/partial": "206", "/short": "unexpected EOF"} {
		_, err := read(t.Context(), files, base+path+"?secret")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
}
