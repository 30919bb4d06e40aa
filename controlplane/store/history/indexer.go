package history

import (
	"context"
	"math"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/raftstore/archive"
)

const (
	// followEvery is how far the index lags while no query waits for it.
	followEvery = time.Second
	// It gives way to a burst of this many events in that time, but only so often in a row.
	burstEvents = 2000
	maxYields   = 4
	// recentMs is the age up to which an event is only noted, as the committed state will stand in for its effects.
	recentMs = 30_000
)

// Run keeps the index up with the archive until ctx ends. Nothing else depends
// on it, so after a fault it starts again, from nothing if the index is damaged.
func (ix *Index) Run(ctx context.Context) {
	var lastFault string
	for {
		err := ix.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if isDamage(err) {
			err = errors.CombineErrors(errors.Wrap(err, "build it again"), removeDatabase(ix.config.Dir))
		}
		if err.Error() != lastFault {
			lastFault = err.Error()
			ix.config.Logger.Error("the index of history has stopped, and will start again", "error", lastFault)
		}
		ctxtime.Sleep(ctx, followEvery)
	}
}

// indexer is the one writer of the index.
type indexer struct {
	*Index
	view
	fold *fold
	// lastMs is the wall time of the last event, and nodesThen a state with the nodes of that time.
	lastMs    int64
	nodesThen *projections.State
	// The open span has this many events, from this wall time on.
	spanEvents  int
	spanSinceMs int64
	// encoding delivers the checkpoint that will close it, once one is begun.
	encoding <-chan encoded
	// terms is reused for each event.
	terms []term

	// These wait for the next flush.
	retired, appMeters, samples *rows
	registered                  map[uint64]events.NodeID
	// unsampled says that what containers hold, or nodes offer, has changed since the last sample.
	unsampled bool
	// prunedTo is the horizon that the archive was last given.
	prunedTo archive.Horizon
}

func (ix *Index) follow(ctx context.Context) error {
	db, err := openDatabase(ix.config.Dir)
	if err != nil {
		return err
	}
	defer db.Close()
	defer ix.publish(view{}, nil)
	x := &indexer{
		Index: ix, view: view{db: db, archive: ix.config.Archive},
		retired: &rows{statement: insertRetired}, samples: &rows{statement: insertSample},
		appMeters: &rows{statement: insertAppMeters},
	}
	err = x.resume()
	for err == nil && ctx.Err() == nil {
		err = x.prune()
		if err == nil {
			err = x.advance(ctx)
		}
		if isGap(err) {
			// The other replicas may have pruned what is missing.
			err = x.skipPruned(ctx)
		}
		err = errors.CombineErrors(err, x.awaitWork(ctx))
	}
	return err
}

func (x *indexer) awaitWork(ctx context.Context) error {
	for range 1 + maxYields {
		seq := x.config.Committed().Seq
		select {
		case <-time.After(followEvery):
			if x.config.Committed().Seq >= seq+burstEvents {
				continue
			}
		case done := <-x.encoding:
			return x.closeSpan(done.checkpoint, done.err)
		case <-x.wanted:
		case <-ctx.Done():
		}
		break
	}
	return nil
}

// resume carries on from the last checkpoint.
func (x *indexer) resume() error {
	data, err := x.db.checkpointUpTo(math.MaxInt64)
	if err != nil {
		return err
	}
	if data == nil {
		return x.startFromBase()
	}
	f, err := readCheckpoint(data)
	if err != nil {
		return err
	}
	if x.base, x.baseApp, err = x.db.base(); err != nil {
		return err
	}
	x.begin(f)
	x.registered, err = x.db.registrations()
	x.publish(x.view, x.registered)
	clear(x.registered)
	return err
}

// begin opens a span after a checkpoint.
func (x *indexer) begin(f *fold) {
	x.fold, x.nodesThen = f, f.state
	x.through, x.lastMs = f.state.Seq, f.state.Now.WallMs
	x.open, x.spanEvents = newSpan(f.state.Seq), 0
	x.encoding = nil
}

