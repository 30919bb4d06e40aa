package oci

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/errors"
	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// IsWithin reports whether a clean path is a directory, or lies beneath it.
func IsWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// stageMounts binds each source to a name in the scratch directory, where its owner cannot swap it for another.
func (p *plan) stageMounts(scratch string) (staged []specs.Mount, err error) {
	if err := placeMounts(p.Mounts, filepath.Join(scratch, rootName)); err != nil {
		return nil, err
	}
	for i, mount := range p.Mounts {
		name := filepath.Join(scratch, "mount-"+strconv.Itoa(i))
		if err := p.stage(mount, name); err != nil {
			return nil, mount.failed(err)
		}
		staged = append(staged, bind(name, mount.Destination, mount.ReadOnly))
	}
	return staged, nil
}

// placeMounts follows the image's links in each destination, as the runtime would. It puts outer mounts first.
func placeMounts(mounts []Mount, root string) error {
	for i, mount := range mounts {
		place, err := securejoin.SecureJoin(root, mount.Destination)
		if err != nil {
			return mount.failed(err)
		}
		mounts[i].Destination = cmp.Or(strings.TrimPrefix(place, root), "/")
	}
	slices.SortStableFunc(mounts, func(a, b Mount) int { return cmp.Compare(a.Destination, b.Destination) })
	byDestination := map[string]Mount{}
	for _, mount := range mounts {
		if err := mount.checkDestination(byDestination); err != nil {
			return mount.failed(err)
		}
		byDestination[mount.Destination] = mount
	}
	return nil
}

func (m Mount) failed(err error) error {
	return errors.Wrapf(err, "mount %.200s on %.200s", m.Source, m.Destination)
}

func bind(source, destination string, readOnly bool) specs.Mount {
	mount := specs.Mount{Type: "bind", Source: source, Destination: destination, Options: []string{"rbind"}}
	if readOnly {
		mount.Options = append(mount.Options, "ro")
	}
	return mount
}

// checkDestination keeps the runtime from making a mount point in a directory of the host's.
func (m Mount) checkDestination(earlier map[string]Mount) error {
	at := m.Destination
	if at == "/" || at == "/dev" || IsWithin(at, "/proc") || IsWithin(at, "/sys") || IsWithin(at, libraryDir) {
		return errors.New("that place is the runtime's own")
	}
	for dir := at; dir != "/"; dir = filepath.Dir(dir) {
		outer, found := earlier[dir]
		if found && filepath.Join(outer.Source, strings.TrimPrefix(at, dir)) != m.Source {
			return errors.Newf("that place is within the mount of %.200s", outer.Source)
		}
	}
	return nil
}

// stage finds the source with the owner's rights, and then checks and mounts the very file that it found.
func (p *plan) stage(mount Mount, name string) error {
	var source *os.File
	err := p.Owner.DoInPlace(func() (err error) {
		source, err = openSource(mount.Source)
		return err
	})
	if err != nil {
		return err
	}
	defer source.Close()
	opened := "/proc/self/fd/" + strconv.Itoa(int(source.Fd()))
	if err := mount.checkSource(opened); err != nil {
		return err
	}
	if err := makeMountPoint(name, source); err != nil {
		return err
	}
	if err := unix.Mount(opened, name, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || !mount.ReadOnly {
		return errors.WithStack(err)
	}
	return errors.WithStack(makeReadOnly(name))
}

// openSource follows none of the links in /proc to a process's files. The thread would pass their check with the
// agent's right to trace, and so reach what lies beneath a directory that is closed to the owner.
func openSource(path string) (*os.File, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, how)
	if err != nil {
		return nil, errors.WithStack(&os.PathError{Op: "open", Path: path, Err: err})
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (m Mount) checkSource(opened string) error {
	actual, err := os.Readlink(opened)
	if err != nil {
		return errors.WithStack(err)
	}
	for _, allowed := range m.Within {
		if dir, err := filepath.EvalSymlinks(allowed); err == nil && IsWithin(actual, dir) {
			return nil
		}
	}
	if m.Setting == "" {
		return errors.Newf("it has been replaced by a link to %.200s", actual)
	}
	return errors.Newf("%.200s is not in the node's %s", actual, m.Setting)
}

func makeMountPoint(name string, source *os.File) error {
	info, err := source.Stat()
	switch {
	case err != nil:
		return errors.WithStack(err)
	case info.IsDir():
		return errors.WithStack(os.Mkdir(name, 0o700))
	}
	return errors.WithStack(os.WriteFile(name, nil, 0o600))
}
