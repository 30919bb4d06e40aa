package replay

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// twoQueues shares the cluster evenly, and kills 5 s after the notice.
func twoQueues(more ...string) []string {
	return slices.Concat([]string{
		"root.queues=a,b", "root.a.capacity=50", "root.b.capacity=50", "maximum-am-resource-percent=1",
		"yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=5000",
	}, more)
}

func requireSame(t *testing.T, report *Report) {
	t.Helper()
	require.NotEmpty(t, report.Queues)
	for _, queue := range report.Queues {
		require.Equal(t, queue.Then, queue.Now, queue.Path)
	}
	require.Zero(t, report.Refused.Count+report.PlacedElsewhere.Count)
}

// twoStages runs 8 tasks of 10 s, thinks for 2 s, and runs 4 of 20 s.
func twoStages() *story {
	s := &story{}
	s.node(0, "n1:1", 10)
	app := s.submit(0, "ann", "a")
	app.ask(1, 8)
	app.run(8, 1, 11, 0)
	app.ask(13, 4)
	app.run(4, 13, 33, 0)
	app.finish(34)
	return s
}

func TestALaterStageWaitsForTheTasksBeforeIt(t *testing.T) {
	requireSame(t, twoStages().replay(t, 0, 100, twoQueues()...))

	now := queueIn(t, twoStages().replay(t, 0, 100, twoQueues("root.a.maximum-capacity=50")...), "a").Now
	require.Equal(t, Wait{Count: 12, MedianMs: 0, P95Ms: 10_000}, now.ContainerWait)
	require.EqualValues(t, 8*10+4*20+44, now.VcoreSeconds, "the ApplicationMaster lives 10 s longer")
}

func TestMoreRoomBringsLaterAsksForward(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 10)
	app := s.submit(0, "ann", "a")
	app.ask(0, 3)
	for i := range 3 {
		app.run(1, float64(10*i), float64(10*i+10), 0)
	}
	app.ask(30, 1)
	app.run(1, 30, 40, 0)
	app.finish(40)
	a := queueIn(t, s.replay(t, 0, 100, twoQueues()...), "a")
	require.EqualValues(t, 20_000, a.Then.ContainerWait.P95Ms)
	require.Zero(t, a.Now.ContainerWait.P95Ms)
	require.EqualValues(t, 40+20, a.Now.VcoreSeconds)
}

// preempted has b take two of a's three tasks, which then run again.
func preempted(rerunSeconds float64) *story {
	s := &story{}
	s.node(0, "n1:1", 4)
	a := s.submit(0, "ann", "a")
	a.ask(0, 3)
	a.run(1, 0, 100, 0)
	a.run(1, 0, 22, events.ExitPreempted)
	a.run(1, 0, 16, events.ExitPreempted)
	a.ask(16, 1)
	a.ask(22, 2)
	a.run(2, 32, 32+rerunSeconds, 0)
	a.finish(max(100, 32+rerunSeconds))

	b := s.submit(10.5, "bob", "b")
	s.entries[len(s.entries)-1].TimeMs = startMs + 16_000
	b.ask(16.5, 1)
	b.run(1, 22, 32, 0)
	b.finish(32)
	return s
}

func TestPreemptedWorkRunsAgainOnlyIfItIsPreemptedAgain(t *testing.T) {
	report := preempted(100).replay(t, 0, 300, twoQueues()...)
	requireSame(t, report)
	require.EqualValues(t, 2, queueIn(t, report, "a").Now.Preemptions)

	report = preempted(100).replay(t, 0, 300, twoQueues("root.a.disable_preemption=true")...)
	a := queueIn(t, report, "a").Now
	require.Equal(t, []int64{0, 4, 400}, []int64{a.Preemptions, a.Containers, a.VcoreSeconds})
	require.EqualValues(t, 89_500, queueIn(t, report, "b").Now.ApplicationWait.MedianMs)
}

func TestARerunThatWasShorterCarriedOn(t *testing.T) {
	requireSame(t, preempted(5).replay(t, 0, 300, twoQueues()...))
}

