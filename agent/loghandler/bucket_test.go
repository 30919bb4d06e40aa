package loghandler_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/store/logstore/logtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/s3/s3test"
)

func TestTheLeaderWritesToABucketForANodeWithoutCredentials(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	server, remote := s3test.Start(t), remoteDir("s3a://private")
	n := newNode(t, logtest.Start(t, 1, append(server.Settings(), remote)...), remote, "fs.s3a.endpoint="+server.URL)
	id, dir := n.start(1)
	n.write(dir, "stdout", "text")
	n.StopContainer(id)
	require.Equal(t, events.LogsSucceeded, n.settle().LogStatus)
	require.Equal(t, []string{n.archivePath(id)}, server.Keys(s3test.Private, ""))
}
