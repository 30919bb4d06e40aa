package settings

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/cockroachdb/errors"
)

// stockLogDirs is YARN's default, whose variable only Hadoop's start scripts define.
const stockLogDirs = "${yarn.log.dir}/userlogs"

func logDirs(value string) ([]string, error) {
	if strings.TrimSuffix(value, "/") == stockLogDirs {
		return nil, nil
	}
	return list(value)
}

// notPaths are texts that Linux would take for a directory's name, though they were meant as something else.
var notPaths = []struct {
	*regexp.Regexp
	why string
}{
	{regexp.MustCompile(`\$\{`), "has a variable that nothing defines; define it as a key, or write the path out"},
	{regexp.MustCompile(`^(file:)?/*[A-Za-z]:([/\\]|$)|\\|%[A-Z_]{3,}%`), "is a Windows path; give one of this machine"},
	{regexp.MustCompile(`^~|\$[A-Za-z_(]`), "needs a shell to expand it; use ${user.home} or ${env.NAME}"},
	{regexp.MustCompile(`\{\{|\{%|<%`), "has a template's placeholder that was never filled in"},
	{regexp.MustCompile(`^["'\[]|\*`), "has quotes, brackets or a wildcard; give each path plainly"},
	{regexp.MustCompile(`[;\s]/|^/[^:]*:/`), "looks like several paths; put commas between them"},
}

// CheckDirectory refuses a path or URL that would become a directory with a name that nobody meant.
func CheckDirectory(dir string) error {
	for _, mistake := range notPaths {
		if mistake.MatchString(dir) {
			return errors.New("a directory " + mistake.why)
		}
	}
	return nil
}

var (
	anyURL   = regexp.MustCompile(`^\w+:/`)
	localURL = regexp.MustCompile(`^file:(///|/[^/])`)
)

// checkDirectories stops only nodes, since a replica that shares their files makes none of these directories.
func (v *Values) checkDirectories() {
	v.checkLocal(NodeLocalDirs.Name, NodeLocalDirs.Get(v)...)
	v.checkLocal(NodeLogDirs.Name, NodeLogDirs.Get(v)...)
	v.checkLocal(ContainerHome.Name, ContainerHome.Get(v))
	if LogAggregation.Get(v) && RemoteLogDir.Get(v) != "" && !NeedsRemoteLogDir(v) {
		v.warn(v.About(RemoteLogDir.Name, " is ignored, as Bobbin cannot write to fs.defaultFS; logs are kept in the stream"))
	}
}

// NeedsRemoteLogDir is false if a daemon may start without a remote log directory that it cannot reach.
// YARN aggregates only when told to, so its files often have a path that was never used.
func NeedsRemoteLogDir(v *Values) bool {
	if _, set := v.Lookup(LogAggregation.Name); set {
		return LogAggregation.Get(v)
	}
	scheme, _, _ := strings.Cut(cmp.Or(v.trimmed("fs.defaultFS"), v.trimmed("fs.default.name"), "file"), ":")
	return !strings.HasPrefix(RemoteLogDir.Get(v), "/") || is("file", "hdfs", "s3a", "s3").has(scheme)
}

func (v *Values) checkLocal(key string, dirs ...string) {
	for _, dir := range dirs {
		err := CheckDirectory(dir)
		if err == nil && anyURL.MatchString(dir) && !localURL.MatchString(dir) {
			err = errors.New("a directory is not one of this machine")
		}
		if err != nil {
			v.addError(stopsNodes, v.BadValue(key, err))
			return
		}
	}
}
