package logarchive_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/logarchive"
	"github.com/bobbin-rm/bobbin/internal/s3/s3test"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

func TestADirectoryInABucket(t *testing.T) {
	server := s3test.Start(t)
	values, err := settings.Load("", append(server.Settings(), "fs.defaultFS=s3://private", settings.RemoteLogDir.Name+"=/app logs")...)
	require.NoError(t, err)
	dir, err := logarchive.OpenDir(values)
	require.NoError(t, err)
	require.Equal(t, "s3a://private/app logs", dir.ClientSettings()[settings.RemoteLogDir.Name])

	ended, running := logarchive.App{User: "ann", ID: "application_1_0001"}, logarchive.App{User: "ann", ID: "application_1_00010"}
	fill := func(out io.Writer) error {
		_, err := io.WriteString(out, "0123456789")
		return err
	}
	names, err := dir.List(t.Context(), ended, "")
	require.NoError(t, err)
	require.Empty(t, names)
	require.NoError(t, dir.Store(t.Context(), ended, "node:1", "container_1_0001_01_000001", fill))
	require.NoError(t, dir.Store(t.Context(), running, "node:1", "container_1_00010_01_000001", fill))
	names, err = dir.List(t.Context(), ended, "")
	require.NoError(t, err)
	require.Equal(t, []string{"node_1_container_1_0001_01_000001"}, names)
	data, size, err := dir.ReadAt(t.Context(), ended, names[0], 4, 3)
	require.NoError(t, err)
	require.Equal(t, "456", string(data))
	require.EqualValues(t, 10, size)

	expired := func(app logarchive.App) (bool, error) { return app.ID == ended.ID, nil }
	require.NoError(t, dir.DeleteApps(t.Context(), time.Hour, expired))
	require.Len(t, server.Keys(s3test.Private, ""), 2, "its last write is recent")
	require.NoError(t, dir.DeleteApps(t.Context(), 0, expired))
	require.Equal(t, []string{"app logs/ann/logs/application_1_00010/node_1_container_1_00010_01_000001"}, server.Keys(s3test.Private, ""))
}
