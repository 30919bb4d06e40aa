//go:build hadoop

package hadoop_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
)

// shows checks a command's output against patterns, and lets the test go on to the next command.
func (r *rig) shows(command string, patterns ...string) {
	r.t.Helper()
	result := r.yarnAfter("", command).Wait()
	assert.Zero(r.t, result.Code, "%s: %+v", command, result)
	for _, pattern := range patterns {
		assert.Regexp(r.t, "(?m)"+pattern, result.Stdout, command)
	}
}

func (r *rig) refuses(script, command, message string) {
	r.t.Helper()
	result := r.yarnAfter(script, command).Wait()
	assert.NotZero(r.t, result.Code, command)
	assert.Contains(r.t, result.Stdout+result.Stderr, message, command)
}

func TestStockCommandsReadAndChangeApplications(t *testing.T) {
	conf := t.TempDir()
	const root = "yarn.scheduler.capacity.root."
	writeSite(t, filepath.Join(conf, "capacity-scheduler.xml"), root+"queues=etl,adhoc", root+"etl.capacity=70", root+"adhoc.capacity=30")
	r := start(t, spark4, "--conf", conf)
	id := strings.TrimSpace(r.Run("run", "--detach", "--name", "sleeper", "--queue", "etl", "--memory", "256MiB", "--", "sleep", "3600"))
	var started harness.History
	r.Await("the task", func() bool { started = r.History("--type", "CONTAINER_STARTED"); return len(started) == 2 })
	app, task := r.app(id), r.container(started[1].Container)
	attempt := app.Attempts[0]

	r.shows("application -list", `\):1$`, id+`\s+sleeper\s+\S+\s+`+app.User+`\s+\S*etl\s+RUNNING\s+UNDEFINED`)
	r.shows("applicationattempt -list "+id, `attempts :1$`, attempt.AppAttemptID+`\s+RUNNING\s+`+attempt.ContainerID)
	r.shows("applicationattempt -status "+attempt.AppAttemptID, `State : RUNNING$`, `AMContainer : `+attempt.ContainerID)
	r.shows("container -list "+attempt.AppAttemptID, `containers :2$`, attempt.ContainerID+`.*RUNNING\s+`+attempt.NodeID, task.ID+`.*RUNNING\s+`+task.NodeID)
	r.shows("container -status "+task.ID, `State : RUNNING$`, `Host : `+task.NodeID)
	r.shows("queue -status etl", `Queue Name : etl$`, `State : RUNNING$`, `\tCapacity : 70.0+%`, `Maximum Capacity : 100.0+%`)
	r.shows("application -movetoqueue "+id+" -queue adhoc", `Successfully completed move`)
	assert.Contains(t, r.app(id).Queue, "adhoc")

	r.shows("application -appId "+id+" -updateLifetime 7200", `Successfully updated LIFETIME`)
	r.shows("application -status "+id, `TimeoutType : LIFETIME\s+ExpiryTime : \d{4}-\S+\s+RemainingTime : [67]\d{3}seconds`)

	r.refuses("unset HADOOP_TOKEN_FILE_LOCATION", "application -kill "+id, `eval "$(bobbin hadoop-env)"`)
	stranger := `export BOBBIN_TOKEN=$(bobbin token create --user other); eval "$(bobbin hadoop-env)"`
	r.refuses(stranger, "application -kill "+id, "other may not")
	assert.Equal(t, "RUNNING", r.app(id).State)

	r.shows("application -kill "+id, `Killing application `+id)
	r.shows("application -status "+id, `Application-Name : sleeper$`, `Queue : \S*adhoc$`, `\tState : KILLED$`, `Final-State : KILLED$`,
		`Tracking-URL : http://\S+/cluster/app/`+id+`$`)
	r.refuses("", "application -status application_1_0001", "doesn't exist")
}

