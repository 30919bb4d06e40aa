package decide

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// maxTimeoutMs bounds a drain's timeout or an application's lifetime, so that a deadline cannot overflow.
const maxTimeoutMs = 100 * 365 * 24 * 60 * 60 * 1000

// onNode runs an admin's command on a known node.
func (b *Batch) onNode(caller protocol.Principal, id events.NodeID, command func(*projections.Node) error) error {
	b.actAs(caller)
	node := b.state.Node(id)
	if node == nil {
		return UnknownNode(id)
	}
	return command(node)
}

// CordonNode keeps new work off a node. What runs there goes on.
func (b *Batch) CordonNode(caller protocol.Principal, request *protocol.GetNodeRequest) error {
	return b.onNode(caller, request.Node, func(node *projections.Node) error {
		if !node.Cordoned && !superseded(request.BegunSeq, node.UncordonSeq) {
			b.emit(node.Subject(), &events.NodeCordoned{})
		}
		return nil
	})
}

// UncordonNode undoes a cordon or a drain. It cannot overrule the node lists.
func (b *Batch) UncordonNode(caller protocol.Principal, request *protocol.GetNodeRequest) error {
	return b.onNode(caller, request.Node, func(node *projections.Node) error {
		if superseded(request.BegunSeq, node.CordonSeq) {
			return nil
		}
		if node.Cordoned {
			b.emit(node.Subject(), &events.NodeUncordoned{})
		}
		why, _ := b.excludedByLists(node.ID, node.Declared.Addresses)
		if why == "" && node.State == events.NodeStateDecommissioning {
			b.emit(node.Subject(), &events.NodeDrainCancelled{})
		}
		return nil
	})
}

// DrainNode decommissions a node gracefully, and keeps it out until it is uncordoned.
func (b *Batch) DrainNode(caller protocol.Principal, request *protocol.DrainNodeRequest) error {
	return b.onNode(caller, request.Node, func(node *projections.Node) error {
		if superseded(request.BegunSeq, node.UncordonSeq) {
			return nil
		}
		if !node.Drained {
			b.emit(node.Subject(), &events.NodeCordoned{Drained: true})
		}
		if node.Active() {
			b.drain(node, *cmp.Or(request.TimeoutMs, &b.state.Settings.DrainTimeoutMs))
		} else {
			b.decommission(node, "it was drained")
		}
		return nil
	})
}

// drain starts a drain, or brings its deadline forward. It never puts that off, so a repeat changes nothing.
func (b *Batch) drain(node *projections.Node, timeoutMs int64) {
	var deadline int64
	if timeoutMs >= 0 {
		deadline = max(b.state.Now.ClusterMs+min(timeoutMs, maxTimeoutMs), 1)
	}
	if node.State != events.NodeStateDecommissioning || deadline != 0 && (node.DrainBy == 0 || deadline < node.DrainBy) {
		b.emit(node.Subject(), &events.NodeDrainStarted{DeadlineAt: deadline})
	}
}

// finishDrain waits for the node's containers, grants included, and for the
// applications that ran there, as they may still need the files that they left.
func (b *Batch) finishDrain(node *projections.Node) {
	defer b.following(node.DrainSeq)()
	b.moveServiceAMs(node)
	switch {
	case node.Containers == 0 && projections.First(b.state.UnsettledLogsOn(node.ID)) == nil:
		b.decommission(node, "it was drained")
	case node.DrainBy != 0 && node.DrainBy <= b.state.Now.ClusterMs:
		b.decommission(node, fmt.Sprintf("its drain timed out (containers left: %d)", node.Containers))
	}
}

func (b *Batch) decommission(node *projections.Node, why string) {
	if node.State != events.NodeStateDecommissioned {
		b.dropNode(node, &events.NodeDecommissioned{Reason: why}, "Container released on a decommissioned node")
	}
}

func (b *Batch) deadlineText(node *projections.Node) string {
	if node.DrainBy == 0 {
		return ""
	}
	left := millis(node.DrainBy - b.state.Now.ClusterMs)
	return ", for at most " + left.Round(time.Second).String()
}

// LabelNode moves a node, and the containers on it, to another label.
func (b *Batch) LabelNode(caller protocol.Principal, request *protocol.LabelNodeRequest) error {
	return b.onNode(caller, request.Node, func(node *projections.Node) error {
		err := protocol.CheckLabel(request.Label)
		changes := node.Relabeled == request.Declared || !request.Declared && node.Label != request.Label
		if err == nil && changes && !superseded(request.BegunSeq, node.LabelSeq) {
			b.emit(node.Subject(), &events.NodeLabelled{Label: request.Label, Declared: request.Declared})
		}
		return err
	})
}

// ResizeNode changes what a node offers. One that is made too small keeps its containers, and gets no more for now.
func (b *Batch) ResizeNode(caller protocol.Principal, request *protocol.ResizeNodeRequest) error {
	return b.onNode(caller, request.Node, func(node *projections.Node) error {
		if superseded(request.BegunSeq, node.ResizeSeq) {
			return nil
		}
		if request.Declared {
			if node.Resized {
				b.emit(node.Subject(), &events.NodeResized{})
			}
			return nil
		}
		wanted := request.Capacity.Canonical()
		capacity := &events.Resource{
			MemoryMib: cmp.Or(wanted.MemoryMib, node.Capacity.MemoryMib),
			Vcores:    cmp.Or(wanted.Vcores, node.Capacity.Vcores),
			Named:     map[string]int64{},
		}
		maps.Copy(capacity.Named, node.Capacity.Named)
		maps.Copy(capacity.Named, wanted.Named)
		err := checkCapacity(capacity)
		capacity = capacity.Plus(nil)
		if err == nil && (!node.Resized || !proto.Equal(capacity, node.Capacity)) {
			b.emit(node.Subject(), &events.NodeResized{Capacity: capacity})
		}
		return err
	})
}

// ForgetNode takes a node that has left out of the list, with all that admins had set on it.
func (b *Batch) ForgetNode(caller protocol.Principal, request *protocol.GetNodeRequest) error {
	return b.onNode(caller, request.Node, func(node *projections.Node) error {
		if node.Active() {
			err := protocol.ErrInvalid.Errorf("%s is %s, and only a node that has left can be forgotten",
				node.ID, node.State)
			return errors.WithHint(err, "Drain it first.")
		}
		b.emit(node.Subject(), &events.NodeForgotten{})
		return nil
	})
}
