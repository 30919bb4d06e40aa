package fetch

import (
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/cockroachdb/errors"
)

// ErrNoDisk means that the node, and not the resource, is at fault.
var ErrNoDisk = errors.New("no local directory is usable")

// Local marks an error from a local directory with ErrNoDisk, unless a name could have caused it.
func Local(err error) error {
	if errors.IsAny(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.ESTALE, syscall.EUCLEAN) {
		return errors.Mark(err, ErrNoDisk)
	}
	return errors.WithStack(err)
}

// tree is a directory that is being filled. As in YARN, the modes that a
// source asks for are ignored: every file is executable, and read-only but for a conda environment's.
type tree struct {
	*fetcher
	root              *os.Root
	fileMode, dirMode fs.FileMode
	dirs              map[string]bool
	buffer            []byte
	// parent is the directory of the last file. The next is likely to be there too, and the root opens every level anew.
	parent     *os.Root
	parentName string
	// whiteouts are those that a layer has had so far.
	whiteouts []string
}

func (f *fetcher) openTree(dir string) (*tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, errors.Mark(err, ErrNoDisk)
	}
	t := &tree{
		fetcher: f, root: root, fileMode: 0o500, dirMode: 0o700,
		dirs: map[string]bool{".": true}, buffer: make([]byte, 256<<10),
	}
	if f.Public {
		t.fileMode, t.dirMode = 0o555, 0o755
	}
	return t, nil
}

func (t *tree) close() {
	t.closeParent()
	_ = t.root.Close() // A directory has nothing to flush.
}

func (t *tree) openParent(name string) (err error) {
	if dir := path.Dir(name); t.parent == nil || t.parentName != dir {
		t.closeParent()
		t.parent, err = t.root.OpenRoot(dir)
		t.parentName = dir
	}
	return err
}

func (t *tree) closeParent() {
	if t.parent != nil {
		_ = t.parent.Close() // A directory has nothing to flush.
		t.parent = nil
	}
}

// reset removes the only name that the tree has directories beneath.
func (t *tree) reset(name string) error {
	t.closeParent()
	t.dirs = map[string]bool{".": true}
	return Local(t.root.RemoveAll(name))
}

func (t *tree) makeDirs(name string) error {
	if t.dirs[name] {
		return nil
	}
	if err := t.makeParents(name); err != nil {
		return err
	}
	if err := t.root.Mkdir(name, t.dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return Local(err)
	}
	t.dirs[name] = true
	return nil
}

// makeParents counts the directories that an archive only implies.
func (t *tree) makeParents(name string) error {
	parent := path.Dir(name)
	if t.dirs[parent] {
		return nil
	}
	if err := t.admitEntry(); err != nil {
		return err
	}
	return t.makeDirs(parent)
}

// create lets a later entry replace an earlier one of the same name, as tar does.
func (t *tree) create(name string, build func() error) error {
	if t.dirs[name] {
		return errors.New("it has the name of a directory")
	}
	if err := t.makeParents(name); err != nil {
		return err
	}
	err := build()
	if errors.Is(err, fs.ErrExist) {
		t.closeParent() // It may have been reached through this name.
		clear(t.stored) // The inode may be used again.
		t.storedBytes = 0
		err = t.root.Remove(name)
		if err == nil {
			err = build()
		}
	}
	return Local(err)
}

func (t *tree) writeFile(name string, content io.Reader) (written int64, err error) {
	var file *os.File
	err = t.create(name, func() (err error) {
		if err := t.openParent(name); err != nil {
			return err
		}
		file, err = t.parent.OpenFile(path.Base(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, t.fileMode)
		return err
	})
	if err != nil {
		return 0, err
	}
	written, err = io.CopyBuffer(localWriter{file}, content, t.buffer)
	return written, errors.CombineErrors(err, CloseExecutable(file, t.fileMode))
}

// localWriter tells a failed write from a failed read.
type localWriter struct{ file *os.File }

func (w localWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, errors.Mark(err, ErrNoDisk)
}

// CloseExecutable sets the mode of a new file, and closes it so that it can be run at once.
func CloseExecutable(file *os.File, mode fs.FileMode) error {
	err := file.Chmod(mode)
	// A child that was forked meanwhile has the file open until it execs, and
	// running the file would fail with ETXTBSY. The lock waits for such children.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Mark(errors.CombineErrors(err, file.Close()), ErrNoDisk)
}

// extract keeps the modification time, by which Python judges its compiled files.
func (t *tree) extract(name string, content io.Reader, modified time.Time) error {
	if _, err := t.writeFile(name, t.meter(content, t.unpacked)); err != nil {
		return err
	}
	return Local(t.parent.Chtimes(path.Base(name), modified, modified))
}

// symlink takes any target, as tar does: a virtualenv has a link to its interpreter.
// The root lets nothing out through it. Only a container follows it, with its own rights.
func (t *tree) symlink(name, target string) error {
	return t.create(name, func() error { return t.root.Symlink(target, name) })
}

func (t *tree) hardLink(name, target string) error {
	target, err := entryName(target)
	if err != nil || target == name { // GNU tar links a file that it is given twice to itself.
		return err
	}
	return t.create(name, func() error { return t.root.Link(target, name) })
}

// found is what a walk has come to. Its name starts at the tree's root, and dir is its directory.
type found struct {
	name string
	info fs.FileInfo
	dir  *os.Root
}

// walk visits a directory before what is in it, and does not follow links.
// Unlike fs.WalkDir, it takes names that are not UTF-8.
func (t *tree) walk(visit func(found) error) error { return t.walkIn(t.root, ".", visit) }

func (t *tree) walkIn(dir *os.Root, dirName string, visit func(found) error) error {
	opened, err := dir.Open(".")
	if err != nil {
		return Local(err)
	}
	children, err := opened.Readdirnames(0)
	if err := errors.CombineErrors(err, opened.Close()); err != nil {
		return Local(err)
	}
	for _, child := range children {
		info, err := dir.Lstat(child)
		if err != nil {
			return Local(err)
		}
		file := found{path.Join(dirName, child), info, dir}
		err = errors.CombineErrors(t.advance(1), visit(file))
		if err == nil && info.IsDir() {
			err = t.descend(file, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) descend(into found, visit func(found) error) error {
	dir, err := into.dir.OpenRoot(into.info.Name())
	if err != nil {
		return Local(err)
	}
	defer dir.Close()
	return t.walkIn(dir, into.name, visit)
}

// A conda-pack environment has this script, which writes the environment's new path into its files.
const (
	condaUnpack               = "/bin/conda-unpack"
	condaFileMode fs.FileMode = 0o700
)

// measure also undoes what the umask did to directories, and makes a conda environment writable.
func (t *tree) measure() (result Result, err error) {
	_, err = t.root.Lstat(t.Name + condaUnpack)
	result.Conda = err == nil && t.format() != "" && t.Type != TypeLayer
	err = t.walk(func(file found) error {
		if t.besideCopy(file.name) {
			return nil
		}
		result.Entries++
		if file.info.IsDir() {
			return t.setDirMode(file)
		}
		result.Bytes += file.info.Size()
		if result.Conda && !t.Public && file.info.Mode().IsRegular() {
			return Local(file.dir.Chmod(file.info.Name(), condaFileMode))
		}
		return nil
	})
	return result, err
}

func (t *tree) setDirMode(dir found) error {
	if dir.info.Mode().Perm() == t.dirMode {
		return nil
	}
	return Local(dir.dir.Chmod(dir.info.Name(), t.dirMode))
}
