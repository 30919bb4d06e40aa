package filestore_test

import (
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/rmtest"
	"github.com/bobbin-rm/bobbin/controlplane/store/logstore/logtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

func (c cluster) save(conn *rpc.Conn, app, filesOf events.AppID) error {
	_, err := rpc.SaveJob.Call(c.Ctx, conn, &protocol.SavedJob{Submission: &protocol.SubmitAppRequest{App: app}, FilesOf: filesOf})
	return err
}

func (c cluster) load(conn *rpc.Conn, app events.AppID) error {
	saved, err := rpc.GetSavedJob.Call(c.Ctx, conn, &protocol.GetSavedJobRequest{App: app})
	if err == nil {
		require.Equal(c.t, app, saved.Submission.App)
	}
	return err
}

// startJob stages a file for a job, saves the job and submits it.
func (c cluster) startJob(size int) (app events.AppID, url, content string) {
	app = c.newApp(c.OwnerConn)
	file, content := c.file(size)
	url, err := c.stage(c.OwnerConn, app, file)
	require.NoError(c.t, err)
	require.NoError(c.t, c.save(c.OwnerConn, app, ""))
	c.submit(app)
	return app, url, content
}

func (c cluster) startRerun(filesOf events.AppID) events.AppID {
	app := c.newApp(c.OwnerConn)
	for range 2 {
		require.NoError(c.t, c.save(c.OwnerConn, app, filesOf))
	}
	c.submit(app)
	return app
}

func TestOnlyTheOwnerHasASavedJobAndItsFiles(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	app, url, want := c.startJob(10)
	c.Kill(app)
	other := c.Connect(stranger)
	require.ErrorIs(t, c.load(other, app), protocol.ErrForbidden)
	require.ErrorIs(t, c.load(c.Connect(rmtest.Admin), app), protocol.ErrForbidden)
	require.ErrorIs(t, c.save(other, app, ""), protocol.ErrForbidden)
	require.ErrorIs(t, c.save(other, c.newApp(other), app), protocol.ErrNotFound)
	require.ErrorIs(t, c.save(c.OwnerConn, c.newApp(c.OwnerConn), "a.>"), protocol.ErrInvalid)
	require.NoError(t, c.load(c.OwnerConn, app))
	c.requireStaged(c.startRerun(app), url, want)
}

func TestKeptFilesTakeNoQuotaAndGiveWayUnlessARerunUsesThem(t *testing.T) {
	t.Parallel()
	c := start(t, 1, "bobbin.staging.stream-mb=8", "bobbin.staging.user-quota-mb=5")
	oldest, url, want := c.startJob(2 << 20)
	c.Kill(oldest)
	second, _, _ := c.startJob(4 << 20)
	require.ErrorIs(t, c.save(c.OwnerConn, c.newApp(c.OwnerConn), oldest), protocol.ErrOverLimit, "a rerun's files count")
	c.Kill(second)
	rerun := c.startRerun(oldest)

	c.Restart("rm1")
	require.NoError(t, c.load(c.OwnerConn, second))
	c.startJob(2<<20 + 1)
	require.ErrorIs(t, c.load(c.OwnerConn, second), protocol.ErrNotFound)
	c.requireStaged(rerun, url, want)
}

func TestASavedJobExpiresAfterItsLastRerun(t *testing.T) {
	t.Parallel()
	c := start(t, 1, "bobbin.staging.retain-seconds=1")
	app, url, want := c.startJob(10)
	rerun := c.startRerun(app)
	c.Kill(app)
	witness, witnessURL, _ := c.startJob(11)
	c.Kill(witness)
	c.awaitDeleted(witness, witnessURL)
	c.requireStaged(rerun, url, want)

	c.Kill(rerun)
	c.awaitDeleted(app, url)
	require.Eventually(t, func() bool { return errors.Is(c.load(c.OwnerConn, rerun), protocol.ErrNotFound) }, logtest.Patience, 50*time.Millisecond)
}
