package settings

import "strings"

const linuxExecutorPrefix = "yarn.nodemanager.linux-container-executor."

var (
	cpuIsCapped = condition{"YARN would limit CPU with cgroups, or detect the vcores", func(v *Values, _ string) bool {
		detects := v.says(DetectHardware.Name, "true") && NodeVCores.Get(v) == Unset
		cgroups := v.says("yarn.nodemanager.resource.cpu.enabled", "true") ||
			v.says(linuxExecutorPrefix+"resources-handler.class", "CgroupsLCEResourcesHandler")
		return detects || cgroups && ExecutorClass.Get(v) == ExecutorLinux
	}}
	memoryIsChecked = condition{"`" + MemoryCheck.Name + "` is true", func(v *Values, _ string) bool {
		return MemoryCheck.Get(v)
	}}
	onlyCgroupsHoldMemory = condition{"it is enforced, and `" + MemoryCheck.Name + "` is false",
		func(v *Values, _ string) bool {
			return !MemoryCheck.Get(v) && !v.says("yarn.nodemanager.resource.memory.enforced", "false")
		}}
	allRunAsOne = condition{"the Linux executor limits users, without Kerberos", func(v *Values, _ string) bool {
		limits := !v.says(linuxExecutorPrefix+"nonsecure-mode.limit-users", "false")
		return limits && ExecutorClass.Get(v) == ExecutorLinux && !Kerberos.Get(v)
	}}
	logsAreAggregated = condition{"logs are aggregated", func(v *Values, _ string) bool {
		return LogAggregation.Get(v)
	}}
	findsGPUs = condition{"the GPU plugin is on", func(v *Values, _ string) bool {
		return FindGPUs.Get(v)
	}}
	logsGoElsewhere = condition{"logs are aggregated in that format, to another directory", writesLogsElsewhere}
)

// writesLogsElsewhere is for the directory of one format. YARN writes only the first that is listed.
func writesLogsElsewhere(v *Values, key string) bool {
	written := append(split(v.trimmed("yarn.log-aggregation.file-formats")), "TFile")[0]
	isWritten := key == "yarn.log-aggregation."+written+".remote-app-log-dir"
	differs := strings.TrimSuffix(v.trimmed(key), "/") != strings.TrimSuffix(RemoteLogDir.Get(v), "/")
	return LogAggregation.Get(v) && isWritten && differs
}

