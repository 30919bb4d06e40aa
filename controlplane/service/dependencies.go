package service

import (
	"context"

	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// awaitedApps finds the applications that a submission waits for, since a rule cannot look in history.
// It leaves the rule to refuse those that it does not find, and those that the caller may not view.
func (c ClientRMService) awaitedApps(
	ctx context.Context, request *protocol.SubmitAppRequest,
) (apps []*projections.App, _ error) {
	if len(request.After) == 0 || len(request.After) > protocol.MaxAfter {
		return nil, nil
	}
	state, err := c.Loop.Read(ctx)
	if err != nil || state.App(request.App) != nil {
		return nil, err
	}
	for _, id := range request.After {
		if app := state.App(id); app != nil {
			apps = append(apps, app)
			continue
		}
		retired, err := c.History.RetiredApp(ctx, state, id, state.Seq)
		if err != nil {
			return nil, err
		}
		if retired != nil {
			retired.App.Diagnostics = retired.Report.Diagnostics
			apps = append(apps, retired.App)
		}
	}
	return apps, nil
}
