package job

import (
	"slices"
	"time"

	"github.com/bobbin-rm/bobbin/events"
)

const (
	// A task's first restart waits firstBackoff, and each further one twice as long as the last, up to maxBackoff.
	firstBackoff, maxBackoff = time.Second, time.Minute
	// stableRun is how long a task must run for its earlier failures to be forgotten.
	stableRun = 30 * time.Second
	// A task that keeps failing waits otherNodeWait for a node other than the last maxAvoided on which it did.
	otherNodeWait = 5 * time.Second
	maxAvoided    = 8
)

// backoff is when and where one of a service's tasks may start again. The zero value allows it now, anywhere.
type backoff struct {
	delay time.Duration
	until time.Time
	// nodes are where it has failed, the latest last.
	nodes []events.NodeID
}

// fail notes that the task ended on a node, after it had run for so long.
func (b *backoff) fail(node events.NodeID, ran time.Duration, now time.Time) {
	if ran >= stableRun {
		*b = backoff{}
	}
	b.delay = min(max(2*b.delay, firstBackoff), maxBackoff)
	b.until = now.Add(b.delay)
	b.nodes = slices.DeleteFunc(b.nodes, func(other events.NodeID) bool { return other == node })
	b.nodes = append(b.nodes[max(len(b.nodes)-maxAvoided+1, 0):], node)
}

// avoided returns the nodes to keep off for now. One failure is no reason to, and one of the cluster's is always left.
func (b *backoff) avoided(clusterNodes int, now time.Time) []events.NodeID {
	if b.delay <= firstBackoff || !now.Before(b.avoidsUntil()) {
		return nil
	}
	count := min(len(b.nodes), max(clusterNodes-1, 0))
	return slices.Clone(b.nodes[len(b.nodes)-count:])
}

func (b *backoff) avoidsUntil() time.Time { return b.until.Add(otherNodeWait) }