// nodeManagerErrors would have containers run otherwise than the files say.
var nodeManagerErrors = []row{
	{keys: "yarn.nodemanager.node-labels.provider", accepts: is("config"),
		why:    "a node runs nothing to find its label",
		advice: "Set " + NodeLabel.Name + ", or use `bobbin node label`."},
	{keys: "yarn.nodemanager.node-attributes.provider",
		why: "nodes have no attributes", advice: "Use a label or a named resource."},
	{keys: "yarn.nodemanager.pluggable-device-framework.enabled", accepts: is("false"),
		why: noJava, advice: "Count the devices in yarn.nodemanager.resource-type.NAME."},
	{keys: "yarn.nodemanager.resource-plugins.fail-fast", accepts: is("true"), when: findsGPUs,
		why:    "a node that cannot find its GPUs does not start",
		advice: "Leave " + FindGPUs.Name + " empty on the nodes that have none."},
	{keys: "yarn.nodemanager.csi-driver.names",
		why: "Bobbin mounts no volumes", advice: "Mount them on the host."},
	{keys: "yarn.nodemanager.amrmproxy.enabled yarn.nodemanager.distributed-scheduling.enabled", accepts: is("false"),
		why: "ApplicationMasters ask the ResourceManager itself"},
	{keys: "yarn.nodemanager.aux-services.manifest.enabled", accepts: is("false"),
		why: "Bobbin reads no manifest of auxiliary services", advice: "List them in yarn.nodemanager.aux-services."},
	{keys: `yarn.nodemanager.container-state-transition-listener.classes yarn.nodemanager.containers-launcher.class
		yarn.nodemanager.resource-calculator.class yarn.nodemanager.container-monitor.resource-calculator.class
		yarn.nodemanager.container-monitor.process-tree.class ` + linuxExecutorPrefix + `resources-handler.class`,
		accepts: hadoopClasses, why: noJava},
	{keys: linuxExecutorPrefix + "nonsecure-mode.local-user", accepts: is("nobody"), when: allRunAsOne,
		why:    "the Linux executor runs each container as its application's user",
		advice: "To run them all as one account, start the agent as that account, with the default executor."},
	{keys: linuxExecutorPrefix + "nonsecure-mode.limit-users", accepts: is("false"), when: allRunAsOne,
		why:    "the Linux executor runs each container as its application's user, who needs an account on the node",
		advice: "To run them all as one account, start the agent as that account, with the default executor."},
	{keys: "yarn.nodemanager.force.path",
		why:    "Bobbin adds nothing to a container's PATH",
		advice: "Add PATH=DIR:$PATH to " + AdminEnv.Name + "."},
	{keys: "yarn.nodemanager.resource.percentage-physical-cpu-limit", accepts: is("100"), when: cpuIsCapped,
		why:    "containers may use all the CPU that the agent's cgroup has",
		advice: "Set CPUQuota= for the service that holds them."},
	{keys: "yarn.nodemanager.resource.memory.enabled", accepts: is("false"), when: onlyCgroupsHoldMemory,
		why:    "no container would be held to its memory",
		advice: "Set " + MemoryCheck.Name + " to true, which uses cgroups where it can."},
	{keys: "yarn.nodemanager.container-monitor.enabled", accepts: is("true"), when: memoryIsChecked,
		why: "containers are always measured", advice: "So that none is killed, set " + MemoryCheck.Name + " to false."},
	{keys: "yarn.nodemanager.elastic-memory-control.enabled", accepts: is("false"),
		why:    "a container is held to its own memory, however much the node has free",
		advice: "Ask for larger containers, or set " + MemoryCheck.Name + " to false."},
	{keys: `yarn.nodemanager.resource.disk.enabled yarn.nodemanager.resource.network.enabled
		yarn.nodemanager.network-tagging-handler.enabled`, accepts: is("false"),
		why: "Bobbin does not share out or tag containers' disk and network traffic"},
	{keys: "yarn.nodemanager.numa-awareness.enabled", accepts: is("false"),
		why: "Bobbin does not bind containers to NUMA nodes"},
	{keys: "yarn.nodemanager.container-log-monitor.enable", accepts: is("false"),
		why:    "no container is killed for the size of its logs",
		advice: "bobbin.logs.application-quota-mb bounds what is uploaded."},
	{keys: "yarn.nodemanager.default-container-executor.log-dirs.permissions", accepts: is("710"),
		why: "a container's log directory has a fixed mode", advice: "Read the logs with `bobbin logs`."},
	{keys: "yarn.nodemanager.log.trigger.delete.by-size.enabled", accepts: is("false"),
		why: "logs are deleted by their age alone", advice: "Lower " + LocalLogRetention.Name + "."},
	{keys: "yarn.nodemanager.log-aggregation.policy.class", when: logsAreAggregated,
		accepts: is("AllContainerLogAggregationPolicy"),
		why:     "the logs of every container are uploaded",
		advice:  "Bound them with bobbin.logs.application-quota-mb."},
	{keys: "yarn.log-aggregation.NAME.remote-app-log-dir", when: logsGoElsewhere,
		why: "there is one remote log directory", advice: "Name it in " + RemoteLogDir.Name + "."},
}

