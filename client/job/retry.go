package job

import (
	"slices"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// A task waits this long for a node on which it has not failed, and longer if its job holds room on one.
	shortNodeWait, longNodeWait = 10 * time.Second, time.Minute
	// maxNodeFaults ends a task that no node can start, as when its files fit on no disk.
	maxNodeFaults = 20
)

// record is how a task's runs have ended.
type record struct {
	failures, nodeFaults int
	// nodes are where it failed or could not start, the latest last.
	nodes []events.NodeID
}

// add notes a run that ended badly, and reports whether it counts as a failure of the task.
func (r *record) add(run *run, end *protocol.Completion) (counted bool) {
	node := run.grant.Node
	var nodesFault bool
	switch {
	case errors.Is(run.refusal, protocol.ErrBadToken):
		return false
	case run.refusal != nil:
		// A node that lacks the user's account is alone in that, since another runs this ApplicationMaster.
		nodesFault = errors.Is(run.refusal, protocol.ErrForbidden) && !slices.Contains(r.nodes, node)
	case end.ExitStatus == events.ExitDisksFailed:
		nodesFault = true
	case events.Blameless(end.ExitStatus):
		return false
	}
	r.nodes = slices.DeleteFunc(r.nodes, func(other events.NodeID) bool { return other == node })
	r.nodes = append(r.nodes, node)
	if nodesFault && r.nodeFaults < maxNodeFaults {
		r.nodeFaults++
		return false
	}
	r.failures++
	return true
}

// nodesToAvoid are the latest of the task's nodes, as many as leave one of the cluster's.
func (r *record) nodesToAvoid(clusterNodes int) []events.NodeID {
	count := min(len(r.nodes), max(clusterNodes-1, 0), protocol.MaxBlacklist)
	return slices.Clone(r.nodes[len(r.nodes)-count:])
}

// retry is a task that waits, until a deadline, for a node other than those that it avoids.
type retry struct {
	task  int
	avoid []events.NodeID
	until time.Time
}

// retries go before other tasks. An attempt has one blacklist, so it holds
// what the first of them avoids: together they might rule out every node.
type retries struct {
	queue       []retry
	blacklisted []events.NodeID
}

// take removes the first task that accepts the node.
func (r *retries) take(node events.NodeID) (task int, found bool) {
	i := slices.IndexFunc(r.queue, func(next retry) bool { return !slices.Contains(next.avoid, node) })
	if i < 0 {
		return 0, false
	}
	task = r.queue[i].task
	r.queue = slices.Delete(r.queue, i, i+1)
	return task, true
}

// expired fires when the first task has waited long enough to take any node.
func (r *retries) expired() <-chan time.Time {
	if len(r.blacklisted) == 0 {
		return nil
	}
	return time.After(time.Until(r.queue[0].until))
}

// blacklist brings the attempt's blacklist up to date, after any change to the queue.
func (r *retries) blacklist(cluster cluster) error {
	var wanted []events.NodeID
	if len(r.queue) > 0 {
		wanted = r.queue[0].avoid
	}
	if slices.Equal(wanted, r.blacklisted) {
		return nil
	}
	stale := slices.DeleteFunc(slices.Clone(r.blacklisted), func(node events.NodeID) bool {
		return slices.Contains(wanted, node)
	})
	r.blacklisted = wanted
	return errors.CombineErrors(cluster.RemoveFromBlacklist(stale...), cluster.AddToBlacklist(wanted...))
}
