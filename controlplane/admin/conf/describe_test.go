package conf_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
)

// exportAndApply returns what a leader would load, if a configuration were exported and then applied.
func exportAndApply(t *testing.T, all []*events.Setting) decide.Founding {
	dir := t.TempDir()
	require.NoError(t, conf.Export(&events.ConfigChanged{Settings: all}, dir))
	_, sent, err := conf.Applicable(dir)
	require.NoError(t, err)
	config := &events.ConfigChanged{Settings: all}
	require.Empty(t, events.DifferingFrom(config, sent, events.AnAdminMayApply))
	received, err := settings.Received(sent)
	require.NoError(t, err)
	loaded, err := conf.Founding(received)
	require.NoError(t, err)
	return loaded
}

func requireSameFounding(t *testing.T, want, got decide.Founding) {
	got.Settings.SiteFiles = want.Settings.SiteFiles
	require.True(t, proto.Equal(want.Settings, got.Settings), "%v\n%v", want.Settings, got.Settings)
	require.True(t, proto.Equal(want.Queues, got.Queues), "%v\n%v", want.Queues, got.Queues)
	require.True(t, proto.Equal(want.NodeLists, got.NodeLists), "%v\n%v", want.NodeLists, got.NodeLists)
}

func TestAnExportLoadsAsTheClusterRuns(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "in"), []byte("a b:8041\r\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "out.XML"),
		[]byte("<hosts><host><name>c</name><timeout>-1</timeout></host><host><name>d</name></host></hosts>"), 0o600))
	sets := []string{
		"yarn.resourcemanager.nodes.include-path=in", "yarn.resourcemanager.nodes.exclude-path=out.XML",
		"yarn.scheduler.maximum-allocation-mb=65536", "yarn.resource-types.gpu.maximum-allocation=4",
		"yarn.resourcemanager.am.max-attempts=3", "bobbin.history.retain-seconds=8640000", "bobbin.token.max-ttl-seconds=8640000",
		"yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs=-1", "yarn.resourcemanager.scheduler.monitor.enable=false",
	}
	for _, set := range []string{
		"queue-mappings=u:%user:%user,g:ops:secret", "queue-mappings-override.enable=true", "node-locality-delay=8", "user-limit-factor=2",
		"root.queues=z,eng", "root.acl_submit_applications= ", "root.z.capacity=25", "root.z.maximum-capacity=50", "root.eng.capacity=75",
		"root.z.state=STOPPED", "root.z.ordering-policy=fair", "root.z.acl_administer_queue= r&d,<ops>", "root.z.accessible-node-labels= ",
		"root.eng.queues=secret,web", "root.eng.disable_preemption=true", "root.eng.web.disable_preemption=false",
		"root.eng.secret.capacity=[memory=4096,vcores=4,gpu=1]", "root.eng.web.capacity=[memory=1024]",
		"root.eng.web.maximum-capacity=[memory=2048,vcores=2]", "root.eng.accessible-node-labels=ssd",
		"root.eng.default-node-label-expression=ssd", "root.eng.web.default-node-label-expression= ",
		"root.eng.accessible-node-labels.ssd.capacity=100", "root.eng.maximum-application-lifetime=600",
		"root.eng.web.default-application-lifetime=60", "root.eng.maximum-allocation=[memory=2048,gpu=1]",
		"root.eng.web.maximum-allocation-vcores=2", "root.eng.web.max-parallel-apps=3", "root.eng.web.maximum-applications=0",
		"root.eng.web.minimum-user-limit-percent=25", "root.eng.web.maximum-am-resource-percent=0.1", "root.eng.web.default-application-priority=7",
	} {
		sets = append(sets, settings.CapacityPrefix+set)
	}
	values, err := settings.Load(dir, sets...)
	require.NoError(t, err)
	want, err := conf.Founding(values)
	require.NoError(t, err)
	requireSameFounding(t, want, exportAndApply(t, values.ClusterWide()))

	// The first release logged only what the keys load as.
	state := projections.New()
	logged := &events.QueuesLoaded{Queues: want.Queues.Queues, MappingsOverride: true, Mappings: []*events.QueueMapping{
		{Source: "%user", Queue: "%user"}, {Group: true, Source: "ops", Queue: "secret"},
	}}
	for _, fact := range []proto.Message{want.Settings, logged, want.NodeLists} {
		require.NoError(t, state.Apply(events.New("", events.Subject{}, fact)))
	}
	requireSameFounding(t, want, exportAndApply(t, conf.Describe(state)))
}
