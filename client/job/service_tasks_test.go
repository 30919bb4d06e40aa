package job

import (
	"io"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// servedTasks is a serviceTasks with a clock, and a cluster that numbers its grants.
type servedTasks struct {
	*serviceTasks
	now     time.Time
	granted int64
}

func newServedTasks(tasks int, kept ...*protocol.Grant) *servedTasks {
	now := time.Unix(1, 0)
	return &servedTasks{serviceTasks: newServiceTasks(tasks, kept, io.Discard, now), now: now, granted: 100}
}

func numbered(n int64) events.ContainerID { return events.NewContainerID(events.NewAppID(1, 1), 1, n) }

// grant returns the container, or "" if no task took it.
func (s *servedTasks) grant(node events.NodeID) events.ContainerID {
	s.granted++
	placed, _ := s.place([]*protocol.Grant{{Container: numbered(s.granted), Node: node}}, s.now)
	if len(placed) == 0 {
		return ""
	}
	return placed[0].grant.Container
}

// run has the first waiting task run and exit, and returns how long it then waits.
func (s *servedTasks) run(node events.NodeID, length time.Duration, exitStatus int32) time.Duration {
	container := s.grant(node)
	s.now = s.now.Add(length)
	s.complete(&protocol.Completion{Container: container, ExitStatus: exitStatus}, s.now)
	ended := s.now
	for plan := s.plan(s.now); len(plan.waiting) == 0; plan = s.plan(s.now) {
		s.now = plan.next
	}
	return s.now.Sub(ended)
}

func (s *servedTasks) pass(container events.ContainerID) {
	s.noteHealth(&protocol.TaskHealth{Container: container, Healthy: true}, s.now)
}

func TestRestartsBackOffUntilAStableRun(t *testing.T) {
	s := newServedTasks(1)
	for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
		require.Equal(t, seconds*time.Second, s.run("a:1", time.Millisecond, int32(i%2)))
	}
	require.Zero(t, s.run("a:1", 5*time.Second, events.ExitPreempted), "the task is not to blame")
	require.Equal(t, time.Minute, s.run("a:1", 0, events.ExitAborted), "but that must not spin")
	require.Equal(t, time.Second, s.run("a:1", stableRun, 1))
}

func TestOneTasksBackoffHoldsUpNoOther(t *testing.T) {
	s := newServedTasks(2)
	s.complete(&protocol.Completion{Container: s.grant("a:1"), ExitStatus: 1}, s.now)
	require.Equal(t, []int{1}, s.plan(s.now).waiting)
}

func TestRestartsLeaveNothingBehind(t *testing.T) {
	s := newServedTasks(1)
	for i := range 1000 {
		s.run(strconv.Itoa(i)+":1", 0, 1)
	}
	require.Empty(t, s.instances)
	require.Len(t, s.backoffs[0].nodes, maxAvoided)
}

func TestATaskThatKeepsFailingTriesAnotherNode(t *testing.T) {
	s := newServedTasks(1)
	s.clusterNodes = 2
	s.run("a:1", 0, 1)
	require.Empty(t, s.plan(s.now).avoid)
	s.run("a:1", 0, 1)
	plan := s.plan(s.now)
	require.Equal(t, []events.NodeID{"a:1"}, plan.avoid)
	require.Empty(t, s.grant("a:1"))
	s.now = plan.next
	require.Empty(t, s.plan(s.now).avoid, "no other node had room")
	require.NotEmpty(t, s.grant("a:1"))
}

func TestADrainedTaskStopsOnceItsReplacementIsHealthy(t *testing.T) {
	s := newServedTasks(1)
	old := s.grant("a:1")
	s.pass(old)
	s.setDraining("a:1", true)
	require.Empty(t, s.grant("a:1"))
	s.run("b:1", 0, 1)
	require.Contains(t, s.instances, old, "its first replacement crashed")
	replacement := s.grant("b:1")
	require.Empty(t, s.plan(s.now).release)
	s.pass(replacement)
	require.Equal(t, []events.ContainerID{old}, s.plan(s.now).release)
}

func TestACancelledDrainKeepsTheHealthyTask(t *testing.T) {
	s := newServedTasks(1)
	s.pass(s.grant("a:1"))
	s.setDraining("a:1", true)
	replacement := s.grant("b:1")
	s.setDraining("a:1", false)
	require.Equal(t, []events.ContainerID{replacement}, s.plan(s.now).release)
}

func TestTheNextAttemptCarriesOnWithAMoveAndAScale(t *testing.T) {
	s := newServedTasks(3,
		&protocol.Grant{Container: numbered(1), Tag: "0", Node: "a:1", Healthy: true, NodeDraining: true},
		&protocol.Grant{Container: numbered(2), Tag: "0", Node: "b:1"},
		&protocol.Grant{Container: numbered(3), Tag: "1", Node: "b:1", Stopping: true},
		&protocol.Grant{Container: numbered(4), Tag: "3", Node: "b:1", Healthy: true},
	)
	require.Equal(t, servicePlan{release: []events.ContainerID{numbered(4)}, waiting: []int{1, 2}}, s.plan(s.now))
	s.pass(numbered(2))
	require.Equal(t, []events.ContainerID{numbered(1)}, s.plan(s.now).release)
	s.scale(0)
	require.Equal(t, servicePlan{release: []events.ContainerID{numbered(2)}}, s.plan(s.now))
}
