package settings

import (
	"slices"
	"strings"
)

const (
	preemptionPrefix   = "yarn.resourcemanager.monitor.capacity.preemption."
	preemptsByPriority = CapacityPrefix + "ordering-policy.priority-utilization.underutilized-preemption.enabled"
)

var (
	// whilePreempting goes by YARN's default, with which it would not have read the key.
	whilePreempting = condition{"`" + Preemption.Name + "` is set to true", func(v *Values, _ string) bool {
		return v.says(Preemption.Name, "true")
	}}
	underFairScheduler = condition{"the scheduler is the fair one", func(v *Values, _ string) bool {
		return v.UsesFairScheduler()
	}}
	inFairLeaf     = condition{"the queue is a leaf in fair order", isOfFairLeaf}
	labelsAreGiven = condition{"a node or the ApplicationMasters are given a label", func(v *Values, _ string) bool {
		return NodeLabel.Get(v) != "" || DefaultMasterLabel(v).Get(v) != ""
	}}

	preemptionAlone = accepted{
		"`ProportionalCapacityPreemptionPolicy`, with any of the two policies for created queues", func(text string) bool {
			preempts := is("ProportionalCapacityPreemptionPolicy")
			known := is("ProportionalCapacityPreemptionPolicy", "QueueManagementDynamicEditPolicy",
				"AutoCreatedQueueDeletionPolicy")
			return each(known).has(text) && slices.ContainsFunc(split(text), preempts.has)
		}}
)

// isOfFairLeaf is true of any template, whose order may come from another.
func isOfFairLeaf(v *Values, key string) bool {
	queue, _, _ := strings.Cut(key, ".ordering-policy.")
	isLeaf := v.trimmed(queue+".queues") == "" && queue != CapacityPrefix+rootQueue
	return strings.HasSuffix(queue, "template") || isLeaf && v.says(queue+".ordering-policy", "fair")
}

// schedulerErrors would have work run elsewhere, or under other limits, than the files say.
var schedulerErrors = []row{
	{keys: "yarn.scheduler.configuration.store.class", accepts: is("file", "memory"),
		why:    "Bobbin cannot read that store, whose queues may differ from the file's",
		advice: "Save YARN's /ws/v1/cluster/scheduler-conf as capacity-scheduler.xml."},
	{keys: "yarn.scheduler.queue-placement-rules",
		accepts: each(is("user-group", "app-name",
			"CSMappingPlacementRule", "UserGroupMappingPlacementRule", "AppNameMappingPlacementRule")),
		why: "Bobbin loads no placement classes", advice: "Write them as JSON mapping rules."},
	{keys: "yarn.resourcemanager.application-tag-based-placement.enable", accepts: is("false"),
		why:    "an application is placed as the user who submits it, whatever its userid tag says",
		advice: "Have the service submit as a proxy user, or name the queue."},
	{keys: "yarn.resourcemanager.submission-preprocessor.enabled", accepts: is("false"),
		why: "Bobbin does not rewrite submissions", advice: "Use queue mappings and the queues' default labels."},
	{keys: "~QUEUE.auto-create-child-queue.management-policy", accepts: is("GuaranteedOrZeroCapacityOverTimePolicy"),
		why: "Bobbin has no other policy for created queues"},
	{keys: "~workflow-priority-mappings",
		why: "an application's tags do not set its priority", advice: "Have the workflows submit with a priority."},
	{keys: "~QUEUE.reservable yarn.resourcemanager.reservation-system.enable", accepts: is("false"),
		why: "capacity cannot be booked ahead", advice: "Give that work a queue with a guarantee."},
	{keys: "~QUEUE.ordering-policy.fair.enable-size-based-weight", accepts: is("false"), when: inFairLeaf,
		why: "fair order does not weigh what an application asks for"},
	{keys: "yarn.resourcemanager.scheduler.monitor.policies", accepts: preemptionAlone, when: whilePreempting,
		why:    "Bobbin's monitor always preempts, runs no other policy, and does not watch the files for changes",
		advice: "So that nothing is preempted, set " + Preemption.Name + " to false; created queues do not need it."},
	{keys: preemptionPrefix + "observe_only", accepts: is("false"), when: whilePreempting,
		why: "preemption kills containers", advice: "Set " + Preemption.Name + " to false."},
	{keys: "yarn.resource-types.NAME.increment-allocation", accepts: is("1"), when: underFairScheduler,
		why: "a container gets only as much of a named resource as it asks for"},
	{keys: FairPrefix + "sizebasedweight", accepts: is("false"), when: underFairScheduler,
		why: "a queue's applications have equal shares, whatever each asks for"},
	{keys: "yarn.resource-types.NAME.minimum-allocation", accepts: is("0"),
		why: "a container gets only as much of a named resource as it asks for"},
	{keys: "yarn.resourcemanager.resource-profiles.enabled", accepts: is("false"),
		why: "Bobbin has no resource profiles", advice: "Have applications ask for amounts."},
	{keys: "yarn.resourcemanager.opportunistic-container-allocation.enabled", accepts: is("false"),
		why: "every container is guaranteed, and counts towards its queue"},
	{keys: "yarn.node-labels.enabled", accepts: is("true"), when: labelsAreGiven,
		why:    "node labels are always on, so the label that the files give would count",
		advice: "Remove that label, or set this to true."},
	{keys: "yarn.node-labels.exclusive-enforced-partitions",
		why:    "an ask may name another label than its application's",
		advice: "Keep others off those nodes with the queues' accessible-node-labels."},
	{keys: "yarn.resourcemanager.node-labels.provider",
		why: "Bobbin cannot run a Java class that labels nodes", advice: "Use `bobbin node label`."},
}

