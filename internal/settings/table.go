package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// class is what becomes of a key.
type class int

const (
	honoured class = iota
	// harmless keys are ignored, whatever their value.
	harmless
	// The others are errors unless their value is accepted, and differ in what the error stops.
	stopsQueues
	stopsNodes
	stopsDaemons
	// stopsS3 is an error only when a bucket is used.
	stopsS3
)

// row says why Bobbin does not read some of YARN's keys. A key that is defined needs none.
type row struct {
	class class
	// keys has spaces between the names. A leading ~ is CapacityPrefix.
	keys string
	why  string
	// accepts has the values that ask for nothing that Bobbin lacks. An empty one always passes.
	accepts accepted
	// when is set if YARN itself reads the keys only beside others.
	when condition
	// advice says how to get the same from Bobbin, if there is a way.
	advice string
}

type accepted struct {
	text string
	has  func(value string) bool
}

type condition struct {
	text  string
	holds func(v *Values, key string) bool
}

// rows is the table, in the order of the reference page.
var rows = slices.Concat(
	withClass(stopsDaemons, securityErrors),
	withClass(stopsQueues, slices.Concat(schedulerErrors, resourceManagerErrors)),
	withClass(stopsNodes, nodeManagerErrors),
	withClass(stopsS3, s3Errors),
	withClass(harmless, slices.Concat(
		harmlessForSecurity, harmlessForScheduler, harmlessForResourceManager, harmlessForNodeManager, harmlessForS3,
		forOthers)),
)

func withClass(c class, some []row) []row {
	for i := range some {
		some[i].class = c
	}
	return some
}

// names leaves out the keys that are defined, as those are honoured.
func (r row) names() (names []string) {
	for name := range strings.FieldsSeq(r.keys) {
		if rest, short := strings.CutPrefix(name, "~"); short {
			name = CapacityPrefix + rest
		}
		if _, defined := table[name]; !defined {
			names = append(names, name)
		}
	}
	return names
}

// refuses reports whether a key's value asks for what Bobbin lacks.
func (r row) refuses(v *Values, key string) bool {
	value := v.trimmed(key)
	if value == "" || r.accepts.has != nil && r.accepts.has(value) {
		return false
	}
	return r.when.holds == nil || r.when.holds(v, key)
}

// rule is one name of a row, or of a definition.
type rule struct {
	pattern
	row
	check func(value string) error
}

// isFamily is true of a rule so wide that a misspelt key may fall under it.
func (r rule) isFamily() bool {
	return r.class == harmless && !r.perQueue && strings.Contains(r.name, "*")
}

// allRules has whole names before patterns, and otherwise the order of the table.
var allRules = sync.OnceValue(func() (all []rule) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		all = append(all, rule{pattern: newPattern(name), check: table[name].check})
	}
	for _, r := range append([]row{readElsewhere, s3BucketKeys()}, rows...) {
		for _, name := range r.names() {
			all = append(all, rule{pattern: newPattern(name), row: r})
		}
	}
	slices.SortStableFunc(all, func(a, b rule) int { return min(len(a.literals), 2) - min(len(b.literals), 2) })
	return all
})

// rules are tried before a key's spelling is checked, and families after.
var rules = sync.OnceValue(func() []rule { return slices.DeleteFunc(slices.Clone(allRules()), rule.isFamily) })

func familyOf(name string) (why string) {
	for _, r := range allRules() {
		if _, ok := r.match(name); ok && r.isFamily() {
			return r.why
		}
	}
	return ""
}

// readElsewhere are honoured by the code that looks them up, and have no definition.
var readElsewhere = row{class: honoured, keys: hadoopAddressName + `.* yarn.web-proxy.address.*
	fs.defaultFS fs.default.name dfs.ha.namenodes.* dfs.namenode.rpc-address*
	dfs.client.use.datanode.hostname dfs.data.transfer.protection dfs.encrypt.data.transfer
	dfs.encrypt.data.transfer.cipher.suites dfs.namenode.kerberos.principal dfs.namenode.kerberos.principal.pattern
	ipc.client.fallback-to-simple-auth-allowed hadoop.security.key.provider.path dfs.encryption.key.provider.uri
	` + scriptPrefix + `NAME.path ` + scriptPrefix + `NAME.opts
	` + scriptPrefix + `NAME.interval-ms ` + scriptPrefix + `NAME.timeout-ms`}

const hadoopPackage = "org.apache.hadoop."

// is accepts the values in any letter case, and a Java class by its last name.
func is(values ...string) accepted {
	return accepted{"`" + strings.Join(values, "`, `") + "`", func(text string) bool {
		class := text[strings.LastIndexByte(text, '.')+1:]
		return slices.ContainsFunc(values, func(value string) bool {
			return strings.EqualFold(text, value) || strings.HasPrefix(text, hadoopPackage) && class == value
		})
	}}
}

// each accepts a list of such values.
func each(one accepted) accepted {
	return accepted{one.text, func(text string) bool {
		return !slices.ContainsFunc(split(text), func(entry string) bool { return !one.has(entry) })
	}}
}

var hadoopClasses = each(accepted{"Hadoop's own classes", func(class string) bool {
	return strings.HasPrefix(class, hadoopPackage)
}})

func between(low, high float64) accepted {
	return accepted{fmt.Sprintf("%.0f to %.0f", low, high), func(text string) bool {
		_, err := decimal(low, high)(text)
		return err == nil
	}}
}

func (v *Values) trimmed(key string) string {
	text, _ := v.Lookup(key)
	return strings.TrimSpace(text)
}

// says reports whether a key is set to one of the values.
func (v *Values) says(key string, values ...string) bool { return is(values...).has(v.trimmed(key)) }