func TestWhatRanAtTheStartStaysThoughItIsOverTheNewMaximum(t *testing.T) {
	report := twoStages().replay(t, 5, 100, twoQueues("root.a.maximum-capacity=50")...)
	requireSame(t, report)
	a := queueIn(t, report, "a").Now
	require.EqualValues(t, 8*6+4*20+29, a.VcoreSeconds)
	require.EqualValues(t, 4, a.ContainerWait.Count, "those that were running have not waited")
}

func TestAnyPeriodOfAnUnchangedClusterIsAsItWas(t *testing.T) {
	for since := int64(0); since < 34; since += 3 {
		for until := since + 1; until < 40; until += 5 {
			requireSame(t, twoStages().replay(t, since, until, twoQueues()...))
		}
	}
}

func TestAStarvedQueueShowsItsWaitSoFar(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 4)
	app := s.submit(0, "ann", "a")
	app.ask(0, math.MaxInt32)
	for range 3 {
		app.grant(0, false)
	}
	report := s.replay(t, 0, 60, twoQueues()...)
	requireSame(t, report)
	require.EqualValues(t, math.MaxInt32-3, queueIn(t, report, "a").Now.StillWaiting)
	require.EqualValues(t, 60_000, queueIn(t, report, "a").Now.ContainerWait.MedianMs)
}

func TestAnAskThatWasWithdrawnHoldsItsRoomUntilThen(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 10)
	app := s.submit(0, "ann", "a")
	app.ask(0, 3)
	app.run(1, 0, 50, 0)
	app.ask(20, 0)
	app.finish(50)
	require.EqualValues(t, 50+50+2*20, queueIn(t, s.replay(t, 0, 100, twoQueues()...), "a").Now.VcoreSeconds)
}

func TestContainersThatRanUntilTheFinishAreWorkToBeDone(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 10)
	app := s.submit(0, "ann", "a")
	app.ask(0, 8)
	app.finish(30)
	app.run(8, 0, 30, events.ExitAborted)
	requireSame(t, s.replay(t, 0, 100, twoQueues()...))
	require.EqualValues(t, 8*30+60, queueIn(t, s.replay(t, 0, 100, twoQueues("root.a.maximum-capacity=50")...), "a").Now.VcoreSeconds)
}

func TestASilentNodeHoldsItsTasksUntilItIsLost(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 2)
	app := s.submit(0, "ann", "a")
	app.ask(0, 1)
	s.node(10, "n2:1", 2)
	s.at(605, events.Subject{Node: "n1:1"}, &events.NodeLost{SilentMs: 600_000})
	app.run(1, 0, 605, events.ExitAborted)
	s.at(605, app.am, &events.ContainerCompleted{ExitStatus: events.ExitAborted})
	s.at(605, app.about, &events.AttemptFailed{})
	first := len(s.entries)
	app.am = app.grant(605, true)
	app.ask(605, 1)
	app.run(1, 605, 625, 0)
	app.finish(625)
	for _, entry := range s.entries[first:] {
		entry.Event.Node = "n2:1"
	}
	requireSame(t, s.replay(t, 0, 1000, twoQueues()...))
}

func TestAnApplicationMasterThatCrashedCrashesAgain(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 4)
	app := s.submit(0, "ann", "a")
	app.ask(2, 2)
	s.at(12, app.am, &events.ContainerCompleted{ExitStatus: 1})
	s.at(12, app.about, &events.AttemptFailed{Counted: true})
	app.run(2, 2, 12, events.ExitAborted)
	app.am = app.grant(12, true)
	app.ask(14, 2)
	app.run(2, 14, 44, 0)
	app.finish(45)
	requireSame(t, s.replay(t, 0, 100, twoQueues()...))
}

func TestPeopleMoveAndKillWhenTheyDid(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 4)
	app := s.submit(0, "ann", "a")
	app.ask(0, 1)
	s.at(10, app.about, &events.AppMoved{Queue: "root.b"})
	s.at(30, app.about, &events.AppKilled{})
	app.run(1, 0, 30, events.ExitAborted)
	s.at(30, app.am, &events.ContainerCompleted{})
	for _, since := range []int64{0, 15} {
		requireSame(t, s.replay(t, since, 100, twoQueues()...))
	}
	require.EqualValues(t, 2*20, queueIn(t, s.replay(t, 0, 100, twoQueues()...), "b").Now.VcoreSeconds)
}

