package settings

import (
	"slices"
	"strings"
)

// What becomes of a key that is set.
const (
	Honoured = "honoured"
	Ignored  = "ignored"
	Misspelt = "misspelt"
	// Refused is a key that an error names.
	Refused = "refused"
)

const noSuchSetting = "Bobbin has no such setting"

// Entry says what becomes of one key.
type Entry struct {
	Key    string `json:"key"`
	Origin string `json:"origin"`
	Status string `json:"status"`
	// Value is given only for a key that is honoured, and never if it may hold a secret.
	Value   string `json:"value,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Nearest string `json:"nearest,omitempty"`
}

type classifier struct {
	*Values
	tree                   queueTree
	spellChecks, farChecks int
	// inTemplates has the keys that hold for some queue that can be created.
	inTemplates map[string]bool
}

// classify gives each key its entry, and finds the errors and warnings that need no other key.
func (v *Values) classify() {
	c := &classifier{Values: v, tree: v.queueTree()}
	c.expandTemplates()
	for _, name := range v.Names() {
		entry := Entry{Key: name, Origin: v.Origin(name), Status: Ignored}
		switch r, queue := c.ruleFor(name); {
		case v.forOtherScheduler(name) != "":
			entry.Reason = v.forOtherScheduler(name)
		case c.inTemplates[name] || isTemplateKey(name, queue):
			c.classifyForTemplate(&entry, queue)
		case r == nil || r.perQueue && !c.tree.has(queue):
			c.unknown(&entry, queue)
		case r.class == honoured:
			c.honour(&entry, r, queue)
		default:
			c.decline(&entry, r)
		}
		v.entries = append(v.entries, entry)
	}
}

// ruleFor prefers a rule whose queue is in the tree. Failing that it returns the one with the shortest queue.
func (c *classifier) ruleFor(name string) (stray *rule, strayQueue string) {
	all, lower := rules(), strings.ToLower(name)
	for i := range all {
		r := &all[i]
		queue, ok := r.match(name)
		switch {
		case r.class == stopsDaemons && r.name == lower, ok && (!r.perQueue || c.tree.has(queue)):
			return r, queue
		case ok && (stray == nil || len(queue) < len(strayQueue)):
			stray, strayQueue = r, queue
		}
	}
	return stray, strayQueue
}

func (c *classifier) honour(entry *Entry, r *rule, queue string) {
	name, text := entry.Key, c.properties[entry.Key].text
	switch {
	case r.perQueue && queue == rootQueue && slices.Contains(fixedForRoot, r.name):
		entry.Reason = "the root always has the whole cluster"
	case r.perQueue && len(c.tree[queue]) > 0 && slices.Contains(forLeaves, r.name):
		entry.Reason = "only a leaf queue has this, and it is not inherited"
	case c.source(name) != name:
		entry.Reason = c.source(name) + " overrides it"
	default:
		entry.Status, entry.Value = Honoured, c.shown(name)
	}
	if r.check == nil || r.perQueue && (strings.TrimSpace(text) == "" || entry.Status == Ignored) {
		return
	}
	if err := c.BadValue(name, r.check(text)); err != nil && r.exact() {
		c.errors = append(c.errors, err)
	} else if err != nil {
		c.readerErrors = append(c.readerErrors, err)
	}
}

func (c *classifier) decline(entry *Entry, r *rule) {
	name := entry.Key
	entry.Reason = r.why
	switch {
	case r.class == harmless:
		if entry.Origin == originFlag {
			c.warnIgnored(entry)
		}
	case r.class == stopsS3 && r.refuses(c.Values, name):
		entry.Reason += ", so it is an error when a bucket is used"
	case r.refuses(c.Values, name):
		c.addError(r.class, c.refusal(name, r.row))
	default:
		entry.Reason = "here it asks for nothing that Bobbin lacks"
	}
}

func (v *Values) refusal(name string, r row) Finding {
	finding := v.About(name, " is %.100q, but %s", v.shown(name), r.why)
	finding.Hint = r.hint(name)
	return finding
}

func (r row) hint(key string) string {
	remove := "To go without it, remove the key or override it: --set " + key + "="
	if r.class == stopsDaemons {
		remove = "Bobbin does not run with less protection than its settings ask for. " + remove
	}
	return strings.TrimSpace(r.advice + " " + remove)
}

func (v *Values) addError(stops class, err error) {
	switch stops {
	case stopsQueues:
		v.queueErrors = append(v.queueErrors, err)
	case stopsNodes:
		v.nodeErrors = append(v.nodeErrors, err)
	default:
		v.errors = append(v.errors, err)
	}
}

func (c *classifier) warnIgnored(entry *Entry) {
	c.warn(c.About(entry.Key, " is ignored: %s", entry.Reason))
}

// unknown is strict with --set, our own keys and the scheduler's. For the
// rest, a site file is shared with Hadoop, and only near misses count.
func (c *classifier) unknown(entry *Entry, strayQueue string) {
	name, flag := entry.Key, entry.Origin == originFlag
	misspelt := func() {
		entry.Status = Misspelt
		finding := At(entry.Origin, "%.200q is not a setting, and is ignored; the nearest is %s", name, entry.Nearest)
		finding.Key = name
		c.warn(finding)
	}
	c.spellChecks++
	if c.spellChecks <= maxSpellChecks {
		entry.Nearest = c.tree.nearestKey(name, typoDistance)
	} else if c.spellChecks == maxSpellChecks+1 {
		c.warn(At("", "over %d keys are unknown, and the rest are not checked for spelling", maxSpellChecks))
	}
	switch family := familyOf(name); {
	case entry.Nearest != "":
		if strings.EqualFold(name, entry.Nearest) {
			entry.Reason = "letter case counts"
		}
		misspelt()
	case strings.HasPrefix(strayQueue, rootQueue+"."):
		entry.Reason = c.notInTree(strayQueue)
		c.warnIgnored(entry)
	case c.referenced[name]:
		entry.Reason = "other values use it as a variable"
	case family != "":
		entry.Reason = family
		if flag && strings.HasPrefix(name, "yarn.") {
			c.warnIgnored(entry)
		}
	case (flag || strings.HasPrefix(name, "bobbin.")) && c.farChecks < maxFarChecks:
		c.farChecks++
		entry.Nearest = c.tree.nearestKey(name, maxComparedBytes)
		misspelt()
	case flag || strings.HasPrefix(name, "bobbin.") || strings.HasPrefix(name, CapacityPrefix):
		entry.Reason = noSuchSetting
		c.warnIgnored(entry)
	default:
		entry.Reason = noSuchSetting
	}
}

// notInTree names the list in which the way down to a queue breaks off.
func (c *classifier) notInTree(queue string) string {
	parent := rootQueue
	for _, name := range strings.Split(queue, ".")[1:] {
		if !c.tree.has(parent + "." + name) {
			return "the queue is not in the tree, as " + QueueChildren.NameFor(parent, "") + " does not list " + name
		}
		parent += "." + name
	}
	return ""
}
