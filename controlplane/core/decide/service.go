package decide

import (
	"cmp"
	"fmt"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// A service's next attempt waits amBackoffStepMs for each that failed within amFailureWindowMs, beyond the first few.
	amFailureWindowMs   = 60_000
	amFailuresAtOnce    = 3
	amBackoffStepMs     = 1000
	maxHealthReportSize = 200
	// minServiceAttempts is how often a service is tried before it is found never to start.
	minServiceAttempts = 5
)

// describeService completes the spec of an application that is submitted as a service.
func describeService(spec *events.AppSubmitted, request *protocol.SubmitAppRequest) error {
	if request.Service == nil {
		return nil
	}
	if request.Unmanaged || request.Gang > 0 || request.Array != nil {
		return protocol.ErrInvalid.Errorf("a service cannot be unmanaged, a gang or an array")
	}
	spec.Service = &events.Service{Tasks: request.Service.Tasks}
	spec.KeepContainers = true
	spec.MaxAttempts = max(spec.MaxAttempts, minServiceAttempts)
	spec.FailureValidityMs = amFailureWindowMs // Or the state would keep every failure.
	return protocol.CheckServiceTasks(int64(request.Service.Tasks))
}

// ScaleApp sets how many tasks a service keeps running. Its ApplicationMaster, now or later, starts or stops them.
func (b *Batch) ScaleApp(caller protocol.Principal, request *protocol.ScaleAppRequest) error {
	app, err := b.modifiableApp(caller, "scale", request.App)
	if err != nil || superseded(request.BegunSeq, app.ScaleSeq) {
		return err
	}
	switch {
	case app.Service == nil:
		return errors.WithHint(protocol.ErrInvalid.Errorf("%s is not a service", app.ID),
			"Only what was submitted with `bobbin run --service` can be scaled.")
	case app.Ended():
		return protocol.ErrInvalid.Errorf("%s has ended", app.ID)
	}
	if err := protocol.CheckServiceTasks(int64(request.Tasks)); err != nil {
		return err
	}
	if request.Tasks != app.Service.Tasks {
		b.emit(app.Subject(), &events.AppScaled{Tasks: request.Tasks})
	}
	return nil
}

// nextStartAt is the cluster time that a service's next attempt waits for, or 0 if it need not.
func (b *Batch) nextStartAt(app *projections.App) int64 {
	if app.Service == nil {
		return 0
	}
	var failures int64
	for attempt := range b.state.Attempts(app.ID) {
		if b.state.Now.WallMs-attempt.FinishedMs < amFailureWindowMs {
			failures++
		}
	}
	if failures <= amFailuresAtOnce {
		return 0
	}
	return b.state.Now.ClusterMs + (failures-amFailuresAtOnce)*amBackoffStepMs
}

// moveServiceAMs ends the attempts of the services that have nothing but their ApplicationMaster left on a
// draining node. The next attempt starts elsewhere, and takes over the tasks.
func (b *Batch) moveServiceAMs(node *projections.Node) {
	var ams []*projections.Container
	hasTasks := map[events.AppID]bool{}
	for container := range b.state.ContainersOn(node.ID) {
		switch {
		case container.State == projections.ContainerStopping:
		case !container.Master:
			hasTasks[container.App] = true
		case b.state.App(container.App).Service != nil:
			ams = append(ams, container)
		}
	}
	for _, am := range ams {
		if attempt := b.state.Attempt(am.Attempt); mayRun(attempt) && !hasTasks[am.App] {
			b.failAttempt(attempt, fmt.Sprintf("the ApplicationMaster was moved, as %s is drained", node.ID), blamePreemption)
		}
	}
}

func checkTaskHealth(health *events.ContainerHealthChanged) error {
	var names []string
	for _, port := range health.GetPorts() {
		names = append(names, port.Name)
	}
	return protocol.CheckPortNames(names)
}

// recordTaskHealth logs a change in a container's health, and stops one that has failed. That the order comes from
// here, and not from the node, takes the container off the list of endpoints before it gets its signal.
func (b *Batch) recordTaskHealth(container *projections.Container, status *protocol.ContainerStatus) {
	reported := status.Health
	if reported.GetVersion() <= container.Health.GetVersion() || status.Complete {
		return
	}
	health := &events.ContainerHealthChanged{
		Healthy: reported.Healthy, Failed: reported.Failed, Version: reported.Version, Ports: reported.Ports,
		Report: protocol.Clip(reported.Report, maxHealthReportSize),
	}
	if checkTaskHealth(health) != nil || !b.mayLog(health) {
		return // A heartbeat is not refused over one container.
	}
	b.emit(container.Subject(), health)
	if health.Failed {
		defer b.followingLast()()
		why := "Container stopped because its health check kept failing: " + cmp.Or(health.Report, "no reason was given")
		b.stop(b.state.Container(container.ID), events.ExitUnhealthy, why)
	}
}
