package settings

import (
	"slices"
	"strings"
)

// warnOfDifferences names the settings that load, but whose effect an operator who comes from YARN would not expect.
func (v *Values) warnOfDifferences() {
	if !ACLsEnabled.Get(v) {
		v.warn(v.About(ACLsEnabled.Name, " is false, so every user may kill any application and read its logs"))
	}
	if LogAggregation.Get(v) && !LocalLogCleanup.Get(v) {
		v.warn(v.About(LocalLogCleanup.Name, " is false, so uploaded logs stay on their nodes until you delete them"))
	}
	if v.says(preemptsByPriority, "true") && v.says(Preemption.Name, "true") && v.hasQueuePriorities() {
		v.warn(v.About(preemptsByPriority, " is true, but a queue's priority never lets it preempt "+
			"one that is within its guarantee; give it a larger capacity if it waits"))
	}
}

func (v *Values) hasQueuePriorities() bool {
	return !v.UsesFairScheduler() && slices.ContainsFunc(v.Names(), func(name string) bool {
		isPriority := strings.HasPrefix(name, CapacityPrefix) && strings.HasSuffix(name, ".priority")
		return isPriority && !v.says(name, "0", "")
	})
}
