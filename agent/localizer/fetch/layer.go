package fetch

import (
	"archive/tar"
	"io/fs"
	"path"
	"strings"

	"github.com/cockroachdb/errors"
	"golang.org/x/sys/unix"

	"github.com/bobbin-rm/bobbin/agent/oci"
)

// TypeLayer is a layer of an image, which is unpacked as overlayfs takes it.
const TypeLayer = "LAYER"

// A layer removes a file of a lower one with an entry of the same name after whiteoutPrefix.
const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// noteLayerEntry sets the mode of an entry's file, and reports whether it is a whiteout.
// Anyone may read every file, since the owner of a container is none of the image's own users.
func (t *tree) noteLayerEntry(name string, header *tar.Header) (whiteout bool) {
	t.fileMode = 0o644
	if header.Mode&0o111 != 0 {
		t.fileMode = 0o755
	}
	whiteout = strings.HasPrefix(path.Base(name), whiteoutPrefix)
	if whiteout {
		t.whiteouts = append(t.whiteouts, name)
	}
	return whiteout
}

// applyWhiteouts comes last, because they concern only lower layers, wherever they stand in their own.
func (t *tree) applyWhiteouts() error {
	for _, name := range t.whiteouts {
		err := t.makeParents(name)
		if err == nil {
			err = t.applyWhiteout(path.Dir(name), path.Base(name))
		}
		if err != nil {
			return errors.Wrapf(Local(err), "entry %.100q", name)
		}
	}
	return nil
}

func (t *tree) applyWhiteout(dir, base string) error {
	removed := strings.TrimPrefix(base, whiteoutPrefix)
	switch {
	case base == opaqueWhiteout:
		return t.makeOpaque(dir)
	case removed == "" || removed == "." || removed == "..":
		return errors.New("it removes no file of its directory")
	}
	own, err := t.root.Lstat(path.Join(dir, removed))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return t.inDirectory(dir, func(fd int) error { return unix.Mknodat(fd, removed, unix.S_IFCHR, 0) })
	case err == nil && own.IsDir():
		return t.makeOpaque(path.Join(dir, removed))
	}
	return err
}

func (t *tree) makeOpaque(dir string) error {
	return t.inDirectory(dir, func(fd int) error { return unix.Fsetxattr(fd, oci.OpaqueAttribute, []byte("y"), 0) })
}

func (t *tree) inDirectory(name string, act func(fd int) error) error {
	dir, err := t.root.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return act(int(dir.Fd()))
}
