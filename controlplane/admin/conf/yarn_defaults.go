package conf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
)

// yarnDefault is a key whose default in YARN is not Bobbin's.
type yarnDefault struct {
	// value is empty if none gives what YARN does.
	key, value string
	// effect compares the two. It is empty if they come to the same with these files.
	effect string
}

// differences says what the keys that a site's files leave out meant in YARN, where they mean something else here.
func differences(v *settings.Values, queues []*events.QueueSpec) []settings.Finding {
	found := []settings.Finding{}
	if len(siteFiles(v)) == 0 {
		return found
	}
	defaults := slices.Concat(clusterDefaults(v), nodeDefaults(v))
	if !slices.ContainsFunc(queues, func(q *events.QueueSpec) bool { return q.Share.GetFairShare() }) {
		defaults = append(capacityDefaults(v, queues), defaults...)
	}
	for _, d := range defaults {
		if !isSet(v, d.key) && d.effect != "" {
			finding := v.About(d.key, " is not set: %s", d.effect)
			if d.value != "" {
				finding.Hint = "Set it to " + d.value + " to keep what YARN does."
			}
			found = append(found, finding)
		}
	}
	return found
}

func isSet(v *settings.Values, key string) bool {
	text, _ := v.Lookup(key)
	// In an ACL one space names nobody.
	return strings.TrimSpace(text) != "" || text != "" && strings.Contains(key, ".acl_")
}

func clusterDefaults(v *settings.Values) []yarnDefault {
	var minimum string
	if mib := settings.MinimumAllocationMiB.Get(v); mib < 1024 {
		minimum = fmt.Sprintf("the smallest container has 1024 MiB in YARN, and %d MiB here", mib)
	}
	return []yarnDefault{
		{settings.MaxPriority.Name, "0",
			fmt.Sprintf("the highest priority is 0 in YARN, and %d here", settings.MaxPriority.Get(v))},
		{settings.NodeExpiry.Name, "600000",
			fmt.Sprintf("a silent node is lost after 600 s in YARN, and %g s here", settings.NodeExpiry.Get(v).Seconds())},
		{settings.AMExpiry.Name, "900000", fmt.Sprintf(
			"a silent ApplicationMaster fails after 900 s in YARN, and %g s here", settings.AMExpiry.Get(v).Seconds())},
		{"yarn.acl.enable", "false",
			"every user may view and kill every application in YARN, and only its owner, admins and those named here"},
		{"yarn.log-aggregation-enable", "false", "logs stay on their nodes for 3 hours in YARN, and are collected here"},
		{settings.MinimumAllocationMiB.Name, "1024", minimum},
		{"yarn.resourcemanager.address", "0.0.0.0:8032", hadoopPort(v)},
		{settings.RemoteLogDir.Name, "/tmp/logs", aggregatedLogs(v)},
	}
}

func hadoopPort(v *settings.Values) string {
	if settings.ServesHadoop(v) {
		return "Hadoop's clients reach only a replica whose ID ends one of the keys that begin with this name"
	}
	return "Hadoop's clients, such as spark-submit, connect at port 8032 in YARN, and cannot connect here"
}

func aggregatedLogs(v *settings.Values) string {
	retention, _ := settings.StreamRetention(v)
	if !isSet(v, settings.LogAggregation.Name) || !settings.LogAggregation.Get(v) {
		return ""
	}
	effect := fmt.Sprintf("logs go to /tmp/logs on fs.defaultFS in YARN, and here to a stream of %d MiB",
		settings.LogStreamMiB.Get(v))
	if retention != settings.Forever {
		effect += fmt.Sprintf(" that keeps them for %.4g hours", retention.Hours())
	}
	return effect
}

func nodeDefaults(v *settings.Values) []yarnDefault {
	detected := "a node whose size is not set offers 8 GiB and 8 vcores in YARN, and what its machine has here"
	if settings.NodeMemoryMiB.Get(v) != settings.Unset && settings.NodeVCores.Get(v) != settings.Unset {
		detected = ""
	}
	var account string
	if settings.ExecutorClass.Get(v) == settings.ExecutorLinux && !settings.Kerberos.Get(v) {
		account = "containers run as nobody in YARN, and here as their users, who need accounts on the nodes"
	}
	return []yarnDefault{
		{"yarn.nodemanager.linux-container-executor.nonsecure-mode.limit-users", "", account},
		{"yarn.nodemanager.resource.detect-hardware-capabilities", "false", detected},
		{"yarn.nodemanager.vmem-check-enabled", "true",
			"a container of 1 GiB is killed at 2.1 GiB of virtual memory in YARN, and never here"},
	}
}

