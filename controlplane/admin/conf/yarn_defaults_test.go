package conf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

func migratedDir(t *testing.T, sets ...string) string {
	t.Helper()
	var properties strings.Builder
	for _, set := range sets {
		name, value, _ := strings.Cut(set, "=")
		fmt.Fprintf(&properties, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	dir, text := t.TempDir(), "<configuration>"+properties.String()+"</configuration>"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "capacity-scheduler.xml"), []byte(text), 0o600))
	return dir
}

func TestDefaultsThatDifferFromYARNsAreShownInNumbers(t *testing.T) {
	const tree = two + "root.a.capacity=30; root.b.capacity=70; root.a.maximum-capacity=80; root.a.accessible-node-labels=x"
	dir := migratedDir(t, capacitySets(tree)...)
	node := func(mib, vcores int) []string {
		return []string{fmt.Sprint(settings.NodeMemoryMiB.Name, "=", mib), fmt.Sprint(settings.NodeVCores.Name, "=", vcores)}
	}
	for want, sets := range map[string][]string{
		"a node of 32 GiB and 4 vcores runs 32 containers of 1 GiB and 1 vcore in YARN, and 4 here":    nil,
		"a node of 96 GiB and 16 vcores runs 96 containers of 1 GiB and 1 vcore in YARN, and 16 here":  node(96<<10, 16),
		"a node of 8 GiB and 8 vcores runs 8 containers of 1 GiB and 2 vcores in YARN, and 4 here":     node(8<<10, 8),
		"in queue a, one user may hold 30% of the cluster in YARN, and 80% here; it differs in 1 more": nil,
		"in queue b, one user may hold 70% of the cluster in YARN, and 100% here\n":                    capacitySets("root.a.user-limit-factor=2"),
		"ApplicationMasters may hold 10% in YARN, and 50% here":                                        nil,
		"part of the applications, 3000, in YARN, and any of the 10000 here":                           nil,
		"root.a.accessible-node-labels.x.capacity is not set: on those nodes it has 0% of its parent":  nil,
		"connect at port 8032 in YARN, and cannot connect here":                                        nil,
		"reach only a replica whose ID ends":                                                           {"yarn.resourcemanager.address.rm17=master:8032"},
		"a stream of 8192 MiB that keeps them for 168 hours":                                           {"yarn.log-aggregation-enable=true"},
		"containers run as nobody in YARN":                                                             {settings.ExecutorClass.Name + "=linux"},
		"root.acl_administer_queue is not set: every user may submit":                                  {"yarn.acl.enable=true"},
		"a silent node is lost after 600 s in YARN, and 60 s here":                                     nil,
	} {
		report := conf.Check(dir, sets...)
		require.Contains(t, strings.Join(settings.Lines(report.Differences), "\n")+"\n", want)
	}
}

func TestFollowingTheHintsLeavesNoDifference(t *testing.T) {
	dir := migratedDir(t, capacitySets(halves)...)
	var sets []string
	for range 2 { // The limits on applications are shown one queue at a time.
		for _, difference := range conf.Check(dir, sets...).Differences {
			sets = append(sets, difference.Key+"="+strings.Fields(difference.Hint)[3])
		}
	}
	report := conf.Check(dir, sets...)
	require.Greater(t, len(sets), 10)
	require.Empty(t, report.Errors)
	require.Empty(t, report.Differences)
	require.Empty(t, conf.Check("").Differences, "no file has come from YARN")
}
