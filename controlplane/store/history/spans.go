package history

import "github.com/bobbin-rm/bobbin/projections"

const (
	// A span also closes with age, because history is pruned a span at a time.
	maxSpanMs         = 24 * 60 * 60 * 1000
	spansPerRetention = 8
	// eventsPerRecord lets spans grow with the state, so that checkpoints cost a fixed part of the work.
	eventsPerRecord = 2
)

func spanMs(s *projections.State) int64 {
	if retention := s.Settings.GetEventRetentionMs(); retention > 0 {
		return min(maxSpanMs, retention/spansPerRetention)
	}
	return maxSpanMs
}

func (x *indexer) spanIsFull(wallMs int64) bool {
	return x.spanEvents >= x.config.SpanEvents && x.spanEvents >= eventsPerRecord*x.fold.state.Records() ||
		x.spanEvents > 0 && wallMs-x.spanSinceMs >= spanMs(x.fold.state)
}

// encoded is the outcome of startCheckpoint.
type encoded struct {
	checkpoint
	err error
}

// startCheckpoint encodes the committed state that the fold has just taken over.
// A large one takes seconds, and queries must not wait for it.
func (x *indexer) startCheckpoint() {
	f := newFold(x.fold.state.Clone(), x.fold.meters.clone())
	done := make(chan encoded, 1)
	x.encoding = done
	go func() {
		c, err := f.checkpoint()
		done <- encoded{c, err}
	}()
}

// closeSpan stores the open span's events up to a checkpoint, and opens the next with the rest.
func (x *indexer) closeSpan(c checkpoint, err error) error {
	if err != nil {
		return err
	}
	var postings *rows
	postings, x.open = x.open.cut(c.seq)
	x.spanEvents, x.spanSinceMs = len(x.open.seqs(term{kind: anyEvent})), c.wallMs
	x.encoding = nil
	return x.flush(postings, c.row())
}