func TestStockCommandsAdministerNodesAndReplicas(t *testing.T) {
	exclude := filepath.Join(t.TempDir(), "exclude")
	require.NoError(t, os.WriteFile(exclude, nil, 0o600))
	r := start(t, spark4, "--set", "yarn.resourcemanager.nodes.exclude-path="+exclude)
	stays, leaves := r.Nodes[0].ID, r.Nodes[1].ID
	r.shows("node -list", `Total Nodes:2$`, stays+`\s+RUNNING`, leaves+`\s+RUNNING`)
	r.shows("node -status "+stays, `Node-State : RUNNING$`, `Memory-Capacity : 8192MB$`, `CPU-Capacity : 8 vcores$`, `Containers : 0$`)

	require.NoError(t, os.WriteFile(exclude, []byte(leaves+"\n"), 0o600))
	r.shows("rmadmin -refreshNodes")
	r.shows("rmadmin -refreshQueues")
	r.shows("node -list -all", stays+`\s+RUNNING`, leaves+`\s+DECOMMISSIONED`)
	r.refuses("", "rmadmin -refreshNodesResources", "does not serve the call refreshNodesResources")

	leader := r.Leader()
	for _, replica := range r.Replicas {
		r.shows("rmadmin -getServiceState "+replica.ID, map[bool]string{true: "^active$", false: "^standby$"}[replica.ID == leader])
	}

	// Every client tries the first replica first. Frozen, it accepts connections and never answers.
	asked := r.yarnAfter(`echo ready; until [ -e frozen ]; do sleep 0.1; done`, "node -list")
	asked.AwaitStdout("ready")
	r.Signal(r.Replicas[0].ID, syscall.SIGSTOP)
	defer r.Signal(r.Replicas[0].ID, syscall.SIGCONT)
	require.NoError(t, os.WriteFile(filepath.Join(r.Root, "frozen"), nil, 0o600))
	require.Regexp(t, stays+`\s+RUNNING`, asked.Output())
}

func TestHadoop2ClientsReachASingleReplica(t *testing.T) {
	r := start(t, spark2, "--replicas", "1")
	r.shows("node -list", `Total Nodes:2$`)
	r.shows("queue -status default", `State : RUNNING$`)
	r.shows("rmadmin -getServiceState rm1", `^active$`)
	r.shows("rmadmin -refreshNodes")
}

// The user's own files are those of a cluster with a timeline server, which nothing answers for here.
func TestAStockClientMakesTheOtherCalls(t *testing.T) {
	r := start(t, spark4, "--replicas", "1", "--set", "yarn.scheduler.capacity.root.default.maximum-application-lifetime=600")
	conf := t.TempDir()
	const timeline = "yarn.timeline-service."
	writeSite(t, filepath.Join(conf, "yarn-site.xml"), timeline+"enabled=true", timeline+"versions=1.0f,2.0f",
		timeline+"generic-application-history.enabled=true", timeline+"address=127.0.0.1:0", timeline+"webapp.address=127.0.0.1:0")
	r.user = []string{"HADOOP_CONF_DIR=" + conf}
	node := r.Nodes[0].ID
	r.Run("node", "label", node, "gpu")
	source, err := filepath.Abs("testdata/OtherCalls.java")
	require.NoError(t, err)

	out := r.shell(`exec java -cp "$HADOOP_CONF_DIR:$1/jars/*" "$2"`, r.sparkHome, source).Output()
	for _, line := range []string{
		"getNodeToLabels: {" + node + "=[gpu]}", "getLabelsToNodes: {gpu=[" + node + "]}", "getLabelsToNodes of others: {}",
		"getClusterAttributes: []", "getAttributesToNodes: {}", "getNodeToAttributes: {}", "available MiB: 8192",
		"getResourceProfiles: YARNFeatureNotEnabledException", "getResourceProfile: YARNFeatureNotEnabledException",
		"createReservation: YarnException", "getRMDelegationToken: Token { kind: RM_DELEGATION_TOKEN, service:  }",
		"an unknown application: ApplicationNotFoundException", "lifetime at first: 600", "lifetime of an hour: 600",
		"a minute is granted as asked: true",
	} {
		assert.Contains(t, harness.Lines(out), line)
	}
}
