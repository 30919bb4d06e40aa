package job

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// serviceMaster carries out the plans of serviceTasks. One goroutine owns it.
type serviceMaster struct {
	job      Job
	cluster  *client.Master
	tasks    *serviceTasks
	refusals chan client.Result
	// asked counts the containers that it has asked for and not yet seen granted.
	asked       int
	blacklisted []events.NodeID
}

// serve is Run for a service. It ends the application only if that has no task, and may not ask for one.
func (j Job) serve(ctx context.Context, config protocol.Config, notes io.Writer) error {
	cluster, err := client.Register(ctx, config, client.Registration{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	if cluster.Service == nil {
		return cluster.Fail(ctx, "The ResourceManager does not know services. Upgrade every replica.", "")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &serviceMaster{
		job: j, cluster: cluster, refusals: make(chan client.Result),
		tasks: newServiceTasks(int(cluster.Service.Tasks), cluster.Kept, notes, time.Now()),
	}
	err = m.work(ctx)
	if errors.IsAny(err, client.ErrRefused, protocol.ErrOverLimit) && len(m.tasks.instances) == 0 {
		return cluster.Fail(ctx, withHints(err), "")
	}
	return err
}

func withHints(err error) string {
	return strings.Join(append([]string{err.Error()}, errors.GetAllHints(err)...), ". ")
}

func (m *serviceMaster) work(ctx context.Context) error {
	for {
		plan := m.tasks.plan(time.Now())
		if err := m.follow(plan); err != nil {
			return err
		}
		var due <-chan time.Time
		if !plan.next.IsZero() {
			due = time.After(time.Until(plan.next))
		}
		select {
		case news, open := <-m.cluster.News():
			if !open {
				return m.cluster.Err()
			}
			m.handle(ctx, news)
		case result := <-m.refusals:
			m.tasks.fail(result.Container, "could not start", withHints(result.Err), time.Now())
			m.cluster.Release(result.Container)
		case <-due:
		case <-ctx.Done():
			return errors.WithStack(ctx.Err())
		}
	}
}

// follow stops containers by releasing them, which takes them off the list of endpoints before their nodes hear of it.
func (m *serviceMaster) follow(plan servicePlan) error {
	m.cluster.Release(plan.release...)
	allowed := slices.DeleteFunc(m.blacklisted, func(node events.NodeID) bool { return slices.Contains(plan.avoid, node) })
	m.blacklisted = plan.avoid
	err := errors.CombineErrors(m.cluster.RemoveFromBlacklist(allowed...), m.cluster.AddToBlacklist(plan.avoid...))
	more := len(plan.waiting) - m.asked
	if err != nil || more == 0 {
		return err
	}
	m.asked += more
	return m.cluster.Request(&events.Ask{Count: int64(more), Resource: m.job.Resource})
}

func (m *serviceMaster) handle(ctx context.Context, news client.News) {
	now := time.Now()
	m.tasks.clusterNodes = news.ClusterNodes
	if news.Scaled != nil {
		m.tasks.scale(int(news.Scaled.Tasks))
	}
	for _, node := range news.UpdatedNodes {
		m.tasks.setDraining(node.Id, node.State == events.NodeStateDecommissioning)
	}
	if len(news.Granted) > 0 {
		m.start(ctx, news.Granted, now)
	}
	for _, health := range news.Health {
		m.tasks.noteHealth(health, now)
	}
	for _, end := range news.Completed {
		m.tasks.complete(end, now)
	}
}

func (m *serviceMaster) start(ctx context.Context, grants []*protocol.Grant, now time.Time) {
	m.asked = max(m.asked-len(grants), 0)
	placed, spare := m.tasks.place(grants, now)
	m.cluster.Release(spare...)
	var starts []client.Start
	for _, next := range placed {
		launch := m.job.launch(next.task)
		starts = append(starts, client.Start{Grant: next.grant, Launch: launch, Tag: strconv.Itoa(next.task)})
	}
	go forwardRefusals(ctx, m.cluster, m.cluster.Start(ctx, starts...), m.refusals)
}
