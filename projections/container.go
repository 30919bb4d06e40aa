package projections

import (
	"iter"

	"github.com/bobbin-rm/bobbin/events"
)

// Container holds room on its node while it lives. One that completes leaves the state, and only history has it.
type Container struct {
	ID      events.ContainerID
	Attempt events.AttemptID
	App     events.AppID
	User    string
	Node    events.NodeID
	// Registration is the node's at the time of the grant.
	Registration uint64
	// The grant's Resource is kept up to date as the room that it holds.
	*events.ContainerAllocated
	// Seq and AllocatedMs, a wall time, are those of the grant.
	Seq         uint64
	AllocatedMs int64
	// It counts towards this Queue's usage of the nodes with this Label.
	Queue, Label string

	State string
	Tag   string
	// Phase is the latest of the node's phases, of which the log has this many.
	Phase  string
	Phases int
	// Localization is set while it fetches files.
	Localization *events.Localization
	// Health is the latest result of its health check, logged at HealthSeq.
	Health    *events.ContainerHealthChanged
	HealthSeq uint64
	// SignalNonce is that of the last request to signal it.
	SignalNonce string
	// KillAt is the cluster time at which it will be preempted, if it has had notice.
	KillAt int64
	// Stop is the request that the node has yet to confirm.
	Stop *events.ContainerStopRequested
	// StopSeq is that of the request, or else of the notice.
	StopSeq uint64
	// Exit and FinishedMs, a wall time, are set once it is COMPLETE.
	Exit       *events.ContainerCompleted
	FinishedMs int64

	// Wanted is a size that it has asked for, at WantedSeq, and not yet been granted.
	Wanted    *events.Resource
	WantedSeq uint64
	// Resize is the latest new size that it was granted, at ResizeSeq. It is Resizing until its node confirms that.
	Resize    *events.ContainerResizeGranted
	ResizeSeq uint64
	Resizing  bool
}

// Apply folds in the container's next event, of which the first is its grant. The state and history both use it.
func (c *Container) Apply(event *events.Event, seq uint64, now events.Time) (err error) {
	switch body := event.Body.(type) {
	case *events.Event_ContainerAllocated:
		*c = Container{
			ID: event.Container, Attempt: event.Attempt, App: event.App, User: event.User, Node: event.Node,
			ContainerAllocated: body.ContainerAllocated, Seq: seq, AllocatedMs: now.WallMs, State: ContainerAllocated,
		}
	case *events.Event_ContainerStarted:
		c.State, err = ContainerLifecycle.Next(c.State, event.Type())
		c.Tag = body.ContainerStarted.Tag
		c.Phase, c.Phases = firstPhase, 1
	case *events.Event_ContainerTransitioned:
		c.Phase = body.ContainerTransitioned.Phase
		c.Phases++
		c.Localization = nil
	case *events.Event_ContainerHealthChanged:
		c.Health, c.HealthSeq = body.ContainerHealthChanged, seq
	case *events.Event_ContainerSignalRequested:
		c.SignalNonce = body.ContainerSignalRequested.Nonce
	case *events.Event_PreemptionNoticed:
		c.KillAt, c.StopSeq = body.PreemptionNoticed.KillAt, seq
	case *events.Event_PreemptionWithdrawn:
		c.KillAt, c.StopSeq = 0, 0
	case *events.Event_ContainerStopRequested:
		c.State, err = ContainerLifecycle.Next(c.State, event.Type())
		c.Stop, c.StopSeq = body.ContainerStopRequested, seq
	case *events.Event_ContainerCompleted:
		c.State, err = ContainerLifecycle.Next(c.State, event.Type())
		c.Exit, c.FinishedMs = body.ContainerCompleted, now.WallMs
		c.Localization = nil
	default:
		c.applyResize(event, seq)
	}
	return err
}

// Subject is what its events are about.
func (c *Container) Subject() events.Subject {
	return events.Subject{User: c.User, App: c.App, Attempt: c.Attempt, Container: c.ID, Node: c.Node}
}

// Healthy reports whether it runs, passes its health check, and has not been asked to stop.
func (c *Container) Healthy() bool {
	return c.State == ContainerRunning && c.Phase == runningPhase && c.Health.GetHealthy()
}

// StayingAM reports whether it is an ApplicationMaster that has not been asked to stop.
func (c *Container) StayingAM() bool { return c.Master && c.State != ContainerStopping }

const (
	containersByApp = iota + 1
	containersByNode
	stoppingByNode
	localizingByApp
	grantsByExpiry
	noticedContainers
	victimsByQueue
	waitingResizes
	resizingByNode
)

