package settings

import (
	"maps"
	"slices"
	"strings"
)

// anyName stands in a path for every queue that has no keys of its own.
const anyName = "*"

// Template has the keys of queues that are created on demand, as they would be if one were declared at its Path.
type Template struct {
	// Path is like root.users.*, or root.users.ann for a queue that has keys of its own.
	Path string
	// Legacy is set for auto-create-child-queue.
	Legacy bool
	// Above has the keys of their parent. Parent is nil at the last level.
	Above, Leaf, Parent *Values
}

// Templates lists them, parents before their children.
func (v *Values) Templates() []Template {
	if v == nil {
		return nil
	}
	return v.templates
}

// templateExpander works out which keys hold for each place at which a queue can be created.
type templateExpander struct {
	*classifier
	// clusterWide has the scheduler's keys that are about no queue.
	clusterWide map[string]property
	// ofQueue has the other keys by their queue, and then by what follows its path.
	ofQueue map[string]map[string]property
	// named has the paths that keys mention, by their parents'.
	named map[string][]string
}

// expandTemplates fills in the templates, and which keys they use.
func (c *classifier) expandTemplates() {
	c.templates, c.inTemplates = nil, map[string]bool{}
	var creating []string
	for _, path := range slices.Sorted(maps.Keys(c.tree)) {
		if QueueCreatesLegacy.on(c.Values, path) || QueueCreatesFlexible.on(c.Values, path) {
			creating = append(creating, path)
		}
	}
	if len(creating) == 0 {
		return
	}
	e := newTemplateExpander(c)
	for _, path := range creating {
		above := e.valuesWith(nil, path, e.ofQueue[path])
		if QueueCreatesLegacy.on(c.Values, path) {
			leaf := e.valuesWith(above, path+"."+anyName, e.gather([]string{path}, legacyTemplate))
			c.templates = append(c.templates, Template{Path: path + "." + anyName, Legacy: true, Above: above, Leaf: leaf})
		} else {
			e.expandBeneath(path, above, e.depthAt(path))
		}
	}
}

func (k QueueKey[T]) on(v *Values, queue string) bool { return v.says(k.NameFor(queue, ""), "true") }

func newTemplateExpander(c *classifier) *templateExpander {
	e := &templateExpander{c, map[string]property{}, map[string]map[string]property{}, map[string][]string{}}
	for _, name := range c.Names() {
		if !strings.HasPrefix(name, CapacityPrefix) {
			continue
		}
		switch r, queue := c.ruleFor(name); {
		case r == nil:
		case r.perQueue:
			e.add(queue, c.properties[name])
		default:
			e.clusterWide[name] = c.properties[name]
		}
	}
	return e
}

func (e *templateExpander) add(queue string, p property) {
	if len(queue) > maxPathBytes {
		return
	}
	for path := queue; path != "" && e.ofQueue[path] == nil; {
		parent := path[:max(strings.LastIndexByte(path, '.'), 0)]
		e.ofQueue[path] = map[string]property{}
		e.named[parent] = append(e.named[parent], path)
		path = parent
	}
	if suffix := strings.TrimPrefix(p.name, CapacityPrefix+queue+"."); queue != "" {
		e.ofQueue[queue][suffix] = p
	}
}

func (e *templateExpander) depthAt(path string) int {
	depth, set, _ := QueueCreatedDepth.Of(e.Values, path, "") // A bad value is reported with its key.
	if !set {
		depth = DefaultCreatedDepth.Get(e.Values)
	}
	return int(depth)
}

func (e *templateExpander) expandBeneath(parent string, above *Values, levels int) {
	if levels == 0 {
		return
	}
	sources := wildcarded(parent, e.depthAt(parent))
	for _, path := range e.creatableBeneath(parent) {
		if len(e.templates) >= maxTreeQueues {
			return
		}
		template := Template{Path: path, Above: above}
		template.Leaf = e.valuesWith(above, path, e.keysFor(path, sources, leafTemplate))
		if levels > 1 {
			template.Parent = e.valuesWith(nil, path, e.keysFor(path, sources, parentTemplate))
		}
		e.templates = append(e.templates, template)
		e.expandBeneath(path, template.Parent, levels-1)
	}
}

