package filestore

import (
	"context"
	"slices"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/store/streams"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/projections"
)

const (
	sweepInterval = time.Second
	sweepTimeout  = 10 * time.Second
	// reloadInterval is how soon the leader finds a chunk that landed after its application was swept.
	reloadInterval = 5 * time.Minute
)

// Sweep deletes the files that no application needs, until ctx ends.
func (s *Service) Sweep(ctx context.Context) {
	var loaded time.Time
	sweepOnce := func() error {
		ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
		defer cancel()
		stream, err := s.Stream()
		if err != nil {
			return err
		}
		if time.Since(loaded) > reloadInterval {
			if err := s.load(ctx, stream); err != nil {
				return err
			}
			loaded = time.Now()
		}
		return errors.CombineErrors(s.retireFinished(ctx, stream), s.deleteKept(ctx, stream))
	}
	for ctxtime.Sleep(ctx, sweepInterval) {
		if err := sweepOnce(); err != nil {
			s.config.Logger.Debug("staged files not swept", "error", err)
		}
	}
}

func (s *Service) load(ctx context.Context, stream *streams.Stream) error {
	if err := stream.Prove(ctx, proofSubject, streams.Always()); err != nil {
		return err
	}
	state, err := stream.State(ctx, subjectRoot+".>")
	if err == nil {
		s.ledger.load(state.Subjects)
	}
	return err
}

func withoutLive(apps []string, state *projections.State) []string {
	return slices.DeleteFunc(apps, func(id string) bool {
		app := state.App(id)
		return state.IssuedID(id) != nil || app != nil && !app.Ended()
	})
}

// retireFinished frees the room of the applications that are over.
func (s *Service) retireFinished(ctx context.Context, stream *streams.Stream) error {
	finished := withoutLive(s.ledger.applications(), s.states.Committed())
	if len(finished) == 0 {
		return nil
	}
	// A deposed leader would take its successor's applications for ones that are long over.
	state, err := s.states.Read(ctx)
	if err != nil {
		return err
	}
	for _, app := range withoutLive(finished, state) {
		retire := s.delete
		if _, job := s.ledger.jobOf(app); job != nil {
			retire = s.keep
		}
		if err := retire(ctx, stream, app); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) delete(ctx context.Context, stream *streams.Stream, app string) error {
	err := stream.Purge(ctx, appSubjects(app))
	if err == nil {
		s.ledger.release(app, false)
	}
	return err
}

func (s *Service) keep(ctx context.Context, stream *streams.Stream, app string) error {
	now := time.Now()
	// If the stream has no room for the mark, the next leader's retention only starts later.
	if err := stream.Prove(ctx, endedSubject(app, now), streams.Always()); err != nil {
		return err
	}
	s.ledger.keep(app, now)
	return nil
}

// deleteKept deletes the kept jobs that have expired, or whose room has been claimed.
func (s *Service) deleteKept(ctx context.Context, stream *streams.Stream) error {
	next := func() string { return s.ledger.nextToDelete(time.Now().Add(-s.retention()), s.limits(stream).all) }
	if next() == "" {
		return nil
	}
	// A deposed leader would not know of its successor's reruns.
	if _, err := s.states.Read(ctx); err != nil {
		return err
	}
	for app := next(); app != ""; app = next() {
		if !s.ledger.discardKept(app) {
			continue
		}
		if err := s.delete(ctx, stream, app); err != nil {
			return err
		}
	}
	return nil
}
