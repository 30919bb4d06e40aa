package localizer

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/cockroachdb/errors"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/protocol"
)

const progressInterval = time.Second

// link is a name in a working directory, and the copy that it will lead to.
type link struct {
	request
	resource *resource
	joined   bool
}

// obtain returns once the container holds a sound copy of each file.
func (s *Service) obtain(ctx context.Context, c Container, owner *account.Account, wanted []request) ([]*link, error) {
	var links []*link
	for _, r := range wanted {
		links = append(links, &link{request: r})
	}
	held := &lease{app: c.Claims.App, user: c.Claims.User, token: c.Token, hadoopTokens: hdfs.OwnTokens(c.HadoopTokens)}
	// Each further round follows the loss of a copy, as when a disk goes bad, or a download that failed for want of
	// another application's token, or a conda environment that cannot be shared.
	const maxRounds = 5
	for missing, round := links, 0; len(missing) > 0; round++ {
		if round == maxRounds {
			err := errors.Mark(errors.New("its copies keep vanishing from the local directories"), ErrNoDisk)
			return nil, failed(missing[0].file, cmp.Or(missing[0].resource.err, err))
		}
		err := s.do(func() { s.acquireAll(c.Claims.Container, held, missing) })
		if err == nil {
			err = s.await(ctx, c, links)
		}
		if err != nil {
			return nil, err
		}
		missing = s.lost(links, owner)
		if len(missing) == 0 {
			missing = unshare(links, c.Claims)
		}
	}
	return links, diskFault(s.saveLease(c.Claims, links), "record the container's files")
}

func (s *Service) acquireAll(container events.ContainerID, held *lease, links []*link) {
	if s.leases[container] != held {
		s.release(container) // The last agent got this far with it.
		s.leases[container] = held
	}
	for _, l := range links {
		if l.resource != nil && l.resource.err == nil && l.resource.Key == l.key {
			s.fire(l.resource, lifecycle.CopyLost)
		}
		l.resource, l.joined = s.acquire(held, l.request)
	}
}

// unshare returns the links to conda environments that another application may have, and makes them ask for their
// own. Otherwise one application's conda-unpack would change what the others run.
func unshare(links []*link, claims *protocol.ContainerClaims) (changed []*link) {
	for _, l := range links {
		r := l.resource
		if r.Conda && r.Scope.App == "" && (r.Scope.public() || r.fetchedFor != claims.App) {
			l.scope, l.content = scope{claims.User, claims.App}, r.Content
			l.key += "/" + claims.App
			changed = append(changed, l)
		}
	}
	return changed
}

// lost returns the links whose copies are on a bad disk, or have been deleted.
func (s *Service) lost(links []*link, owner *account.Account) (lost []*link) {
	usable, _ := s.disks(s.config.LocalDirs())
	err := owner.Do(func() error {
		for _, l := range links {
			if l.resource.err != nil || !slices.Contains(usable, l.resource.Disk) {
				lost = append(lost, l)
			} else if _, err := os.Lstat(l.resource.path()); err != nil {
				lost = append(lost, l)
			}
		}
		return nil
	})
	if err != nil {
		return links
	}
	return lost
}

// await ends with the first failure, without waiting for the other files.
func (s *Service) await(ctx context.Context, c Container, links []*link) error {
	group, waiting := errgroup.WithContext(ctx)
	for _, l := range links {
		group.Go(func() error {
			select {
			case <-l.resource.settled:
				if errors.Is(l.resource.err, hdfs.ErrNoValidToken) && l.resource.fetchedFor != c.Claims.App {
					return nil
				}
				return failed(l.file, l.resource.err)
			case <-waiting.Done():
				return errors.WithStack(waiting.Err())
			case <-s.ctx.Done():
				return errClosed
			}
		})
	}
	outcome := make(chan error, 1)
	go func() { outcome <- group.Wait() }()
	var reported *events.Localization
	for ticks := time.Tick(progressInterval); ; {
		select {
		case err := <-outcome:
			return err
		case <-ticks:
		}
		if now := progress(c, links); c.Progress != nil && !proto.Equal(now, reported) {
			reported = now
			c.Progress(now)
		}
	}
}

func progress(c Container, links []*link) *events.Localization {
	files := int32(len(c.Files) + len(layersOf(links)))
	report := &events.Localization{Container: c.Claims.Container, Files: files, FilesDone: files}
	known := true
	for _, l := range links {
		done, total := l.resource.progress.Done.Load(), l.resource.progress.Total.Load()
		select {
		case <-l.resource.settled:
			total = done
		default:
			report.FilesDone--
			known = known && total > 0
			report.File = cmp.Or(report.File, l.file.Name)
		}
		report.BytesDone += done
		report.Bytes += max(total, done)
	}
	if !known {
		report.Bytes = 0
	}
	return report
}
