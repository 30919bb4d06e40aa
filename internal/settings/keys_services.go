package settings

// Settings of a node for the ports and grace periods that containers ask for.
var (
	TaskPorts = define("bobbin.nodemanager.port-range", "20000-32000", portRange,
		"The ports that the node gives to tasks, as for `bobbin run --port`.")
	MaxGrace = define("bobbin.nodemanager.max-grace-ms", "600000", milliseconds(0),
		"The longest that a container may ask to have between SIGTERM and SIGKILL.")
	MaxPreemptionGrace = define("bobbin.nodemanager.max-preemption-grace-ms", "30000", milliseconds(0),
		"The same for a container that is preempted, since another queue waits for its room.")
)