var containerIndexes = indexes[Container]{
	primary:          func(c *Container) (key, bool) { return key{ID: c.ID}, true },
	containersByApp:  func(c *Container) (key, bool) { return key{Group: c.App, ID: c.ID}, true },
	containersByNode: func(c *Container) (key, bool) { return key{Group: c.Node, ID: c.ID}, true },
	stoppingByNode:   func(c *Container) (key, bool) { return key{Group: c.Node, ID: c.ID}, c.State == ContainerStopping },
	localizingByApp:  func(c *Container) (key, bool) { return key{Group: c.App, ID: c.ID}, c.Localization != nil },
	grantsByExpiry: func(c *Container) (key, bool) {
		return key{Rank: c.ExpiresAt, ID: c.ID}, c.State == ContainerAllocated && !c.Master
	},
	noticedContainers: func(c *Container) (key, bool) {
		return key{ID: c.ID}, c.KillAt > 0 && c.State != ContainerStopping
	},
	victimsByQueue: func(c *Container) (key, bool) {
		group := queueGroup(c.Label, c.Queue)
		return key{Group: group, Rank: c.VictimClass(), Subrank: -int64(c.Seq)}, c.State != ContainerStopping
	},
	waitingResizes: waitingResizeKey,
	resizingByNode: func(c *Container) (key, bool) {
		return key{Group: c.Node, ID: c.ID}, c.Resizing && c.State == ContainerRunning
	},
}

// VictimClass orders containers for preemption: tasks before ApplicationMasters,
// and among each, those that have had notice already, and then those that did not ask for their node's label.
func (c *Container) VictimClass() (class int64) {
	if c.Master {
		class = 3
	}
	switch {
	case c.KillAt > 0:
	case c.NonExclusive:
		class++
	default:
		class += 2
	}
	return class
}

// Container returns a live container, or nil.
func (s *State) Container(id events.ContainerID) *Container { return s.containers.ByID(id) }

// Containers yields the live containers whose IDs follow after.
func (s *State) Containers(after events.ContainerID) iter.Seq[*Container] {
	return s.containers.After(primary, key{ID: after})
}

// ContainersOf yields an application's live containers, oldest first.
func (s *State) ContainersOf(app events.AppID) iter.Seq[*Container] {
	return s.containers.Scan(containersByApp, app)
}

// ContainersOn yields a node's live containers.
func (s *State) ContainersOn(node events.NodeID) iter.Seq[*Container] {
	return s.containers.Scan(containersByNode, node)
}

// ContainersOnAfter yields a node's live containers whose IDs follow after.
func (s *State) ContainersOnAfter(node events.NodeID, after events.ContainerID) iter.Seq[*Container] {
	return s.containers.After(containersByNode, key{Group: node, ID: after})
}

// StoppingOn yields the containers that a node has been ordered to stop.
func (s *State) StoppingOn(node events.NodeID) iter.Seq[*Container] {
	return s.containers.Scan(stoppingByNode, node)
}

// ContainersAfter yields an application's live containers whose IDs follow after.
func (s *State) ContainersAfter(app events.AppID, after events.ContainerID) iter.Seq[*Container] {
	return s.containers.After(containersByApp, key{Group: app, ID: after})
}

// Stopping yields every container that has been ordered to stop. The state must not change meanwhile.
func (s *State) Stopping() iter.Seq[*Container] { return s.containers.All(stoppingByNode) }

// Noticed yields the containers that have notice of their preemption.
func (s *State) Noticed() iter.Seq[*Container] { return s.containers.Scan(noticedContainers, "") }

// Victims yields a leaf queue's containers by VictimClass, and then newest first, as those lose the least work.
func (s *State) Victims(label, queue string) iter.Seq[*Container] {
	return s.containers.Scan(victimsByQueue, queueGroup(label, queue))
}

// LocalizingOf yields an application's containers that are fetching files.
func (s *State) LocalizingOf(app events.AppID) iter.Seq[*Container] {
	return s.containers.Scan(localizingByApp, app)
}

// ExpiredGrants yields the containers that their ApplicationMaster did not start in time.
func (s *State) ExpiredGrants() iter.Seq[*Container] {
	return s.containers.Due(grantsByExpiry, s.Now.ClusterMs)
}

func (s *State) applyContainer(event *events.Event) bool {
	apply := func(c *Container) { must(c.Apply(event, s.Seq, s.Now)) }
	switch body := event.Body.(type) {
	case *events.Event_ContainerAllocated:
		s.grant(event)
	case *events.Event_ContainerStarted:
		container := s.containers.Update(event.Container, apply)
		s.expectLogs(container.App, container.Node)
	case *events.Event_ContainerTransitioned, *events.Event_ContainerSignalRequested, *events.Event_PreemptionWithdrawn:
		s.containers.Update(event.Container, apply)
	case *events.Event_ContainerExecRequested:
		s.noteReport(body.ContainerExecRequested.Session)
	case *events.Event_ContainerResizeRequested:
		s.containers.Update(event.Container, apply)
		asker := s.apps.Must(event.App).AttemptID() // A kept container is of an earlier one.
		s.attempts.Update(asker, func(a *Attempt) { a.Call = body.ContainerResizeRequested.Call })
	case *events.Event_ContainerResizeGranted:
		s.recountContainer(s.containers.Must(event.Container), apply)
		s.addUpdate(s.Container(event.Container), nil)
	case *events.Event_ContainerResized:
		s.recountContainer(s.containers.Must(event.Container), apply)
	case *events.Event_PreemptionNoticed, *events.Event_ContainerHealthChanged:
		s.addUpdate(s.containers.Update(event.Container, apply), nil)
	case *events.Event_ContainerStopRequested:
		if container := s.containers.Must(event.Container); container.Master {
			s.recountContainer(container, apply)
		} else {
			s.containers.Update(container.ID, apply)
		}
	case *events.Event_ContainerCompleted:
		s.completeContainer(event, body.ContainerCompleted)
	default:
		return false
	}
	return true
}

