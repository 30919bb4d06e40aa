package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// defaultQueue is what a client sends if it names no queue.
const defaultQueue = "default"

// Place returns the full path of an application's leaf. That either exists, or a template covers it.
func Place(s *projections.State, user protocol.Principal, appName, named string) (string, error) {
	named = cmp.Or(named, defaultQueue)
	if named != defaultQueue && !s.Placement.GetOverride() && !s.MappingsOverride {
		return resolve(s, named, true)
	}
	app := newSubmission(s, user, appName, named)
	for i, rule := range s.Placement.GetRules() {
		path, err := app.apply(rule, i+1)
		if path != "" || err != nil {
			return path, err
		}
	}
	return resolve(s, cmp.Or(mappedQueue(s, user), named), true)
}

// apply returns neither a path nor an error if the next rule is to be tried.
func (app *submission) apply(rule *events.PlacementRule, number int) (string, error) {
	switch {
	case !app.matches(rule):
		return "", nil
	case rule.Action == events.ActionReject:
		return "", app.rejected(number, "")
	case rule.Action == events.ActionSetDefault:
		app.defaultQueue = app.expand(rule.Queue)
		return "", nil
	case app.s.Placement.Fair:
		return app.placeInPool(rule)
	}
	path, err := resolve(app.s, app.expand(rule.Queue), rule.Create)
	if err == nil {
		return path, nil
	}
	return app.fallBack(rule, number, err)
}

func (app *submission) matches(rule *events.PlacementRule) bool {
	if rule.Type == "" {
		return true
	}
	wanted := app.substitute(rule.Matches)
	switch rule.Type {
	case events.MatchUser:
		return wanted == app.user
	case events.MatchGroup:
		return slices.Contains(app.groups, wanted)
	}
	return wanted == app.name
}

func (app *submission) fallBack(rule *events.PlacementRule, number int, cause error) (string, error) {
	switch rule.Fallback {
	case events.ActionReject:
		return "", app.rejected(number, ": "+cause.Error())
	case events.ActionPlaceDefault:
		path, err := resolve(app.s, app.defaultQueue, false)
		if err != nil {
			return "", app.rejected(number, ": "+cause.Error()+", and for the default, "+err.Error())
		}
		return path, nil
	}
	return "", nil
}

// placeInPool is the fair scheduler's way, in which a rule that yields a name is final.
func (app *submission) placeInPool(rule *events.PlacementRule) (string, error) {
	s, name := app.s, app.expand(rule.Queue)
	if name == "" {
		return "", nil
	}
	path := app.fromRoot(name)
	parent, nested := projections.ParentQueue(path), strings.Contains(rule.Queue, ".")
	switch {
	case !rule.Create && !s.IsDeclared(path):
		return "", nil
	case rule.DeclaredParent && !s.IsDeclared(parent):
		return "", nil
	case nested && s.IsLeaf(parent):
		return "", nil
	}
	return path, checkPath(s, path)
}

// fromRoot gives the user or group "root" a queue beneath the root, like any other.
func (app *submission) fromRoot(name string) string {
	if strings.HasPrefix(name, projections.RootQueue+".") || name == projections.RootQueue && name == app.specified {
		return name
	}
	return projections.RootQueue + "." + name
}

func (app *submission) rejected(number int, why string) error {
	err := protocol.ErrForbidden.Errorf("placement rule %d rejects this application of %s%s", number, app.user, why)
	if app.s.Placement.Override {
		return errors.WithHint(err, "The rules apply whichever queue is named. Ask an admin which queues are yours.")
	}
	return errors.WithHint(err, "Name a queue; `bobbin queue list` shows them.")
}

// resolve turns a name into the path of a leaf. Only a name that says where its parent is can be created.
func resolve(s *projections.State, name string, create bool) (string, error) {
	if name == "" {
		return "", protocol.ErrNotFound.Errorf("a variable in the name of its queue has no value")
	}
	if path, ok := fullPath(s, name); ok && strings.Contains(name, ".") && s.Queue(path) == nil && create {
		if _, err := missingQueues(s, path); !errors.Is(err, protocol.ErrNotFound) {
			return path, err
		}
	}
	leaf, err := FindLeaf(s, name)
	return leaf.GetPath(), err
}

// checkPath refuses a full path unless it is a leaf's, or can become one.
func checkPath(s *projections.State, path string) error {
	if s.Queue(path) != nil && !s.IsLeaf(path) {
		return notLeaf(s, projections.QueueName(path))
	}
	_, err := missingQueues(s, path)
	return err
}

// CheckTarget says why no application could be placed by the queue of a capacity scheduler's rule, if that is so.
func CheckTarget(s *projections.State, pattern string) error {
	variable := Variable.FindStringIndex(pattern)
	switch {
	case slices.Contains(strings.Split(pattern, "."), ""):
		return protocol.ErrInvalid.Errorf("%.100q has an empty part", pattern)
	case variable == nil:
		_, err := resolve(s, pattern, true)
		return err
	}
	parent := projections.ParentQueue(pattern[:variable[0]])
	if parent == "" || slices.ContainsFunc(s.QueuesNamed(parent), func(path string) bool { return !s.IsLeaf(path) }) {
		return nil
	}
	if _, err := resolve(s, parent+".any", true); err != nil {
		return protocol.ErrNotFound.Errorf("%.100q is not a parent queue, and cannot be created as one", parent)
	}
	return nil
}
