package logstore

import (
	"context"
	"slices"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/protocol"
)

// trimInterval spaces the looks for old logs to drop, for an application that is out of room.
const trimInterval = time.Second

// admit reserves room for the part, or else for the notice that it was cut.
func (s *Service) admit(ctx context.Context, x *index, p *part) (bool, error) {
	if holdsOutputs(p.app) {
		return s.admitOutputs(ctx, x, p)
	}
	err := s.reserve(ctx, x, p)
	if errors.Is(err, protocol.ErrOverLimit) {
		if err := s.trim(ctx, x); err != nil {
			return false, err
		}
		err = s.reserve(ctx, x, p)
	}
	if !errors.Is(err, protocol.ErrOverLimit) {
		return err == nil, err
	}
	if first := p.entries[0]; first.File == "" && first.Notice == "" {
		return false, nil // It only marks a container's end, so nothing is cut.
	}
	p.cut(err)
	err = s.reserve(ctx, x, p)
	if !errors.Is(err, protocol.ErrOverLimit) {
		return err == nil, err
	}
	// To a node, ErrOverLimit means that readers know of the cut.
	p.refusal = protocol.ErrForbidden.Errorf("%v, and there is no room left to mark the cut", p.refusal)
	return false, nil
}

func (s *Service) reserve(ctx context.Context, x *index, p *part) error {
	within := s.store.limits(x.stream)
	if err := s.ledger.reserve(p, within); !errors.Is(err, errNotLoaded) {
		return err
	}
	select {
	case <-s.ledger.loaded:
		return s.ledger.reserve(p, within)
	case <-ctx.Done():
		return errNotLoaded
	}
}

// trim drops what an application wrote longer ago than the retention. It is for one that
// is out of room, so that a service that runs for months is not left without its newest logs.
func (s *Service) trim(ctx context.Context, x *index) error {
	return x.inTurn(ctx, func(ctx context.Context) error {
		if time.Since(x.trimmed) < trimInterval {
			return nil
		}
		defer func() { x.trimmed = time.Now() }()
		first, record, err := decodeFound(x.stream.First(ctx, indexSubject(x.app)))
		if first == 0 || err != nil {
			return err
		}
		s.ledger.update(x.app, func(a *account) { a.learnFirst(record) })
		last, _ := x.end()
		seq, record, err := x.stream.lastRecordOlderThan(ctx, x.app, s.retention(), first, last)
		if seq <= first || err != nil {
			return err
		}
		// The record itself stays, so that the chain keeps its total and shows readers that it had a start.
		if err := x.stream.PurgeBefore(ctx, appSubjects(x.app), seq); err != nil {
			return err
		}
		x.startAt(seq, record)
		s.ledger.update(x.app, func(a *account) { a.learnFirst(record) })
		_, err = s.measure(ctx, x.stream)
		return err
	})
}

// startAt forgets the records before this one.
func (x *index) startAt(seq uint64, record *protocol.LogIndexRecord) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if i, known := slices.BinarySearch(x.seqs, seq); known {
		x.seqs, x.earlier = x.seqs[i:], record.Previous
	}
}
