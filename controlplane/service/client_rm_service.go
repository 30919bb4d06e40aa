package service

import (
	"context"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/leader"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ClientRMService serves people and their tools.
type ClientRMService struct {
	Leader
	// Shortage, if set, returns the reason to refuse new applications, or nil.
	Shortage func() error
}

// GetSeq returns the seq of the last event, once a commit has shown that this replica leads.
func (c ClientRMService) GetSeq(
	ctx context.Context, _ protocol.Principal, _ *protocol.Empty,
) (*protocol.Moment, error) {
	state, err := c.Loop.Read(ctx)
	if err != nil {
		return nil, err
	}
	return &protocol.Moment{Seq: state.Seq}, nil
}

func (c ClientRMService) shortage() error {
	if c.Shortage == nil {
		return nil
	}
	return c.Shortage()
}

// NewApp issues an application ID to the caller.
func (c ClientRMService) NewApp(
	ctx context.Context, caller protocol.Principal, _ *protocol.Empty,
) (*protocol.NewAppResponse, error) {
	// This spares the disks the files that would be staged for nothing.
	if err := c.shortage(); err != nil {
		return nil, err
	}
	var id events.AppID
	state, err := c.Loop.Do(ctx, func(b *decide.Batch) error {
		id = b.NewApp(caller)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &protocol.NewAppResponse{App: id, MaximumAllocation: state.Settings.MaximumAllocation}, nil
}

// SubmitApp starts an application under an ID from NewApp.
func (c ClientRMService) SubmitApp(
	ctx context.Context, caller protocol.Principal, request *protocol.SubmitAppRequest,
) (*protocol.SubmitAppResponse, error) {
	awaited, err := c.awaitedApps(ctx, request)
	if err != nil {
		return nil, err
	}
	shortage, secrets := c.shortage(), launchSecrets(request)
	state, err := c.Loop.Do(ctx, func(b *decide.Batch) error {
		// The repeat of a submit that was accepted still succeeds.
		if shortage != nil && !b.HasApp(request.App) {
			return shortage
		}
		return b.SubmitAppWith(caller, request, secrets, awaited...)
	})
	if err != nil {
		return nil, err
	}
	response := &protocol.SubmitAppResponse{}
	if app := state.App(request.App); app != nil && app.Spec.Unmanaged {
		am := protocol.Principal{Role: protocol.RoleMaster, Name: app.AttemptID()}
		response.MasterCredential, err = c.Keys.Credential(am)
	}
	return response, err
}

// MoveApp takes an application and its containers to another queue.
func (c ClientRMService) MoveApp(
	ctx context.Context, caller protocol.Principal, request *protocol.MoveAppRequest,
) (*protocol.AppReport, error) {
	return c.changeApp(ctx, request.App, func(b *decide.Batch) error { return b.MoveApp(caller, request) })
}

// SetAppPriority changes an application's place in its queue.
func (c ClientRMService) SetAppPriority(
	ctx context.Context, caller protocol.Principal, request *protocol.SetAppPriorityRequest,
) (*protocol.AppReport, error) {
	return c.changeApp(ctx, request.App, func(b *decide.Batch) error { return b.SetAppPriority(caller, request) })
}

// SetAppLifetime changes when an application is killed.
func (c ClientRMService) SetAppLifetime(
	ctx context.Context, caller protocol.Principal, request *protocol.SetAppLifetimeRequest,
) (*protocol.AppReport, error) {
	return c.changeApp(ctx, request.App, func(b *decide.Batch) error { return b.SetAppLifetime(caller, request) })
}

func (c ClientRMService) changeApp(
	ctx context.Context, id events.AppID, command leader.Command,
) (*protocol.AppReport, error) {
	state, err := c.Loop.Do(ctx, command)
	if err != nil {
		return nil, err
	}
	if state.App(id) == nil {
		return nil, decide.UnknownApp(id)
	}
	return report.App(state, state.App(id)), nil
}

// KillApp ends an application. It succeeds for one that has ended already.
func (c ClientRMService) KillApp(
	ctx context.Context, caller protocol.Principal, request *protocol.KillAppRequest,
) (*protocol.AppReport, error) {
	state, err := c.Loop.Do(ctx, func(b *decide.Batch) error { return b.KillApp(caller, request) })
	// One that is not in memory may be retired, and then it is as good as killed.
	if err != nil && !errors.Is(err, protocol.ErrNotFound) {
		return nil, err
	}
	return c.describeApp(ctx, present(state), caller, request.App, access.Kill)
}

// GetApp reports on an application. It can wait for the report to change.
func (c ClientRMService) GetApp(
	ctx context.Context, caller protocol.Principal, request *protocol.GetAppRequest,
) (*protocol.AppReport, error) {
	current, state, err := c.awaitApp(ctx, caller, request, access.View)
	if err == nil && !events.AppEnded(current.State) && state.App(request.App) != nil {
		current = report.WithWhy(current, c.Scheduler.Explainer(state)(state.App(request.App)))
		current = report.WithFailedTasks(current, state)
	}
	return current, err
}

// GetAppForLogs is GetApp for a caller who wants the application's output.
func (c ClientRMService) GetAppForLogs(
	ctx context.Context, caller protocol.Principal, request *protocol.GetAppRequest,
) (*protocol.AppReport, error) {
	current, _, err := c.awaitApp(ctx, caller, request, access.ReadLogs)
	return current, err
}

// awaitApp returns a report, and a state that is no older.
func (c ClientRMService) awaitApp(
	ctx context.Context, caller protocol.Principal, request *protocol.GetAppRequest, need access.Right,
) (*protocol.AppReport, *projections.State, error) {
	m, err := c.read(ctx, request.At)
	if err != nil {
		return nil, nil, err
	}
	current, err := c.describeApp(ctx, m, caller, request.App, need)
	if err != nil || request.WaitMs <= 0 || request.At != nil || current.Version != request.KnownVersion {
		return current, m.then, err
	}
	state, err := c.Loop.Await(ctx, waitOf(request.WaitMs), func(s *projections.State) bool {
		if app := s.App(request.App); app != nil {
			current = report.App(s, app)
		}
		return current.Version != request.KnownVersion
	}, request.App)
	return current, state, err
}
