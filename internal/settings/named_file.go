package settings

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/textfile"
)

// NamedFile is a file that a key names, and that belongs to the cluster's configuration.
type NamedFile struct {
	// Path is for messages, and for its extension. It may be on another machine.
	Path string
	Text []byte
}

// fileKind says how the cluster keeps the file that a key names.
type fileKind struct {
	// name is what an export calls it.
	name string
	// read returns text that needs no other file.
	read func(path string) ([]byte, error)
}

// fileKinds is by the key's name.
var fileKinds = map[string]fileKind{
	IncludePath.Name: {"yarn.include", textfile.Read},
	ExcludePath.Name: {"yarn.exclude", textfile.Read},
}

// namesFile makes the file that a key names a part of the cluster's configuration.
func namesFile(key Key[string], exportedAs string, read func(path string) ([]byte, error)) Key[string] {
	fileKinds[key.Name] = fileKind{exportedAs, read}
	return key
}

// File returns the file that a key names, from the disk or from the cluster's configuration.
// The result has its Path even with an error.
func (v *Values) File(key Key[string]) (NamedFile, error) { return v.file(key.Name, key.Get(v)) }

func (v *Values) file(key, name string) (file NamedFile, err error) {
	if v != nil && v.properties[key].inherited {
		file = NamedFile{Path: name, Text: v.properties[key].file}
	} else if v == nil || !v.detached {
		file.Path = v.Path(name)
		file.Text, err = fileKinds[key].read(file.Path)
		return file, err
	}
	if file.Text == nil {
		return NamedFile{Path: name}, errors.Newf("the cluster's configuration does not hold %.200s", name)
	}
	return file, nil
}

// findCopiedFiles serves a copy of a cluster's directory, whose keys still have the absolute paths of the original.
func (v *Values) findCopiedFiles() {
	for _, key := range slices.Sorted(maps.Keys(fileKinds)) {
		named := v.trimmed(key)
		if v.confDir == "" || named == "" || v.forOtherScheduler(key) != "" {
			continue
		}
		beside := v.Path(filepath.Base(named))
		switch {
		case !exists(beside) || sameFile(beside, v.Path(named)):
		case exists(v.Path(named)):
			v.warn(v.About(key, " is %.200q, so %s is not read", named, beside))
		default:
			v.warn(v.About(key, " is %.200q, which is no file here, so %s is read", named, beside))
			p := v.properties[key]
			p.text = filepath.Base(named)
			v.properties[key] = p
		}
	}
}

// exists is true of a file that is out of reach too, whose reader will say so.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