var harmlessForNodeManager = []row{
	{keys: `yarn.nodemanager.address yarn.nodemanager.hostname yarn.nodemanager.localizer.address
		yarn.nodemanager.webapp.https.address`,
		why: "a node's ID comes from `bobbin cluster join`, and the cluster tells clients where it is"},
	{keys: `yarn.nodemanager.container-manager.thread-count yarn.nodemanager.delete.thread-count
		yarn.nodemanager.localizer.client.thread-count yarn.nodemanager.logaggregation.threadpool-size-max
		yarn.nodemanager.log.deletion-threads-count yarn.nodemanager.container-localizer.*
		yarn.nodemanager.dispatcher.metric.enable`,
		why: "it tunes the threads or the JVMs of YARN's own NodeManager"},
	{keys: `yarn.nodemanager.container-executor.exit-code-file.timeout-ms yarn.nodemanager.process-kill-wait.ms
		yarn.nodemanager.local-cache.max-files-per-directory yarn.nodemanager.disk-validator
		yarn.nodemanager.container-retry-minimum-interval-ms`,
		why: "it tunes how YARN watches its processes and directories, which Bobbin does in its own way"},
	{keys: `yarn.nodemanager.container-metrics.* yarn.nodemanager.resource-monitor.interval-ms
		yarn.nodemanager.container-monitor.procfs-tree.smaps-based-rss.enabled`,
		why: "containers are measured by their cgroups or processes, every " + MonitorInterval.Name},
	{keys: "yarn.nodemanager.health-checker.run-before-startup",
		why: "a node always runs its health scripts before it registers"},
	{keys: `yarn.nodemanager.resource.cpu.enabled yarn.nodemanager.resource.memory.enforced
		yarn.nodemanager.resource.memory.cgroups.* ` + linuxExecutorPrefix + `cgroups.*`,
		why: "the agent makes cgroups beneath its own, as " + Cgroups.Name + " says"},
	{keys: linuxExecutorPrefix + "*",
		why: "the agent itself starts containers, each as its application's user"},
	{keys: "yarn.nodemanager.runtime.linux.*",
		why: "a container names its own image, and runs in it as its owner, without privileges, on the host's network"},
	{keys: "yarn.nodemanager.resource-plugins.gpu.docker-plugin*",
		why: "images run without Docker, and get no GPU devices"},
	{keys: "yarn.nodemanager.resource-plugins.fpga.*",
		why: "it is for the FPGA plugin, which is an error in " + FindGPUs.Name},
	{keys: "yarn.nodemanager.windows-*",
		why: "it is for Windows"},
	{keys: "yarn.nodemanager.aux-services.*",
		why: "the shuffles are built in, and Bobbin loads no Java classes"},
	{keys: `yarn.nodemanager.node-labels.provider.* yarn.nodemanager.node-labels.resync-interval-ms
		yarn.nodemanager.node-attributes.* yarn.nodemanager.pluggable-device-framework.*
		yarn.nodemanager.csi-driver* yarn.nodemanager.numa-awareness.* yarn.nodemanager.elastic-memory-control.*
		yarn.nodemanager.resource.network.* yarn.nodemanager.network-tagging.* yarn.nodemanager.container-log-monitor.*
		yarn.nodemanager.log.delete.threshold yarn.nodemanager.log-aggregation.policy.parameters`,
		why: tunesWhatIsOff},
	{keys: `yarn.nodemanager.log-aggregation.roll-monitoring-interval-seconds*
		yarn.nodemanager.log-aggregation.num-log-files-per-app yarn.log-aggregation-status.time-out.ms`,
		why: "logs are always uploaded while their container runs"},
	{keys: `yarn.log-aggregation.file-formats yarn.log-aggregation.file-controller.*
		yarn.log-aggregation.NAME.remote-app-log-dir-suffix yarn.nodemanager.log-aggregation.compression-type
		yarn.nodemanager.remote-app-log-dir-include-older`,
		why: "archives are TFiles with gz, and `bobbin hadoop-env` tells `yarn logs` where they are"},
	{keys: "yarn.nodemanager.remote-app-log-dir.groupname",
		why: "it lets YARN's history server read the archives, and the leader reads them as their owners"},
	{keys: `yarn.nodemanager.log-container-debug-info* yarn.nodemanager.container.stderr.*
		yarn.log-aggregation.debug.filesize yarn.nodemanager.log-aggregation.debug-enabled`,
		why: "it only adds to YARN's own diagnostics"},
}
