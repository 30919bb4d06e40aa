package oci

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// IsWithin reports whether a clean path is a directory, or lies beneath it.
func IsWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// stageMounts binds each source to a name in the scratch directory, where its owner cannot swap it for another.
func (p *plan) stageMounts(scratch string) (staged []specs.Mount, err error) {
	slices.SortStableFunc(p.Mounts, func(a, b Mount) int { return cmp.Compare(a.Destination, b.Destination) })
	byDestination := map[string]Mount{}
	for i, mount := range p.Mounts {
		name := filepath.Join(scratch, "mount-"+strconv.Itoa(i))
		err := mount.checkDestination(byDestination)
		if err == nil {
			err = p.stage(mount, name)
		}
		if err != nil {
			return nil, errors.Wrapf(err, "mount %.200s on %.200s", mount.Source, mount.Destination)
		}
		byDestination[mount.Destination] = mount
		staged = append(staged, bind(name, mount.Destination, mount.ReadOnly))
	}
	return staged, nil
}

func bind(source, destination string, readOnly bool) specs.Mount {
	mount := specs.Mount{Type: "bind", Source: source, Destination: destination, Options: []string{"rbind"}}
	if readOnly {
		mount.Options = append(mount.Options, "ro")
	}
	return mount
}

func (m Mount) keepsItsPath() bool { return m.Source == m.Destination }

// checkDestination keeps the runtime from making a mount point in a directory of the host's.
func (m Mount) checkDestination(earlier map[string]Mount) error {
	at := m.Destination
	if at == "/" || at == "/dev" || IsWithin(at, "/proc") || IsWithin(at, "/sys") || IsWithin(at, libraryDir) {
		return errors.New("that place is the runtime's own")
	}
	for dir := at; dir != "/"; dir = filepath.Dir(dir) {
		outer, found := earlier[dir]
		same := dir == at && outer.Source == m.Source
		if found && !same && (!outer.keepsItsPath() || !m.keepsItsPath()) {
			return errors.Newf("that place is within the mount of %.200s", outer.Source)
		}
	}
	return nil
}

// stage finds the source with the owner's rights, and then checks and mounts the very file that it found.
func (p *plan) stage(mount Mount, name string) error {
	var source *os.File
	err := p.Owner.DoInPlace(func() (err error) {
		source, err = os.OpenFile(mount.Source, unix.O_PATH, 0)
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
