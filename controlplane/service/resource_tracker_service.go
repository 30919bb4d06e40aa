package service

import (
	"context"
	"log/slog"

	"github.com/bobbin-rm/bobbin/controlplane/admin/rotation"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ResourceTrackerService serves the node that each caller's credential names.
type ResourceTrackerService struct {
	Leader
	Rotation *rotation.Manager
	// HadoopProtection is the levels that nodes follow.
	HadoopProtection string
	Logger           *slog.Logger
}

// RegisterNode admits the calling node, and gives it its container key.
func (r ResourceTrackerService) RegisterNode(
	ctx context.Context, caller protocol.Principal, request *protocol.RegisterNodeRequest,
) (*protocol.RegisterNodeResponse, error) {
	keysSeq := r.Keys.Seq() // It is read first, so that nothing in the response is older.
	cert, err := r.certify(ctx, caller)
	if err != nil {
		return nil, protocol.ErrInvalid.Errorf("%v", err)
	}
	rackError, err := r.findRack(ctx, caller.Name, request)
	if err != nil {
		return nil, err
	}
	var registration uint64
	state, err := r.Loop.Do(ctx, func(b *decide.Batch) (err error) {
		registration, err = b.RegisterNodeWithRackError(caller, request, rackError)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &protocol.RegisterNodeResponse{
		Registration: registration, ContainerKey: r.Keys.ContainerKey(caller.Name, registration),
		CredentialKey: r.Keys.Verifier(), KeysSeq: keysSeq, EarlierGrants: earlierGrants(state, caller.Name),
		CertPem: cert.CertPEM, KeyPem: cert.KeyPEM, HadoopProtection: r.HadoopProtection,
		ClusterTimeMs: state.Now.ClusterMs, HeartbeatIntervalMs: state.Settings.HeartbeatIntervalMs,
	}, nil
}

func earlierGrants(state *projections.State, node events.NodeID) (grants []*protocol.ContainerClaims) {
	if state.Rotation.RetiredSeq == 0 {
		return nil
	}
	claimsIfEarlier := func(c *projections.Container) *protocol.ContainerClaims {
		if !state.PredatesRetirement(c.App) {
			return nil
		}
		return report.ContainerClaims(c)
	}
	grants, _ = page(state.ContainersOn(node), protocol.PageBytes, claimsIfEarlier)
	return grants
}

// certify gives a joined node a certificate for someone else's host only while it is on that host.
// A refusal would stop its containers, so otherwise it gets one for no host, and soon asks again.
func (r ResourceTrackerService) certify(ctx context.Context, node protocol.Principal) (identity.Certificate, error) {
	state := r.Loop.Committed()
	host := state.Host(node.Name)
	joined := host != nil && host.Token == node.TokenID
	// Replicas of the first version cannot say where a connection comes from.
	if joined && state.ClusterVersion() > events.FirstVersion && state.SharesHost(node.Name) {
		if err := r.proveHost(ctx, node, "", node.Name); err != nil {
			r.Logger.Error("a node gets no certificate for its host, which is a replica's or another node's", "error", err)
			return r.Authority.IssueNameless()
		}
	}
	return r.Authority.IssueNode(events.HostOf(node.Name))
}

// NodeHeartbeat records the node's report, and tells it what to stop, resize and clean up.
func (r ResourceTrackerService) NodeHeartbeat(
	ctx context.Context, caller protocol.Principal, request *protocol.NodeHeartbeatRequest,
) (*protocol.NodeHeartbeatResponse, error) {
	state, err := r.Loop.Do(ctx, func(b *decide.Batch) error {
		if err := b.NodeHeartbeat(caller, request); err != nil {
			return err
		}
		return b.RenewNodeToken(caller, r.NodeTokenLife)
	})
	if err != nil {
		return nil, err
	}
	if state.Rotation.UnderWay() {
		r.Rotation.NoteSaved(caller, request.KeysSeq)
	}
	response := &protocol.NodeHeartbeatResponse{
		KeysSeq:       r.Keys.Seq(),
		ClusterTimeMs: state.Now.ClusterMs, HeartbeatIntervalMs: state.Settings.HeartbeatIntervalMs,
	}
	stopping := state.StoppingOn(caller.Name)
	response.Stop, _ = page(stopping, protocol.PageBytes, func(c *projections.Container) *protocol.ContainerStop {
		return &protocol.ContainerStop{
			Container: c.ID, ExitStatus: c.Stop.ExitStatus, Diagnostics: c.Stop.Diagnostics, ExpiresAt: c.ExpiresAt,
		}
	})
	resizing := state.ResizingOn(caller.Name)
	response.Resize, _ = page(resizing, protocol.PageBytes/8, func(c *projections.Container) *protocol.ContainerResize {
		return &protocol.ContainerResize{Container: c.ID, Version: c.Version(), Resource: c.Size()}
	})
	var allLive bool
	if request.AppsAsOf == 0 {
		response.FinishedApps, allLive = reviewListedApps(state, caller.Name, request.Apps)
	} else {
		response.FinishedApps, allLive = reviewEndedApps(state, caller.Name, request.AppsAsOf)
	}
	departed := departedServices(state, caller.Name)
	response.FinishedApps = append(response.FinishedApps, departed...)
	if allLive && len(departed) == 0 {
		response.AppsAsOf = state.Seq
	}
	return response, nil
}

// UnregisterNode records that the node has shut down.
func (r ResourceTrackerService) UnregisterNode(
	ctx context.Context, caller protocol.Principal, request *protocol.UnregisterNodeRequest,
) (*protocol.Empty, error) {
	_, err := r.Loop.Do(ctx, func(b *decide.Batch) error { return b.UnregisterNode(caller, request) })
	return &protocol.Empty{}, err
}

// NodesToSignal returns the nodes whose next heartbeat reply these events have changed.
func NodesToSignal(state *projections.State, committed []*events.Event) map[events.NodeID]bool {
	nodes := map[events.NodeID]bool{}
	for _, event := range committed {
		switch event.Body.(type) {
		case *events.Event_ContainerStopRequested, *events.Event_ContainerResizeGranted,
			*events.Event_NodeDecommissioned, *events.Event_NodeShutDown:
			nodes[event.Node] = true
		case *events.Event_AttemptFinished, *events.Event_AppFailed, *events.Event_AppKilled:
			for logs := range state.LogsOf(event.App) {
				nodes[logs.Node] = true
			}
		}
	}
	return nodes
}
