package logarchive

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
)

// lister is who lists the top directory on an HDFS without Kerberos. That is open to every user.
const lister = "bobbin"

// DeleteApps deletes the directory of each application that has not been written to for
// longer than idle, and that expired picks. It goes on after a failure, and returns the first.
func (d *Dir) DeleteApps(ctx context.Context, idle time.Duration, expired func(App) (bool, error)) error {
	users, err := d.as(App{}).List(ctx, d.url)
	for _, user := range users {
		if user.IsDir() && ctx.Err() == nil {
			err = cmp.Or(err, d.deleteOf(ctx, user.Name(), idle, expired))
		}
	}
	return err
}

func (d *Dir) deleteOf(ctx context.Context, user string, idle time.Duration, expired func(App) (bool, error)) error {
	remote := d.as(App{User: user})
	entries, err := remote.List(ctx, d.urlOf(path.Join(user, d.suffix)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !entry.IsDir() || !events.IsAppID(entry.Name()) || time.Since(entry.ModTime()) <= idle || ctx.Err() != nil {
			continue
		}
		app := App{User: user, ID: entry.Name()}
		due, failure := expired(app)
		if due && entry.ModTime().IsZero() {
			due, failure = d.isIdle(ctx, app, idle)
		}
		if due {
			failure = remote.RemoveAll(ctx, d.url, d.pathOf(app, ""))
		}
		err = cmp.Or(err, failure)
	}
	return err
}

// isIdle goes by an application's archives, as a directory in a bucket has no time of its own.
func (d *Dir) isIdle(ctx context.Context, app App, idle time.Duration) (bool, error) {
	archives, err := d.as(app).List(ctx, d.urlOf(d.pathOf(app, "")))
	isRecent := func(archive fs.FileInfo) bool { return time.Since(archive.ModTime()) <= idle }
	return err == nil && !slices.ContainsFunc(archives, isRecent), err
}
