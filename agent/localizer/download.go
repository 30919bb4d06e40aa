package localizer

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/agent/localizer/fetch"
	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

const partialSuffix = "_tmp"

// download is the making of one copy, with the rights of one of its waiters.
type download struct {
	entry
	request      request
	user         string
	token        []byte
	hadoopTokens []byte
	progress     *fetch.Progress
	owner        *account.Account

	// resource is what it is made for. Only the service's events may use it.
	resource *resource
	// kept is the kept copy that it was last offered, or is to make.
	kept entry
	// waiting is set while another download makes that.
	waiting atomic.Bool
	reused  bool
}

// The copy is built inside its partial directory. For a PUBLIC one, only the agent can
// enter that, so the user who fetches cannot touch the files or keep one open.
func (d *download) partialDir() string { return d.dir() + partialSuffix }
func (d *download) buildDir() string   { return filepath.Join(d.partialDir(), "copy") }

// fileOwner is whom the finished copy belongs to.
func (d *download) fileOwner() *account.Account {
	if d.Scope.public() {
		return nil
	}
	return d.owner
}

// download leaves a finished and recorded copy, or nothing.
func (s *Service) download(ctx context.Context, d *download) (err error) {
	if d.owner, err = s.config.Account(d.user); err != nil {
		return err
	}
	if err := s.onNextDisk(&s.downloadTurn, d.begin); err != nil {
		return err
	}
	partial := d.partialDir() // A kept copy may be on another disk.
	defer func() {
		s.warn(d.fileOwner().Do(func() error { return removeTree(partial) }), "a partial download is left behind")
	}()
	result, err := s.fetchUntilStalled(ctx, d)
	if err != nil {
		return err
	}
	d.Bytes, d.Entries, d.reused, d.Conda = result.Bytes, result.Entries, result.Reused, result.Conda
	if result.Reused || result.Seal != nil {
		d.Content = d.kept.Content
	}
	if result.Seal != nil {
		err = s.publishKept(d, result)
	} else {
		err = d.publish()
	}
	if err == nil {
		err = s.save(d.ID, record{Entry: &d.entry})
	}
	return diskFault(err, "put it in the cache")
}

func (d *download) begin(on disk) error {
	d.Disk = on
	if !d.Scope.public() {
		return on.makeUserDirs(d.user, d.owner, d.buildDir())
	}
	if err := account.MakeOpenDir(on.publicDir(), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(d.buildDir(), 0o700); err != nil || d.owner == nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(os.Chown(d.buildDir(), d.owner.UID, d.owner.GID))
}

func (d *download) publish() error {
	if d.Scope.public() {
		if err := d.takeOver(); err != nil {
			return err
		}
	}
	return d.fileOwner().Do(func() error { return os.Rename(d.buildDir(), d.dir()) })
}

// takeOver makes a PUBLIC copy the agent's. The process that built it is gone.
func (d *download) takeOver() error {
	if d.owner != nil {
		err := filepath.WalkDir(d.buildDir(), func(path string, _ fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return os.Lchown(path, os.Geteuid(), os.Getegid())
		})
		if err != nil {
			return err
		}
	}
	return os.Chmod(d.buildDir(), 0o755)
}

// fetchUntilStalled gives up on a fetch that stands still, however long a moving one takes.
func (s *Service) fetchUntilStalled(ctx context.Context, d *download) (fetch.Result, error) {
	timeout := settings.DownloadStall.Get(s.config.Settings)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		const checks = 10
		seen, still := int64(0), 0
		for ticks := time.Tick(timeout / checks); still < checks; still++ {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if done := d.progress.Done.Load(); done != seen || d.waiting.Load() {
				seen, still = done, -1
			}
		}
		cancel(errors.Newf("the download made no progress for %s (%s)", timeout, settings.DownloadStall.Name))
	}()
	result, err := s.fetch(ctx, d)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

func (s *Service) fetch(ctx context.Context, d *download) (fetch.Result, error) {
	file, values := d.request.file, s.config.Settings
	request := fetch.Request{
		Dir: d.buildDir(), Name: d.request.name, URL: file.Url, Type: file.Type, Pattern: file.Pattern, Sha256: file.Sha256,
		TimestampMs: file.TimestampMs, PublicSource: d.request.mustBePublic, Public: d.Scope.public(),
		Content: d.request.content, User: d.user, Hadoop: hdfs.ConfigOf(values), HadoopTokens: s.tokensFor(ctx, d),
		Bucket: d.request.bucket,
		Limits: fetch.Limits{
			DownloadBytes: settings.MaxDownloadMiB.Get(values) << 20, UnpackedBytes: settings.MaxUnpackedMiB.Get(values) << 20,
			Entries: settings.MaxResourceEntries.Get(values),
		},
	}
	var content io.Reader
	switch {
	case d.request.layer != nil:
		layer, err := d.request.layer.Open(ctx)
		if err != nil {
			return fetch.Result{}, err
		}
		defer layer.Close()
		content, request.Size = layer, d.request.layer.Size
	case file.Url == "":
		content = bytes.NewReader(file.Content)
		request.Size = int64(len(file.Content))
	case d.request.staged:
		staged, size, err := s.config.OpenStaged(ctx, file.Url, d.token)
		if err != nil {
			return fetch.Result{}, err
		}
		defer staged.Close()
		content = staged
		request.URL, request.Size = "", size
	}
	cache := s.contentCache(ctx, d)
	if d.owner == nil {
		return fetch.Run(ctx, request, content, cache, d.progress)
	}
	return fetch.RunAs(ctx, s.program, d.owner.Credential(), request, content, cache, d.progress)
}
