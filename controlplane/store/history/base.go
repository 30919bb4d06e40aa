package history

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/errors"
	"github.com/google/renameio/v2"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/dirsync"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
	"github.com/bobbin-rm/bobbin/raftstore/archive"
)

// The base is the checkpoint from which pruned history starts. It cannot be derived
// again, so it has a file of its own, which is durable before any event is deleted.
const baseName = "base"

// Base returns this replica's base, which is empty if it has pruned no event.
func (ix *Index) Base() ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(ix.config.Dir, baseName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, errors.WithStack(err)
}

// ReadBase returns a part of the base.
func (ix *Index) ReadBase(request *protocol.BaseRequest) (*protocol.BaseResponse, error) {
	data, err := ix.Base()
	if err != nil {
		return nil, err
	}
	data = data[min(max(request.Offset, 0), int64(len(data))):]
	size := min(len(data), protocol.PageBytes)
	return &protocol.BaseResponse{Data: data[:size], More: size < len(data)}, nil
}

// startFromBase begins a new index.
func (x *indexer) startFromBase() error {
	data, err := x.Base()
	if err != nil {
		return err
	}
	if data != nil {
		err = x.restartAt(data)
		if !isDamage(err) {
			return err
		}
		x.config.Logger.Error("the base of pruned history is damaged, and will be fetched from another replica",
			"error", err)
	}
	empty, err := newFold(projections.New(), newMeters()).checkpoint()
	if err != nil {
		return err
	}
	return x.restartAt(empty.data)
}

// restartAt makes a checkpoint the index's first and last.
func (x *indexer) restartAt(data []byte) error {
	f, err := readCheckpoint(data)
	if err != nil {
		return err
	}
	seq := f.state.Seq
	x.begin(f)
	x.unsampled = seq > 0
	x.base, x.baseApp = seq, f.state.LastApp()
	x.registered = map[uint64]events.NodeID{}
	for node := range f.state.Nodes("") {
		x.registered[node.Declared.Registration] = node.ID
	}
	return x.flush(append(deletionsBefore(seq), checkpointOf(f.state, data).row())...)
}

// skipPruned starts from another replica's base, if that is past the events that this one lacks.
func (x *indexer) skipPruned(ctx context.Context) error {
	if x.config.Committed().Pruned.GetEventsThrough() <= x.through {
		return nil
	}
	bases, unreached := x.config.FetchBases(ctx)
	for _, data := range bases {
		// One that cannot be read was replaced while it was being fetched.
		if f, err := readCheckpoint(data); err == nil && f.state.Seq > x.through {
			if err := SaveBase(x.config.Dir, data); err != nil {
				return err
			}
			return x.restartAt(data)
		}
	}
	return unreached
}

// SaveBase puts a base, unless it is empty, in the directory of an index.
func SaveBase(dir string, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = renameio.WriteFile(filepath.Join(dir, baseName), data, 0o600)
	}
	if err != nil {
		return errors.Wrap(err, "save the base of pruned history")
	}
	return dirsync.Sync(os.Open, dir)
}

// prune deletes what the log says may go: heartbeats at once, and events up to a checkpoint.
func (x *indexer) prune() error {
	horizon := x.config.Committed().Pruned
	if horizon.GetEventsThrough() > x.base {
		if err := x.moveBase(horizon); err != nil {
			return err
		}
	}
	next := archive.Horizon{Prunable: max(horizon.GetHeartbeatsThrough(), x.base), All: x.base}
	if next != x.prunedTo {
		if err := x.archive.Prune(next); err != nil {
			return err
		}
		x.prunedTo = next
	}
	return nil
}

func (x *indexer) moveBase(horizon *events.HistoryPruned) error {
	seq, err := x.db.checkpointBefore(horizon.EventsThrough + 1)
	if err != nil || uint64(seq) <= x.base {
		return err
	}
	data, err := x.db.checkpointUpTo(uint64(seq))
	if err != nil {
		return err
	}
	// Reading it shows that it is sound, before the events that it stands for are gone.
	f, err := readCheckpoint(data)
	if err == nil {
		err = SaveBase(x.config.Dir, data)
	}
	if err != nil {
		return err
	}
	x.base, x.baseApp = f.state.Seq, f.state.LastApp()
	const olderSamples = `DELETE FROM samples WHERE second < (SELECT max(second) FROM samples WHERE second < ?)`
	return x.flush(append(deletionsBefore(x.base), once(olderSamples, f.state.Now.WallMs/1000))...)
}

func deletionsBefore(seq uint64) []*rows {
	return []*rows{
		once(`DELETE FROM checkpoints WHERE seq < ?`, seq),
		once(`DELETE FROM postings WHERE span < ?`, seq),
		once(`DELETE FROM retired WHERE seq <= ?`, seq),
		once(`DELETE FROM app_meters WHERE seq <= ?`, seq),
	}
}
