package conf

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

var (
	jsonRuleFields = []string{
		"type", "matches", "policy", "parentQueue", "fallbackResult", "create", "value", "customPlacement",
	}
	// beneathParent has the queue of each policy that takes a parentQueue.
	beneathParent = map[string]string{
		"user": "%user", "applicationName": "%application",
		"primaryGroup": "%primary_group", "primaryGroupUser": "%primary_group.%user",
		"secondaryGroup": "%secondary_group", "secondaryGroupUser": "%secondary_group.%user",
	}
	jsonPolicies = append(slices.Sorted(maps.Keys(beneathParent)),
		"specified", "defaultQueue", "custom", "setDefaultQueue", "reject")
)

// jsonRule is one of YARN's JSON mapping rules. It is a map, as a struct would take its names in any letter case.
type jsonRule map[string]any

func (r *queueReader) readJSONRules() (rules []writtenRule) {
	key, text, err := r.jsonRulesText()
	if err != nil {
		r.failf(key, "%v", err)
		return nil
	}
	if text == nil {
		r.warnf(settings.MappingRuleFormat.Name, "there are no rules, as neither %s nor its -file is set", key)
		return nil
	}
	parsed, err := parseJSONRules(text)
	if err != nil {
		r.failf(key, "%v", err)
	}
	for i, fields := range parsed {
		rule := writtenRule{key: key, shown: fmt.Sprintf("rule %d", i+1)}
		rule.PlacementRule, err = fields.placementRule()
		if err != nil {
			r.failf(key, "%s: %v", rule.shown, err)
			continue
		}
		r.reviewJSONRule(rule, fields)
		rules = append(rules, rule)
	}
	return rules
}

// jsonRulesText returns nil if neither key is set.
func (r *queueReader) jsonRulesText() (key string, text []byte, err error) {
	inline, inFile := settings.MappingRuleJSON, settings.MappingRuleJSONFile
	switch {
	case inline.Get(r.values) != "":
		return inline.Name, []byte(r.raw(inline.Name, "")), nil
	case inFile.Get(r.values) != "":
		file, err := r.values.File(inFile)
		return inFile.Name, append([]byte{}, file.Text...), err
	}
	return inline.Name, nil, nil
}

func parseJSONRules(text []byte) ([]jsonRule, error) {
	var document struct{ Rules []jsonRule }
	var syntax *json.SyntaxError
	switch err := json.Unmarshal(text, &document); {
	case errors.As(err, &syntax):
		return nil, errors.Newf("line %d of the JSON: %v", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	case err != nil || document.Rules == nil:
		return nil, errors.New(`want {"rules": [...]}, with an object for each rule`)
	}
	return document.Rules, nil
}

func (r *queueReader) reviewJSONRule(rule writtenRule, fields jsonRule) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(jsonRuleFields, name) {
			r.warnf(rule.key, "%s: %.100q is ignored; a rule has %s", rule.shown, name, strings.Join(jsonRuleFields, ", "))
		}
	}
	if rule.Type == events.MatchApplication && rule.Matches == "*" {
		r.warnf(rule.key, "%s: as in YARN, * matches only an application of that name; %%application matches all",
			rule.shown)
	}
}

// text takes a number or a boolean as its text, as YARN does.
func (f jsonRule) text(name string) string {
	if f[name] == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(f[name]))
}

// choice returns a field as it is spelt among the choices.
func (f jsonRule) choice(name, otherwise string, choices ...string) (string, error) {
	value := cmp.Or(f.text(name), otherwise)
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
	if i < 0 {
		return "", errors.Newf("%s is %.100q; want one of %s", name, value, strings.Join(choices, ", "))
	}
	return choices[i], nil
}

func (f jsonRule) placementRule() (*events.PlacementRule, error) {
	kind, kindErr := f.choice("type", "", events.MatchUser, events.MatchGroup, events.MatchApplication)
	policy, policyErr := f.choice("policy", "", jsonPolicies...)
	create, createErr := f.choice("create", "true", "true", "false")
	fallback, fallbackErr := f.choice("fallbackResult", events.ActionSkip,
		events.ActionSkip, events.ActionPlaceDefault, events.ActionReject)
	if err := cmp.Or(kindErr, policyErr, createErr, fallbackErr); err != nil {
		return nil, err
	}
	rule := &events.PlacementRule{Type: kind, Matches: f.text("matches"), Create: create == "true", Fallback: fallback}
	switch {
	case rule.Matches == "":
		return nil, errors.New("matches is not set")
	case rule.Matches == "*" && kind == events.MatchGroup:
		return nil, errors.New(`a group cannot be *; to match everyone, use the type "user"`)
	case rule.Matches == "*" && kind == events.MatchUser:
		rule.Type, rule.Matches = "", ""
	}
	return rule, f.applyPolicy(rule, policy)
}

func (f jsonRule) applyPolicy(rule *events.PlacementRule, policy string) error {
	rule.Action = events.ActionPlace
	var needed string
	switch policy {
	case "reject":
		rule.Action = events.ActionReject
	case "specified":
		rule.Queue = "%specified"
	case "defaultQueue":
		rule.Queue, rule.Create = "%default", false
	case "custom":
		needed = "customPlacement"
	case "setDefaultQueue":
		rule.Action, needed = events.ActionSetDefault, "value"
	default:
		rule.Queue = strings.TrimPrefix(f.text("parentQueue")+"."+beneathParent[policy], ".")
	}
	if needed == "" {
		return nil
	}
	rule.Queue = f.text(needed)
	if rule.Queue == "" {
		return errors.Newf("the policy %s needs %s", policy, needed)
	}
	return nil
}
