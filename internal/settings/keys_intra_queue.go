package settings

const intraQueuePrefix = preemptionPrefix + "intra-queue-preemption."

// PriorityFirst is the order of preemption in which an application's priority counts for more than its user's limit.
const PriorityFirst = "priority_first"

// How the applications of one of the capacity scheduler's queues preempt each other.
var (
	IntraQueuePreemption = define(intraQueuePrefix+"enabled", "false", boolean,
		"Whether tasks are preempted for other applications and users of their own queue.")
	IntraQueueOrder = define(intraQueuePrefix+"preemption-order-policy", "userlimit_first",
		oneOf("userlimit_first", PriorityFirst),
		"With priority_first, an application with a higher priority may take a user below their share of the queue.")
	IntraQueueThreshold = define(intraQueuePrefix+"minimum-threshold", "0.5", decimal(0, maxInt32),
		"Nothing is preempted within a queue that holds less than this fraction of its guarantee.")
	IntraQueueLimit = define(intraQueuePrefix+"max-allowable-limit", "0.2", decimal(0, maxInt32),
		"About this fraction of a queue's guarantee has notice of such a preemption at once.")
	QueueIntraQueueDisabled = defineForQueue("intra-queue-preemption.disable_preemption", "false", boolean,
		"Its applications do not preempt each other. Inherited.")
)
