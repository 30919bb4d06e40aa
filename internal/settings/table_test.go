package settings

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// yarnKeys has each key of YARN's as KEY=DEFAULT.
func yarnKeys(t *testing.T) (pairs []string) {
	data, err := os.ReadFile("testdata/yarn_keys.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		if strings.Contains(line, "=") {
			pairs = append(pairs, strings.TrimSpace(line))
		}
	}
	require.Greater(t, len(pairs), 800)
	return pairs
}

// inspectSite reads KEY=VALUE pairs from a file, since --set is judged more strictly.
func inspectSite(t *testing.T, pairs ...string) *Values {
	site := "<configuration>\n"
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		site += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", name, html.EscapeString(value))
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "yarn-site.xml"), []byte(site+"</configuration>"), 0o600))
	return Inspect(dir)
}

func TestEveryKeyOfYARNsIsInAClass(t *testing.T) {
	var pairs []string
	for _, pair := range yarnKeys(t) {
		name, _, _ := strings.Cut(pair, "=")
		pairs = append(pairs, name+"=default")
	}
	entries := inspectSite(t, pairs...).Entries()
	require.Len(t, entries, len(pairs))
	for _, entry := range entries {
		inNone := entry.Status == Misspelt || entry.Reason == noSuchSetting || strings.Contains(entry.Reason, "not in the tree")
		assert.False(t, inNone, "define %s, or give it a row in a table_*.go file: %+v", entry.Key, entry)
	}
}

func TestYARNsDefaultsAreAccepted(t *testing.T) {
	require.Empty(t, inspectSite(t, yarnKeys(t)...).Errors())
}

func TestEveryErrorNamesItsKeyAndCanBeOverridden(t *testing.T) {
	example := strings.NewReplacer("QUEUE", "root.default", "LABEL", "ssd", "NAME", "x")
	for _, r := range rows {
		for _, pattern := range r.names() {
			require.NotEmpty(t, r.why, pattern)
			if r.class == harmless || r.class == stopsS3 || r.when.holds != nil {
				continue
			}
			name := example.Replace(pattern)
			found := Inspect("", name+"=com.example.Other").Errors()
			require.Len(t, found, 1, name)
			require.Equal(t, name, FindingOf(found[0]).Key)
			require.Contains(t, FindingOf(found[0]).Hint, "--set "+name+"=")
			require.Empty(t, Inspect("", name+"=").Errors(), name)
		}
	}
}

func TestAKeyIsRefusedOnlyWhereYARNWouldReadIt(t *testing.T) {
	const nm, linux = "yarn.nodemanager.", "yarn.nodemanager.container-executor.class=linux"
	const order, monitor = CapacityPrefix + "root.default.ordering-policy", "yarn.resourcemanager.scheduler.monitor."
	for pair, beside := range map[string][]string{
		nm + "resource.percentage-physical-cpu-limit=80":        {linux, nm + "resource.cpu.enabled=true"},
		nm + "resource.percentage-physical-cpu-limit=90":        {nm + "resource.detect-hardware-capabilities=true"},
		nm + "resource.memory.enabled=true":                     {nm + "pmem-check-enabled=false"},
		linuxExecutorPrefix + "nonsecure-mode.local-user=etl":   {linux},
		preemptionPrefix + "observe_only=true":                  {Preemption.Name + "=TRUE"},
		linuxExecutorPrefix + "nonsecure-mode.limit-users=true": {linux},
		"yarn.node-labels.enabled=false":                        {NodeLabel.Name + "=CORE"},
		order + ".fair.enable-size-based-weight=true":           {order + "=fair"},
		monitor + "policies=AutoCreatedQueueDeletionPolicy":     {monitor + "enable=true"},
		"yarn.log-aggregation.IFile.remote-app-log-dir=/logs":   {"yarn.log-aggregation.file-formats=IFile,TFile"},
	} {
		require.Empty(t, inspectSite(t, pair).Errors(), pair)
		found := inspectSite(t, append(beside, pair)...).Errors()
		require.Len(t, found, 1, pair)
		require.True(t, strings.HasPrefix(pair, FindingOf(found[0]).Key+"="), pair)
	}
}

func TestValuesThatOperatorsGiveYARNAreTaken(t *testing.T) {
	values := inspectSite(t, "yarn.acl.enable=0", DeleteDelay.Name+"=-1", RemoteLogSuffix.Name+"=/logs")
	require.Empty(t, values.Errors())
	require.False(t, ACLsEnabled.Get(values))
	require.Equal(t, Forever, DeleteDelay.Get(values))
	require.Equal(t, "logs", RemoteLogSuffix.Get(values))
}

func TestPreemptionByPriorityIsWarnedOfWhereQueuesHavePriorities(t *testing.T) {
	on := []string{preemptsByPriority + "=true", Preemption.Name + "=true"}
	require.Empty(t, inspectSite(t, append(on, CapacityPrefix+"root.default.priority=0")...).Warnings())
	require.Len(t, inspectSite(t, append(on, CapacityPrefix+"root.default.priority=10")...).Warnings(), 1)
}

func TestAnErrorStopsOnlyWhatItConcerns(t *testing.T) {
	values, err := Load("", "yarn.nodemanager.numa-awareness.enabled=true")
	require.NoError(t, err)
	require.Empty(t, values.QueueErrors())
	require.ErrorContains(t, values.NodeError(), "NUMA")

	values, err = Load("", "yarn.federation.enabled=true")
	require.NoError(t, err)
	require.Len(t, values.QueueErrors(), 1)
	require.NoError(t, values.NodeError())
}
