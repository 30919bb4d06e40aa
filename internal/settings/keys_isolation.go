package settings

import (
	"strings"

	"github.com/cockroachdb/errors"
)

// The values of ExecutorClass.
const (
	ExecutorDefault = "default"
	ExecutorLinux   = "linux"
)

// The values of Cgroups.
const (
	CgroupsAuto     = "auto"
	CgroupsOff      = "off"
	CgroupsRequired = "required"
)

// Settings for whom containers run as, and within what limits.
var (
	ExecutorClass = define("yarn.nodemanager.container-executor.class", "", executorClass,
		"`default`, `linux`, or YARN's class for either. Empty means `linux` for a root agent outside `bobbin dev`, "+
			"or else `default`.")
	MinUserID = define("bobbin.nodemanager.linux-executor.min-user-id", "1000", atLeast(1),
		"The Linux executor refuses accounts with a lower user ID.")
	AllowedSystemUsers = define("bobbin.nodemanager.linux-executor.allowed-system-users", "", list,
		"Accounts that the Linux executor runs in spite of a low user ID, root included.")
	Cgroups = define("bobbin.nodemanager.cgroups", CgroupsAuto, oneOf(CgroupsAuto, CgroupsOff, CgroupsRequired),
		"`auto` uses cgroups where the agent may make them, `off` never does, "+
			"and with `required` the agent does not start without them.")
	StrictCPU = define("yarn.nodemanager.linux-container-executor.cgroups.strict-resource-usage", "false", boolean,
		"Whether a container gets at most one CPU for each vcore. If false, vcores only weigh its share of a busy machine.")
	PriorityAdjustment = define("yarn.nodemanager.container-executor.os.sched.priority.adjustment", "0", integer(-39, 39),
		"How much nicer than the agent its containers are, as with `nice -n`.")
	MaxPids = define("bobbin.nodemanager.cgroups.max-pids", "10000", integer(8, 1<<22),
		"How many processes and threads a container may have at once.")
	MemoryCheck = define("yarn.nodemanager.pmem-check-enabled", "true", boolean,
		"Whether a container is held to its memory, with or without cgroups.")
	VirtualMemoryCheck = define("yarn.nodemanager.vmem-check-enabled", "false", boolean,
		"Whether a container is killed for the size of its address space.")
	VirtualMemoryRatio = define("yarn.nodemanager.vmem-pmem-ratio", "2.1", decimal(1, 1e6),
		"The address space that a container may have, as a multiple of its memory.")
	MonitorInterval = define("yarn.nodemanager.container-monitor.interval-ms", "3000", milliseconds(10),
		"How often running containers are measured.")
)

func executorClass(value string) (string, error) {
	switch strings.ToLower(strings.TrimPrefix(value, "org.apache.hadoop.yarn.server.nodemanager.")) {
	case "":
		return "", nil
	case ExecutorDefault, "defaultcontainerexecutor":
		return ExecutorDefault, nil
	case ExecutorLinux, "linuxcontainerexecutor":
		return ExecutorLinux, nil
	}
	return "", errors.New("want default, linux, or YARN's class for either")
}
