package scheduler

import (
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// GrantPriority returns the priority that a caller gets in a queue, or refuses. With nil it is their default.
func GrantPriority(
	s *projections.State, caller protocol.Principal, queue *events.QueueSpec, wanted *int32,
) (int32, error) {
	acls := queue.PriorityAcls
	if s.Settings.AclsDisabled { // YARN then ignores their default priorities too.
		acls = nil
	}
	priority, acl := queue.DefaultPriority, highestPriorityACL(caller, acls)
	switch {
	case wanted != nil:
		priority = *wanted
	case acl != nil:
		priority = acl.DefaultPriority
	}
	priority = min(priority, s.Settings.MaxPriority)
	if len(acls) == 0 || caller.Role == protocol.RoleAdmin || acl != nil && priority <= acl.MaxPriority {
		return priority, nil
	}
	err := protocol.ErrForbidden.Errorf("permission denied: %s may not use priority %d in queue %s",
		caller.Name, priority, projections.QueueName(queue.Path))
	key := setting(queue.Path, "acl_application_max_priority")
	if acl == nil {
		return 0, errors.WithHintf(err, "Use another queue, or have your name added to %s.", key)
	}
	return 0, errors.WithHintf(err, "Ask for at most %d, which is what %s allows you.", acl.MaxPriority, key)
}

func highestPriorityACL(caller protocol.Principal, acls []*events.PriorityAcl) *events.PriorityAcl {
	for _, acl := range slices.Backward(acls) {
		if caller.InACL(acl.Acl) {
			return acl
		}
	}
	return nil
}
