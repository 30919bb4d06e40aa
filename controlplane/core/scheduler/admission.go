package scheduler

import (
	"cmp"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Admit applies the rules of the queue that placement has put in the spec.
func (Capacity) Admit(
	s *projections.State, user protocol.Principal, request *protocol.SubmitAppRequest, spec *events.AppSubmitted,
) error {
	if err := clusterAppLimit(s).check(s, user.Name); err != nil {
		return err
	}
	queue := s.Queue(spec.Queue)
	spec.Label = cmp.Or(request.Label, queue.DefaultLabel)
	if label := masterLabel(s, request); label != spec.Label {
		spec.MasterLabel = label
	}
	priority, err := GrantPriority(s, user, queue, request.Priority)
	if err != nil {
		return err
	}
	spec.Priority = priority
	spec.LifetimeMs = cmp.Or(request.LifetimeMs, queue.DefaultLifetimeMs, queue.MaxLifetimeMs)
	if queue.MaxLifetimeMs > 0 {
		spec.LifetimeMs = min(spec.LifetimeMs, queue.MaxLifetimeMs)
	}
	err = checkEntry(s, user, &projections.App{User: user.Name, Spec: spec}, queue)
	if err != nil || !spec.Unmanaged {
		return err
	}
	// Its ApplicationMaster runs already, so it cannot wait for its turn.
	limit := cmp.Or(parallelLimit(s, "", queue.Path), userParallelLimit(s, user.Name))
	return limit.refusal("an unmanaged application starts at once")
}

// checkEntry is for an application that enters a queue, from another or from nowhere.
func checkEntry(s *projections.State, caller protocol.Principal, app *projections.App, leaf *events.QueueSpec) error {
	if !access.MaySubmit(s, caller, leaf.Path) {
		err := protocol.ErrForbidden.Errorf("permission denied: %s may not submit to queue %s",
			caller.Name, projections.QueueName(leaf.Path))
		return errors.WithHintf(err, "Its ACL is %s.", queueSetting(leaf, "acl_submit_applications"))
	}
	for path := range projections.Lineage(leaf.Path) {
		queue, name := s.Queue(path), projections.QueueName(path)
		if queue.Stopped {
			return errors.WithHintf(protocol.ErrForbidden.Errorf("queue %s is STOPPED, and takes no applications", name),
				"Use another, or set %s to RUNNING and run `bobbin admin refresh-queues`.", setting(path, "state"))
		}
		if projections.Within(app.Queue, path) {
			continue // It is counted here already.
		}
		if err := queueAppLimit(s, path).check(s, app.User); err != nil {
			return err
		}
	}
	if err := checkNewLeaf(s, leaf.Path); err != nil {
		return err
	}
	spec := app.Spec
	amErr := CheckAsk(leaf, spec.LabelOfMaster(), spec.MasterResource)
	return cmp.Or(amErr, CheckAsk(leaf, spec.Label, spec.TaskResource))
}

// CheckAsk refuses a container that a queue may never have.
func CheckAsk(queue *events.QueueSpec, label string, size *events.Resource) error {
	name := projections.QueueName(queue.Path)
	if label != "" && !slices.Contains(queue.Labels, label) && !slices.Contains(queue.Labels, "*") {
		return errors.WithHintf(protocol.ErrForbidden.Errorf("queue %s may not use the nodes labelled %s", name, label),
			"Use another queue, or add the label to %s.", setting(queue.Path, "accessible-node-labels"))
	}
	if most := queue.MaximumAllocation; !size.Within(most) {
		err := protocol.ErrOverLimit.Errorf("a container of %s is above the maximum allocation of queue %s, %s",
			size.Describe(), name, size.Max(most).Capped(most).Describe())
		return errors.WithHintf(err, "Ask for less, or raise %s.", queueSetting(queue, "maximum-allocation-mb or -vcores"))
	}
	return nil
}

// masterLabel is "" for an ApplicationMaster that runs on its application's label.
func masterLabel(s *projections.State, request *protocol.SubmitAppRequest) string {
	if request.Label != "" || request.Unmanaged {
		return request.MasterLabel
	}
	return cmp.Or(request.MasterLabel, s.Settings.DefaultMasterLabel)
}
