package remotefs

import (
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/dirsync"
	"github.com/bobbin-rm/bobbin/internal/sysuser"
)

// local is this machine's file system. Owner is who gets the files that root writes.
type local struct {
	owner        string
	groupDeletes bool
}

func (local) Close() error { return nil }

func (local) openAt(name string, offset, _ int64) (io.ReadCloser, Info, error) {
	// Merely opening a device can have effects, so look first. The name may be swapped, so look again.
	if _, err := fileOrDir(os.Stat(name)); err != nil {
		return nil, Info{}, err
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, Info{}, err
	}
	info, err := fileOrDir(file.Stat())
	if err != nil {
		return nil, Info{}, errors.CombineErrors(err, file.Close())
	}
	return seekTo(file, info, offset)
}

func fileOrDir(info fs.FileInfo, err error) (fs.FileInfo, error) {
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil, errors.New("it is not a regular file or a directory")
	}
	return info, err
}

func (local) list(name string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(name)
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return infos, err
}

// checkPublic also refuses a public link that leads through a private directory.
func (local) checkPublic(name string) error {
	if err := checkModes(os.Stat, name); err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	return checkModes(os.Stat, target)
}

func (l local) write(dir, name string, fill func(io.Writer) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	top, err := root.Stat(".")
	if err != nil {
		return err
	}
	dirMode, fileMode := fs.FileMode(0o711), fs.FileMode(0o600)
	if top.Mode()&fs.ModeSetgid != 0 {
		dirMode, fileMode = 0o751, 0o640
		if l.groupDeletes {
			dirMode |= 0o020
		}
	}
	if l.recipient() > 0 {
		dirMode |= 0o044 // The directories stay root's, and the owner must list them to find the files.
	}
	if err := makeOwnDirs(root, path.Dir(name), dirMode); err != nil {
		return err
	}
	draft := draftName(name)
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	err = errors.CombineErrors(l.complete(file, fileMode, fill), file.Close())
	if err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		return errors.CombineErrors(err, root.Remove(draft))
	}
	return dirsync.Sync(root.Open, path.Dir(name))
}

func (local) removeAll(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.RemoveAll(name)
}

// draftName is hidden, and differs each time, as an abandoned try may still be writing.
func draftName(name string) string {
	return path.Join(path.Dir(name), "."+path.Base(name)+"."+rand.Text()+".tmp")
}

// makeOwnDirs trusts no directory that another user made, since the top one may be open to all.
func makeOwnDirs(root *os.Root, dirs string, mode fs.FileMode) error {
	parent := "."
	for part := range strings.SplitSeq(dirs, "/") {
		dir := path.Join(parent, part)
		err := root.Mkdir(dir, mode)
		made := err == nil
		if made {
			err = dirsync.Sync(root.Open, parent)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err := root.Lstat(dir)
		if err != nil {
			return err
		}
		if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			return errors.Newf("%s is not a directory of user %d", dir, os.Geteuid())
		}
		parent = dir
		if made {
			if err := chmodChecked(root, dir, info, mode); err != nil {
				return err
			}
		}
	}
	return nil
}

// chmodChecked works on the directory that was checked, and not on one that has taken its name since.
func chmodChecked(root *os.Root, name string, checked fs.FileInfo, mode fs.FileMode) error {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	if info, err := dir.Stat(); err != nil || !os.SameFile(info, checked) {
		return errors.CombineErrors(err, errors.Newf("%s was replaced", name))
	}
	return undoUmask(dir, mode)
}

// undoUmask changes a mode only if it must, as a chmod from outside the group drops the setgid bit.
func undoUmask(file *os.File, mode fs.FileMode) error {
	info, err := file.Stat()
	if err != nil || info.Mode()&mode == mode {
		return err
	}
	return file.Chmod(mode | info.Mode()&fs.ModeSetgid)
}

func (l local) complete(file *os.File, mode fs.FileMode, fill func(io.Writer) error) error {
	if err := fill(file); err != nil {
		return err
	}
	if err := undoUmask(file, mode); err != nil {
		return err
	}
	if uid := l.recipient(); uid > 0 {
		if err := file.Chown(uid, -1); err != nil && !errors.Is(err, fs.ErrPermission) { // NFS may squash root.
			return err
		}
	}
	return file.Sync()
}

// recipient is the user ID that root gives its files to, or 0 if the writer keeps them.
// An owner with no account on this machine could not read them here anyway.
func (l local) recipient() int {
	if os.Geteuid() != 0 {
		return 0
	}
	account, err := sysuser.Lookup(context.Background(), l.owner)
	if err != nil {
		return 0
	}
	return account.UID
}
