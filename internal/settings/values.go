package settings

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
)

// siteFiles are read in this order, and later definitions win.
var siteFiles = []string{
	"core-site.xml", "hdfs-site.xml", "yarn-site.xml", "resource-types.xml", "node-resources.xml",
	"capacity-scheduler.xml", mapredSite,
}

const (
	originFlag    = "--set"
	originDefault = "default"

	// maxFindings bounds the warnings that are kept, and maxWarnings those that a daemon logs.
	maxFindings = 10_000
	maxWarnings = 50
)

// Values is a loaded and checked configuration. A nil *Values has every default.
type Values struct {
	properties map[string]property
	// referenced has the keys that other values use as variables.
	referenced map[string]bool
	entries    []Entry
	templates  []Template
	warnings   []Finding
	// errors stop every daemon. The others stop only what reads those keys, so that bad queues cannot keep a replica down.
	errors, readerErrors, queueErrors, nodeErrors []error
	// partial is set if a file could not be read to its end.
	partial bool
	// confDir and sets are what it was loaded from, and files what was found there.
	confDir     string
	sets, files []string
	// detached is set if all of it came from the cluster or a client, so that no file may be opened for it.
	detached bool
}

type property struct {
	name, text string
	// origin is file:line, or --set.
	origin string
	final  bool
	// secret is set if a variable that looks like one went into the text.
	secret bool
	// inherited is set if it came from the cluster's configuration, with the text of the file that it names.
	inherited bool
	file      []byte
}

// Load reads the files in confDir, if it is not empty, then applies each KEY=VALUE.
func Load(confDir string, sets ...string) (*Values, error) {
	v := Inspect(confDir, sets...)
	if err := FirstError(v.errors); err != nil {
		return nil, err
	}
	return v, nil
}

// Inspect is Load for those who want every error. A key with a bad value reads as its default.
func Inspect(confDir string, sets ...string) *Values {
	v := &Values{properties: map[string]property{}, referenced: map[string]bool{}, confDir: confDir, sets: sets}
	if confDir != "" {
		if err := v.readDir(confDir); err != nil {
			v.errors, v.partial = append(v.errors, err), true
		}
	}
	for _, set := range sets {
		name, text, ok := strings.Cut(set, "=")
		name = strings.TrimSpace(name)
		if !ok || name == "" {
			v.errors = append(v.errors, errors.Newf("--set %.200s: want KEY=VALUE", name))
			continue
		}
		v.properties[name] = property{name: name, text: text, origin: originFlag}
	}
	// A property without text was kept only to be final.
	maps.DeleteFunc(v.properties, func(_ string, p property) bool { return p.text == "" && p.origin != originFlag })
	v.expandAll()
	v.findAllocationFile()
	v.findCopiedFiles()
	v.check()
	return v
}

func (v *Values) check() {
	v.classify()
	v.checkScheduler()
	v.checkMinimum(MinimumAllocationMiB)
	v.checkMinimum(MinimumAllocationVCores)
	v.checkServiceACLs()
	v.checkDirectories()
	v.warnOfDifferences()
	v.checkOrder(MinimumAllocationMiB, MaximumAllocationMiB)
	v.checkOrder(MinimumAllocationVCores, MaximumAllocationVCores)
}

// LoadWithoutFiles is Load for a directory that is gone for now. Reload looks there again.
func LoadWithoutFiles(confDir string, sets ...string) (*Values, error) {
	v, err := Load("", sets...)
	if err == nil {
		v.confDir = confDir
		v.warn(At("", "--conf %s is missing", confDir))
	}
	return v, err
}

// Reload reads the same directory and flags again.
func (v *Values) Reload() (*Values, error) {
	if v == nil {
		return Load("")
	}
	return Load(v.confDir, v.sets...)
}

// Files lists the site files that were read.
func (v *Values) Files() []string {
	if v == nil {
		return nil
	}
	return v.files
}

