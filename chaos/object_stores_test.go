package chaos_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/internal/s3/s3test"
)

func TestAJobReadsObjectsAsItsSubmitterAndItsLogsGoToABucket(t *testing.T) {
	t.Parallel()
	server := s3test.Start(t)
	server.Put(s3test.Private, "ann/my data+é.txt", "mine\n")
	server.Put(s3test.Private, "ann/dir/sub/inner", "inner\n")
	server.Put(s3test.Public, "open", "for all\n")
	args := []string{
		"--set", "yarn.nodemanager.remote-app-log-dir=s3a://private/logs", "--set", "bobbin.logs.application-quota-mb=1",
		"--conf", t.TempDir(),
	}
	site := "<configuration>"
	for _, set := range server.Settings() {
		name, value, _ := strings.Cut(set, "=")
		site += "<property><name>" + name + "</name><value>" + value + "</value></property>"
	}
	require.NoError(t, os.WriteFile(filepath.Join(args[len(args)-1], "core-site.xml"), []byte(site+"</configuration>"), 0o644))
	c := harness.Start(t, args...)

	require.Equal(t, "for all\n", c.Run("run", "--file", "s3://public/open", "--", "cat", "open"))
	refused := c.Try("run", "--file", "s3://private/ann/dir", "--", "true")
	require.Equal(t, 1, refused.Code)
	require.Contains(t, refused.Stderr, "the job has no credentials", "the node's own would do")

	own := server.Session("ann/")
	require.NoError(t, os.Mkdir(filepath.Join(c.Root, ".aws"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(c.Root, ".aws/credentials"), []byte("[default]\naws_access_key_id="+own.AccessKey+
		"\naws_secret_access_key="+own.SecretKey+"\naws_session_token="+own.SessionToken), 0o600))
	// The stream takes only the start of the noise, so the rest is read from the bucket.
	app := strings.TrimSpace(c.Run("run", "--detach", "--file", "s3a://private/ann/my data+é.txt#data", "--file", "s3://private/ann/dir/",
		"--", "sh", "-c", `cat data dir/sub/inner "$HADOOP_CONF_DIR"/*; env; head -c 6000000 /dev/urandom > "$LOG_DIRS/noise"`))
	c.Run("app", "wait", app)
	c.Await("the archives", func() bool {
		return harness.Read[struct{ LogAggregationStatus string }](c, "app", "status", app).LogAggregationStatus == "SUCCEEDED"
	})
	require.Len(t, c.Run("logs", app, "--file", "noise"), 6_000_000)
	seen := c.Run("logs", app, "--file", "stdout")
	require.Contains(t, seen, "mine\ninner\n")
	require.Contains(t, seen, server.URL)

	seen += refused.Stderr + c.Run("history", "--json") + c.Run("config", "show") + c.Run("app", "status", app, "--json")
	require.NoError(t, filepath.WalkDir(c.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".log") || strings.HasSuffix(path, "inherited-settings.json") {
			text, _ := os.ReadFile(path) // Files come and go.
			seen += string(text)
		}
		return nil
	}))
	for _, secret := range []string{s3test.Root.AccessKey, s3test.Root.SecretKey, own.SecretKey, own.SessionToken} {
		require.False(t, strings.Contains(seen, secret), "%s is shown", secret)
	}
}
