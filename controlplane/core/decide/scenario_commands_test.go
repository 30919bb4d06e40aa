package decide_test

import (
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

var scenarioCommands = map[string]func(*scenario) error{
	"settings":         func(*scenario) error { return nil },
	"advance":          (*scenario).advance,
	"failover":         (*scenario).failover,
	"register-node":    (*scenario).registerNode,
	"unregister-node":  (*scenario).unregisterNode,
	"heartbeat":        (*scenario).nodeHeartbeat,
	"new-app":          (*scenario).newApp,
	"submit":           (*scenario).submit,
	"kill":             (*scenario).kill,
	"kill-container":   (*scenario).killContainer,
	"scale":            (*scenario).scale,
	"health":           (*scenario).taskHealth,
	"endpoints":        (*scenario).endpoints,
	"crash":            (*scenario).crash,
	"localizing":       (*scenario).localizing,
	"launcher":         (*scenario).launcher,
	"register":         (*scenario).registerAM,
	"allocate":         (*scenario).allocate,
	"resize-container": (*scenario).resizeContainer,
	"resized":          (*scenario).confirmResize,
	"finish":           (*scenario).finish,
	"tasks":            (*scenario).tasks,
	"waiting":          (*scenario).waiting,
	"news":             (*scenario).news,
	"why":              (*scenario).why,
	"causes":           (*scenario).causes,
	"queues":           (*scenario).queues,
	"place":            (*scenario).place,
	"headroom":         (*scenario).headroom,
	"move":             (*scenario).move,
	"priority":         (*scenario).priority,
	"lifetime":         (*scenario).lifetime,
	"refresh-queues":   (*scenario).refreshQueues,
	"fair-queues":      (*scenario).fairQueues,
	"refresh-nodes":    (*scenario).refreshNodes,
	"cordon":           (*scenario).cordon,
	"uncordon":         (*scenario).uncordon,
	"drain":            (*scenario).drain,
	"label":            (*scenario).label,
	"resize":           (*scenario).resize,
	"forget":           (*scenario).forget,
	"status":           (*scenario).status,
}

func (s *scenario) caller() protocol.Principal {
	return user(s.text("user", "ann"), s.list("groups")...)
}

func (s *scenario) resource(memory, vcores int64) *events.Resource {
	amount := &events.Resource{MemoryMib: s.number("memory", memory), Vcores: s.number("vcores", vcores)}
	if s.step.HasArg("gpu") {
		amount.Named = map[string]int64{"gpu": s.number("gpu", 0)}
	}
	return amount
}

// advance by=DURATION [silent=(IDS)] [stopped]
// With `stopped`, nodes confirm the stops that they are ordered to make.
func (s *scenario) advance() error {
	for left := s.millis("by"); left > 0; left -= 1000 {
		s.tick(min(left, 1000), func(id string) bool { return slices.Contains(s.ids("silent"), id) })
		if s.step.HasArg("stopped") {
			s.confirmAllStops()
		}
	}
	return nil
}

// failover [outage=DURATION], with the new leader's settings on the next lines.
func (s *scenario) failover() error {
	s.now.WallMs += s.millis("outage")
	s.takeOver(s.inputLines()...)
	return nil
}

// register-node NODE [memory=] [vcores=] [gpu=] [rack=] [label=] [address=] [instance=] [knows=(CONTAINERS)]
func (s *scenario) registerNode() error {
	request := &protocol.RegisterNodeRequest{
		Instance: s.text("instance", "first"), Capacity: s.resource(4096, 4), Containers: s.ids("knows"),
		Rack: s.text("rack", ""), Label: s.text("label", ""), Addresses: s.list("address"),
	}
	return s.do(func(b *decide.Batch) error {
		_, err := b.RegisterNode(node(s.id()), request)
		return err
	})
}

func (s *scenario) unregisterNode() error {
	request := &protocol.UnregisterNodeRequest{Registration: s.state.Node(s.id()).Declared.Registration}
	return s.do(func(b *decide.Batch) error { return b.UnregisterNode(node(s.id()), request) })
}

// heartbeat NODE [running=(IDS)] [exited=(IDS) status=] [stopped] [tag=] [unhealthy=WHY] [healthy] [logs=STATUS] [no-apps]
// With `stopped`, the node confirms every stop that it was ordered to make.
func (s *scenario) nodeHeartbeat() error {
	request := s.heartbeatRequest(s.id())
	phases := []string{"NEW", "RUNNING"}
	for _, id := range append(s.ids("running"), s.ids("exited")...) {
		request.Containers = append(request.Containers, &protocol.ContainerStatus{
			Container: id, Tag: s.text("tag", ""), Phases: phases,
			Complete: slices.Contains(s.ids("exited"), id), ExitStatus: int32(s.number("status", 0)),
		})
	}
	if s.step.HasArg("stopped") {
		request.Containers = append(request.Containers, s.confirmStops(s.id())...)
	}
	if s.step.HasArg("healthy") || s.step.HasArg("unhealthy") {
		request.Health = &protocol.NodeHealth{Healthy: s.step.HasArg("healthy"), Report: s.text("unhealthy", "")}
	}
	if s.step.HasArg("logs") || s.step.HasArg("no-apps") {
		request.Apps = nil
	}
	if s.step.HasArg("logs") {
		for app := range s.state.Apps("") {
			request.Apps = append(request.Apps, &protocol.NodeApp{App: app.ID, LogStatus: s.text("logs", "")})
		}
	}
	return s.do(func(b *decide.Batch) error { return b.NodeHeartbeat(node(s.id()), request) })
}

func (s *scenario) newApp() error {
	return s.do(func(b *decide.Batch) error {
		b.NewApp(s.caller())
		return nil
	})
}

// submit APP [user=] [memory=] [vcores=] [task-memory=] [attempts=] [queue=] [modify=ACL] [gang=] [priority=] [label=]
// [name=] [am-label=] [lifetime=] [validity=] [keep] [service] [after=(APPS)] [unmanaged] [running] [tasks=]
// It takes the ID first if that is the next one. With `running`, the ApplicationMaster
// registers too; with `tasks`, it also asks for that many of 1 GiB.
func (s *scenario) submit() error {
	if s.id() == events.NewAppID(1, s.state.LastAppNumber+1) {
		_ = s.newApp()
		s.decided = nil
	}
	request := &protocol.SubmitAppRequest{
		App: s.id(), Name: s.text("name", ""), Queue: s.text("queue", ""), MaxAttempts: int32(s.number("attempts", 0)),
		MasterResource: s.resource(1024, 1), Master: launch, ModifyAcl: strings.ReplaceAll(s.text("modify", ""), "+", " "),
		Gang: s.number("gang", 0), Label: s.text("label", ""), LifetimeMs: s.millis("lifetime"), FailureValidityMs: s.millis("validity"),
		KeepContainers: s.step.HasArg("keep"), Unmanaged: s.step.HasArg("unmanaged"),
		MasterLabel: s.text("am-label", ""), Array: s.array(), After: s.ids("after"),
	}
	if request.Unmanaged {
		request.Master, request.MasterResource = nil, nil
	}
	if s.step.HasArg("priority") {
		request.Priority = new(int32(s.number("priority", 0)))
	}
	if s.step.HasArg("service") {
		request.Service = &events.Service{Tasks: int32(s.number("tasks", 1))}
	}
	if s.step.HasArg("task-memory") {
		request.TaskResource = &events.Resource{MemoryMib: s.number("task-memory", 0)}
	}
	if err := s.do(func(b *decide.Batch) error { return b.SubmitApp(s.caller(), request) }); err != nil || !s.step.HasArg("running") && !s.step.HasArg("tasks") {
		return err
	}
	return s.start(s.state.App(s.id()).AttemptID(), &events.Ask{Count: s.number("tasks", 0), Resource: &events.Resource{MemoryMib: 1024}})
}

func (s *scenario) kill() error {
	return s.do(func(b *decide.Batch) error { return b.KillApp(s.caller(), &protocol.KillAppRequest{App: s.id()}) })
}

func (s *scenario) killContainer() error {
	return s.do(func(b *decide.Batch) error { return b.KillContainer(s.caller(), s.id()) })
}

// localizing CONTAINER bytes=
func (s *scenario) localizing() error {
	return s.do(s.heartbeat(s.state.Container(s.id()).Node, &protocol.ContainerStatus{
		Container: s.id(), Phases: []string{"NEW", "LOCALIZING"}, Localization: &events.Localization{BytesDone: s.number("bytes", 0)},
	}))
}

// launcher [fails=CODE] carries out all the work that the launcher has.
func (s *scenario) launcher() error {
	var failure error
	if s.step.HasArg("fails") {
		failure = protocol.Code(s.text("fails", "")).Errorf("no")
	}
	for _, work := range slices.Collect(s.state.LauncherWorkAfter(0)) {
		if err := s.do(func(b *decide.Batch) error { return b.RecordLauncherOutcome(work, failure) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *scenario) registerAM() error {
	err := s.start(s.id(), &events.Ask{Count: s.number("tasks", 0), Resource: s.resource(1024, 1)})
	app, _ := events.AppOfAttempt(s.id())
	for succeeded := range s.state.SucceededTags(app, "") {
		s.printf("succeeded: %s", succeeded.Tag)
	}
	return err
}

// allocate ATTEMPT [count= memory= vcores= priority= request= gpu= label= gang hosts=(NODES) racks=(RACKS) relax=]
// [blacklist=(NAMES)] [unblacklist=(NAMES)] [release=(IDS)] [progress=PERCENT] [url=] [seen] [repeat] [partial]
// With `seen`, the caller has read all its news. With `repeat`, the call has the number of the last.
func (s *scenario) allocate() error {
	if !s.step.HasArg("repeat") {
		s.calls++
	}
	request := &protocol.AllocateRequest{Call: s.calls, Releases: s.ids("release"), Progress: float32(s.number("progress", 0)) / 100, Partial: s.step.HasArg("partial")}
	request.TrackingUrl = s.text("url", "")
	if s.step.HasArg("seen") {
		request.Cursor = s.state.Seq
	}
	if s.step.HasArg("count") {
		request.Asks = []*events.Ask{{
			Priority: int32(s.number("priority", 0)), RequestId: s.number("request", 0), Count: s.number("count", 0), Resource: s.resource(1024, 1),
			Label: s.text("label", ""), Gang: s.step.HasArg("gang"), Hosts: s.places("hosts"), Racks: s.places("racks"), RelaxTo: s.text("relax", ""),
		}}
	}
	request.BlacklistAdditions, request.BlacklistRemovals = s.list("blacklist"), s.list("unblacklist")
	return s.do(func(b *decide.Batch) error { return b.Allocate(am(s.id()), request) })
}

// places wants one container on each name.
func (s *scenario) places(name string) (places []*events.Place) {
	for _, place := range s.list(name) {
		places = append(places, &events.Place{Name: place, Count: 1})
	}
	return places
}

func (s *scenario) finish() error {
	request := &protocol.FinishApplicationMasterRequest{FinalStatus: s.text("status", events.FinalSucceeded), FailedIndexes: s.text("failed", "")}
	return s.do(func(b *decide.Batch) error { return b.FinishApplicationMaster(am(s.id()), request) })
}

// news ATTEMPT prints what the attempt has yet to acknowledge.
func (s *scenario) news() error {
	for news := range s.state.UpdatesAfter(s.id(), 0) {
		switch {
		case news.IsGrant():
			s.printf("granted %s", news.Container.ID)
		case news.IsResize():
			s.printf("resized %s to %s", news.Container.ID, news.Container.Size().Describe())
		case news.Completed != nil:
			s.printf("completed %s %d", news.Container.ID, news.Completed.ExitStatus)
		default:
			s.printf("notice %s", news.Container.ID)
		}
	}
	return nil
}

// status prints every application and node in a line.
func (s *scenario) status() error {
	for app := range s.state.Apps("") {
		r := report.App(s.state, app)
		s.printf("%s %s %s containers=%d logs=%s", r.Id, r.State, r.FinalStatus, r.RunningContainers, r.LogAggregationStatus)
	}
	for n := range s.state.Nodes("") {
		r := report.Node(s.state, n)
		s.printf("%s %s used=%d free=%d", r.Id, r.State, r.UsedMemoryMb, r.AvailMemoryMb)
	}
	return nil
}
