package agent

import (
	"context"
	"io"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/client/staging"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

func (n *node) openLocalizer(containerExecutor executor.Executor, apps []events.AppID) (err error) {
	n.localizer, err = localizer.Open(localizer.Config{
		StateDir: n.private("cache"), LocalDirs: n.health.LocalDirs, CleanupDirs: n.health.AnsweringLocalDirs,
		Boot: n.boot, Apps: apps, Account: containerExecutor.Account, Images: n.images,
		Executable: n.config.Executable, Settings: n.config.Settings, Logger: n.config.Logger,
		OpenStaged: func(ctx context.Context, url string, token []byte) (io.ReadCloser, int64, error) {
			return staging.Open(ctx, n.conn, url, token)
		},
		SystemCredentials: func(ctx context.Context, app events.AppID) ([]byte, error) {
			fetched, err := rpc.GetSystemCredentials.Call(ctx, n.conn, &protocol.SystemCredentialsRequest{App: app})
			return fetched.GetTokens(), err
		},
	})
	if err == nil {
		n.onClose(n.localizer.Close)
	}
	return err
}