// creatableBeneath returns the wildcard beneath a parent, and each undeclared queue there that has keys.
func (e *templateExpander) creatableBeneath(parent string) []string {
	paths := []string{parent + "." + anyName}
	for _, path := range e.named[parent] {
		if !e.tree.has(path) && !strings.Contains(path, anyName) {
			paths = append(paths, path)
		}
	}
	return paths
}

// wildcarded returns a path, and then the same with * for its last name, its last two, and so on.
func wildcarded(path string, levels int) []string {
	paths, names := []string{path}, strings.Split(path, ".")
	for i := len(names) - 1; i >= max(1, len(names)-levels); i-- {
		names[i] = anyName
		paths = append(paths, strings.Join(names, "."))
	}
	return paths
}

// keysFor puts a queue's own keys over the template of its kind, and that over the common one.
func (e *templateExpander) keysFor(path string, sources []string, kind string) map[string]property {
	keys := e.gather(sources, commonTemplate)
	maps.Copy(keys, e.gather(sources, kind))
	if strings.Contains(path, anyName) {
		return keys
	}
	for suffix, p := range e.ofQueue[path] {
		if _, ofTemplate := templateSuffix(suffix); !ofTemplate {
			keys[suffix], e.inTemplates[p.name] = p, true
		}
	}
	return keys
}

// gather returns the keys of one kind of template, from the first of the queues that has each.
func (e *templateExpander) gather(queues []string, kind string) map[string]property {
	keys := map[string]property{}
	for _, queue := range slices.Backward(queues) {
		for suffix, p := range e.ofQueue[queue] {
			if rest, ok := strings.CutPrefix(suffix, kind); ok {
				keys[rest], e.inTemplates[p.name] = p, true
			}
		}
	}
	return keys
}

// valuesWith adds a queue's keys to the cluster's and any of its parent's. Messages name each as it was written.
func (e *templateExpander) valuesWith(above *Values, path string, keys map[string]property) *Values {
	v := &Values{properties: maps.Clone(e.clusterWide)}
	if above != nil {
		maps.Copy(v.properties, above.properties)
	}
	for suffix, p := range keys {
		v.properties[CapacityPrefix+path+"."+suffix] = p
	}
	delete(v.properties, QueueChildren.NameFor(path, ""))
	return v
}

// templateSuffix returns the queue's setting at the end of a template's key.
func templateSuffix(key string) (suffix string, ok bool) {
	for _, kind := range []string{legacyTemplate, commonTemplate, leafTemplate, parentTemplate} {
		if suffix, ok := strings.CutPrefix(key, kind); ok {
			return suffix, true
		}
	}
	return key, false
}

func isTemplateKey(name, queue string) bool {
	_, ok := templateSuffix(strings.TrimPrefix(name, CapacityPrefix+queue+"."))
	return ok
}

// classifyForTemplate judges a key of a template, or of a queue that can be created, as it would a declared queue's.
func (c *classifier) classifyForTemplate(entry *Entry, queue string) {
	if !c.inTemplates[entry.Key] {
		entry.Reason = "no queue is created from this template"
		if len(c.templates) > 0 || entry.Origin == originFlag {
			c.warnIgnored(entry)
		}
		return
	}
	suffix, _ := templateSuffix(strings.TrimPrefix(entry.Key, CapacityPrefix+queue+"."))
	r, owner := c.ruleFor(CapacityPrefix + rootQueue + "." + suffix)
	_, nested := templateSuffix(suffix)
	switch {
	case r == nil || owner != rootQueue || nested || r.name == QueueChildren.Name:
		entry.Reason = "a created queue has no such setting"
		c.warnIgnored(entry)
	case r.class == honoured:
		c.honour(entry, r, queue+"."+anyName)
	default:
		c.decline(entry, r)
	}
}
