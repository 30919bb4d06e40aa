package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/admin/replay"
	"github.com/bobbin-rm/bobbin/protocol"
)

var taskSeconds = flag.Int("task-seconds", 1, "how long the tasks of the replayed cluster run")

// writeQueues saves two even queues with a short notice of preemption, and more keys of the capacity scheduler.
func writeQueues(s *site, dir string, more ...string) (sets []string) {
	for _, set := range append([]string{"root.queues=etl,adhoc", "root.etl.capacity=50", "root.adhoc.capacity=50"}, more...) {
		sets = append(sets, "yarn.scheduler.capacity."+set)
	}
	sets = append(sets, "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=500")
	var properties strings.Builder
	for _, set := range sets {
		name, value, _ := strings.Cut(set, "=")
		fmt.Fprintf(&properties, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	require.NoError(s.t, os.Mkdir(s.path(dir), 0o700))
	require.NoError(s.t, os.WriteFile(s.path(dir, "yarn-site.xml"), []byte("<configuration>"+properties.String()+"</configuration>"), 0o600))
	return sets
}

func TestReplayOfAContendedCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sets = writeQueues(s, "same")
	s.found("rm", "cluster", "init")
	s.joinNode("node")
	require.Contains(t, s.do("history", "replay", "--conf", "same"), "There were no applications.")
	sleep := fmt.Sprint("sleep ", *taskSeconds)
	submit := func(queue, tasks, script string) string {
		return s.do("run", "--detach", "--queue", queue, "--tasks", tasks, "--vcores", "2", "--", "sh", "-c", script)
	}
	// The first job fills the node until the second is over, which must therefore preempt it.
	etl := submit("etl", "16", fmt.Sprintf("until [ -e %s ]; do sleep 0.5; done; %s", s.path("go"), sleep))
	s.do("history", "--app", etl, "--type", "CONTAINER_STARTED", "--follow", "--limit", "8")
	midway := time.Now().Format(time.RFC3339Nano)
	adhoc := submit("adhoc", "9", sleep)
	s.do("app", "wait", adhoc)
	require.NoError(t, os.WriteFile(s.path("go"), nil, 0o600))
	s.do("app", "wait", etl)

	t.Run("comes within a tenth if nothing is changed", func(t *testing.T) {
		for _, since := range []string{"1d", midway} {
			var report replay.Report
			s.read(&report, "history", "replay", "--conf", "same", "--since", since)
			t.Log("\n" + s.do("history", "replay", "--conf", "same", "--since", since))
			require.Len(t, report.Queues, 2)
			require.Positive(t, report.Queues[1].Then.Preemptions)
			require.Zero(t, report.Refused.Count+report.PlacedElsewhere.Count)
			for _, queue := range report.Queues {
				assertClose(t, queue.Then, queue.Now)
			}
		}
	})
	t.Run("shows what a change does", func(t *testing.T) {
		var report replay.Report
		s.read(&report, "history", "replay", "--conf", "same", "--set", "yarn.scheduler.capacity.root.etl.maximum-capacity=50")
		require.Zero(t, report.Queues[1].Now.Preemptions)
		require.Less(t, report.Queues[0].Now.ContainerWait.P95Ms, report.Queues[0].Then.ContainerWait.P95Ms)

		writeQueues(s, "stopped", "root.adhoc.state=STOPPED")
		require.Regexp(t, "It would refuse 1 application:\n  "+adhoc+" .* in adhoc: queue adhoc is STOPPED",
			s.do("history", "replay", "--conf", "stopped"))
		writeQueues(s, "mapped", "queue-mappings=u:%user:etl", "queue-mappings-override.enable=true")
		require.Regexp(t, "It would place 1 application elsewhere:\n  "+adhoc+" .* in adhoc -> etl\n",
			s.do("history", "replay", "--conf", "mapped"))
	})
	t.Run("takes the fair scheduler's file, which lacks a queue", func(t *testing.T) {
		const allocations = `<allocations><queue name="etl"><weight>3</weight></queue>
			<queuePlacementPolicy><rule name="specified" create="false"/><rule name="reject"/></queuePlacementPolicy></allocations>`
		require.NoError(t, os.Mkdir(s.path("fair"), 0o700))
		require.NoError(t, os.WriteFile(s.path("fair", "fair-scheduler.xml"), []byte(allocations), 0o600))
		shown := s.do("history", "replay", "--conf", "fair")
		t.Log("\n" + shown)
		require.Contains(t, shown, "It would refuse 1 application:\n  "+adhoc)
	})
	t.Run("refuses mistakes, and a user", func(t *testing.T) {
		s.refused("--conf must name", "history", "replay")
		s.refused("nowhere", "history", "replay", "--conf", "nowhere")
		s.refused("has no yarn-site.xml", "history", "replay", "--conf", t.TempDir())
		s.refused("capacity", "history", "replay", "--conf", "same", "--set", "yarn.scheduler.capacity.root.etl.capacity=70")
		s.refused("history has nothing of that period", "history", "replay", "--conf", "same", "--until", "2020-01")

		config, err := protocol.ReadConfig(s.config)
		require.NoError(t, err)
		user, auditor := s.do("token", "create", "--user", "ann"), s.do("token", "create", "--user", "audrey", "--role", "auditor")
		s.config, config.Token = s.path("other.json"), user
		require.NoError(t, config.Write(s.config))
		s.refused("only auditors and admins", "history", "replay", "--conf", "same")
		config.Token = auditor
		require.NoError(t, config.Write(s.config))
		require.Contains(t, s.do("history", "replay", "--conf", "same"), "The replay assumes")
	})
}

// assertClose allows a wait one of the scheduler's rounds too, which is more than a tenth of a short one.
func assertClose(t *testing.T, then, now replay.Measures) {
	const roundMs = 1000
	assert.Equal(t, then.Preemptions, now.Preemptions)
	assert.Equal(t, then.Containers, now.Containers)
	assert.InEpsilon(t, then.VcoreSeconds, now.VcoreSeconds, 0.1)
	for _, wait := range [][2]int64{
		{then.ApplicationWait.MedianMs, now.ApplicationWait.MedianMs},
		{then.ContainerWait.MedianMs, now.ContainerWait.MedianMs},
		{then.ContainerWait.P95Ms, now.ContainerWait.P95Ms},
	} {
		assert.InDelta(t, wait[0], wait[1], max(float64(wait[0])/10, roundMs))
	}
}
