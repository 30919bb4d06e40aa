package service

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/leader"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ApplicationMasterService serves the attempt that each caller's credential names.
type ApplicationMasterService struct{ Leader }

// running returns the caller's attempt if it still runs. It may have ended since its command was decided.
func running(s *projections.State, caller protocol.Principal) *projections.Attempt {
	if attempt := s.Attempt(caller.Name); attempt != nil && attempt.State == projections.AttemptRunning {
		return attempt
	}
	return nil
}

// RegisterApplicationMaster starts the caller's attempt, and says what earlier attempts left it.
func (a ApplicationMasterService) RegisterApplicationMaster(
	ctx context.Context, caller protocol.Principal, request *protocol.RegisterApplicationMasterRequest,
) (*protocol.RegisterApplicationMasterResponse, error) {
	state, err := a.Loop.Do(ctx, func(b *decide.Batch) error { return b.RegisterApplicationMaster(caller, request) })
	if err != nil {
		return nil, err
	}
	attempt := running(state, caller)
	if attempt == nil {
		return nil, decide.AttemptEnded(caller.Name)
	}
	response := &protocol.RegisterApplicationMasterResponse{
		MaximumAllocation: state.Settings.MaximumAllocation, Queue: projections.QueueName(state.App(attempt.App).Queue),
		Service: state.App(attempt.App).Service,
	}
	for succeeded := range state.SucceededTags(attempt.App, request.AfterTag) {
		response.MoreTags = len(response.SucceededTags) == protocol.PageBytes/2/protocol.MaxTagBytes
		if response.MoreTags {
			break
		}
		response.SucceededTags = append(response.SucceededTags, succeeded.Tag)
	}
	response.Array = state.App(attempt.App).Spec.Array != nil
	response.FailedTags, response.MoreFailedTags = page(state.FailedTags(attempt.App, request.AfterFailedTag),
		protocol.PageBytes/4, func(t *projections.FailedTag) *protocol.FailedTag {
			return &protocol.FailedTag{Tag: t.Tag, Failures: t.Failures, Container: t.Container}
		})
	containers := state.ContainersAfter(attempt.App, request.AfterContainer)
	response.Kept, response.MoreKept = page(containers, protocol.PageBytes,
		func(c *projections.Container) *protocol.Grant {
			var kept *protocol.Grant
			if c.Attempt != attempt.ID && !c.Master && err == nil {
				kept, err = a.grant(state, c)
				kept.Healthy, kept.Stopping, kept.NodeDraining = c.Healthy(), c.Stop != nil, draining(state, c.Node)
			}
			return kept
		})
	return response, err
}

// Allocate records the caller's asks and releases, and then waits for grants and completions.
func (a ApplicationMasterService) Allocate(
	ctx context.Context, caller protocol.Principal, request *protocol.AllocateRequest,
) (*protocol.AllocateResponse, error) {
	a.addRacks(ctx, request)
	var refused []*protocol.ResizeError
	state, err := a.Loop.Do(ctx, func(b *decide.Batch) error {
		if err := b.Allocate(caller, request); err != nil {
			return err
		}
		refused = b.RequestResizes(caller, request)
		return nil
	})
	if err != nil {
		return nil, err
	}
	attempt := running(state, caller)
	if attempt == nil {
		return nil, decide.AttemptEnded(caller.Name)
	}
	after := cursorsOf(request, attempt)
	// The next call is the next heartbeat, so this one must return well before the expiry.
	wait := waitOf(min(request.WaitMs, state.Settings.MasterExpiryMs/3))
	state, err = a.Loop.Await(ctx, wait, func(s *projections.State) bool {
		return running(s, caller) == nil || len(refused) > 0 || s.App(attempt.App).ScaleSeq > after.nodes ||
			projections.First(s.UpdatesAfter(attempt.ID, after.containers)) != nil ||
			projections.First(s.NodesChangedAfter(after.nodes)) != nil
	}, attempt.App, leader.TopicNodes)
	if err != nil {
		return nil, err
	}
	if running(state, caller) == nil {
		return nil, decide.AttemptEnded(caller.Name)
	}
	return a.allocateResponse(state, attempt, after, refused)
}

