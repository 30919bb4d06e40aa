package settings

import "github.com/bobbin-rm/bobbin/internal/textfile"

// What follows a parent's path in the keys that create queues.
const (
	legacyCreation   = "auto-create-child-queue."
	flexibleCreation = "auto-queue-creation-v2."

	legacyTemplate = "leaf-queue-template."
	commonTemplate = flexibleCreation + "template."
	leafTemplate   = flexibleCreation + "leaf-template."
	parentTemplate = flexibleCreation + "parent-template."
)

// maxCreatedDepth is the most levels that any tree of queues has.
const maxCreatedDepth = 16

// The rules that pick an application's queue.
var (
	MappingRuleFormat = define(CapacityPrefix+"mapping-rule-format", "legacy", oneOf("legacy", "json"),
		"legacy reads queue-mappings and the app-name rules, and json the JSON mapping rules.")
	MappingRuleJSON = define(CapacityPrefix+"mapping-rule-json", "", text,
		"The JSON mapping rules.")
	MappingRuleJSONFile = namesFile(define(CapacityPrefix+"mapping-rule-json-file", "", text,
		"A file of them, which is read unless mapping-rule-json is set. A relative path starts from --conf."),
		"mapping-rules.json", textfile.Read)
	AppNameMappings = define("yarn.scheduler.queue-placement-rules.app-name", "", list,
		"Rules such as nightly:etl or %application:%application, by an application's name. They follow queue-mappings.")
)

// Queues that are created on demand.
var (
	QueueCreatesLegacy = defineForQueue(legacyCreation+"enabled", "false", boolean,
		"Leaves are created beneath it on demand, from its leaf-queue-template. It may list no queues.")
	QueueMaxLegacyQueues = defineForQueue(legacyCreation+"max-queues", "1000", atLeast(0),
		"The most such leaves. At the limit, a new one replaces the one that has been idle longest.")
	QueueFailsOnExceeding = defineForQueue(legacyCreation+"fail-on-exceeding-parent-capacity", "false", boolean,
		"No leaf is created while its guarantee is all taken.")
	_ = defineForQueue(legacyTemplate+"NAME", "", text, "A queue's setting, such as capacity, for those leaves.")

	QueueCreatesFlexible = defineForQueue(flexibleCreation+"enabled", "false", boolean,
		"Leaves and parents are created beneath it on demand, beside the queues that it lists.")
	QueueMaxFlexibleQueues = defineForQueue(flexibleCreation+"max-queues", "1000", atLeast(0),
		"None is created while it has this many children.")
	DefaultCreatedDepth = define(CapacityPrefix+flexibleCreation+"maximum-queue-depth", "2", integer(0, maxCreatedDepth),
		"How many levels may be created beneath a declared queue.")
	QueueCreatedDepth = defineForQueue(flexibleCreation+"maximum-queue-depth", "2", integer(0, maxCreatedDepth),
		"Overrides the cluster's.")
	QueueExpiry = define(CapacityPrefix+flexibleCreation+"queue-expiration-time", "300", seconds(1),
		"The seconds for which a created queue is kept while it is idle.")
	QueueAutoRemoval = defineForQueue(flexibleCreation+"queue-auto-removal.enable", "true", boolean,
		"Whether a created queue is deleted after that. Set it in a template.")
	_ = defineForQueue(commonTemplate+"NAME", "", text,
		"A queue's setting, such as capacity, for those created directly beneath it. The path may end in *, or *.*.")
	_ = defineForQueue(leafTemplate+"NAME", "", text, "The same for leaves only. It overrides the template.")
	_ = defineForQueue(parentTemplate+"NAME", "", text, "The same for parents only.")
)
