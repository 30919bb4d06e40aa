package replay

import (
	"slices"

	"github.com/bobbin-rm/bobbin/events"
)

// job is an application's demand, free of the times at which the scheduler happened to meet it.
type job struct {
	id   events.AppID
	user string
	spec *events.AppSubmitted
	// steps have been recorded, and not yet taken in the simulation. Once that is over with the job, none are kept.
	steps []*step
	over  bool
	// Its ApplicationMaster takes startupMs from its grant to its first ask, and exitMs from the finish to its end.
	startupMs, exitMs int64
	exitTurn          turn
	// stops is how long its containers take to end once they are told to.
	stops mean
	// masterPreemptions are those of its ApplicationMasters that the simulation has yet to repeat.
	masterPreemptions []*preemption
	// reasks is how long it takes to ask again for a task that was preempted.
	reasks mean
}

// step is something that an ApplicationMaster does. It comes delayMs after the last of three things:
// the ApplicationMaster's start, the step before, and the moment at which so many tasks have ended.
type step struct {
	ends, delayMs int64
	turn          turn

	requests  []*request
	withdrawn []span
	// blacklisted and unblacklisted are hosts, nodes or racks.
	blacklisted, unblacklisted []string
	// The attempt fails by its own fault, or finishes the application.
	crash, finish bool
	// succeeded is for the applications that wait for it.
	succeeded bool
}

// ask is one of an ApplicationMaster's asks, for as long as it was open. Its waiting tasks are the simulation's.
type ask struct {
	id      int64
	shape   *events.Ask
	waiting spans
}

// request is the tasks by which one call raised an ask. It can be for billions, so a task is made at its first grant.
type request struct {
	ask            *ask
	shape          *events.Ask
	count, askedMs int64
	tasks          []*task
	// History granted those before granted. Those from kept on were withdrawn, after they had been wanted for wantedMs.
	granted, kept, wantedMs int64
}

func (r *request) task(index int64) *task {
	for int64(len(r.tasks)) <= index {
		r.tasks = append(r.tasks, &task{request: r, index: int64(len(r.tasks))})
	}
	return r.tasks[index]
}

// task is work for one container, however often it has to be run.
type task struct {
	request *request
	index   int64

	// These are the sum and the longest of the recorded runs that were cut short.
	cutMs, longestCutMs int64
	// preemptions are those of history that the simulation has yet to repeat.
	preemptions []*preemption
	// lengthMs is known once it has ended in history.
	lengthMs int64
	ended    bool
	endTurn  turn
	// resumes says that a new run carries on where the last was cut short.
	resumes bool

	// In the simulation it has had doneMs in earlier runs, and run is set while it has a container.
	doneMs int64
	run    *run
}

func (t *task) span() span { return span{t.request, t.index, t.index + 1} }

func (t *task) withdrawn() bool { return t.index >= t.request.kept }

// cut records a run that was lost to preemption, or with its node or attempt.
func (t *task) cut(ranMs int64) {
	t.cutMs += ranMs
	t.longestCutMs = max(t.longestCutMs, ranMs)
}

// end records the last run. One that was shorter than an unfinished run cannot have started from the beginning.
func (t *task) end(ranMs int64) {
	t.ended = true
	t.lengthMs = ranMs
	t.resumes = ranMs < t.longestCutMs
	if t.resumes {
		t.lengthMs += t.cutMs
	}
}

// runMs is how long its next run takes, if history has told that yet.
func (t *task) runMs() (ms int64, known bool) {
	switch {
	case t.withdrawn():
		return t.request.wantedMs, true
	case t.resumes:
		return max(t.lengthMs-t.doneMs, 0), true
	}
	return t.lengthMs, t.ended
}

// span is the tasks of a request from one index up to another.
type span struct {
	request  *request
	from, to int64
}

// spans is a line of tasks that wait.
type spans struct {
	list  []span
	count int64
}

func (s *spans) push(more ...span) {
	for _, next := range more {
		s.list = append(s.list, next)
		s.count += next.to - next.from
	}
}

// takeFirst removes up to n tasks from the front.
func (s *spans) takeFirst(n int64) (taken []span) {
	for n > 0 && len(s.list) > 0 {
		first := &s.list[0]
		size := min(n, first.to-first.from)
		taken = append(taken, span{first.request, first.from, first.from + size})
		first.from += size
		n -= size
		s.count -= size
		if first.from == first.to {
			s.list = dropFirst(s.list)
		}
	}
	return taken
}

// takeLast removes up to n tasks from the back.
func (s *spans) takeLast(n int64) (taken []span) {
	for n > 0 && len(s.list) > 0 {
		last := &s.list[len(s.list)-1]
		size := min(n, last.to-last.from)
		taken = append(taken, span{last.request, last.to - size, last.to})
		last.to -= size
		n -= size
		s.count -= size
		if last.from == last.to {
			s.list = slices.Delete(s.list, len(s.list)-1, len(s.list))
		}
	}
	return taken
}

// next removes the first task. There must be one.
func (s *spans) next() *task {
	first := s.takeFirst(1)[0]
	return first.request.task(first.from)
}

// dropFrom removes a request's tasks from an index on.
func (s *spans) dropFrom(r *request, index int64) {
	old := s.list
	*s = spans{list: old[:0]}
	for _, kept := range old {
		if kept.request == r {
			kept.to = min(kept.to, index)
		}
		if kept.from < kept.to {
			s.push(kept)
		}
	}
}

// dropFirst lets go of what the first element refers to, which a slice's array would otherwise keep.
func dropFirst[T any](list []T) []T {
	clear(list[:1])
	return list[1:]
}

// askName is how an attempt names an ask.
type askName struct {
	priority  int32
	requestID int64
}

type mean struct{ sum, count int64 }

func (m *mean) add(value int64) {
	m.sum += value
	m.count++
}

func (m mean) or(fallback int64) int64 {
	if m.count == 0 {
		return fallback
	}
	return m.sum / m.count
}
