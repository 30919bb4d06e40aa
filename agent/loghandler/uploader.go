package loghandler

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/klauspost/compress/zstd"

	"github.com/bobbin-rm/bobbin/internal/crashpoint"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// sweepInterval is how soon a write is seen that no watch reports, as in a subdirectory.
	sweepInterval = time.Second
	// stallAfter is longer than the log stream takes to elect a leader.
	stallAfter = 15 * time.Second
	retryPause = time.Second
	// finalScans is how often a stopped container's unreadable logs are tried, a sweep apart.
	finalScans = 3

	// Each upload costs a few hundred bytes of quota. So the gap between a container's
	// uploads grows with their number: a task's lines go at once, a service's in bundles.
	gapPerUpload = 200 * time.Microsecond
	longestGap   = 2 * time.Second
)

// container is a container whose logs are still to be dealt with.
type container struct {
	// Only the uploader changes these, once the container is known, and after it an archiver.
	containerRecord
	scans, failedScans int
	// streamed means that the stream has all its logs, or marks where they were cut. It is for the archiver.
	streamed bool
	// uploaded means that an earlier agent had only the directory left to delete.
	uploaded bool

	// The handler's mutex guards the rest.
	app *app
	// recovered is set until the agent names the container after a restart.
	recovered, stopped, released bool
	inQueue, waiting             bool
	uploads                      int
	notBefore                    time.Time
	// cutShort means that some output may never have reached its directory.
	cutShort bool
}

// wake has the uploader scan the container, as soon as its gap allows.
func (h *Handler) wake(c *container) {
	gap := time.Until(c.notBefore)
	switch {
	case c.stopped:
		h.enqueue(c)
	case h.closing || c.waiting || !h.aggregate:
	case gap <= 0:
		h.enqueue(c)
	default:
		c.waiting = true
		time.AfterFunc(gap, func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			c.waiting = false
			h.wake(c)
		})
	}
}

// watch wakes the container at its next write.
func (h *Handler) watch(c *container) {
	h.watcher.once(c.ID, c.Dir, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.wake(c)
	})
}

func (h *Handler) wakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.containers {
		h.wake(c)
	}
}

func (h *Handler) enqueue(c *container) {
	if !c.inQueue && !c.released {
		c.inQueue = true
		h.queue = append(h.queue, c)
		signal(h.queued)
	}
}

// dequeue returns the next container, unless it is in the batch already, and whether it has stopped.
func (h *Handler) dequeue(b *batch) (c *container, stopped bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		i := slices.IndexFunc(h.queue, func(c *container) bool { return !b.paused[c.User] })
		if i < 0 || b.has[h.queue[i]] {
			return nil, false
		}
		c = h.queue[i]
		copy(h.queue[1:], h.queue[:i]) // Those that were passed over keep their order.
		h.queue = h.queue[1:]
		c.inQueue = false
		switch {
		case c.released:
		case c.stopped || h.closing || time.Until(c.notBefore) <= 0:
			return c, c.stopped
		default:
			h.wake(c) // It was queued during its last upload, before the gap was set.
		}
	}
}

// upload keeps one batch in flight. That bounds what a heartbeat can queue
// behind, keeps each file in order, and packs more into a batch under load.
func (h *Handler) upload(ctx context.Context, encoder *zstd.Encoder) {
	defer close(h.drained)
	buffer := make([]byte, fingerprintBytes+protocol.MaxLogChunkBytes)
	for ctx.Err() == nil {
		b := newBatch(encoder, buffer, nil)
		h.fill(b)
		if len(b.scans) > 0 {
			h.send(ctx, b)
		} else if !h.awaitWork(ctx) {
			return
		}
	}
}

func (h *Handler) awaitWork(ctx context.Context) bool {
	h.mu.Lock()
	work, closing := len(h.queue) > 0, h.closing
	h.mu.Unlock()
	if work || closing {
		return work
	}
	select {
	case <-h.queued:
	case <-ctx.Done():
	}
	return true
}

// fill scans the waiting containers in turn, until the batch is full.
func (h *Handler) fill(b *batch) {
	for !b.full() {
		c, stopped := h.dequeue(b)
		if c == nil {
			return
		}
		b.has[c] = true
		if c.uploaded || c.Refused || !h.aggregate {
			if stopped {
				h.passOn(c, c.uploaded)
			}
			continue
		}
		if !stopped {
			h.watch(c) // Before the scan, so that no write falls between the two.
		}
		h.take(b, b.scan(c, stopped))
	}
}

