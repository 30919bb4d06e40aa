package decide

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// NodeHeartbeat logs what is new in a node's report.
func (b *Batch) NodeHeartbeat(caller protocol.Principal, request *protocol.NodeHeartbeatRequest) error {
	b.actAs(caller)
	node, err := b.registeredNode(caller.Name, request.Registration)
	if err != nil {
		return err
	}
	if err := checkHeartbeat(request); err != nil {
		return err
	}
	b.heardFromNode(node)
	b.recordHealth(node, request.Health)
	for _, status := range request.Containers {
		// Any other is complete already, or is not this node's to speak of.
		if container := b.state.Container(status.Container); container != nil && container.Node == node.ID {
			b.recordStatus(container, status)
		}
	}
	if request.AppsAsOf == 0 {
		b.recordApps(node, request.Apps)
	}
	return nil
}

// maxShownFileBytes keeps a batch's heartbeat event within a page of history.
const maxShownFileBytes = 200

var nodeLogStatuses = []string{
	events.LogsDisabled, events.LogsRunning, events.LogsRunningWithFailure, events.LogsSucceeded, events.LogsFailed,
}

func checkHeartbeat(request *protocol.NodeHeartbeatRequest) error {
	bounds := []bound{{"container statuses", len(request.Containers), protocol.MaxBatch}}
	for _, status := range request.Containers {
		bounds = append(bounds, tagBound("a tag", status.Tag), bound{"phases", len(status.Phases), protocol.MaxPhases})
		for _, phase := range status.Phases {
			bounds = append(bounds, tagBound("a phase", phase))
		}
	}
	return within(bounds...)
}

func (b *Batch) recordHealth(node *projections.Node, health *protocol.NodeHealth) {
	healthy := health == nil || health.Healthy
	report := clip(health.GetReport())
	pending := health.GetPending() && b.mayLog(&events.NodeHealthChanged{Pending: true})
	if healthy == node.Unhealthy || report != node.HealthReport || pending != node.HealthPending {
		b.emit(node.Subject(), &events.NodeHealthChanged{Healthy: healthy, Report: report, Pending: pending})
	}
}

// recordStatus logs the phases that the log lacks, so a repeated report adds nothing.
func (b *Batch) recordStatus(container *projections.Container, status *protocol.ContainerStatus) {
	for i := container.Phases; i < len(status.Phases); i++ {
		if i > 0 {
			b.emit(container.Subject(), &events.ContainerTransitioned{Phase: status.Phases[i]})
			continue
		}
		if container.Master {
			b.confirmLaunch(container.Attempt)
		}
		b.emit(container.Subject(), &events.ContainerStarted{Tag: status.Tag})
	}
	b.recordLocalization(container, status.Localization)
	b.recordResize(container, status)
	b.recordTaskHealth(container, status)
	if status.Complete {
		exit := &events.ContainerCompleted{
			ExitStatus: status.ExitStatus, Diagnostics: clip(status.Diagnostics),
			PeakMemoryBytes: status.PeakMemoryBytes, CpuMs: status.CpuMs,
		}
		if status.RefusedImage != "" {
			b.learnImage(container, exit, status.RefusedImage)
		}
		b.complete(container, exit)
	}
}

// recordLocalization puts progress in the heartbeat event, as it is frequent and of no lasting interest.
func (b *Batch) recordLocalization(container *projections.Container, reported *events.Localization) {
	if reported == nil {
		return
	}
	progress := proto.CloneOf(reported)
	progress.Container = container.ID
	progress.File = protocol.Clip(progress.File, maxShownFileBytes)
	if !proto.Equal(progress, container.Localization) {
		b.heard.Localizations = append(b.heard.Localizations, progress)
		b.bytes += proto.Size(progress)
	}
}

func (b *Batch) recordApps(node *projections.Node, apps []*protocol.NodeApp) {
	// The node lists them all, and one scan costs far less than a look-up for each.
	unsettled := slices.AppendSeq(make([]*projections.NodeLogs, 0, len(apps)), b.state.UnsettledLogsOn(node.ID))
	listed := make([]bool, len(unsettled))
	for _, app := range apps {
		var logs *projections.NodeLogs
		i, found := slices.BinarySearchFunc(unsettled, app.App, func(l *projections.NodeLogs, id events.AppID) int {
			return events.CompareIDs(l.App, id)
		})
		if found && !listed[i] {
			logs = unsettled[i]
			listed[i] = true
		} else {
			logs = b.state.NodeLogs(app.App, node.ID)
		}
		if logs != nil && slices.Contains(nodeLogStatuses, app.LogStatus) && !isLateStatus(logs, app.LogStatus) {
			b.recordLogs(logs, &events.LogsReported{Status: app.LogStatus, Diagnostics: clip(app.LogDiagnostics)})
		}
	}
	for i, logs := range unsettled {
		if listed[i] {
			continue
		}
		if app := b.state.App(logs.App); app.Ended() && app.Containers == 0 {
			b.recordLogs(logs, &events.LogsReported{
				Status: events.LogsFailed, Diagnostics: "the node has no record of the application's logs",
				Presumed: b.mayLog(&events.LogsReported{Presumed: true}),
			})
		}
	}
}

// isLateStatus reports whether a status is from a late repeat of a heartbeat. Only a container's start
// reopens logs that the node itself has settled.
func isLateStatus(logs *projections.NodeLogs, reported string) bool {
	presumed := logs.Status == events.LogsTimedOut || logs.Presumed
	return events.LogsSettled(logs.Status) && !presumed && !events.LogsSettled(reported)
}

func (b *Batch) recordLogs(logs *projections.NodeLogs, fact *events.LogsReported) {
	if fact.Status != logs.Status {
		about := b.state.App(logs.App).Subject()
		about.Node = logs.Node
		b.emit(about, fact)
	}
}
