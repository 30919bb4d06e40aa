package replay

import (
	"context"
	"iter"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Entries yields events in the order of the log.
type Entries = iter.Seq2[*protocol.HistoryEntry, error]

// History is what happened in a period, which includes SinceMs and not UntilMs.
type History struct {
	SinceMs, UntilMs int64
	// Nodes and LiveApps are those of the moment before the period.
	Nodes    []*protocol.NodeReport
	LiveApps int
	// Earlier has the events before the period: those of each live application, and those of the OverrideTypes.
	Earlier Entries
	// Events go on past the end of the period, if history does, and so tell how long its last containers ran.
	Events Entries
}

// Types are the types of event that a replay needs. It ignores all others.
var Types = []string{
	"NODE", "QUEUES_LOADED", "SETTINGS_LOADED",
	"APP_SUBMITTED", "APP_MOVED", "APP_PRIORITY_CHANGED", "APP_LIFETIME_CHANGED", "DEPENDENCY_MET",
	"APP_FINISHED", "APP_FAILED", "APP_KILLED", "ATTEMPT_LEFT_TO_CLIENT", "ATTEMPT_FAILED", "ASKS_UPDATED",
	"CONTAINER_ALLOCATED", "CONTAINER_STOP_REQUESTED", "CONTAINER_COMPLETED", "CONTAINER_RESIZED", "PREEMPTION_NOTICED",
}

// OverrideTypes tell which of a node's label and capacity an admin has set, which its report does not.
var OverrideTypes = []string{"NODE_LABELLED", "NODE_RESIZED", "NODE_FORGOTTEN"}

const (
	// The recorder reads a chunk of events at a time, and stays this many chunks ahead. That bounds the memory.
	chunkEvents     = 1000
	readAheadChunks = 300
)

// GCPercent suits a process that replays: the heap is small, and nearly all that is allocated is garbage at once.
const GCPercent = 400

// Run replays a history under the settings and queues of a configuration.
func Run(ctx context.Context, history History, config decide.Founding) (*Report, error) {
	return replay(ctx, history, config, readAheadChunks)
}

func replay(ctx context.Context, history History, config decide.Founding, aheadChunks int) (_ *Report, err error) {
	sim := newSimulation(history.SinceMs, history.UntilMs)
	next, stop := iter.Pull2(history.Events)
	defer stop()
	r := &reader{recorder: newRecorder(sim), next: next, aheadChunks: aheadChunks}
	if bug := decide.Catch(func() { err = r.play(ctx, history, config) }); bug != nil {
		return nil, errors.Wrap(bug, "the replay has met a bug in Bobbin")
	}
	if err != nil {
		return nil, err
	}
	return newReport(r.recorder), nil
}

// reader keeps the recorder ahead of the simulation.
type reader struct {
	*recorder
	next        func() (*protocol.HistoryEntry, error, bool)
	aheadChunks int
	// chunkEnds has the time of the last event of each chunk that the simulation has yet to pass.
	chunkEnds []int64
	exhausted bool
}

func (r *reader) play(ctx context.Context, history History, config decide.Founding) error {
	if err := r.sim.found(config); err != nil {
		return err
	}
	if err := r.open(history); err != nil {
		return err
	}
	r.sim.open()
	for ctx.Err() == nil {
		dueMs := min(r.sim.nextMs(), history.UntilMs)
		for len(r.chunkEnds) > 0 && r.chunkEnds[0] <= r.sim.nowMs {
			r.chunkEnds = r.chunkEnds[1:]
		}
		switch {
		case !r.exhausted && (len(r.chunkEnds) < r.aheadChunks || r.nowMs <= dueMs):
			if err := r.readChunk(); err != nil {
				return err
			}
		case dueMs < history.UntilMs:
			r.sim.runAt(dueMs)
		default:
			return nil
		}
		// Events that concern nobody leave nothing due, and the simulation need not wait to pass them.
		if len(r.chunkEnds) > r.aheadChunks {
			r.chunkEnds = r.chunkEnds[1:]
		}
	}
	return context.Cause(ctx)
}

func (r *reader) readChunk() error {
	for range chunkEvents {
		entry, err, more := r.next()
		if err != nil || !more {
			r.exhausted = true
			return err
		}
		if err := r.record(entry.Event, entry.TimeMs); err != nil {
			return errors.Wrapf(err, "replay event %d", entry.Seq)
		}
	}
	r.chunkEnds = append(r.chunkEnds, r.nowMs)
	return nil
}
