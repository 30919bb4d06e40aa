package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	notStarted = "Application did not start because "
	chainBegan = "it did not start either, because "
)

// checkAfter puts what an application waits for in its spec. It returns one of those that has ended badly, if any has.
// known has them as they were a moment ago, which is all that there is of one that has left memory.
func (b *Batch) checkAfter(
	caller protocol.Principal, after []events.AppID, spec *events.AppSubmitted, known []*projections.App,
) (unsuccessful *projections.App, _ error) {
	if len(after) > 0 && spec.Unmanaged {
		return nil, protocol.ErrInvalid.Errorf("an unmanaged application starts at once, so it cannot wait for another")
	}
	spec.After = slices.Compact(slices.SortedFunc(slices.Values(after), events.CompareIDs))
	for _, id := range spec.After {
		app, err := b.appOrRetired(id, known)
		if err != nil {
			return nil, err
		}
		if !access.MayView(b.state, caller, app) {
			return nil, access.Denied(caller, "view, and so wait for,", id)
		}
		if unsuccessful == nil && app.Ended() && app.FinalStatus != events.FinalSucceeded {
			unsuccessful = app
		}
	}
	return unsuccessful, nil
}

func (b *Batch) appOrRetired(id events.AppID, known []*projections.App) (*projections.App, error) {
	if app := b.state.App(id); app != nil {
		return app, nil
	}
	i := slices.IndexFunc(known, func(app *projections.App) bool { return app.ID == id })
	switch {
	case i < 0:
		return nil, errors.Wrap(UnknownApp(id), "cannot wait")
	case !known[i].Ended():
		// The caller repeats the request, and then history has the outcome.
		return nil, protocol.ErrUnavailable.Errorf("%s has just left memory", id)
	}
	return known[i], nil
}

// resolveDependencies acts on the ends of applications that others wait for. A failure runs down a whole chain.
func (b *Batch) resolveDependencies() {
	appOf := func(d *projections.Dependency) string { return d.App }
	enforceEach(b, b.state.DueDependencies(), appOf, func(d *projections.Dependency) {
		defer b.following(d.EndedSeq)()
		app := b.state.App(d.App)
		if d.FinalStatus == events.FinalSucceeded {
			b.emit(app.Subject(), &events.DependencyMet{After: d.After})
			return
		}
		after := b.state.App(d.After)
		if after == nil {
			after = &projections.App{ID: d.After, FinalStatus: d.FinalStatus}
		}
		b.failWaitingApp(app, after)
	})
}

// failWaitingApp ends an application that can never start.
func (b *Batch) failWaitingApp(app, after *projections.App) {
	reason := fmt.Sprintf("%s%s ended with the status %s", notStarted, after.ID, after.FinalStatus)
	if after.Diagnostics != "" && seenByNoOthers(app, after) {
		reason += ": " + rootCause(after.Diagnostics)
	}
	b.emit(app.Subject(), &events.AppFailed{Diagnostics: clip(reason)})
	defer b.followingLast()()
	b.endAttempt(b.state.Attempt(app.AttemptID()), &events.AttemptKilled{}, reason)
}

// rootCause leaves out the middle of a chain, or a long one would leave no room for the failure that began it.
func rootCause(diagnostics string) string {
	cause, inChain := strings.CutPrefix(diagnostics, notStarted)
	if !inChain {
		return diagnostics
	}
	if _, earlier, found := strings.Cut(cause, chainBegan); found {
		cause = earlier
	}
	return chainBegan + cause
}

// seenByNoOthers reports whether all who may view an application may view the one that it waited for too.
func seenByNoOthers(app, after *projections.App) bool {
	within := func(acl string) bool { return acl == "" || acl == after.Spec.ViewAcl || acl == after.Spec.ModifyAcl }
	return app.User == after.User && app.Queue == after.Queue && within(app.Spec.ViewAcl) && within(app.Spec.ModifyAcl)
}
