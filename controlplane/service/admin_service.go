package service

import (
	"context"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/leader"
	"github.com/bobbin-rm/bobbin/controlplane/store/bootstrap"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// AdminService serves what only admins may do.
type AdminService struct {
	Leader
	Replica bootstrap.Replica
	// Settings is what this Replica was started with.
	Settings *settings.Values
	// Host has the files that a refresh reads.
	Host *hostconf.Host
}

// ForgetNode drops a node that has left.
func (a AdminService) ForgetNode(
	ctx context.Context, caller protocol.Principal, request *protocol.GetNodeRequest,
) (*protocol.Empty, error) {
	_, err := a.Loop.Do(ctx, func(b *decide.Batch) error { return b.ForgetNode(caller, request) })
	return &protocol.Empty{}, err
}

// CordonNode stops new grants on a node. Its containers run on.
func (a AdminService) CordonNode(
	ctx context.Context, caller protocol.Principal, request *protocol.GetNodeRequest,
) (*protocol.NodeReport, error) {
	return a.changeNode(ctx, request.Node, func(b *decide.Batch) error { return b.CordonNode(caller, request) })
}

// UncordonNode lets a node take work again.
func (a AdminService) UncordonNode(
	ctx context.Context, caller protocol.Principal, request *protocol.GetNodeRequest,
) (*protocol.NodeReport, error) {
	return a.changeNode(ctx, request.Node, func(b *decide.Batch) error { return b.UncordonNode(caller, request) })
}

// DrainNode decommissions a node once its work has ended, or at a deadline.
func (a AdminService) DrainNode(
	ctx context.Context, caller protocol.Principal, request *protocol.DrainNodeRequest,
) (*protocol.NodeReport, error) {
	return a.changeNode(ctx, request.Node, func(b *decide.Batch) error { return b.DrainNode(caller, request) })
}

// LabelNode overrides the label that a node declares, or goes back to it.
func (a AdminService) LabelNode(
	ctx context.Context, caller protocol.Principal, request *protocol.LabelNodeRequest,
) (*protocol.NodeReport, error) {
	return a.changeNode(ctx, request.Node, func(b *decide.Batch) error { return b.LabelNode(caller, request) })
}

// ResizeNode overrides the capacity that a node declares, or goes back to it.
func (a AdminService) ResizeNode(
	ctx context.Context, caller protocol.Principal, request *protocol.ResizeNodeRequest,
) (*protocol.NodeReport, error) {
	return a.changeNode(ctx, request.Node, func(b *decide.Batch) error { return b.ResizeNode(caller, request) })
}

func (a AdminService) changeNode(ctx context.Context, id string, command leader.Command) (*protocol.NodeReport, error) {
	state, err := a.Loop.Do(ctx, command)
	if err != nil {
		return nil, err
	}
	return describeNode(state, id)
}