// advance takes in all that is committed now, and then carries on from the committed state.
// So an index that keeps up applies no event again, and shares its state's memory with the replica.
func (x *indexer) advance(ctx context.Context) error {
	if x.config.Committed().Seq <= x.through {
		return nil
	}
	if x.through < x.archive.Horizon().All {
		return errors.Wrap(archive.ErrIncomplete, "the base of pruned history is lost")
	}
	target := x.config.WorkingCopy()
	err := eachEvent(x.archive.Permanent(x.through), target.Seq, func(record archive.Record, event *events.Event) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if target.Now.WallMs-record.WallMs > min(recentMs, spanMs(target)) {
			return x.addOld(record, event)
		}
		err := x.add(record, event)
		if event.Node != "" && event.App == "" {
			// Of several changes in these few seconds, the samples show the outcome from the first on.
			x.nodesThen = target
		}
		return err
	})
	if isGap(err) {
		return errors.CombineErrors(err, x.flush())
	} else if err != nil {
		return err
	}
	x.adopt(target)
	return x.flush()
}

// adopt carries on from a committed state, all of whose events have been added.
func (x *indexer) adopt(s *projections.State) {
	// Empty batches may have moved its time past that of its last event.
	for record, err := range x.archive.Records(s.Seq - 1) {
		if err == nil && record.Seq == s.Seq {
			s.Now = timeOf(record)
		}
		break
	}
	x.fold, x.nodesThen = newFold(s, x.fold.meters), s
	x.through = s.Seq
	if x.encoding == nil && x.spanIsFull(s.Now.WallMs) {
		x.startCheckpoint()
	}
}

// addOld applies the event too, as an index that is far behind must make its own checkpoints.
func (x *indexer) addOld(record archive.Record, event *events.Event) error {
	// The state trails if a gap in the archive ended the last advance.
	if x.fold.state.Seq < x.through {
		if err := x.replay(x.fold, x.through); err != nil {
			return err
		}
	}
	if x.spanIsFull(record.WallMs) {
		if err := x.closeSpan(x.fold.checkpoint()); err != nil {
			return err
		}
	}
	if err := x.add(record, event); err != nil {
		return err
	}
	x.nodesThen = x.fold.state
	return x.fold.apply(record, event)
}

func (x *indexer) add(record archive.Record, event *events.Event) error {
	if record.WallMs/1000 != x.lastMs/1000 {
		x.sample()
	}
	if event.GetAppRetired() != nil {
		if err := x.retire(event.App, record.Seq); err != nil {
			return err
		}
	}
	if registered := event.GetNodeRegistered(); registered != nil {
		x.registered[registered.Registration] = event.Node
	}
	app, left, err := x.fold.note(record, event)
	if err != nil {
		return err
	}
	x.terms = appendTerms(x.terms[:0], event, app, left)
	x.open.add(record.Seq, x.terms)
	if x.spanEvents == 0 {
		x.spanSinceMs = record.WallMs
	}
	x.spanEvents++
	x.through, x.lastMs = record.Seq, record.WallMs
	x.unsampled = x.unsampled || event.Node != ""
	return nil
}

// flush stores what waits, and lets queries see all that has been folded.
func (x *indexer) flush(changes ...*rows) error {
	x.sample()
	registrations := &rows{statement: `INSERT OR REPLACE INTO registrations VALUES (?, ?)`}
	for number, node := range x.registered {
		registrations.add(number, node)
	}
	if len(changes)+len(registrations.args)+len(x.retired.args)+len(x.samples.args) > 0 {
		if err := x.db.write(append(changes, registrations, x.retired, x.appMeters, x.samples)...); err != nil {
			return err
		}
	}
	x.publish(x.view, x.registered)
	clear(x.registered)
	return nil
}