var harmlessForScheduler = []row{
	{keys: "~QUEUE.acl_administer_jobs ~QUEUE.acl_submit_jobs ~default.minimum-user-limit-percent",
		why: "YARN does not read it either"},
	{keys: "~QUEUE.allow-zero-capacity-sum",
		why: "capacities that are all 0 are always allowed"},
	{keys: `~workflow-priority-mappings-override.enable yarn.workflow-id.tag-prefix
		yarn.resourcemanager.application-tag-based-placement.* yarn.resourcemanager.submission-preprocessor.*
		yarn.resourcemanager.resource-profiles.source-file yarn.resourcemanager.node-labels.provider.*
		yarn.scheduler.configuration.* ~queue.auto.refresh.monitoring-interval`,
		why: tunesWhatIsOff},
	{keys: `yarn.resourcemanager.reservation-system.* yarn.acl.reservation-enable ~QUEUE.reservation-*
		~QUEUE.average-capacity ~QUEUE.instantaneous-max-capacity ~QUEUE.show-reservations-as-queues
		~QUEUE.acl_administer_reservations ~QUEUE.acl_list_reservations ~QUEUE.acl_submit_reservations`,
		why: "it is for reservations, and the keys that switch those on are errors"},
	{keys: `yarn.resourcemanager.opportunistic* yarn.resourcemanager.nm-container-queuing.*
		yarn.nodemanager.opportunistic-containers-*`,
		why: "it is for opportunistic containers, and the key that switches those on is an error"},
	{keys: "yarn.resourcemanager.placement-constraints.*",
		why: "it only lets applications state constraints, and one that does gets an error that says so"},
	{keys: `~per-node-heartbeat.* ~schedule-asynchronously.* ~queue-management.monitoring-interval
		~reservations-continue-look-all-nodes ~skip-allocate-on-nodes-with-reserved-containers
		yarn.scheduler.skip.node.multiplier yarn.scheduler.fair.assignmultiple yarn.scheduler.fair.max.assign
		yarn.scheduler.fair.dynamic.max.assign
		yarn.scheduler.fair.continuous-scheduling-sleep-ms yarn.scheduler.fair.update-interval-ms
		yarn.scheduler.fair.reservable-nodes`,
		why: "it paces YARN's rounds of scheduling, and Bobbin schedules as soon as there is an ask or room"},
	{keys: `~multi-node-* ~QUEUE.multi-node-sorting.policy ~rack-locality-full-reset
		yarn.scheduler.app-placement-allocator.class yarn.scheduler.include-port-in-node-name
		yarn.resourcemanager.am-scheduling.*`,
		why: "it chooses among nodes that all may run a container, and changes no share or limit"},
	{keys: preemptionPrefix + `* ~lazy-preemption-enabled yarn.scheduler.fair.preemptionInterval
		yarn.scheduler.fair.waitTimeBeforeNextStarvationCheck`,
		why: "it tunes the steps in which YARN takes room back, and Bobbin takes what a guarantee lacks after one notice"},
	{keys: "~ordering-policy.priority-utilization.*",
		why: "it lets a queue of higher priority clear a node for one large container, and a warning says where that counts"},
	{keys: "~application.fail-fast",
		why: "a queue that has applications cannot be removed, so none is recovered without its queue"},
	{keys: "~user-metrics.enable yarn.resourcemanager.activities-manager.*",
		why: "`bobbin usage` and each application's reasons for waiting are always there"},
	{keys: `yarn.resource-types yarn.resource-types.NAME.units yarn.resource-types.NAME.type
		yarn.resource-types.NAME.tags`,
		why: "a named resource is a count, which exists once a node declares it"},
	{keys: "yarn.node-labels.configuration-type",
		why: "a label may always come from a node's settings or from `bobbin node label`"},
	{keys: "yarn.resourcemanager.auto-update.containers",
		why: "nodes always apply a container's new size"},
}
