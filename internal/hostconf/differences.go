package hostconf

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	maxDifferences = 20
	maxValueBytes  = 100
	hadoopAddress  = "yarn.resourcemanager.address"
)

// agreedByNodes start the keys in which a node that goes its own way fails jobs or weakens the cluster.
var agreedByNodes = []string{
	settings.Kerberos.Name, settings.HadoopProtection.Name, settings.AuthToLocal.Name, settings.HTTPKerberos.Name,
	settings.ProxyUserPrivileges.Name, "yarn.log-aggregation-enable",
}

// onlyForNodes start the keys that no replica reads, and sharedWithNodes the others that a node does.
var (
	onlyForNodes = []string{
		"yarn.nodemanager.", "mapreduce.", "spark.", "tez.", "bobbin.shuffle.", "bobbin.spark-shuffle.",
	}
	sharedWithNodes = slices.Concat(agreedByNodes, []string{"dfs.", "fs.", "ipc.", "hadoop.http."})
)

func startsWithAny(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// comparison collects how a host departs from one configuration.
type comparison struct {
	*Host
	cluster *events.ConfigChanged
	found   []*protocol.HostDifference
}

// Compare says where the host departs from a configuration in a way that matters.
func (h *Host) Compare(
	_ context.Context, _ protocol.Principal, cluster *events.ConfigChanged,
) (*protocol.HostDifferences, error) {
	c := &comparison{Host: h, cluster: cluster}
	c.compareRunning()
	c.compareHadoopIPC()
	if !h.config.IsNode {
		c.compareFiles()
	}
	kept := min(len(c.found), maxDifferences)
	return &protocol.HostDifferences{Differences: c.found[:kept], Omitted: int32(len(c.found) - kept)}, nil
}

func (c *comparison) add(about *events.Setting, format string, args ...any) {
	c.found = append(c.found, &protocol.HostDifference{
		Host: c.config.ID, Key: about.Key, Part: about.Part, Problem: fmt.Sprintf(format, args...),
	})
}

func shown(setting *events.Setting) string {
	return cmp.Or(protocol.Clip(setting.Describe(), maxValueBytes), "unset")
}

func (c *comparison) compareRunning() {
	c.mu.Lock()
	defer c.mu.Unlock()
	own := &events.ConfigChanged{Settings: c.inForce()}
	inherited := &events.ConfigChanged{Settings: c.inherited}
	all := slices.Concat(own.Settings, c.cluster.ForHosts().GetSettings())
	events.SortSettings(all)
	for _, setting := range slices.CompactFunc(all, func(a, b *events.Setting) bool { return a.Key == b.Key }) {
		if c.reads(setting) {
			c.compareKey(setting, own.Setting(setting.Key), inherited.Setting(setting.Key))
		}
	}
}

// reads leaves out paths, which may differ, and the ports that are another replica's or that only this one names.
func (c *comparison) reads(setting *events.Setting) bool {
	key := setting.Key
	if c.config.IsNode {
		return setting.Part == events.PartDaemons && (startsWithAny(key, onlyForNodes) || startsWithAny(key, sharedWithNodes))
	}
	if _, replica, ok := strings.Cut(key, ".address."); ok {
		return replica == c.config.ID && c.cluster.Setting(key) != nil
	}
	return setting.Part != events.PartPaths && !startsWithAny(key, onlyForNodes)
}

func (c *comparison) compareKey(about, own, inherited *events.Setting) {
	cluster := c.cluster.Setting(about.Key)
	chosen := own != nil && !c.yields(own, cluster)
	running := cmp.Or(inherited, own)
	if about.Part == events.PartUsers && !chosen {
		running = cluster
	}
	switch {
	case about.Part == events.PartSecrets:
		if cluster.IsSet() && !own.IsSet() {
			c.add(about, "it lacks this secret, which only its own files can give it")
		}
	case c.taken[about.Key] != "" && cluster.IsSet():
		c.add(about, "it started without this key, as %s was taken; free the port, or give this host its own",
			c.taken[about.Key])
	case agree(running, cluster):
		if own.IsSet() && !agree(own, cluster) && !cluster.WasOnce(own) {
			c.add(about, "its own %s is ignored for the cluster's %s", shown(own), shown(cluster))
		}
	case !chosen && (own != nil || !c.record.OnlyApplied || cluster.IsApplied()):
		c.add(about, "it runs on %s until it restarts; the cluster's is %s", shown(running), shown(cluster))
	case !c.config.IsNode || startsWithAny(about.Key, agreedByNodes):
		c.add(about, "its own is %s; the cluster's is %s", shown(running), shown(cluster))
	}
}

func agree(a, b *events.Setting) bool {
	return a.Same(b) || settings.IsDefault(a) && settings.IsDefault(b)
}

// compareHadoopIPC finds a host without a port, which a cluster whose replicas each name their own would not show.
func (c *comparison) compareHadoopIPC() {
	serves := settings.ServesHadoop(c.running)
	if !c.config.IsNode {
		address, _ := settings.HadoopAddress(c.running, c.config.ID) // It would not have started with a bad one.
		serves = address != ""
	}
	named := func(d *protocol.HostDifference) bool { return strings.HasPrefix(d.Key, hadoopAddress) }
	wanted := settings.ServesHadoop(new(settings.Values).With(c.cluster.Settings))
	if serves || !wanted || slices.ContainsFunc(c.found, named) {
		return
	}
	about := &events.Setting{Key: hadoopAddress, Part: events.PartDaemons}
	if c.config.IsNode {
		c.add(about, "it serves no Hadoop IPC until it restarts with this key, its own or the cluster's")
	} else {
		c.add(about, "it serves no Hadoop IPC, as neither this key nor %s.%s gave it a port", hadoopAddress, c.config.ID)
	}
}

// compareFiles finds queues and node lists that are not the cluster's.
// Files that an apply has merely left behind are as expected, and a refresh refuses them.
func (c *comparison) compareFiles() {
	values, history, err := c.ReadFiles(c.cluster)
	if err != nil {
		c.add(&events.Setting{Key: "--conf"}, "its files do not load: %v", err)
		return
	}
	if c.cluster.Incomplete {
		return
	}
	files := &events.ConfigChanged{Settings: values.ClusterWide()}
	for _, own := range files.Only(events.PartQueues, events.PartNodeLists).Settings {
		cluster := c.cluster.Setting(own.Key)
		leftBehind := cluster.IsApplied() && !history.isEdit(own, cluster)
		if !agree(own, cluster) && !leftBehind {
			c.add(own, "its files have %s, which is not in force; the cluster's is %s", shown(own), shown(cluster))
		}
	}
}
