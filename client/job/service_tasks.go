package job

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// serviceTasks is what a service's ApplicationMaster knows, and decides from. It makes no calls, and reads no clock.
// All but the backoffs comes from the ResourceManager, so the next attempt carries on with a move or a scale.
type serviceTasks struct {
	notes io.Writer
	// backoffs has one for each task that the service is to have.
	backoffs []backoff
	// instances leaves out the containers that have been ordered to stop.
	instances    map[events.ContainerID]*instance
	draining     map[events.NodeID]bool
	clusterNodes int
}

// instance is one task in one container. A task has two while it moves.
type instance struct {
	task    int
	grant   *protocol.Grant
	since   time.Time
	healthy bool
}

// servicePlan is what to do next.
type servicePlan struct {
	release []events.ContainerID
	// waiting are the tasks that need a container now, and avoid the nodes that the first to have any would keep off.
	waiting []int
	avoid   []events.NodeID
	// next is when the plan changes by itself, or zero.
	next time.Time
}

func newServiceTasks(tasks int, kept []*protocol.Grant, notes io.Writer, now time.Time) *serviceTasks {
	s := &serviceTasks{notes: notes, instances: map[events.ContainerID]*instance{}, draining: map[events.NodeID]bool{}}
	s.scale(tasks)
	for _, grant := range kept {
		if task, err := strconv.Atoi(grant.Tag); err == nil && task >= 0 && !grant.Stopping {
			s.instances[grant.Container] = &instance{task: task, grant: grant, since: now, healthy: grant.Healthy}
			s.setDraining(grant.Node, grant.NodeDraining)
		}
	}
	return s
}

func (s *serviceTasks) scale(tasks int) {
	backoffs := make([]backoff, tasks)
	copy(backoffs, s.backoffs)
	s.backoffs = backoffs
}

func (s *serviceTasks) setDraining(node events.NodeID, draining bool) {
	if draining {
		s.draining[node] = true
	} else {
		delete(s.draining, node)
	}
}

// place gives the grants to waiting tasks. It returns the new instances, and the containers for which it has no use.
func (s *serviceTasks) place(grants []*protocol.Grant, now time.Time) (placed []*instance, spare []events.ContainerID) {
	waiting := s.waiting(s.byTask(), now)
	for _, grant := range grants {
		i := slices.IndexFunc(waiting, func(task int) bool {
			return !slices.Contains(s.backoffs[task].avoided(s.clusterNodes, now), grant.Node)
		})
		if i < 0 || s.draining[grant.Node] {
			spare = append(spare, grant.Container)
			continue
		}
		started := &instance{task: waiting[i], grant: grant, since: now}
		waiting = slices.Delete(waiting, i, i+1)
		s.instances[grant.Container] = started
		placed = append(placed, started)
	}
	return placed, spare
}

// noteHealth replaces a task that has failed its check at once, as one that hangs takes its whole grace period to end.
func (s *serviceTasks) noteHealth(health *protocol.TaskHealth, now time.Time) {
	switch known := s.instances[health.Container]; {
	case known == nil:
	case health.Failed:
		s.fail(health.Container, "failed its health check", health.Report, now)
	default:
		known.healthy = health.Healthy
	}
}

func (s *serviceTasks) complete(end *protocol.Completion, now time.Time) {
	known := s.instances[end.Container]
	switch {
	case known == nil:
	case end.ExitStatus == events.ExitDisksFailed:
		s.fail(end.Container, "could not start", end.Diagnostics, now)
	case !events.Blameless(end.ExitStatus):
		s.fail(end.Container, fmt.Sprintf("ended with exit code %d", end.ExitStatus), end.Diagnostics, now)
	case now.Sub(known.since) < firstBackoff: // Whoever is to blame, this must not spin.
		s.fail(end.Container, "was lost", end.Diagnostics, now)
	default:
		delete(s.instances, end.Container)
		s.note(known, "was lost", end.Diagnostics, "starting it again")
	}
}

// fail drops an instance, if it has not been already, and has its task back off.
func (s *serviceTasks) fail(container events.ContainerID, what, why string, now time.Time) {
	failed := s.instances[container]
	delete(s.instances, container)
	if failed == nil || failed.task >= len(s.backoffs) {
		return
	}
	b := &s.backoffs[failed.task]
	b.fail(failed.grant.Node, now.Sub(failed.since), now)
	s.note(failed, what, why, "starting it again in "+b.delay.String())
}

func (s *serviceTasks) note(of *instance, what, why, next string) {
	if why != "" {
		why = ": " + why
	}
	fmt.Fprintf(s.notes, "task %d %s in %s on %s%s (%s)\n", of.task, what, of.grant.Container, of.grant.Node, why, next)
}

// plan forgets the instances that it has released.
func (s *serviceTasks) plan(now time.Time) (plan servicePlan) {
	byTask := s.byTask()
	for _, task := range slices.Sorted(maps.Keys(byTask)) {
		for _, surplus := range s.surplus(task, byTask[task]) {
			delete(s.instances, surplus.grant.Container)
			plan.release = append(plan.release, surplus.grant.Container)
		}
	}
	plan.waiting = s.waiting(byTask, now)
	for _, task := range plan.waiting {
		if len(plan.avoid) == 0 {
			plan.avoid = s.backoffs[task].avoided(s.clusterNodes, now)
		}
	}
	for task := range s.backoffs {
		for _, at := range []time.Time{s.backoffs[task].until, s.backoffs[task].avoidsUntil()} {
			if at.After(now) && (plan.next.IsZero() || at.Before(plan.next)) {
				plan.next = at
			}
		}
	}
	return plan
}

// byTask has the oldest of each task's instances first.
func (s *serviceTasks) byTask() map[int][]*instance {
	byTask := map[int][]*instance{}
	for _, id := range slices.SortedFunc(maps.Keys(s.instances), events.CompareIDs) {
		known := s.instances[id]
		byTask[known.task] = append(byTask[known.task], known)
	}
	return byTask
}

// staying returns the one of a task's instances that is to stay: one on a node that does, and healthy if any is.
func (s *serviceTasks) staying(instances []*instance) (best *instance) {
	for _, candidate := range instances {
		if !s.draining[candidate.grant.Node] && (best == nil || candidate.healthy && !best.healthy) {
			best = candidate
		}
	}
	return best
}

// surplus returns the instances of a task to stop. A healthy one stays until the one that replaces it is healthy too.
func (s *serviceTasks) surplus(task int, instances []*instance) (surplus []*instance) {
	if task >= len(s.backoffs) {
		return instances
	}
	staying := s.staying(instances)
	for _, other := range instances {
		if staying != nil && other != staying && (staying.healthy || !other.healthy) {
			surplus = append(surplus, other)
		}
	}
	return surplus
}

func (s *serviceTasks) waiting(byTask map[int][]*instance, now time.Time) (tasks []int) {
	for task := range s.backoffs {
		if s.staying(byTask[task]) == nil && !now.Before(s.backoffs[task].until) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}
