package decide_test

import (
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/invariant"
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

func checkInvariants(t require.TestingT, s *projections.State) {
	require.NoError(t, invariant.State(s))
}

// checkGrants replays the log, and shows that no grant took a node or queue past its maximum, and that no gang was granted in part.
func checkGrants(t require.TestingT, c *cluster) {
	s := projections.New()
	for _, batch := range c.log {
		s.Now = events.Time{WallMs: batch.WallMs, ClusterMs: batch.ClusterMs}
		var gangs []*projections.Ask
		for _, record := range batch.Records {
			event, err := events.Decode(record.Data, record.Secret)
			require.NoError(t, err)
			grant := event.GetContainerAllocated()
			if ask := s.Ask(event.Attempt, grant.GetPriority(), grant.GetRequestId()); grant != nil && ask.Gang {
				gangs = append(gangs, ask)
			}
			if grant != nil {
				require.NoError(t, invariant.Room(s, event.App, event.Node, grant))
			}
			require.NoError(t, s.Apply(event))
		}
		for _, gang := range gangs {
			require.Nil(t, s.Ask(gang.Attempt, gang.Priority, gang.RequestID), "a gang was granted in part")
		}
	}
}

// checkNothingIdles shows that no task waits while its queue and a node have room for it that is not kept
// for another. It also holds `why` to the scheduler: whatever waits has a reason, and that is not "there is room".
func checkNothingIdles(t require.TestingT, s *projections.State) {
	explain := scheduler.Capacity{}.Explainer(s)
	why := func(app *projections.App) string { return explain(app).Text }
	for app := range s.Apps("") {
		require.Equal(t, app.Wanted > 0, why(app) != "", app.ID)
		require.Equal(t, app.Wanted > 0, len(explain(app).Codes) > 0, app.ID)
		require.False(t, strings.Contains(why(app), "about to be granted"), "%s: %s", app.ID, why(app))
		for ask := range s.AsksOf(app.AttemptID()) {
			var slots int64
			for n := range s.Nodes("") {
				if n.Usable() && n.Label == ask.Label && !s.NodeQuiet(n.ID) && s.ReservationOn(n.ID) == nil {
					slots += n.Free().Holds(ask.Resource)
				}
			}
			all := new(events.Resource).PlusTimes(ask.Resource, ask.Batch())
			if !ask.AM && slots >= ask.Batch() && invariant.FitsQueue(s, ask.Label, app.Queue, all) {
				require.True(t, competesUnderMaximum(s, ask, all) && strings.Contains(why(app), "is kept for"), "%s waits while there is room: %s", app.ID, why(app))
			}
		}
	}
}

// competesUnderMaximum reports whether another ask waits that would not fit beside this one under its queue's maximums.
func competesUnderMaximum(s *projections.State, ask *projections.Ask, size *events.Resource) bool {
	for app := range s.Apps("") {
		for other := range s.AsksOf(app.AttemptID()) {
			if other != ask && other.Label == ask.Label && !invariant.FitsQueue(s, ask.Label, s.App(ask.App).Queue, size.PlusTimes(other.Resource, other.Batch())) {
				return true
			}
		}
	}
	return false
}