// take puts a scan in the batch, or concludes it if it has nothing to send.
func (h *Handler) take(b *batch, l *scan) {
	whole := h.isWhole(l) && !l.Master
	if len(l.chunks) == 0 {
		if whole {
			h.noteEnd(l.container)
		}
		h.conclude(l, nil)
		return
	}
	if whole {
		b.add(l, &protocol.LogChunk{})
	}
	if l.changed {
		h.saveContainer(l.container) // Or the next agent could give the same offsets to another file's bytes.
	}
	b.scans = append(b.scans, l)
}

// send repeats the same batch until it is answered. Nothing is given up, however long that takes.
func (h *Handler) send(ctx context.Context, b *batch) {
	request := &protocol.UploadLogsRequest{}
	for _, l := range b.scans {
		request.Containers = append(request.Containers, &protocol.ContainerLogs{Token: l.Token, Tag: l.Tag, Chunks: l.chunks})
	}
	for began := time.Now(); ; {
		h.tally.send(b, began)
		callCtx, cancel := context.WithTimeout(ctx, stallAfter)
		response, err := rpc.UploadLogs.Call(callCtx, h.config.Conn, request)
		cancel()
		pause := time.Duration(response.GetRetryAfterMs()) * time.Millisecond
		if pause > 0 {
			err = errors.New("the leader is busy with other nodes' logs")
		}
		if err == nil {
			crashpoint.Reach(crashpoint.AfterUploadAck)
			h.tally.answered(b)
			h.setStall("")
			for i, l := range b.scans {
				h.conclude(l, response.Refusals[int32(i)].Err())
			}
			return
		}
		if ctx.Err() == nil && time.Since(began) >= stallAfter {
			h.setStall(errors.Wrap(err, "uploads are being retried").Error())
		}
		if pause > 0 {
			h.serveOthers(ctx, b, pause)
		} else {
			ctxtime.Sleep(ctx, retryPause)
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// serveOthers spends the pause that the leader has given a batch on the users who have no part in it.
func (h *Handler) serveOthers(ctx context.Context, held *batch, pause time.Duration) {
	paused := map[string]bool{}
	maps.Copy(paused, held.paused)
	for _, l := range held.scans {
		paused[l.User] = true
	}
	pausing, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	for pausing.Err() == nil {
		b := newBatch(held.encoder, held.buffer, paused)
		h.fill(b)
		if len(b.scans) > 0 {
			h.send(ctx, b)
		} else if len(b.has) == 0 {
			select {
			case <-h.queued:
			case <-pausing.Done():
			}
		}
	}
}

func (h *Handler) setStall(reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if reason != "" && h.stall == "" {
		h.config.Logger.Warn("logs are kept on the node for now", "reason", reason)
	}
	h.stall = reason
}

// conclude acts on a scan whose chunks, if it had any, have been answered.
func (h *Handler) conclude(l *scan, refusal error) {
	c, problem := l.container, ""
	c.Refused = refusal != nil
	switch {
	case h.archives != nil && errors.Is(refusal, protocol.ErrOverLimit):
		c.Cut = refusal.Error()
		l.noteRefusal()
	case c.Refused:
		problem = refusal.Error()
	default:
		l.acknowledge()
		if l.last {
			problem = l.problem
		}
	}
	if problem != "" {
		h.fail(c, problem)
	}
	h.mu.Lock()
	c.app.refused = c.app.refused || c.Refused
	if l.rotated {
		c.uploads = 0 // It must be read before its logger deletes the oldest file.
	}
	if l.unfinished {
		c.notBefore = time.Time{}
		h.enqueue(c)
	} else if len(l.chunks) > 0 {
		c.uploads++
		c.notBefore = time.Now().Add(min(time.Duration(c.uploads)*gapPerUpload, longestGap))
	}
	h.mu.Unlock()
	if l.last || c.Refused && l.stopped {
		h.passOn(c, problem == "")
	} else if len(l.chunks) > 0 || l.changed {
		h.saveContainer(c)
	}
}
