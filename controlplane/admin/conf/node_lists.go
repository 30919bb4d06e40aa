package conf

import (
	"bytes"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// NodeListPaths returns the files of the include and exclude lists, of those that are set.
func NodeListPaths(v *settings.Values) (paths []string) {
	for _, key := range []settings.Key[string]{settings.IncludePath, settings.ExcludePath} {
		if name := key.Get(v); name != "" {
			paths = append(paths, v.Path(name))
		}
	}
	return paths
}

// NodeLists reads both lists. A file that cannot be read is an error, never an empty list.
func NodeLists(v *settings.Values) (*events.NodeListsLoaded, error) {
	lists, mistakes := readNodeLists(v)
	if err := settings.FirstError(mistakes); err != nil {
		return nil, err
	}
	return lists, nil
}

func readNodeLists(v *settings.Values) (*events.NodeListsLoaded, []error) {
	include, exclude := readHostList(v, settings.IncludePath), readHostList(v, settings.ExcludePath)
	lists := &events.NodeListsLoaded{
		Include: slices.Sorted(maps.Keys(include.hosts)),
		Exclude: slices.Sorted(maps.Keys(exclude.hosts)), TimeoutsMs: map[string]int64{},
	}
	for name, timeoutMs := range exclude.hosts {
		if timeoutMs != nil {
			lists.TimeoutsMs[name] = *timeoutMs
		}
	}
	mistakes := slices.Concat(include.errors, exclude.errors)
	if size := proto.Size(lists); size > protocol.MaxConfigBytes {
		mistakes = append(mistakes, errors.Newf("the node lists take %d bytes; the limit is %d",
			size, protocol.MaxConfigBytes))
	}
	return lists, mistakes
}

// maxListErrors is enough to show what is wrong with a file that is no list at all.
const maxListErrors = 20

// hostList is one file of hosts.
type hostList struct {
	key, path string
	// hosts has each entry, with its own timeout if it has one.
	hosts  map[string]*int64
	errors []error
}

func readHostList(v *settings.Values, key settings.Key[string]) *hostList {
	l := &hostList{key: key.Name, hosts: map[string]*int64{}}
	if key.Get(v) == "" {
		return l
	}
	file, err := v.File(key)
	l.path = file.Path
	switch {
	case err != nil:
		finding := v.About(key.Name, ": %v", err)
		finding.Hint = "Put the file there or in the --conf directory; it may be empty. To have no list, remove the key."
		l.errors = []error{finding}
	case strings.EqualFold(filepath.Ext(l.path), ".xml"):
		l.readXML(file.Text)
	case bytes.HasPrefix(bytes.TrimSpace(file.Text), []byte("<")):
		l.failf(1, "this looks like XML, which is read only from a file whose name ends in .xml")
	default:
		l.readPlain(string(file.Text))
	}
	return l
}

func (l *hostList) failf(line int, format string, args ...any) {
	if len(l.errors) < maxListErrors {
		finding := settings.At(fmt.Sprintf("%s:%d", l.path, line), format, args...)
		finding.Key = l.key
		l.errors = append(l.errors, finding)
	}
}

func (l *hostList) readPlain(text string) {
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		for _, name := range l.names(line, number) {
			l.hosts[name] = nil
		}
	}
}

// names takes entries with spaces or commas between them. No host has a comma or # in its name.
func (l *hostList) names(text string, line int) (names []string) {
	// Files that were joined keep their byte order marks.
	between := func(r rune) bool { return r == ',' || r == '\uFEFF' || unicode.IsSpace(r) }
	for entry := range strings.FieldsFuncSeq(text, between) {
		if name, ok := canonicalEntry(entry); ok {
			names = append(names, name)
		} else {
			l.failf(line, "%.100q is not a host name, an IP address or host:port", entry)
		}
	}
	return names
}

// canonicalEntry spells an entry as projections.ListNames spells a node.
func canonicalEntry(entry string) (string, bool) {
	host, port, err := net.SplitHostPort(entry)
	if err != nil {
		host, port = entry, "1"
		if inner, ok := strings.CutPrefix(entry, "["); ok {
			host = strings.TrimSuffix(inner, "]")
		}
	}
	host = events.CanonicalHost(host)
	number, badPort := strconv.ParseUint(port, 10, 16)
	id := net.JoinHostPort(host, strconv.FormatUint(number, 10))
	// A mistyped address would pass for a name, and match nothing.
	mistyped := (strings.Contains(host, ":") || strings.Trim(host, "0123456789.") == "") && net.ParseIP(host) == nil
	valid := badPort == nil && !mistyped && events.IsNodeID(id)
	if err != nil {
		return host, valid
	}
	return id, valid
}
