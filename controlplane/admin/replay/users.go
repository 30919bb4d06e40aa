package replay

import (
	"cmp"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// anyCommand runs in the image, if there is one, since that decides which nodes will do.
func anyCommand(image string) *events.LaunchContext {
	launch := &events.LaunchContext{ShellCommand: []string{"true"}}
	if image != "" {
		launch.Env = map[string][]byte{protocol.EnvRuntime: []byte("docker"), protocol.EnvDockerImage: []byte(image)}
	}
	return launch
}

// submit takes a job through the rule that every submission goes through, under the ID that it had.
func (s *simulation) submit(j *job) {
	about := events.Subject{User: j.user, App: j.id}
	must(s.state.Apply(events.New(j.user, about, &events.AppIdIssued{ExpiresAt: s.nowMs + 1})))
	user, request := j.submission()
	for _, id := range j.spec.After {
		// The others ended before the period or have left memory, and history has ended it if they failed.
		if s.state.App(id) != nil {
			request.After = append(request.After, id)
		}
	}
	if err := s.batch.SubmitApp(user, request); err != nil {
		must(s.state.Apply(events.New(actor, about, &events.AppIdExpired{})))
		s.refuse(j, err)
		return
	}
	s.masters[j.id] = &master{job: j, sim: s, asks: map[int64]*ask{}, blacklist: map[string]bool{}}
	app := s.state.App(j.id)
	if app.Queue != j.spec.Queue {
		s.elsewhere.add(j, Application{NewQueue: app.Queue})
	}
	s.watchLifetime(j.id)
}

// failIfFree ends an application that never started in history, unless what it waits for will do that.
func (s *simulation) failIfFree(id events.AppID) {
	if projections.First(s.state.DependenciesOf(id)) == nil {
		_ = s.batch.KillApp(admin, &protocol.KillAppRequest{App: id}) // It may have ended, or been refused.
	}
}

func (s *simulation) refuse(j *job, why error) {
	j.over, j.steps = true, nil
	s.refused.add(j, Application{Reason: why.Error()})
}

func (s *simulation) watchLifetime(id events.AppID) {
	if expiresAt := s.state.App(id).ExpiresAt; expiresAt > 0 {
		s.tickAt(s.rounds.tickFrom(expiresAt))
	}
}

// submission is the job's request, and who made it.
func (j *job) submission() (protocol.Principal, *protocol.SubmitAppRequest) {
	spec := j.spec
	// Before cluster version 2, history has only what the rules made of the request.
	asked := cmp.Or(spec.Submission, &events.Submission{
		Queue: spec.Queue, Label: spec.Label, Priority: &spec.Priority, LifetimeMs: spec.LifetimeMs, MoreGroups: true,
	})
	if spec.Submission == nil && spec.Queue == "root.default" {
		asked.Queue = "" // Most of these named none, and so the placement rules apply.
	}
	user := protocol.Principal{Role: protocol.RoleUser, Name: j.user, MappedGroups: asked.Groups}
	if asked.Admin || asked.MoreGroups { // No ACL must refuse a user for lack of a group that they may have had.
		user.Role = protocol.RoleAdmin
	}
	request := &protocol.SubmitAppRequest{
		App: j.id, Name: spec.Name, ApplicationType: spec.ApplicationType, Tags: spec.Tags,
		Queue: asked.Queue, Label: asked.Label, Priority: asked.Priority, LifetimeMs: asked.LifetimeMs,
		MasterResource: spec.MasterResource, MasterLabel: spec.MasterLabel, TaskResource: spec.TaskResource, Gang: spec.Gang,
		MaxAttempts: spec.MaxAttempts, FailureValidityMs: spec.FailureValidityMs,
		Unmanaged: spec.Unmanaged, KeepContainers: spec.KeepContainers, Service: spec.Service,
		ViewAcl: "*", // History has shown who may wait for it.
	}
	if spec.Array != nil {
		request.FailureValidityMs = 1 // Its limit on attempts depends on its tasks' tags. History says when it failed.
	}
	if !spec.Unmanaged {
		request.Master = anyCommand(spec.MasterImage)
	}
	request.Task = anyCommand(spec.Image)
	return user, request
}

// change repeats what a person did to an application. It may have ended here, or the new queues may refuse the change.
func (s *simulation) change(event *events.Event) {
	id := event.App
	switch body := event.Body.(type) {
	case *events.Event_AppKilled:
		_ = s.batch.KillApp(admin, &protocol.KillAppRequest{App: id})
	case *events.Event_AppMoved:
		_ = s.batch.MoveApp(admin, &protocol.MoveAppRequest{App: id, Queue: body.AppMoved.Queue})
	case *events.Event_AppPriorityChanged:
		_ = s.batch.SetAppPriority(admin, &protocol.SetAppPriorityRequest{
			App: id, Priority: body.AppPriorityChanged.Priority,
		})
	case *events.Event_AppLifetimeChanged:
		request := &protocol.SetAppLifetimeRequest{App: id, LifetimeMs: body.AppLifetimeChanged.LifetimeMs}
		if s.batch.SetAppLifetime(admin, request) == nil {
			s.watchLifetime(id)
		}
	}
}
