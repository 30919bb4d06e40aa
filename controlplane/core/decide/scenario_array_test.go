package decide_test

import (
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/events"
)

// array reads submit's [indexes=(RANGES)] [retries=] [keep-going].
func (s *scenario) array() *events.Array {
	if !s.step.HasArg("indexes") {
		return nil
	}
	return &events.Array{Indexes: s.text("indexes", ""), Retries: s.number("retries", 0), KeepGoing: s.step.HasArg("keep-going")}
}

// tasks APP prints an array's tasks by state, and what a new attempt is told of their failures.
func (s *scenario) tasks() error {
	r := report.WithFailedTasks(report.App(s.state, s.state.App(s.id())), s.state)
	s.printf("%s", describeFields(r.Tasks.ProtoReflect()))
	for failed := range s.state.FailedTags(s.id(), "") {
		s.printf("task %s: failures=%d last=%s", failed.Tag, failed.Failures, failed.Container)
	}
	return nil
}

// waiting prints what each application waits for.
func (s *scenario) waiting() error {
	for app := range s.state.Apps("") {
		if r := report.App(s.state, app); len(r.WaitingFor) > 0 {
			s.printf("%s %s: %s", r.Id, strings.Join(r.WhyCodes, ","), r.Why)
		}
	}
	return nil
}