func capacityDefaults(v *settings.Values, queues []*events.QueueSpec) []yarnDefault {
	leaves := leavesOf(queues)
	var preemption string
	if len(leaves) > 1 {
		preemption = fmt.Sprintf("a queue that borrows keeps its containers in YARN, and loses them after %g s here",
			settings.PreemptionNotice.Get(v).Seconds())
	}
	var administers string
	if isSet(v, settings.ACLsEnabled.Name) && settings.ACLsEnabled.Get(v) {
		administers = "every user may submit to any queue and kill any application in YARN, and only those named here"
	}
	defaults := []yarnDefault{
		{settings.QueueAdminACL.NameFor(projections.RootQueue, ""), "*", administers},
		{settings.ResourceCalculator.Name, "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator", countVcores(v)},
		{settings.Preemption.Name, "false", preemption},
		{settings.DefaultUserLimitFactor.Name, "1", inLeaves(v, leaves, leaf.userLimit)},
		{settings.DefaultAMFraction.Name, "0.1", inLeaves(v, leaves, leaf.amShare)},
	}
	unlimited := func(l leaf) bool { return l.MaxApps < 0 && l.guarantee > 0 && l.guarantee < 1 }
	if i := slices.IndexFunc(leaves, unlimited); i >= 0 {
		defaults = append(defaults, leaves[i].maxApps(v))
	}
	return append(defaults, labelDefaults(leaves)...)
}

// countVcores takes the site's node, if the files give its size, and the smallest container on which the two differ.
func countVcores(v *settings.Values) string {
	node := &events.Resource{MemoryMib: settings.NodeMemoryMiB.Get(v), Vcores: settings.NodeVCores.Get(v)}
	if node.MemoryMib != settings.Unset && node.Vcores == settings.Unset {
		node.Vcores = 8 // YARN's default.
	}
	size := &events.Resource{MemoryMib: max(settings.MinimumAllocationMiB.Get(v), 1024)}
	if node.MemoryMib < size.MemoryMib {
		node = &events.Resource{MemoryMib: 32 * size.MemoryMib, Vcores: 4}
	}
	byMemory := node.Holds(size)
	size.Vcores = node.Vcores/byMemory + 1
	return fmt.Sprintf("YARN counts only memory, so a node of %s runs %d containers of %s in YARN, and %d here",
		node.Describe(), byMemory, size.Describe(), node.Holds(size))
}

// leaf has a queue's fractions of the cluster. Its guarantee is 0 if that depends on the nodes.
type leaf struct {
	*events.QueueSpec
	guarantee, maximum float64
}

func leavesOf(queues []*events.QueueSpec) []leaf {
	byPath, parents := map[string]leaf{"": {guarantee: 1, maximum: 1}}, map[string]bool{}
	var all []leaf
	for _, spec := range queues {
		parent := projections.ParentQueue(spec.Path)
		above := byPath[parent]
		own := leaf{spec, above.guarantee * spec.Share.GetFraction(), above.maximum * spec.Share.GetMaxFraction()}
		byPath[spec.Path], parents[parent] = own, true
		all = append(all, own)
	}
	return slices.DeleteFunc(all, func(l leaf) bool { return parents[l.Path] || l.Parent })
}

// inLeaves gives the effect in the first queue that has one, and counts the others.
func inLeaves(v *settings.Values, leaves []leaf, effectIn func(leaf, *settings.Values) string) (first string) {
	others := 0
	for _, l := range leaves {
		switch effect := effectIn(l, v); {
		case effect == "":
		case first == "":
			first = "in queue " + projections.QueueName(l.Path) + ", " + effect
		default:
			others++
		}
	}
	if others > 0 {
		return fmt.Sprintf("%s; it differs in %d more of the queues", first, others)
	}
	return first
}

func (l leaf) userLimit(v *settings.Values) string {
	switch {
	case isSet(v, settings.QueueUserLimitFactor.NameFor(l.Path, "")) || l.guarantee >= l.maximum:
		return ""
	case l.guarantee == 0:
		return "one user may hold its guarantee in YARN, and its maximum here"
	}
	return fmt.Sprintf("one user may hold %.4g%% of the cluster in YARN, and %.4g%% here", 100*l.guarantee, 100*l.maximum)
}

func (l leaf) amShare(v *settings.Values) string {
	if isSet(v, settings.QueueAMFraction.NameFor(l.Path, "")) {
		return ""
	}
	return fmt.Sprintf("ApplicationMasters may hold 10%% in YARN, and %.4g%% here", 100*l.MasterFraction)
}

// maxApps stands for all the queues that have no limit of their own.
func (l leaf) maxApps(v *settings.Values) yarnDefault {
	all := settings.MaxApps.Get(v)
	own := fmt.Sprint(int64(l.guarantee * float64(all)))
	return yarnDefault{settings.QueueMaxApps.NameFor(l.Path, ""), own, fmt.Sprintf(
		"a queue takes its capacity's part of the applications, %s, in YARN, and any of the %d here", own, all)}
}

// labelDefaults has one for each label that a queue names and has no share of.
func labelDefaults(leaves []leaf) (defaults []yarnDefault) {
	seen := map[string]bool{"*": true}
	for _, l := range leaves {
		for _, label := range l.Labels {
			if !seen[label] && l.LabelShares[label] == nil && l.Share.GetFraction() > 0 {
				seen[label] = true
				defaults = append(defaults, yarnDefault{settings.QueueLabelCapacity.NameFor(l.Path, label), "0", fmt.Sprintf(
					"on those nodes it has 0%% of its parent in YARN, and %.4g%% here", 100*l.Share.Fraction)})
			}
		}
	}
	return defaults
}