func TestANewLifetimeEndsAnApplicationOnAnIdleCluster(t *testing.T) {
	report := twoStages().replay(t, 0, 100, twoQueues("root.a.maximum-application-lifetime=5")...)
	require.EqualValues(t, 8*4+5, queueIn(t, report, "a").Now.VcoreSeconds)
}

func TestTheSubmitRuleRefusesAndPlaces(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 20)
	submit := func(user, queue string, asked *events.Submission) *storyApp {
		app := s.submit(1, user, queue)
		app.spec.Submission = asked
		return app
	}
	mapped := submit("ann", "default", &events.Submission{Groups: []string{"staff", "analysts"}})
	gone := submit("bob", "old", &events.Submission{Queue: "old"})
	barred := submit("cat", "b", &events.Submission{Queue: "b", Groups: []string{"staff"}})
	submit("dan", "b", &events.Submission{Queue: "b", Groups: []string{"finance"}})
	submit("root", "b", &events.Submission{Queue: "b", Admin: true})
	submit("eve", "b", nil)
	large := submit("fay", "a", &events.Submission{Queue: "a"})
	s.at(2, large.about, &events.AsksUpdated{Asks: []*events.Ask{{Count: 1, Resource: gib(4)}}})

	report := s.replay(t, 0, 10, twoQueues("queue-mappings=g:analysts:a", "root.a.maximum-allocation-mb=2048",
		"root.acl_submit_applications= ", "root.acl_administer_queue= ",
		"root.a.acl_submit_applications=*", "root.b.acl_submit_applications= finance")...)
	require.Equal(t, []Application{{ID: mapped.about.App, User: "ann", Queue: "root.default", NewQueue: "root.a"}}, report.PlacedElsewhere.Named)
	require.Equal(t, 3, report.Refused.Count)
	for i, want := range []struct {
		app    *storyApp
		reason string
	}{{gone, `no queue "old"`}, {barred, "cat may not submit"}, {large, "above the maximum allocation"}} {
		require.Equal(t, want.app.about.App, report.Refused.Named[i].ID)
		require.Contains(t, report.Refused.Named[i].Reason, want.reason)
	}
	require.EqualValues(t, 3, queueIn(t, report, "b").Now.Applications)
	require.Len(t, report.Notes, 1)
	require.Contains(t, report.Notes[0], "before cluster version 2 (1)")
}

// A service outlives any window, so its steps and its tasks' ends reach the simulation while it runs.
func TestReadingLittleAheadGivesTheSameReport(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 10)
	service := s.submit(0, "ann", "a")
	service.ask(0, 1)
	service.run(1, 0, 3000, 0)
	for second := 1.0; second < 3000; second++ {
		service.ask(second, 1)
		service.run(1, second, second+2.5, 0)
	}
	service.finish(3010)
	report, err := replay(t.Context(), s.history(0, 4000), configOf(t, twoQueues()...), 1)
	require.NoError(t, err)
	requireSame(t, report)
}

func TestAReplayEndsWithItsSourceOrContext(t *testing.T) {
	history, broken := twoStages().history(0, 100), errors.New("no leader")
	history.Events = func(yield func(*protocol.HistoryEntry, error) bool) { yield(nil, broken) }
	_, err := Run(t.Context(), history, configOf(t))
	require.ErrorIs(t, err, broken)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Run(ctx, twoStages().history(0, 100), configOf(t))
	require.ErrorIs(t, err, context.Canceled)
}

func TestQuantilesKeepThreeDigits(t *testing.T) {
	var h histogram
	for ms := int64(1); ms <= 123_456; ms++ {
		h.add(ms, 1)
	}
	require.Equal(t, Wait{Count: 123_456, MedianMs: 61_700, P95Ms: 117_000}, h.summary())
	require.Less(t, len(h.counts), 3000)
}
