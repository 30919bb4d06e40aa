package decide

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

func (b *Batch) createAttempt(app *projections.App) {
	about := app.Subject()
	about.Attempt = events.NewAttemptID(app.ID, app.Attempts+1)
	b.emit(about, &events.AttemptCreated{StartAt: b.nextStartAt(app)})
	if app.Spec.Unmanaged {
		defer b.followingLast()()
		b.emit(about, &events.AttemptLeftToClient{})
	}
}

// blame is whose fault a failed attempt is.
type blame int

const (
	blameApp blame = iota
	// The cluster's failures are not counted against the application.
	blameCluster
	// Preemption is the cluster's own choice, so it is always followed by another attempt.
	blamePreemption
	// A node could not start the ApplicationMaster, so even one that must not run twice may have another attempt.
	blameNode
)

// maxUnstartedAttempts ends an application with a limit of one attempt that no node can start.
const maxUnstartedAttempts = 20

func blameAppIf(atFault bool) blame {
	if atFault {
		return blameApp
	}
	return blameCluster
}

// failAttempt ends an attempt, and starts the next or fails the application.
func (b *Batch) failAttempt(attempt *projections.Attempt, diagnostics string, fault blame) {
	outcome := &events.AttemptFailed{Diagnostics: clip(diagnostics), Counted: fault == blameApp}
	failed := b.endAttempt(attempt, outcome, diagnostics)
	defer b.following(failed)()
	app := b.state.App(attempt.App)
	retry := b.mayRetry(app, fault)
	b.stopTasks(app.ID, retry && app.Spec.KeepContainers)
	if retry {
		b.createAttempt(app)
		return
	}
	summary := fmt.Sprintf("Attempt %d failed, which reaches the limit of %d failures: %s",
		attempt.Number, app.Spec.MaxAttempts, diagnostics)
	b.emit(app.Subject(), &events.AppFailed{Diagnostics: clip(summary)})
}

func (b *Batch) mayRetry(app *projections.App, fault blame) bool {
	switch {
	case fault == blamePreemption:
		return true
	case app.Service != nil: // Only one that has never started is given up.
		return app.ServiceBegan || app.Attempts < int(app.Spec.MaxAttempts)
	case app.Spec.MaxAttempts > 1:
		return len(app.Failures(b.state.Now.ClusterMs)) < int(app.Spec.MaxAttempts)
	}
	// A limit of 1 says that the application is not safe to run twice.
	return fault == blameNode && app.Attempts < maxUnstartedAttempts
}

// endAttempt is the one way for an attempt to end, so each that was launched gets one CLEANUP. It returns
// the outcome's seq.
func (b *Batch) endAttempt(attempt *projections.Attempt, outcome proto.Message, why string) (seq uint64) {
	if b.state.LauncherWork(projections.Launch, attempt.ID) != nil {
		b.emit(attempt.Subject(), &events.LaunchFailed{Reason: clip(why)})
		defer b.following(cmp.Or(b.cause, b.state.Seq))()
	}
	b.emit(attempt.Subject(), outcome)
	seq = b.state.Seq
	if attempt.AM == nil {
		return seq
	}
	defer b.following(seq)()
	// Even a LAUNCH that failed may have reached the node.
	b.emit(attempt.Subject(), &events.CleanupRequested{})
	if am := b.state.Container(attempt.AM.ID); am != nil {
		b.stop(am, events.ExitKilledByManager, "Container of an attempt that has ended")
	}
	return seq
}

// stopTasks never keeps a grant that is not known to have started, since no later attempt may start it.
func (b *Batch) stopTasks(app events.AppID, keepRunning bool) {
	for container := range b.state.ContainersOf(app) {
		if !container.Master && (!keepRunning || container.State != projections.ContainerRunning) {
			b.stop(container, events.ExitAborted, "Container of a completed application")
		}
	}
}

// amExited ends the attempt whose ApplicationMaster's container has completed.
func (b *Batch) amExited(am *projections.Container, exit *events.ContainerCompleted) {
	attempt := b.state.Attempt(am.Attempt)
	switch {
	case attempt == nil || attempt.Ended():
	case attempt.State == projections.AttemptFinishing:
		b.finishAttempt(attempt)
	default:
		diagnostics := fmt.Sprintf(
			"the ApplicationMaster, %s on %s, exited with status %d before it finished the application. %s",
			am.ID, am.Node, exit.ExitStatus, exit.Diagnostics)
		fault := blameAppIf(!events.Blameless(exit.ExitStatus))
		switch exit.ExitStatus {
		case events.ExitPreempted:
			fault = blamePreemption
		case events.ExitDisksFailed:
			fault = blameNode
		}
		b.failAttempt(attempt, diagnostics, fault)
	}
}

func (b *Batch) finishAttempt(attempt *projections.Attempt) {
	b.endAttempt(attempt, &events.AttemptFinished{}, "")
}
