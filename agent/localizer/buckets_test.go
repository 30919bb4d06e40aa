package localizer_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/s3"
	"github.com/bobbin-rm/bobbin/internal/s3/s3test"
)

func TestObjects(t *testing.T) {
	server := s3test.Start(t)
	n := newNode(t, server.Settings()...)
	if os.Geteuid() == 0 {
		n.runAsUsers()
	}
	apps := 0
	get := func(user string, keys s3.Credentials, file *events.LocalResource) (string, error) {
		apps++
		file.Name = "file"
		workspace, err := n.Localize(t.Context(), localizer.Container{
			Claims: container(user, apps), Files: []*events.LocalResource{file}, Env: s3test.Env(keys),
		})
		if err != nil {
			return "", err
		}
		return filepath.EvalSymlinks(filepath.Join(workspace.Dir, "file"))
	}
	must := func(path string, err error) string {
		t.Helper()
		require.NoError(t, err)
		return path
	}
	// A list has the time in milliseconds, and the object itself in seconds.
	put := func(bucket, key, content string) *events.LocalResource {
		server.Put(bucket, key, content)
		listed := <-server.Client.ListObjects(t.Context(), bucket, minio.ListObjectsOptions{Prefix: key})
		return &events.LocalResource{Url: "s3a://" + bucket + "/" + key, Visibility: public, TimestampMs: listed.LastModified.UnixMilli()}
	}
	own, none := server.Session("ann/"), s3.Credentials{}

	// Hadoop's clients call every object PUBLIC, as S3A gives each the mode 666.
	secret := put(s3test.Private, "ann/a b+ü.zip", zipped(t, "x", "secret"))
	secret.Type = events.TypeArchive
	first := must(get("nobody", own, secret))
	require.Equal(t, "secret", read(t, first, "x"))
	require.Contains(t, first, "/usercache/nobody/")
	require.Equal(t, first, must(get("nobody", own, secret)))
	for _, digest := range []string{"", sum(zipped(t, "x", "secret"))} {
		secret.Sha256 = digest
		must(get("nobody", own, secret))
		for _, user := range []string{"daemon", "nobody"} {
			_, err := get(user, none, secret)
			require.ErrorContains(t, err, "the job has no credentials", "neither the cache nor the node's keys may serve it")
		}
	}

	open := put(s3test.Public, "open", "for all")
	shared := must(get("nobody", none, open))
	require.NotContains(t, shared, "/usercache/")
	require.Equal(t, shared, must(get("daemon", none, open)))
	open.TimestampMs -= 1000
	_, err := get("nobody", none, open)
	require.ErrorContains(t, err, "the source has changed")

	for _, key := range []string{"100% é", "sub/deep/b+c", "empty/"} {
		server.Put(s3test.Private, "ann/dir/"+key, "")
	}
	dir := must(get("nobody", own, &events.LocalResource{Url: "s3://private/ann/dir/", TimestampMs: 1}))
	require.FileExists(t, filepath.Join(dir, "100% é"))
	require.FileExists(t, filepath.Join(dir, "sub/deep/b+c"))
	require.DirExists(t, filepath.Join(dir, "empty"))
}
