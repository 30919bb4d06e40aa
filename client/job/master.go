package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Run is the job's ApplicationMaster. It returns nil once it has finished the
// application, well or badly. It writes a line to notes for each task that it runs again.
func (j Job) Run(ctx context.Context, config protocol.Config, notes io.Writer) error {
	if j.Service {
		return j.serve(ctx, config, notes)
	}
	cluster, err := client.Register(ctx, config, client.Registration{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newMaster(j, cluster, notes)
	if !cluster.Array && (j.KeepGoing || j.waits) {
		// It has ignored that part of the submission.
		m.fail(errors.New("the cluster's leader runs a release that can neither keep a job going nor make it wait"))
	}
	m.resume(cluster.SucceededTags, cluster.FailedTags)
	if err := m.work(ctx); errors.Is(err, client.ErrRefused) {
		m.fail(err) // Another attempt would be refused too.
	} else if err != nil {
		return err
	}
	if failure := m.outcome(); failure != "" {
		return cluster.FailTasks(ctx, failure, m.failedContainer, m.failed)
	}
	return cluster.Finish(ctx, events.FinalSucceeded, "")
}

// cluster is the part of client.Master that runs tasks.
type cluster interface {
	News() <-chan client.News
	Err() error
	Request(*events.Ask) error
	Release(...events.ContainerID)
	Start(context.Context, ...client.Start) <-chan client.Result
	SetProgress(float32)
	AddToBlacklist(...string) error
	RemoveFromBlacklist(...string) error
}

// master holds every unfinished task in exactly one of waiting, retries and runs. One goroutine owns it.
type master struct {
	job     Job
	tasks   int
	cluster cluster
	notes   io.Writer

	waiting  []int
	runs     map[events.ContainerID]*run
	refusals chan client.Result
	// records are of the unfinished tasks that have ended badly.
	records map[int]*record
	retries retries
	// asked counts the containers that have yet to be granted. returned have been given back, and still hold room.
	asked    int
	returned map[events.ContainerID]bool

	// failed are the tasks that have failed for good, and firstFailure says how the first did.
	failed       events.Indexes
	firstFailure string
	// failedContainer is that task's, if it ran and exited badly.
	failedContainer events.ContainerID
	// failure is why the job ends before all its tasks have, if it does.
	failure string
	// notedOutputs is set once the user has been told that a task did not leave the outputs that they named.
	notedOutputs bool
}

func newMaster(j Job, cluster cluster, notes io.Writer) *master {
	return &master{
		job: j, tasks: j.Count(), cluster: cluster, notes: notes,
		runs: map[events.ContainerID]*run{}, refusals: make(chan client.Result),
		records: map[int]*record{}, returned: map[events.ContainerID]bool{},
	}
}

// run is one task in one container.
type run struct {
	task  int
	grant *protocol.Grant
	// refusal is why the node did not start it.
	refusal error
}

func (m *master) unfinished() int { return len(m.waiting) + len(m.retries.queue) + len(m.runs) }

func (m *master) work(ctx context.Context) error {
	m.request()
	for m.unfinished() > 0 && m.failure == "" {
		m.cluster.SetProgress(1 - float32(m.unfinished())/float32(m.tasks))
		select {
		case news, open := <-m.cluster.News():
			if !open {
				return m.cluster.Err()
			}
			m.handle(ctx, news)
		case result := <-m.refusals:
			m.refused(result)
		case <-m.retries.expired():
			m.retries.queue[0].avoid = nil
			m.updateBlacklist()
		case <-ctx.Done():
			return errors.WithStack(ctx.Err())
		}
	}
	return nil
}

// request asks for a container for each task that lacks one, as far as the job may hold them. It asks for
// a gang's lost tasks as a gang too, so that two gangs never each get a part of what they lack.
func (m *master) request() {
	wanted := len(m.waiting) + len(m.retries.queue)
	if m.job.MaxParallel > 0 {
		wanted = min(wanted, m.job.MaxParallel-len(m.runs)-len(m.returned))
	}
	if wanted <= m.asked || m.failure != "" {
		return
	}
	ask := &events.Ask{Count: int64(wanted - m.asked), Resource: m.job.Resource, Gang: m.job.Gang}
	m.asked = wanted
	if err := m.cluster.Request(ask); err != nil {
		m.fail(err)
	}
}

func (m *master) fail(err error) {
	m.failure = withHints(err)
}

func (m *master) handle(ctx context.Context, news client.News) {
	var starts []client.Start
	m.asked -= len(news.Granted)
	for _, grant := range news.Granted {
		task, found := m.takeTask(grant.Node)
		if !found {
			m.cluster.Release(grant.Container) // It is on a node that all the tasks avoid.
			m.returned[grant.Container] = true
			continue
		}
		m.runs[grant.Container] = &run{task: task, grant: grant}
		starts = append(starts, client.Start{Grant: grant, Launch: m.job.launch(task), Tag: strconv.Itoa(task)})
	}
	for _, end := range news.Completed {
		m.completed(end, news.ClusterNodes)
	}
	m.updateBlacklist()
	m.request()
	if len(starts) > 0 && m.failure == "" {
		go forwardRefusals(ctx, m.cluster, m.cluster.Start(ctx, starts...), m.refusals)
	}
}

// takeTask picks the task for a container on this node.
func (m *master) takeTask(node events.NodeID) (task int, found bool) {
	task, found = m.retries.take(node)
	switch {
	case found:
		return task, true
	case len(m.waiting) > 0:
		task, m.waiting = m.waiting[0], m.waiting[1:]
		return task, true
	case m.job.Gang: // It is granted whole, so no part can be given back for another.
		return m.retries.take("")
	}
	return 0, false
}

func (m *master) updateBlacklist() {
	if err := m.retries.blacklist(m.cluster); err != nil {
		m.fail(err)
	}
}

func forwardRefusals(ctx context.Context, from cluster, results <-chan client.Result, to chan<- client.Result) {
	for result := range results {
		if result.Err == nil || errors.Is(result.Err, client.ErrCompleted) || from.Err() != nil {
			continue
		}
		select {
		case to <- result:
		case <-ctx.Done():
		}
	}
}

// refused leaves the verdict to the container's completion, since an earlier
// try of the same start may have been accepted with its answer lost.
func (m *master) refused(result client.Result) {
	if run, ok := m.runs[result.Container]; ok {
		run.refusal = result.Err
		m.cluster.Release(result.Container)
	}
}

// completed queues the container's task again, unless that has succeeded or has no retry left.
func (m *master) completed(end *protocol.Completion, clusterNodes int) {
	delete(m.returned, end.Container)
	run, ok := m.runs[end.Container]
	if !ok {
		return
	}
	delete(m.runs, end.Container)
	if end.ExitStatus == 0 && end.Diagnostics != "" && len(m.job.Outputs) > 0 && !m.notedOutputs {
		m.notedOutputs = true
		fmt.Fprintf(m.notes, "task %d: %s `bobbin app fetch` lists all such tasks.\n", run.task, end.Diagnostics)
	}
	if end.ExitStatus == 0 || m.failure != "" {
		delete(m.records, run.task)
		return
	}
	past := cmp.Or(m.records[run.task], &record{})
	m.records[run.task] = past
	next := "running it again"
	if past.add(run, end) {
		if past.failures > m.job.Retries {
			m.failedForGood(run, end)
			return
		}
		next = fmt.Sprintf("retry %d of %d", past.failures, m.job.Retries)
	}
	fmt.Fprintf(m.notes, "%s (%s)\n", run.describe(end), next)
	if avoid := past.nodesToAvoid(clusterNodes); len(avoid) > 0 {
		m.retries.queue = append(m.retries.queue, retry{run.task, avoid, time.Now().Add(m.nodeWait(avoid))})
	} else {
		m.waiting = append(m.waiting, run.task)
	}
}

func (m *master) failedForGood(run *run, end *protocol.Completion) {
	container := end.Container
	if run.refusal != nil || events.Blameless(end.ExitStatus) {
		container = ""
	}
	m.giveUp(run.task, run.describe(end), container)
	if m.job.KeepGoing {
		fmt.Fprintf(m.notes, "%s (no retry left)\n", run.describe(end))
	}
}

// nodeWait is how long a task waits for a node other than these.
func (m *master) nodeWait(avoid []events.NodeID) time.Duration {
	for _, other := range m.runs {
		if !m.job.Gang && !slices.Contains(avoid, other.grant.Node) {
			return longNodeWait
		}
	}
	return shortNodeWait
}