// The phases of the node's Container state machine that matter here. CONTAINER_STARTED stands for the first.
const (
	firstPhase      = "NEW"
	localizingPhase = "LOCALIZING"
	runningPhase    = "RUNNING"
)

func (s *State) completeContainer(event *events.Event, fact *events.ContainerCompleted) {
	container := s.containers.Must(event.Container)
	completed := *container // The state has no use for the outcome, but the event must fit.
	must(completed.Apply(event, s.Seq, s.Now))
	s.containers.Remove(container)
	s.countContainer(container, -1)
	s.countUse(container, fact)
	if !container.Master {
		s.addCompletion(container, fact)
		s.shrinkGang(container, fact)
		s.countTask(container, fact.ExitStatus)
	}
	if fact.RefusedImage != "" {
		s.apps.Update(container.App, func(app *App) { app.Image = fact.RefusedImage })
	}
	switch {
	case fact.ExitStatus == events.ExitPreempted && container.Master:
		s.apps.Update(container.App, func(app *App) { app.PreemptedAMs++ })
	case fact.ExitStatus == events.ExitPreempted:
		s.apps.Update(container.App, func(app *App) { app.PreemptedTasks++ })
	case s.apps.Must(container.App).Service != nil: // Its tasks are never done.
	case fact.ExitStatus == 0 && container.Tag != "" && !s.apps.Must(container.App).Ended():
		s.succeededTags.Put(&SucceededTag{container.App, container.Tag})
	}
}

// countUse passes over an application of cluster version 1, whose snapshots have no room for it.
func (s *State) countUse(container *Container, fact *events.ContainerCompleted) {
	measured := fact.PeakMemoryBytes > 0 || fact.CpuMs > 0
	if !measured || s.apps.Must(container.App).Spec.Submission == nil {
		return
	}
	s.apps.Update(container.App, func(app *App) {
		app.CPUMs += max(fact.CpuMs, 0)
		if container.Master {
			app.PeakAMBytes = max(app.PeakAMBytes, fact.PeakMemoryBytes)
		} else {
			app.PeakTaskBytes = max(app.PeakTaskBytes, fact.PeakMemoryBytes)
		}
	})
}

// shrinkGang lowers an application's need by a task that has succeeded or been given back.
// That one will not be asked for again.
func (s *State) shrinkGang(task *Container, fact *events.ContainerCompleted) {
	done := fact.ExitStatus == 0 || task.Stop.GetExitStatus() == events.ExitAborted
	app := s.apps.Must(task.App)
	if done && app.Gang > 1 && task.Attempt == app.AttemptID() {
		s.recountApp(app.ID, func(app *App) { app.Gang-- })
	}
}

// countContainer adds a container to every total, or takes it off. They change nowhere else but in a grant.
func (s *State) countContainer(container *Container, sign int) {
	s.countOnNode(container, sign)
	s.countForOwner(container, sign, filled{})
}

func (s *State) countOnNode(container *Container, sign int) {
	s.updateNode(container.Node, func(node *Node) {
		node.Used = node.Used.PlusTimes(container.Resource, int64(sign))
		node.Containers += sign
		if container.StayingAM() {
			node.AMUsed = node.AMUsed.PlusTimes(container.Resource, int64(sign))
		}
	})
}

// countForOwner adds n containers like this one to the totals of its application, user and queues.
func (s *State) countForOwner(container *Container, n int, done filled) {
	add := func(total *events.Resource) *events.Resource { return total.PlusTimes(container.Resource, int64(n)) }
	wanted := done.wanted
	if wanted > 0 && done.label != container.Label {
		s.updateUsage(done.label, container.Queue, container.User, func(u *Usage) { u.Wanted -= wanted })
		wanted = 0
	}
	s.updateUsage(container.Label, container.Queue, container.User, func(u *Usage) {
		u.Wanted -= wanted
		u.Used = add(u.Used)
		u.Containers += n
		if container.Master {
			u.AMUsed = add(u.AMUsed)
			u.AMs += n
		}
	})
	whole := s.Partition(container.Label).Capacity
	if s.ComparesByMemory(container.Queue) {
		whole = whole.WithUnlimitedVcores()
	}
	s.apps.Update(container.App, func(app *App) {
		app.Asks -= done.asks
		app.Wanted -= done.wanted
		app.Hold(container.Resource, n, s.Now)
		app.Share = int64(min(app.Used.ShareOf(whole), 1) * 1e9)
	})
	if container.StayingAM() {
		s.recountApp(container.App, func(app *App) { app.AMs += n })
	}
}

func (s *State) recountContainer(container *Container, change func(*Container)) {
	s.countContainer(container, -1)
	s.countContainer(s.containers.Update(container.ID, change), +1)
}
