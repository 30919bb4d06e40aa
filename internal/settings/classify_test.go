package settings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/settings"
)

const capacity = settings.CapacityPrefix

func entryOf(t *testing.T, name string) settings.Entry {
	tree := []string{property(capacity+"root.queues", "etl,Adhoc"), property(capacity+"root.etl.queues", "state")}
	entries := files{yarnSite: site(append(tree, property(name, "1"))...)}.load(t).Entries()
	return entries[slices.IndexFunc(entries, func(e settings.Entry) bool { return e.Key == name })]
}

func TestMisspeltKeysGetTheNearest(t *testing.T) {
	for name, want := range map[string]string{
		"yarn.resourcemanager.nodes.exlude-path":                 settings.ExcludePath.Name,
		"hadoop.security.authentification":                       "hadoop.security.authentication",
		"yarn.nodemanager.resource-typ.gpu":                      "yarn.nodemanager.resource-type.gpu",
		"yarn.nodemanager.health-checker.fan.pth":                "yarn.nodemanager.health-checker.fan.path",
		"yarn.scheduler.capcity.root.etl.capacity":               capacity + "root.etl.capacity",
		capacity + "root.etl.maximum-capcity":                    capacity + "root.etl.maximum-capacity",
		capacity + "root.etl.acl-submit-applications":            capacity + "root.etl.acl_submit_applications",
		capacity + "root.adhoc.capacity":                         capacity + "root.Adhoc.capacity",
		capacity + "ROOT.ETL.State.Capacity":                     capacity + "root.etl.state.capacity",
		capacity + "root.Adhc.capacity":                          capacity + "root.Adhoc.capacity",
		capacity + "etl.capacity":                                capacity + "root.etl.capacity",
		capacity + "root.etl.accessible-node-label.ssd.capacity": capacity + "root.etl.accessible-node-labels.ssd.capacity",
	} {
		entry := entryOf(t, name)
		require.Equal(t, settings.Misspelt+" "+want, entry.Status+" "+entry.Nearest, name)
	}
}

func TestKeysAreHonouredOrIgnoredWithAReason(t *testing.T) {
	for name, want := range map[string]string{
		capacity + "root.etl.state.capacity":                    "honoured ",
		capacity + "root.etl.accessible-node-labels.x.capacity": "honoured ",
		"yarn.nodemanager.resource-type.example.com/fpga":       "honoured ",
		"dfs.namenode.rpc-address.prod.nn1":                     "honoured ",
		capacity + "root.gone.deeper.capacity":                  "ignored the queue is not in the tree, as " + capacity + "root.queues does not list gone",
		capacity + "root.gone.acl_application_max_priority":     "ignored the queue is not in the tree",
		capacity + "root.etl.leaf-queue-template.capacity":      "ignored no queue is created from this template",
		capacity + "root.etl.user-limit-factor":                 "ignored only a leaf",
		capacity + "root.capacity":                              "ignored the root always",
		capacity + "root.etl.colour":                            "ignored Bobbin has no such",
		capacity + "lazy-preemption-enabled":                    "ignored",
		"yarn.resourcemanager.zk-address":                       "ignored there is no ZooKeeper",
		"yarn.resourcemanager.scheduler.address.rm1":            "ignored the replicas and their addresses",
		"yarn.scheduler.fair.preemption":                        "ignored only the fair scheduler",
		"vendor.anything":                                       "ignored Bobbin has no such setting",
	} {
		entry := entryOf(t, name)
		require.Contains(t, entry.Status+" "+entry.Reason, want, name)
	}
}

