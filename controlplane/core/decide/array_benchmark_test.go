package decide_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// BenchmarkArray takes an array from its submission to its end, 500 tasks at a time. One in ten fails.
func BenchmarkArray(b *testing.B) {
	for _, tasks := range []int{1000, 100_000} {
		b.Run(strconv.Itoa(tasks), func(b *testing.B) {
			spent := costs{}
			for b.Loop() {
				l := newLoad(b, 10)
				l.spent = spent
				require.EqualValues(b, tasks/10, l.state.App(l.runArray(tasks)).FailedTasks)
			}
			spent.report(b, "task", tasks)
		})
	}
}

func (l *rig) runArray(tasks int) (id events.AppID) {
	l.commit(func(b *decide.Batch) error {
		id = b.NewApp(user("ann"))
		array := &events.Array{Indexes: fmt.Sprint("0-", tasks-1)}
		return b.SubmitApp(user("ann"), &protocol.SubmitAppRequest{App: id, Unmanaged: true, Array: array})
	})
	attempt := events.NewAttemptID(id, 1)
	l.commit(func(b *decide.Batch) error {
		return b.RegisterApplicationMaster(am(attempt), &protocol.RegisterApplicationMasterRequest{})
	})
	for task := 0; task < tasks; {
		l.commit(l.allocate(attempt, int64(min(500, tasks-task))))
		var beats []command
		for _, node := range l.nodes {
			var ends []*protocol.ContainerStatus
			for container := range l.state.ContainersOn(node) {
				end := &protocol.ContainerStatus{Container: container.ID, Tag: strconv.Itoa(task), Phases: []string{"NEW"}, Complete: true}
				if task%10 == 0 {
					end.ExitStatus = 1
				}
				ends = append(ends, end)
				task++
			}
			beats = append(beats, l.heartbeat(node, ends...))
		}
		l.commit(beats...)
	}
	l.commit(func(b *decide.Batch) error {
		return b.FinishApplicationMaster(am(attempt), &protocol.FinishApplicationMasterRequest{FinalStatus: events.FinalFailed})
	})
	return id
}

// BenchmarkBatchWhileApplicationsWait is a batch that has nothing to do with them.
func BenchmarkBatchWhileApplicationsWait(b *testing.B) {
	for _, waiting := range []int{0, 5000} {
		b.Run(strconv.Itoa(waiting), func(b *testing.B) {
			l := newLoad(b, 10)
			first, _ := events.AppOfAttempt(l.attempts[0])
			for range waiting {
				l.commit(func(b *decide.Batch) error {
					return b.SubmitApp(user("ann"), &protocol.SubmitAppRequest{
						App: b.NewApp(user("ann")), Master: launch, MasterResource: &events.Resource{MemoryMib: 1024, Vcores: 1}, After: []string{first},
					})
				})
			}
			for b.Loop() {
				l.decide((*decide.Batch).Rebalance)
			}
		})
	}
}
