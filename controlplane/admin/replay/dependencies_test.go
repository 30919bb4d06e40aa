package replay

import (
	"testing"

	"github.com/bobbin-rm/bobbin/events"
)

// submitAfter has no ApplicationMaster granted.
func (s *story) submitAfter(second float64, after *storyApp) *storyApp {
	s.apps++
	app := &storyApp{story: s, about: events.Subject{User: "bob", App: events.NewAppID(startMs, s.apps)}}
	app.spec = &events.AppSubmitted{
		Queue: "root.b", MasterResource: gib(1), MaxAttempts: 2, Submission: &events.Submission{Queue: "b"}, After: []string{after.about.App},
	}
	s.at(second, app.about, app.spec)
	return app
}

func TestAnApplicationWaitsForOthersAsItDid(t *testing.T) {
	s := &story{}
	s.node(0, "n1:1", 10)
	good, bad := s.submit(1, "ann", "a"), s.submit(1, "ann", "a")
	second, never := s.submitAfter(2, good), s.submitAfter(2, bad)
	s.at(20, good.about, &events.AppFinished{FinalStatus: events.FinalSucceeded})
	s.at(20, good.am, &events.ContainerCompleted{})
	s.at(20, second.about, &events.DependencyMet{After: good.about.App})
	second.am = second.grant(20, true)
	second.ask(21, 2)
	second.run(2, 21, 31, 0)
	second.finish(32)
	bad.finish(40)
	s.at(40, never.about, &events.AppFailed{})
	late := s.submitAfter(50, bad)
	s.at(50, late.about, &events.AppFailed{})

	for _, period := range [][2]int64{{0, 100}, {10, 100}, {0, 10}} {
		requireSame(t, s.replay(t, period[0], period[1], twoQueues()...))
	}
}
