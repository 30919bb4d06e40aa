package conf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

const (
	flexible = one + "root.a.auto-queue-creation-v2.enabled=true;"
	managed  = one + "root.a.auto-create-child-queue.enabled=true;"
)

func jsonRule(fields string) string {
	return `mapping-rule-format=json; mapping-rule-json={"rules": [{` + fields + `}]}`
}

const everyone = `"type": "user", "matches": "*", `

func TestMistakesInRulesAndTemplatesNameTheirKey(t *testing.T) {
	for text, want := range map[string]string{
		`mapping-rule-format=json; mapping-rule-json={"rules": [,]}`:              "line 1 of the JSON",
		`mapping-rule-format=json; mapping-rule-json=[{"type": "user"}]`:          `want {"rules": [...]}`,
		`mapping-rule-format=json; mapping-rule-json-file=absent.json`:            "mapping-rule-json-file: ",
		jsonRule(`"matches": "*", "policy": "user"`):                              `rule 1: type is ""`,
		jsonRule(`"type": "user", "policy": "user"`):                              "matches is not set",
		jsonRule(`"type": "group", "matches": "*", "policy": "user"`):             "a group cannot be *",
		jsonRule(everyone + `"policy": "users"`):                                  `policy is "users"`,
		jsonRule(everyone + `"policy": "custom"`):                                 "needs customPlacement",
		jsonRule(everyone + `"policy": "setDefaultQueue"`):                        "needs value",
		jsonRule(everyone + `"policy": "user", "create": "yes"`):                  `create is "yes"`,
		jsonRule(everyone + `"policy": "user", "fallbackResult": "default"`):      `fallbackResult is "default"`,
		jsonRule(everyone + `"policy": "custom", "customPlacement": "root.%usr"`): "unknown variable",
		jsonRule(everyone + `"policy": "custom", "customPlacement": "root.b"`):    `there is no queue "root.b"`,
		managed + "queue-mappings=u:ann:a.b.c":                                    "or one that can be created",
		managed + "root.a.queues=b":                                               "auto-create-child-queue.enabled: it allows no declared queue",
		managed + "root.a.leaf-queue-template.capacity=2w":                        "root.a.leaf-queue-template.capacity: want a percentage",
		flexible + "root.*.auto-queue-creation-v2.leaf-template.state=off":        `root.*.auto-queue-creation-v2.leaf-template.state is "off"`,
		flexible + "root.a.auto-queue-creation-v2.template.maximum-capacity=2w":   "v2.template.maximum-capacity: a maximum is",
		flexible + "root.a.auto-queue-creation-v2.template.reservable=true":       "cannot be booked ahead",
		flexible + "root.a.auto-queue-creation-v2.max-queues=many":                `max-queues is "many"`,
		flexible + "root.a.auto-queue-creation-v2.maximum-queue-depth=99":         `maximum-queue-depth is "99"`,
		one + "root.a.auto-queue-creation-v2.enabled=yes":                         `enabled is "yes"`,
	} {
		report := conf.Check("", capacitySets(text)...)
		require.Len(t, report.Errors, 1, text)
		require.Contains(t, report.Errors[0].Message, want, text)
		_, err := conf.Queues(load(t, "", capacitySets(text)...))
		require.ErrorContains(t, err, want, text)
	}
}

