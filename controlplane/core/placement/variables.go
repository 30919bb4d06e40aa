package placement

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Variable finds the variables in a rule.
var Variable = regexp.MustCompile(`%(?:user|primary_group|secondary_group|application|specified|default)`)

const secondaryGroup = "%secondary_group"

// submission is what the rules know of an application.
type submission struct {
	s *projections.State
	// specified is the queue that it names, if that is not "default".
	user, name, specified string
	// groups has the primary one first.
	groups       []string
	defaultQueue string
}

func newSubmission(s *projections.State, user protocol.Principal, name, named string) *submission {
	app := &submission{
		s: s, user: user.Name, name: name, groups: user.AllGroups(),
		defaultQueue: projections.RootQueue + "." + defaultQueue,
	}
	if named != defaultQueue {
		app.specified = named
	}
	return app
}

// value is empty for %secondary_group, which depends on its place in a path.
func (app *submission) value(variable string) string {
	switch variable {
	case "%user":
		return app.user
	case "%application":
		return app.name
	case "%specified":
		return app.specified
	case "%default":
		return app.defaultQueue
	case "%primary_group":
		if len(app.groups) > 0 {
			return app.groups[0]
		}
	}
	return ""
}

// substitute fills in the variables of a name that is to be compared.
func (app *submission) substitute(text string) string {
	return Variable.ReplaceAllStringFunc(text, app.value)
}

// expand fills in the variables of a queue's name. It returns "" if one has no value.
func (app *submission) expand(pattern string) string {
	var above, name string
	for part := range strings.SplitSeq(pattern, ".") {
		if strings.Contains(part, secondaryGroup) {
			name = app.existingGroupQueue(above, part)
		} else {
			name = app.expandPart(part, "")
		}
		if name == "" {
			return ""
		}
		above += name + "."
	}
	return strings.TrimSuffix(above, ".")
}

func (app *submission) expandPart(part, secondary string) string {
	complete := true
	name := Variable.ReplaceAllStringFunc(part, func(variable string) string {
		value := app.value(variable)
		switch variable {
		case secondaryGroup:
			value = cleanName(secondary)
		case "%user", "%primary_group":
			value = cleanName(value)
		}
		complete = complete && value != ""
		return value
	})
	if !complete {
		return ""
	}
	return name
}

// existingGroupQueue expands a part with the first secondary group for which there is such a queue.
func (app *submission) existingGroupQueue(above, part string) string {
	for _, group := range app.groups[min(1, len(app.groups)):] {
		if name := app.expandPart(part, group); name != "" && app.exists(above+name) {
			return name
		}
	}
	return ""
}

func (app *submission) exists(name string) bool {
	if app.s.Placement.Fair {
		return app.s.IsDeclared(app.fromRoot(name))
	}
	return len(meant(app.s, name, app.s.QueuesNamed(name))) == 1
}

// UsesGroups reports whether a user's groups can decide where an application goes.
func UsesGroups(s *projections.State) bool {
	namesGroup := func(text string) bool {
		return strings.Contains(text, "%primary_group") || strings.Contains(text, secondaryGroup)
	}
	return slices.ContainsFunc(s.Placement.GetRules(), func(rule *events.PlacementRule) bool {
		return rule.Type == events.MatchGroup || namesGroup(rule.Queue) || namesGroup(rule.Matches)
	}) || slices.ContainsFunc(s.Mappings, func(mapping *events.QueueMapping) bool {
		return mapping.Group || namesGroup(mapping.Queue)
	})
}