// cursors are the seqs after which a caller is told of each kind of change. A service's size goes with the nodes.
type cursors struct{ containers, nodes uint64 }

func cursorsOf(request *protocol.AllocateRequest, attempt *projections.Attempt) cursors {
	own := max(request.Cursor, attempt.RegisteredSeq)
	if request.EarlierCompletions {
		return cursors{containers: request.Cursor, nodes: own}
	}
	return cursors{containers: own, nodes: own}
}

// allocateResponse returns what happened after the cursors, as far as one message holds.
func (a ApplicationMasterService) allocateResponse(
	state *projections.State, attempt *projections.Attempt, after cursors, refused []*protocol.ResizeError,
) (*protocol.AllocateResponse, error) {
	app := state.App(attempt.App)
	response := &protocol.AllocateResponse{
		Cursor: state.Seq, ClusterNodes: int32(state.CountActiveNodes()),
		Headroom: a.Scheduler.Headroom(state, app), Priority: app.Priority, ResizeErrors: refused,
	}
	if app.ScaleSeq > after.nodes {
		response.Scaled = app.Service
	}
	size := proto.Size(response)
	nodes, more := page(state.NodesChangedAfter(after.nodes), protocol.PageBytes/2,
		func(node *projections.Node) *protocol.NodeReport { return report.Node(state, node) })
	response.UpdatedNodes = nodes
	if more {
		response.Cursor = state.Node(nodes[len(nodes)-1].Id).ChangedSeq
	}
	for update := range state.UpdatesAfter(attempt.ID, after.containers) {
		if update.Seq > response.Cursor || size >= protocol.PageBytes {
			response.Cursor = min(response.Cursor, update.Seq-1)
			break
		}
		item, err := a.addUpdate(state, response, update)
		if err != nil {
			return nil, err
		}
		size += proto.Size(item)
	}
	return response, nil
}

func (a ApplicationMasterService) addUpdate(
	state *projections.State, response *protocol.AllocateResponse, update *projections.ContainerUpdate,
) (added proto.Message, err error) {
	switch exit := update.Completed; {
	case exit != nil:
		completion := &protocol.Completion{
			Container: update.Container.ID, ExitStatus: exit.ExitStatus, Diagnostics: exit.Diagnostics,
		}
		response.Completed = append(response.Completed, completion)
		return completion, nil
	case update.IsGrant():
		grant, err := a.grant(state, update.Container)
		response.Granted = append(response.Granted, grant)
		return grant, err
	case update.IsHealth():
		latest := update.Container.Health
		health := &protocol.TaskHealth{
			Container: update.Container.ID, Healthy: latest.Healthy, Failed: latest.Failed, Report: latest.Report,
		}
		response.Health = append(response.Health, health)
		return health, nil
	case update.IsResize():
		grant, err := a.grant(state, update.Container)
		response.Resized = append(response.Resized, grant)
		return grant, err
	}
	killInMs := max(update.Container.KillAt-state.Now.ClusterMs, 0)
	notice := &protocol.PreemptionNotice{Container: update.Container.ID, KillInMs: killInMs}
	response.Preemptions = append(response.Preemptions, notice)
	return notice, nil
}

func (a ApplicationMasterService) grant(
	state *projections.State, container *projections.Container,
) (*protocol.Grant, error) {
	token, err := a.Keys.SignGrant(report.ContainerClaims(container))
	grant := &protocol.Grant{
		Container: container.ID, Node: container.Node,
		NodeHttpAddress: report.HTTPAddress(state, container.Node), Token: token,
		Resource: container.Size(), Priority: container.Priority, RequestId: container.RequestId, Tag: container.Tag,
		Version: container.Version(), Increased: container.Resize.GetIncrease(),
	}
	if node := state.Node(container.Node); node != nil {
		grant.Rack = node.Declared.Rack
	}
	return grant, err
}

// FinishApplicationMaster records the application's final status.
func (a ApplicationMasterService) FinishApplicationMaster(
	ctx context.Context, caller protocol.Principal, request *protocol.FinishApplicationMasterRequest,
) (*protocol.Empty, error) {
	_, err := a.Loop.Do(ctx, func(b *decide.Batch) error { return b.FinishApplicationMaster(caller, request) })
	return &protocol.Empty{}, err
}
