// Package report describes the state in YARN's terms, for every front end.
package report

import (
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// maxLocalizing bounds the downloads that one report shows.
const maxLocalizing = 16

// App describes an application and its latest attempts.
func App(s *projections.State, app *projections.App) *protocol.AppReport {
	mibMs, vcoreMs := app.Held(s.Now.ClusterMs)
	r := &protocol.AppReport{
		Id: app.ID, User: app.User, Name: app.Spec.Name, Queue: projections.QueueName(app.Queue),
		Priority: app.Priority, UnmanagedApplication: app.Spec.Unmanaged, PendingContainers: app.Wanted,
		AppNodeLabelExpression: app.Spec.Label, AmNodeLabelExpression: app.Spec.LabelOfMaster(), Image: app.Image,
		NumNonAmContainerPreempted: app.PreemptedTasks, NumAmContainerPreempted: app.PreemptedAMs,
		ApplicationType: app.Spec.ApplicationType, ApplicationTags: strings.Join(app.Spec.Tags, ","),
		State: app.State, FinalStatus: app.FinalStatus, Diagnostics: app.Diagnostics, FailedContainer: app.FailedContainer,
		Progress: app.Progress, TrackingUrl: app.TrackingURL,
		StartedTime: app.SubmittedMs, LaunchTime: app.LaunchedMs, FinishedTime: app.FinishedMs,
		ElapsedTime: s.Now.WallMs - app.SubmittedMs,
		AllocatedMb: app.Used.GetMemoryMib(), AllocatedVcores: app.Used.GetVcores(),
		RunningContainers: int32(app.Containers), MemorySeconds: mibMs / 1000, VcoreSeconds: vcoreMs / 1000,
		Command: commandOf(app.Spec), Tasks: tasksOf(s, app), ViewAcl: app.Spec.ViewAcl, ModifyAcl: app.Spec.ModifyAcl,
		PeakMemoryBytes: max(app.PeakTaskBytes, app.PeakAMBytes), CpuMs: app.CPUMs,
		PeakTaskMemoryBytes: app.PeakTaskBytes, PeakMasterMemoryBytes: app.PeakAMBytes,
	}
	addDependencies(r, s, app)
	r.Service = app.Service
	addTokens(r, s, app)
	if app.SetAside != "" && !app.Ended() {
		WithWhy(r, scheduler.SetAsideReason(app.SetAside))
	}
	if app.Ended() {
		r.ElapsedTime = app.FinishedMs - app.SubmittedMs
	}
	addLifetime(r, app, s.Now)
	r.LogAggregationStatus, r.LogAggregationDiagnostics = s.LogStatus(app)
	for attempt := range s.Attempts(app.ID) {
		r.Attempts = append(r.Attempts, Attempt(attempt))
	}
	for container := range s.LocalizingOf(app.ID) {
		r.Localizing = append(r.Localizing, container.Localization)
		if len(r.Localizing) == maxLocalizing {
			break
		}
	}
	// Time travel can stop between a submission and its first attempt.
	if attempt := s.Attempt(app.AttemptID()); attempt != nil && attempt.AM != nil {
		r.MasterNodeId, r.AmHostHttpAddress = attempt.AM.Node, HTTPAddress(s, attempt.AM.Node)
	}
	version := fnv.New64a()
	fmt.Fprintln(version, r.State, r.Progress, r.LogAggregationStatus, app.Attempts)
	// Within what a JSON number holds exactly.
	r.Version = version.Sum64()>>11 | 1
	return r
}

func addLifetime(r *protocol.AppReport, app *projections.App, now events.Time) {
	if app.ExpiresAt == 0 {
		return
	}
	r.LifetimeMs = app.Lifetime().Milliseconds()
	r.ExpiryTime = app.LifetimeStartMs(now) + r.LifetimeMs
	if !app.Ended() {
		r.RemainingTimeMs = max(app.ExpiresAt-now.ClusterMs, 0)
	}
}

// WithWhy adds what the application waits for, which is too costly to work out for every report.
func WithWhy(r *protocol.AppReport, why scheduler.Reason) *protocol.AppReport {
	if r.Why == "" {
		r.Why, r.WhyCodes = why.Text, why.Codes
		r.Diagnostics = strings.TrimSpace(why.Text + " " + r.Diagnostics)
	}
	return r
}

// Attempt describes one attempt.
func Attempt(attempt *projections.Attempt) *protocol.AttemptReport {
	about := attempt.Subject()
	return &protocol.AttemptReport{
		Id: int32(attempt.Number), AppAttemptId: attempt.ID, AppAttemptState: attempt.State,
		StartTime: attempt.StartedMs, FinishedTime: attempt.FinishedMs,
		ContainerId: about.Container, NodeId: about.Node,
		Host: attempt.Host, RpcPort: attempt.Port, Diagnostics: attempt.Diagnostics,
	}
}
