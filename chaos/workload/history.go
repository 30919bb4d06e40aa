package workload

import (
	"context"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/chaos/observed"
	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/protocol"
)

// The followers, by their place in the record.
const (
	steady = iota
	resuming
	afterwards
)

var keptTypes = []string{
	observed.AppIDIssued, observed.AppSubmitted, observed.AttemptRegistered, observed.AttemptFailed,
	observed.ContainerAllocated, observed.ContainerCompleted, observed.NodeLost,
}

// followHistory starts one follower that leaves outages to the SDK, and one that keeps coming back with its last seq.
func (w *Workload) followHistory() {
	w.record.Followers = []observed.Follower{
		steady:     {Name: "steady", Heartbeats: true},
		resuming:   {Name: "resuming"},
		afterwards: {Name: "afterwards", Heartbeats: true},
	}
	w.serving.Go(func() {
		for ctxtime.Sleep(w.life, retryPause) {
			w.readHistory(w.life, steady, true)
		}
	})
	w.serving.Go(func() {
		for ctxtime.Sleep(w.life, 500*time.Millisecond) {
			w.readHistory(w.life, resuming, false)
		}
	})
}

// readHistory goes on from a follower's last event. It reports whether it reached the end.
func (w *Workload) readHistory(ctx context.Context, follower int, follow bool) bool {
	f := &w.record.Followers[follower]
	query := client.HistoryQuery{After: w.lastSeq(follower), Heartbeats: follower != resuming, Follow: follow}
	for entry, err := range w.clients[follower%connections].History(ctx, query) {
		if err != nil {
			if ctx.Err() == nil && !errors.Is(err, protocol.ErrUnavailable) {
				w.locked(func() { f.Errors = append(f.Errors, err.Error()) })
			}
			return false
		}
		w.locked(func() {
			f.Seen = append(f.Seen, markOf(entry))
			if follower == steady {
				w.keepEvent(entry)
			}
		})
	}
	return true
}

func (w *Workload) lastSeq(follower int) (seq uint64) {
	w.locked(func() {
		if seen := w.record.Followers[follower].Seen; len(seen) > 0 {
			seq = seen[len(seen)-1].Seq
		}
	})
	return seq
}

func markOf(entry *protocol.HistoryEntry) observed.Mark {
	heartbeat := entry.Event.GetHeartbeat()
	if heartbeat != nil {
		heartbeat.Nodes = nil // These are not part of the event, but looked up for each reader.
	}
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(entry) // It has just been decoded.
	return observed.Mark{Seq: entry.Seq, Sum: crc32.ChecksumIEEE(data), Heartbeat: heartbeat != nil}
}

func (w *Workload) keepEvent(entry *protocol.HistoryEntry) {
	event := entry.Event
	if slices.Contains(keptTypes, event.Type()) || event.GetSettingsLoaded().GetVcoresIgnored() {
		w.record.Events = append(w.record.Events, observed.Event{
			Seq: entry.Seq, Cause: event.Cause, Seen: time.Now(), Type: event.Type(),
			App: event.App, Attempt: event.Attempt, Container: event.Container, Node: event.Node,
			Master: event.GetContainerAllocated().GetMaster(), Exit: event.GetContainerCompleted().GetExitStatus(),
			Silent: strings.Contains(event.GetAttemptFailed().GetDiagnostics(), "was silent for"),

			VcoresIgnored: event.GetSettingsLoaded().GetVcoresIgnored(),
		})
	}
}
