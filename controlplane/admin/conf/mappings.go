package conf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/placement"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
)

// writtenRule is a placement rule with what a message needs to point at it.
type writtenRule struct {
	*events.PlacementRule
	key, shown string
}

// readPlacement returns nil if there are neither rules nor templates, so that cluster version 1 can log the queues.
func (r *queueReader) readPlacement() *events.Placement {
	read := &events.Placement{Override: settings.QueueMappingsOverride.Get(r.values), Templates: r.readTemplates()}
	written := r.readRules()
	if len(written) == 0 && len(read.Templates) == 0 {
		return nil
	}
	tree := projections.New()
	r.fail(tree.Apply(events.New("", events.Subject{}, &events.QueuesLoaded{Queues: r.queues, Placement: read})))
	for _, rule := range written {
		r.checkRule(tree, rule)
		read.Rules = append(read.Rules, rule.PlacementRule)
	}
	return read
}

func (r *queueReader) readRules() []writtenRule {
	format := settings.MappingRuleFormat.Get(r.values)
	warnIgnored := func(keys ...string) {
		for _, key := range keys {
			if strings.TrimSpace(r.raw(key, "")) != "" {
				r.warnf(key, "it has no effect, as %s is %s", settings.MappingRuleFormat.Name, format)
			}
		}
	}
	if format == "json" {
		warnIgnored(settings.QueueMappings.Name, settings.AppNameMappings.Name)
		return r.readJSONRules()
	}
	warnIgnored(settings.MappingRuleJSON.Name, settings.MappingRuleJSONFile.Name)
	rules := append(r.readUserMappings(), r.readAppNameMappings()...)
	i := slices.IndexFunc(rules, func(rule writtenRule) bool { return rule.Type == "" })
	if i >= 0 && i+1 < len(rules) {
		r.warnf(rules[i+1].key, "%s never applies: %s matches every user, and falls back on root.default; "+
			"JSON mapping rules can go on to the next instead", rules[i+1].shown, rules[i].shown)
	}
	return rules
}

func (r *queueReader) readUserMappings() (rules []writtenRule) {
	key := settings.QueueMappings.Name
	for _, text := range settings.QueueMappings.Get(r.values) {
		parts := splitMapping(text)
		switch kind := strings.ToLower(parts[0]); {
		case len(parts) != 3 || kind != "u" && kind != "g" || slices.Contains(parts, ""):
			r.failf(key, "%.100q is not u:USER:QUEUE or g:GROUP:QUEUE", text)
		case kind == "g":
			rules = append(rules, legacyRule(key, text, events.MatchGroup, parts[1], parts[2]))
		case parts[1] == "%user":
			rules = append(rules, legacyRule(key, text, "", "", parts[2]))
		default:
			rules = append(rules, legacyRule(key, text, events.MatchUser, parts[1], parts[2]))
		}
	}
	return rules
}

func (r *queueReader) readAppNameMappings() (rules []writtenRule) {
	key := settings.AppNameMappings.Name
	for _, text := range settings.AppNameMappings.Get(r.values) {
		if parts := splitMapping(text); len(parts) != 2 || slices.Contains(parts, "") {
			r.failf(key, "%.100q is not NAME:QUEUE", text)
		} else {
			rules = append(rules, legacyRule(key, text, events.MatchApplication, parts[0], parts[1]))
		}
	}
	return rules
}

func splitMapping(text string) []string {
	parts := strings.Split(text, ":")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}

func legacyRule(key, text, kind, matches, queue string) writtenRule {
	return writtenRule{key: key, shown: fmt.Sprintf("%.100q", text), PlacementRule: &events.PlacementRule{
		Type: kind, Matches: matches,
		Action: events.ActionPlace, Queue: queue, Create: true, Fallback: events.ActionPlaceDefault,
	}}
}

func (r *queueReader) checkRule(tree *projections.State, rule writtenRule) {
	names := rule.Queue
	if rule.Type != events.MatchApplication {
		names += " " + rule.Matches
	}
	if strings.Contains(placement.Variable.ReplaceAllString(names, ""), "%") {
		r.failf(rule.key, "%s has an unknown variable; there are %%user, %%primary_group, %%secondary_group, "+
			"%%application, %%specified and %%default", rule.shown)
		return
	}
	if rule.Action != events.ActionPlace {
		return
	}
	switch err := placement.CheckTarget(tree, rule.Queue); {
	case err == nil:
	case strings.Contains(rule.Queue, "%"):
		r.warnf(rule.key, "%s can never place an application: %v", rule.shown, err)
	default:
		r.failf(rule.key, "%s must name exactly one leaf queue, or one that can be created: %v", rule.shown, err)
	}
}
