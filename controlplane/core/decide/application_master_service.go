package decide

import (
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// AttemptEnded is the refusal that tells an ApplicationMaster to exit.
func AttemptEnded(id events.AttemptID) error {
	return protocol.ErrAttemptEnded.Errorf("%s has ended", id)
}

// RegisterApplicationMaster makes an attempt RUNNING. A repeat only counts as a heartbeat.
func (b *Batch) RegisterApplicationMaster(
	caller protocol.Principal, request *protocol.RegisterApplicationMasterRequest,
) error {
	b.actAs(caller)
	attempt := b.state.Attempt(caller.Name)
	if !mayRun(attempt) || attempt.State == projections.AttemptScheduled {
		return AttemptEnded(caller.Name)
	}
	if err := within(nameBound("the host", request.Host), nameBound("the tracking URL", request.TrackingUrl)); err != nil {
		return err
	}
	if attempt.State == projections.AttemptRunning {
		b.heardFromAM(attempt.ID)
		return nil
	}
	b.confirmLaunch(attempt.ID)
	b.emit(attempt.Subject(), &events.AttemptRegistered{
		Host: request.Host, Port: request.Port, TrackingUrl: request.TrackingUrl,
	})
	return nil
}

// FinishApplicationMaster gives the application its result and releases its tasks.
func (b *Batch) FinishApplicationMaster(
	caller protocol.Principal, request *protocol.FinishApplicationMasterRequest,
) error {
	b.actAs(caller)
	known := b.state.Attempt(caller.Name)
	if known != nil && (known.State == projections.AttemptFinishing || known.State == projections.AttemptFinished) {
		return nil // The caller lost our first reply.
	}
	attempt, err := b.runningAttempt(caller.Name)
	if err != nil {
		return err
	}
	statuses := []string{
		events.FinalSucceeded, events.FinalFailed, events.FinalKilled, events.FinalEnded, events.FinalUndefined,
	}
	if !slices.Contains(statuses, request.FinalStatus) {
		return protocol.ErrInvalid.Errorf("the final status %.100q is not one of %v", request.FinalStatus, statuses)
	}
	if err := within(nameBound("the tracking URL", request.TrackingUrl)); err != nil {
		return err
	}
	app := b.state.App(attempt.App)
	finished := &events.AppFinished{
		FinalStatus: request.FinalStatus, Diagnostics: clip(request.Diagnostics), FailedContainer: request.FailedContainer,
		FailedIndexes: failedIndexesOf(app.Spec, request),
	}
	// The result must not be lost over a detail.
	owner, _ := events.AppOfContainer(request.FailedContainer)
	if owner != app.ID || len(request.FailedContainer) > protocol.MaxTagBytes || !b.mayLog(finished) {
		finished.FailedContainer = ""
	}
	b.emit(attempt.Subject(), &events.AttemptUnregistered{TrackingUrl: request.TrackingUrl})
	defer b.followingLast()()
	b.emit(app.Subject(), finished)
	defer b.followingLast()()
	b.stopTasks(app.ID, false)
	if app.Spec.Unmanaged {
		b.finishAttempt(b.state.Attempt(attempt.ID)) // There is no container whose exit to wait for.
	}
	return nil
}

func (b *Batch) runningAttempt(id events.AttemptID) (*projections.Attempt, error) {
	attempt := b.state.Attempt(id)
	switch {
	case !mayRun(attempt):
		return nil, AttemptEnded(id)
	case attempt.State != projections.AttemptRunning:
		return nil, errors.WithHint(protocol.ErrNotRegistered.Errorf("%s has not registered", id), "Register first.")
	}
	return attempt, nil
}

func mayRun(attempt *projections.Attempt) bool {
	return attempt != nil && !attempt.Ended() && attempt.State != projections.AttemptFinishing
}
