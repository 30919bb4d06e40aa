package scheduler

import (
	"fmt"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// limit is a rule that keeps an ask waiting, whatever room the nodes have.
type limit struct {
	// code is that of its Reason.
	code string
	// explain names it, with its numbers and setting. Few are ever read, so it is lazy.
	explain func() string
	outcome outcome
	// fullQueue is set if the rule is that queue's maximum, which preemption can make room under.
	fullQueue string
	// soft says that the rule is lifted when nobody else can use the room.
	soft bool
}

// refusal turns a limit, if there is one, into the error for something that cannot wait.
func (l *limit) refusal(what string) error {
	if l == nil {
		return nil
	}
	err := protocol.ErrOverLimit.Errorf("%s, but %s", what, l.explain())
	return errors.WithHint(err, "Wait for other applications to end, or use another queue.")
}

func (l *limit) reason() Reason { return newReason(l.code, l.explain()) }

func because(code, format string, args ...any) *limit {
	return &limit{code: code, explain: func() string {
		for i, arg := range args {
			if amount, ok := arg.(*events.Resource); ok {
				args[i] = amount.Describe()
			}
		}
		return fmt.Sprintf(format, args...)
	}}
}

func setting(queue, name string) string { return "yarn.scheduler.capacity." + queue + "." + name }

// fairElements has what fair-scheduler.xml calls each key of the capacity scheduler's.
var fairElements = map[string]string{
	"capacity": "weight and minResources", "maximum-capacity": "maxResources",
	"max-parallel-apps": "maxRunningApps", "maximum-am-resource-percent": "maxAMShare",
	"acl_submit_applications": "aclSubmitApps", "maximum-allocation-mb or -vcores": "maxContainerAllocation",
}

// fromFairScheduler reports whether a queue is set in fair-scheduler.xml.
func fromFairScheduler(queue *events.QueueSpec) bool {
	return queue.GetShare().GetFairShare() || queue.GetPreemptionTimeouts() != nil
}

// queueSetting names a setting as the queue's own file does.
func queueSetting(queue *events.QueueSpec, name string) string {
	if element, ok := fairElements[name]; ok && fromFairScheduler(queue) {
		return element + " of " + queue.Path + " in fair-scheduler.xml"
	}
	return setting(queue.GetPath(), name)
}

// applicationLimit is the part of limit that holds on room that is lent too.
func (p *partition) applicationLimit(app *projections.App, ask *projections.Ask) *limit {
	if ask.AM {
		if limit := p.amLimit(app, ask.Resource); limit != nil {
			return limit
		}
	}
	if int64(app.Containers)+ask.Batch() > MaxContainersPerApp {
		return because("APP_CONTAINERS",
			"the application has %d containers, and the limit is %d", app.Containers, MaxContainersPerApp)
	}
	return nil
}

// limit returns the first rule that binds, or nil.
func (p *partition) limit(app *projections.App, ask *projections.Ask) *limit {
	if limit := p.applicationLimit(app, ask); limit != nil {
		return limit
	}
	size := times(ask.Resource, ask.Batch())
	// A user may always have one ApplicationMaster and one task, or a limit below their size would never let them finish.
	mine := p.userUsage(app)
	first := ask.AM && mine.AMs == 0 || !ask.AM && mine.Containers == mine.AMs
	if limit := p.userLimit(mine, size, ask.AM); limit != nil && (!first || ask.Batch() > 1) {
		return limit
	}
	if limit := p.queueMaximum(app.Queue, size); limit != nil || first || p.ignoreUserShare {
		return limit
	}
	return p.userShare(mine, size, ask.AM)
}

func (p *partition) queueMaximum(leaf string, size *events.Resource) *limit {
	for queue := range projections.Lineage(leaf) {
		if b, used := p.bounds(queue), p.usage(queue).Used; b.capped && !size.FitsIn(b.maximum.Minus(used)) {
			limit := because("QUEUE_MAXIMUM",
				"queue %s holds %s, and its maximum is %s (%s)",
				projections.QueueName(queue), used, b.maximum, p.shareSetting(queue, "maximum-capacity"))
			limit.fullQueue = queue
			return limit
		}
	}
	return nil
}

// userLimit is for a user who holds this much of a queue, and wants more.
func (p *partition) userLimit(mine *projections.Usage, size *events.Resource, am bool) *limit {
	maximum := p.userMaximum(mine.Queue, mine.User)
	if maximum == nil {
		return nil
	}
	fraction, _ := p.amFraction(mine.Queue)
	withinAMShare := !am || mine.AMUsed.Plus(size).ShareOf(maximum) <= fraction
	if withinAMShare && size.FitsIn(maximum.Minus(mine.Used)) {
		return nil
	}
	return because("USER_LIMIT",
		"%s holds %s in queue %s, and one user may hold %s, of which %.4g%% for ApplicationMasters (%s)",
		mine.User, mine.Used, projections.QueueName(mine.Queue), maximum, 100*fraction,
		setting(mine.Queue, "user-limit-factor"))
}

// userShare holds back a user who has their part of a queue while others wait.
func (p *partition) userShare(mine *projections.Usage, size *events.Resource, am bool) *limit {
	queue := p.s.Queue(mine.Queue)
	if queue.MinUserFraction >= 1 && len(queue.UserWeights) == 0 {
		return nil
	}
	// Those who ask divide what the others leave of the guarantee, or all that they hold if that is more.
	var held, ams *events.Resource
	users, weights := 0, 0.0
	for usage := range p.s.AskingUsers(p.label, mine.Queue) {
		held = held.Plus(usage.Used)
		ams = ams.Plus(usage.AMUsed)
		users++
		weights += userWeight(queue, usage.User)
	}
	whole := p.bounds(mine.Queue).nominal.guarantee().Minus(p.usage(mine.Queue).Used).Max(size).Plus(held)
	weight := userWeight(queue, mine.User)
	fraction := max(partOf(1, weight, weights), weight*queue.MinUserFraction)
	below := mine.Used.ShareOf(p.capacity) < fraction*whole.ShareOf(p.capacity)
	if am { // The AM share is divided too, as one user can fill it with less than their part of the queue.
		below = below && mine.AMUsed.ShareOf(p.capacity) < fraction*ams.Plus(size).ShareOf(p.capacity)
	}
	if below || users == 1 {
		return nil
	}
	limit := because("USER_SHARE",
		"%s holds %s in queue %s, where %d users wait and those with less than %.3g%% go first (%s)",
		mine.User, mine.Used, projections.QueueName(mine.Queue), users, 100*fraction,
		setting(mine.Queue, "minimum-user-limit-percent"))
	limit.soft = true
	return limit
}
