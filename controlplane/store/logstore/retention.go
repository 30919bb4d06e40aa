package logstore

import (
	"context"
	"strings"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/logarchive"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	measureInterval = time.Second
	loadPause       = 100 * time.Millisecond
	// longestCheckInterval is for the stream, where a check is cheap and room is scarce.
	longestCheckInterval = time.Minute
	sweepStepTimeout     = 10 * time.Second
)

// Sweep loads the ledger, keeps its total true, and deletes from the stream what has expired, until ctx ends.
func (s *Service) Sweep(ctx context.Context) {
	go s.sweepArchives(ctx) // Apart, since the term's end must not wait for a hung mount.
	stream, err := s.open(ctx)
	for err != nil || s.load(ctx, stream) != nil {
		if !ctxtime.Sleep(ctx, loadPause) {
			return
		}
		stream, err = s.open(ctx)
	}
	var checked time.Time
	var mark int64
	ctxtime.Repeat(ctx, measureInterval, func() {
		interval := settings.LogCheckInterval(s.store.config.Settings, min(s.retention()/10, longestCheckInterval))
		stored := s.ledger.storedSoFar()
		if time.Since(checked) >= interval {
			if err := s.deleteExpired(ctx, stream); err != nil {
				s.store.config.Logger.Debug("expired logs not deleted", "error", err)
				return
			}
			checked = time.Now()
		} else if stored != mark && s.remeasure(ctx, stream) == nil {
			mark = stored
		}
	})
}

// step bounds one part of a sweep, which as a whole may take long.
func step(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, sweepStepTimeout)
	defer cancel()
	return work(ctx)
}

func (s *Service) remeasure(ctx context.Context, stream *stream) error {
	return step(ctx, func(ctx context.Context) error {
		_, err := s.measure(ctx, stream)
		return err
	})
}

func (s *Service) deleteExpired(ctx context.Context, stream *stream) error {
	// Nothing past this is deleted, so an upload that comes during the sweep is safe.
	var last uint64
	err := step(ctx, func(ctx context.Context) (err error) {
		last, err = s.measure(ctx, stream)
		return err
	})
	retention := s.retention()
	if err != nil || retention == 0 { // A stream without a retention has been reconfigured by hand.
		return err
	}
	expired, err := s.findExpired(ctx, retention)
	for _, app := range expired {
		if err := s.deleteApp(ctx, stream, app, last); err != nil {
			return err
		}
		s.ledger.close(app, retention)
	}
	return errors.Join(err, s.deleteLeftovers(ctx, stream), s.remeasure(ctx, stream))
}

// findExpired returns the applications that ended, and last uploaded, longer ago than the retention.
func (s *Service) findExpired(ctx context.Context, retention time.Duration) (expired []string, err error) {
	var state *projections.State
	for _, name := range s.ledger.idle(retention) {
		id := strings.TrimSuffix(name, outputsSuffix)
		if app := s.apps.States.Committed().App(id); app != nil && !app.Ended() {
			continue
		}
		if state == nil {
			// A deposed leader would take its successor's applications for ones that are long over.
			if state, err = s.apps.States.Read(ctx); err != nil {
				return nil, err
			}
		}
		app, err := s.findApp(ctx, state, id)
		switch {
		case err != nil:
			return expired, err
		case app == nil: // Not even history has it, so nobody can read its logs.
			expired = append(expired, name)
		case endedLongerAgo(app, retention):
			expired = append(expired, name)
		case app.Ended():
			s.ledger.update(name, func(a *account) { a.ended = time.UnixMilli(app.FinishedMs) })
		}
	}
	return expired, nil
}

func endedLongerAgo(app *projections.App, retention time.Duration) bool {
	return app.Ended() && time.Since(time.UnixMilli(app.FinishedMs)) > retention
}

// findApp looks in the state and then in history. It returns nil if neither has the application.
func (s *Service) findApp(ctx context.Context, state *projections.State, id string) (*projections.App, error) {
	if app := state.App(id); app != nil {
		return app, nil
	}
	ctx, cancel := context.WithTimeout(ctx, sweepStepTimeout)
	defer cancel()
	retired, err := s.apps.History.RetiredApp(ctx, state, id, state.Seq)
	if retired != nil {
		return retired.App, nil
	}
	if errors.Is(err, protocol.ErrNotFound) {
		return nil, nil
	}
	return nil, err
}

// deleteApp deletes an application's messages, up to and with the one at last.
func (s *Service) deleteApp(ctx context.Context, stream *stream, app string, last uint64) error {
	if err := stream.deleteSharedChunks(ctx, app); err != nil {
		return err
	}
	index, release := s.hold(stream, app)
	defer release()
	return step(ctx, func(ctx context.Context) error {
		return index.inTurn(ctx, func(ctx context.Context) error {
			defer index.loaded.Store(false)
			return stream.PurgeBefore(ctx, appSubjects(app), last+1)
		})
	})
}

// deleteLeftovers deletes the messages that are in no application's subjects: proofs, and shared chunks of no index.
func (s *Service) deleteLeftovers(ctx context.Context, stream *stream) error {
	err := step(ctx, func(ctx context.Context) error {
		proof, err := stream.First(ctx, proofSubject)
		if proof == nil {
			return err
		}
		return stream.Purge(ctx, proofSubject)
	})
	for more := true; more && err == nil; {
		more = false
		err = step(ctx, func(ctx context.Context) error {
			chunk, err := stream.First(ctx, sharedChunkSubject)
			if chunk == nil || time.Since(chunk.Time) <= s.retention() {
				return err
			}
			if _, listed := s.ledger.get(chunk.Header.Get(appHeader)); listed {
				return nil
			}
			more = true
			return stream.Delete(ctx, chunk.Sequence)
		})
	}
	return err
}

// sweepArchives deletes from the remote log directory what has expired, until ctx ends.
func (s *Service) sweepArchives(ctx context.Context) {
	values := s.store.config.Settings
	retention := settings.AggregatedLogRetention.Get(values)
	if s.store.archives == nil || retention == settings.Forever {
		return
	}
	ctxtime.Repeat(ctx, settings.LogCheckInterval(values, retention/10), func() {
		if err := s.deleteExpiredArchives(ctx, retention); err != nil && ctx.Err() == nil {
			s.store.config.Logger.Warn("expired logs not deleted from the remote log directory", "error", err)
		}
	})
}

func (s *Service) deleteExpiredArchives(ctx context.Context, retention time.Duration) error {
	state, err := s.apps.States.Read(ctx)
	if err != nil {
		return err
	}
	return s.store.archives.DeleteApps(ctx, retention, func(dir logarchive.App) (bool, error) {
		app, err := s.findApp(ctx, state, dir.ID)
		if app != nil || err != nil {
			return err == nil && endedLongerAgo(app, retention), err
		}
		// Another cluster may share the directory, and only it knows which of its applications still run.
		return state.Issued(dir.ID) && state.IssuedID(dir.ID) == nil && clusterOf(dir.ID) == clusterOf(state.LastApp()), nil
	})
}

// clusterOf returns the part of an application's ID that all of its cluster's have.
func clusterOf(app string) string { return strings.TrimRight(app, "0123456789") }