func TestRulesAndTemplatesThatDoNotDoWhatTheySeemToAreWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		"queue-mappings=u:%user:%user, u:ann:default":                       `"u:ann:default" never applies`,
		"queue-mappings=u:%user:default.%user":                              "can never place an application",
		"mapping-rule-format=json":                                          "there are no rules",
		`mapping-rule-json={"rules": []}`:                                   "no effect, as yarn.scheduler.capacity.mapping-rule-format is legacy",
		jsonRule(everyone+`"policy": "user"`) + ";queue-mappings=u:ann:x":   "queue-mappings: it has no effect",
		jsonRule(everyone + `"policy": "user", "parentqueue": "root"`):      `"parentqueue" is ignored`,
		jsonRule(`"type": "application", "matches": "*", "policy": "user"`): "%application matches all",
		flexible + "root.a.queues=b; root.a.b.capacity=100":                 "root.a.b.capacity: it is not a weight",
		flexible + "root.a.auto-queue-creation-v2.template.capacty=2w":      "a created queue has no such setting",
		flexible + "root.a.leaf-queue-template.capacity=10":                 "no queue is created from this template",
		flexible + "root.a.*.*.auto-queue-creation-v2.template.capacity=2w": "no queue is created from this template",
	} {
		report := conf.Check("", capacitySets(text)...)
		require.Empty(t, report.Errors, text)
		require.Len(t, report.Warnings, 1, text)
		require.Contains(t, report.Warnings[0].Message, want, text)
	}
}

func TestATemplateInheritsAndTakesAnySettingOfAQueue(t *testing.T) {
	sets := capacitySets(flexible + `user-limit-factor=1; maximum-am-resource-percent=0.1
		root.a.maximum-application-lifetime=60; root.a.auto-queue-creation-v2.maximum-queue-depth=3
		root.a.auto-queue-creation-v2.parent-template.disable_preemption=true
		root.a.auto-queue-creation-v2.template.accessible-node-labels.gpu.capacity=3w
		root.a.*.*.auto-queue-creation-v2.template.user-limit-factor=2; root.a.ann.ordering-policy=fair`)
	report := conf.Check("", sets...)
	require.Empty(t, report.Warnings)
	for _, entry := range report.Settings {
		require.Equal(t, settings.Honoured, entry.Status, entry.Key)
	}
	loaded, err := conf.Queues(load(t, "", sets...))
	require.NoError(t, err)
	templates := loaded.Placement.Templates
	first, last := templates["root.a.*"].Leaf, templates["root.a.*.*.*"].Leaf
	require.Equal(t, []float64{1, 3, 0, 1}, []float64{first.Share.Weight, first.LabelShares["gpu"].Weight, first.UserLimitFactor, first.MasterFraction})
	require.False(t, first.PreemptionDisabled || first.Fair)
	require.True(t, templates["root.a.ann"].Leaf.Fair)
	require.True(t, last.PreemptionDisabled)
	require.EqualValues(t, 2, last.UserLimitFactor)
	require.EqualValues(t, 60_000, last.MaxLifetimeMs)
	require.Nil(t, templates["root.a.*.*.*"].Parent)
}

func TestAFileOfRulesReadsTheSameHoweverItIsSaved(t *testing.T) {
	const text = "{\"rules\": [\n  {\"type\": \"user\", \"matches\": \"zoë\", \"policy\": \"user\", \"parentQueue\": \"a\", \"create\": \"false\"}\n]}\n"
	inline, err := conf.Queues(load(t, "", append(capacitySets(flexible+"mapping-rule-format=JSON"), settings.MappingRuleJSON.Name+"="+text)...))
	require.NoError(t, err)
	require.Equal(t, "a.%user", inline.Placement.Rules[0].Queue)
	require.False(t, inline.Placement.Rules[0].Create)
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), string(wide)} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.json"), []byte(saved), 0o600))
		loaded, err := conf.Queues(load(t, dir, capacitySets(flexible+"mapping-rule-format=json; mapping-rule-json-file=rules.json")...))
		require.NoError(t, err)
		require.True(t, proto.Equal(inline, loaded), "%q", saved)
	}
}

func TestTooManyTemplatesAreRefused(t *testing.T) {
	sets := capacitySets(flexible + "auto-queue-creation-v2.maximum-queue-depth=16")
	for i := range 200 {
		sets = append(sets, fmt.Sprintf("%sroot.a.q%d.capacity=2w", settings.CapacityPrefix, i))
	}
	_, err := conf.Queues(load(t, "", sets...))
	require.ErrorContains(t, err, "over 2000 templates")
}
