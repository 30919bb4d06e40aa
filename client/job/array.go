package job

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// maxListBytes leaves room in the diagnostics for how the first task failed.
const maxListBytes = 1 << 10

// Count is how many tasks the job runs, or 0 if its Indexes cannot be read.
func (j Job) Count() int {
	if j.Indexes == "" {
		return j.Tasks
	}
	indexes, _ := j.indexes() // Submission reports the error.
	return indexes.Len()
}

func (j Job) indexes() (events.Indexes, error) {
	if j.Indexes == "" {
		return events.ParseIndexes(fmt.Sprintf("0-%d", j.Tasks-1))
	}
	return events.ParseIndexes(j.Indexes)
}

// checkTasks returns the job's highest index.
func (j Job) checkTasks() (highest int, _ error) {
	if j.Tasks < 0 || j.Tasks > MaxTasks || (j.Tasks == 0 && j.Indexes == "") {
		return 0, protocol.ErrInvalid.Errorf("a job has from 1 to %d tasks, not %d", MaxTasks, j.Tasks)
	}
	indexes, err := j.indexes()
	if err != nil {
		return 0, protocol.ErrInvalid.Errorf("the job's indexes: %v", err)
	}
	for index := range indexes.All() {
		highest = index
	}
	switch count := indexes.Len(); {
	case count == 0:
		return 0, protocol.ErrInvalid.Errorf("the job's list of indexes is empty")
	case j.Tasks > 0 && highest >= j.Tasks:
		err := protocol.ErrInvalid.Errorf("the index %d is not among the job's %d tasks", highest, j.Tasks)
		return 0, errors.WithHint(err, "Indexes count from 0. With a list of them, the number of tasks may be left out.")
	case j.Gang && count > protocol.MaxGang:
		return 0, protocol.ErrInvalid.Errorf("a gang has at most %d tasks, not %d", protocol.MaxGang, count)
	case j.MaxParallel < 0:
		return 0, protocol.ErrInvalid.Errorf("the limit on parallel tasks is negative, %d", j.MaxParallel)
	case j.Gang && j.MaxParallel > 0 && j.MaxParallel < count:
		return 0, protocol.ErrInvalid.Errorf("a gang runs all its %d tasks at once, not %d", count, j.MaxParallel)
	}
	return highest, nil
}

// array has the cluster count the tasks of a job that has been checked.
func (j Job) array() *events.Array {
	indexes, _ := j.indexes()
	return &events.Array{
		Indexes: indexes.Compact(), Retries: int64(j.Retries), KeepGoing: j.KeepGoing, MaxParallel: int64(j.MaxParallel),
	}
}

// describeFailed lists the tasks that have failed for good, as far as diagnostics hold them.
func describeFailed(failed *events.Indexes, tasks int) string {
	list := failed.String()
	if len(list) > maxListBytes {
		list = list[:strings.LastIndexByte(list[:maxListBytes], ',')] + " and more, which `bobbin app status` lists"
	}
	return fmt.Sprintf("%d of %d tasks failed: %s", failed.Len(), tasks, list)
}

// resume queues the tasks that earlier attempts have left, each with the retries that it has not used.
func (m *master) resume(succeededTags []string, failedTags []*protocol.FailedTag) {
	indexes, _ := m.job.indexes() // Load has checked them.
	var succeeded events.Indexes
	for _, tag := range succeededTags {
		if task, ok := events.IndexOfTag(tag); ok {
			succeeded.Add(task)
		}
	}
	for _, past := range failedTags {
		task, ok := events.IndexOfTag(past.Tag)
		switch {
		case !ok || !indexes.Has(task):
		case past.Failures > int64(m.job.Retries):
			m.giveUp(task, fmt.Sprintf("task %d failed in %s", task, past.Container), past.Container)
		default:
			m.records[task] = &record{failures: int(past.Failures)}
		}
	}
	for task := range indexes.All() {
		if !succeeded.Has(task) && !m.failed.Has(task) {
			m.waiting = append(m.waiting, task)
		}
	}
}

// giveUp records that a task has failed for good.
func (m *master) giveUp(task int, how string, container events.ContainerID) {
	m.failed.Add(task)
	delete(m.records, task)
	if m.firstFailure == "" {
		m.firstFailure, m.failedContainer = how, container
	}
	if !m.job.KeepGoing {
		m.failure = cmp.Or(m.failure, how)
	}
}

// outcome is why the job has failed, or "".
func (m *master) outcome() string {
	if m.failure != "" || m.firstFailure == "" {
		return m.failure
	}
	return describeFailed(&m.failed, m.tasks) + "; " + m.firstFailure
}