// LacksFiles is true if a directory was given, and has none of the site files.
func (v *Values) LacksFiles() bool { return v != nil && v.confDir != "" && len(v.files) == 0 }

// Path reads a setting's file name as relative to the directory of the site files.
func (v *Values) Path(name string) string {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "file://"), "file:")
	if v == nil || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(v.confDir, name)
}

func (v *Values) readDir(dir string) error {
	if _, err := os.ReadDir(dir); err != nil {
		return errors.WithHint(errors.Wrap(err, "--conf"), "Give the directory that holds yarn-site.xml.")
	}
	reader := &siteReader{values: v}
	for _, name := range siteFiles {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		read := reader.readFile
		if name == mapredSite {
			read = v.readShuffleKeys
		}
		if err := read(path); err != nil {
			v.errors, v.partial = append(v.errors, err), true
		}
		v.files = append(v.files, path)
	}
	if len(v.files) == 0 {
		v.warn(At("", "--conf %s has none of %s", dir, strings.Join(siteFiles, ", ")))
	}
	return nil
}

// add applies one definition from a file.
func (v *Values) add(p property) {
	earlier := v.properties[p.name]
	switch {
	case earlier.final && p.text != "" && p.text != earlier.text:
		v.warn(At(p.origin, "%.200s is ignored, because it is final at %s", p.name, earlier.origin))
	case earlier.final:
	case p.text == "" && earlier.text != "":
		earlier.final = p.final
		v.properties[p.name] = earlier
	default:
		v.properties[p.name] = p
	}
}

func (v *Values) checkOrder(low, high Key[int64]) {
	if lowName, highName := v.source(low.Name), v.source(high.Name); low.Get(v) > high.Get(v) {
		v.errors = append(v.errors, Finding{Key: lowName, Message: fmt.Sprintf("%s is %d (%s), which is above %s, %d (%s)",
			lowName, low.Get(v), v.Origin(lowName), highName, high.Get(v), v.Origin(highName))})
	}
}

func (v *Values) warn(finding Finding) {
	if len(v.warnings) < maxFindings {
		v.warnings = append(v.warnings, finding)
	}
}

// Lookup returns the text of any key that was set, for keys whose names the operator picks.
// Its variables are expanded, but it is not trimmed: in an ACL a space has a meaning.
func (v *Values) Lookup(name string) (string, bool) {
	if v == nil {
		return "", false
	}
	p, ok := v.properties[name]
	return p.text, ok
}

// Origin says where a key's value comes from: file:line, "--set" or "default".
func (v *Values) Origin(name string) string {
	if _, ok := v.Lookup(name); !ok {
		return originDefault
	}
	return v.properties[name].origin
}

// Names lists every key that was set, known or not, in order.
func (v *Values) Names() []string {
	if v == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(v.properties))
}

// Entries says what becomes of each key that was set, in order.
func (v *Values) Entries() []Entry { return slices.Clone(v.entries) }

// Errors lists all that Inspect found wrong, whichever daemon it concerns.
func (v *Values) Errors() []error {
	return slices.Concat(v.errors, v.readerErrors, v.queueErrors, v.nodeErrors)
}

// NodeError is the first of the mistakes that stop only a NodeManager, or nil.
func (v *Values) NodeError() error {
	if v == nil {
		return nil
	}
	return FirstError(v.nodeErrors)
}

// QueueErrors lists the features that the queues ask for and Bobbin lacks.
func (v *Values) QueueErrors() []error {
	if v == nil {
		return nil
	}
	return slices.Clone(v.queueErrors)
}

// Partial is true if a file could not be read to its end, so that keys may be missing.
func (v *Values) Partial() bool { return v.partial }

// Warnings lists what was loaded but is probably a mistake.
func (v *Values) Warnings() []Finding {
	if v == nil {
		return nil
	}
	return slices.Clone(v.warnings)
}
