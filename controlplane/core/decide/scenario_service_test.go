package decide_test

import (
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// scale APP to= [user=] [begun=]
func (s *scenario) scale() error {
	request := &protocol.ScaleAppRequest{App: s.id(), Tasks: int32(s.number("to", 0)), BegunSeq: uint64(s.number("begun", 0))}
	return s.do(func(b *decide.Batch) error { return b.ScaleApp(s.caller(), request) })
}

// health CONTAINER version= [healthy] [failed] reports on a running container that has the port http.
func (s *scenario) taskHealth() error {
	return s.do(s.heartbeat(s.state.Container(s.id()).Node, &protocol.ContainerStatus{
		Container: s.id(), Phases: []string{"NEW", "RUNNING"},
		Health: &events.ContainerHealthChanged{
			Healthy: s.step.HasArg("healthy"), Failed: s.step.HasArg("failed"), Version: s.number("version", 1),
			Report: s.text("report", ""), Ports: []*events.Port{{Name: "http", Number: 80}},
		},
	}))
}

// endpoints APP
func (s *scenario) endpoints() error {
	for container := range s.state.ContainersOf(s.id()) {
		for _, endpoint := range report.Endpoints(s.state, container) {
			s.printf("%s %s %s", endpoint.Container, endpoint.Name, endpoint.Address)
		}
	}
	return nil
}

// crash APP [times=] has its ApplicationMaster exit, and the later ones too as soon as they are granted.
func (s *scenario) crash() error {
	began := s.now.ClusterMs
	for range s.number("times", 1) {
		for s.state.Attempt(s.state.App(s.id()).AttemptID()).AM == nil {
			s.tick(1000, func(string) bool { return false })
		}
		am := s.state.Attempt(s.state.App(s.id()).AttemptID()).AM
		if err := s.do(s.heartbeat(am.Node, &protocol.ContainerStatus{Container: am.ID, Complete: true, ExitStatus: 1})); err != nil {
			return err
		}
		if err := s.launcher(); err != nil {
			return err
		}
	}
	app := s.state.App(s.id())
	s.printf("%s after %d s, with %d attempts and %d failures in memory", app.State, (s.now.ClusterMs-began)/1000, app.Attempts, len(app.FailedAt))
	return nil
}