func TestProtectionThatIsLackingStopsTheLoad(t *testing.T) {
	for name, values := range map[string][2]string{
		"hadoop.security.authentication":                  {" Token\n", " SIMPLE "},
		"Hadoop.SSL.Require.Client.Cert":                  {"true", "False"},
		"yarn.intermediate-data-encryption.enable":        {"${undefined}", "false"},
		"hadoop.http.authentication.type":                 {"com.example.simple", "simple"},
		"hadoop.http.filter.initializers":                 {"com.example.Guard", "org.apache.hadoop.http.lib.StaticUserWebFilter"},
		"hadoop.ssl.require.client.cert":                  {"true", "false"},
		"yarn.authorization-provider":                     {"org.example.Authorizer", "org.apache.hadoop.yarn.security.ConfiguredYarnAuthorizer"},
		"yarn.nodemanager.runtime.linux.sandbox-mode":     {"enforcing", "disabled"},
		"yarn.nodemanager.runtime.linux.allowed-runtimes": {"docker", "docker, default"},

		"hadoop.rpc.protection":                         {"privacy,secrecy", "privacy, Authentication"},
		"hadoop.security.saslproperties.resolver.class": {"org.apache.hadoop.security.WhitelistBasedResolver", ""},
		"yarn.resourcemanager.application-https.policy": {"STRICT", "NONE"},
		"yarn.webapp.enable-rest-app-submissions":       {"never", "false"},
		"yarn.resourcemanager.webapp.methods-allowed":   {"GET;HEAD", "GET,HEAD"},
		"yarn.nodemanager.bind-host":                    {"10.0.0.1", "0.0.0.0"},
	} {
		dir := files{"core-site.xml": site(property(name, values[0]))}.write(t)
		_, err := settings.Load(dir)
		require.ErrorContains(t, err, "core-site.xml:2: "+name+" is ")
		_, err = settings.Load(dir, name+"=")
		require.NoError(t, err, "the hint offers this")
		require.Empty(t, files{yarnSite: site(property(name, values[1]))}.load(t).Warnings(), name)
	}
	exceeded := site(property("yarn.acl.enable", "true"), property("yarn.http.policy", "HTTPS_ONLY"))
	require.Empty(t, files{yarnSite: exceeded}.load(t).Warnings())
}

func TestSecretsAreNeverShown(t *testing.T) {
	const secret = "hunter2"
	t.Setenv("DB_PASSWORD", secret)
	values := settings.Inspect(files{yarnSite: site(
		property("ssl.server.keystore.password", secret), property("vendor.opaque", secret), property("step", "${ssl.server.keystore.password}"),
		property(settings.ContainerHome.Name, "${step}"), property(expiry, "${env.DB_PASSWORD}"),
		property(settings.AdminEnv.Name, "AWS_SECRET_ACCESS_KEY="+secret+",oops "+secret),
		property(settings.RemoteLogDir.Name, "hdfs://ann:"+secret+"@nn/logs"),
		property("yarn.nodemanager.health-checker.script.opts", "--password,"+secret),
	)}.write(t))
	require.Len(t, values.Errors(), 2)
	require.NotContains(t, fmt.Sprint(values.Entries(), values.Errors(), values.Warnings()), secret)
}

func TestResourceTypes(t *testing.T) {
	const offers = "yarn.nodemanager.resource-type."
	values := files{"node-resources.xml": site(property(offers+"memory-mb", "4096"), property(offers+"fpga", "2"))}.load(t)
	named, err := settings.NodeResources(values)
	require.NoError(t, err)
	require.Equal(t, map[string]int64{"fpga": 2}, named)
	require.EqualValues(t, 4096, settings.NodeMemoryMiB.Get(values))

	_, err = settings.Load("", offers+"memory-mb=4G")
	require.ErrorContains(t, err, offers+`memory-mb is "4G"`)
	_, err = settings.NodeResources(files{}.load(t, offers+"fpga=5G"))
	require.ErrorContains(t, err, "without a unit")
	_, err = settings.NodeResources(files{}.load(t, offers+"gpu=1", offers+"yarn.io/gpu=2"))
	require.ErrorContains(t, err, "name the same resource")
}

func TestAHugeQueueNameIsNotMultipliedByItsChildren(t *testing.T) {
	name := strings.Repeat("a", 1<<20)
	entries := files{yarnSite: site(property(capacity+"root.queues", name), property(capacity+"root."+name+".queues", strings.Repeat("b,", 1000)))}.load(t).Entries()
	require.Equal(t, settings.Ignored, entries[0].Status)
}

func TestManyWarningsAreCut(t *testing.T) {
	lines := settings.Lines(files{yarnSite: site(strings.Repeat("<a/>", 60))}.load(t).Warnings())
	require.Len(t, lines, 51)
	require.Contains(t, lines[50], "10 more")
}
