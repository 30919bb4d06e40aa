package results

import (
	"archive/tar"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/errors"
)

// unpack writes a tar file into the task's directory. It trusts neither the tag nor the names, which are a node's.
func (t *Task) unpack(root *os.Root, archive io.Reader) error {
	if !filepath.IsLocal(t.Tag) || t.Tag == "." || filepath.Base(t.Tag) != t.Tag {
		return errors.Newf("the tag %q cannot name a directory", t.Tag)
	}
	files := tar.NewReader(archive)
	var madeDir string
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return errors.WithStack(err)
		}
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) || filepath.Clean(header.Name) == "." {
			return errors.Newf("%.100q is not a file inside the task's directory", header.Name)
		}
		path := filepath.Join(t.Tag, header.Name)
		if dir := filepath.Dir(path); dir != madeDir {
			if err := root.MkdirAll(dir, 0o777); err != nil {
				return errors.WithStack(err)
			}
			madeDir = dir
		}
		if !t.Succeeded && exists(root, path) {
			continue
		}
		if err := writeWhole(root, path, header, files); err != nil {
			return err
		}
		t.Files++
		t.Bytes += header.Size
	}
}

func exists(root *os.Root, path string) bool {
	_, err := root.Lstat(path)
	return err == nil
}

// writeWhole renames the file into place, which also replaces a link there, and does not follow it.
func writeWhole(root *os.Root, path string, header *tar.Header, content io.Reader) error {
	// What the task kept from others stays so. The owner can always read and write.
	mode := fs.FileMode(header.Mode).Perm() | 0o600
	temporary := filepath.Join(filepath.Dir(path), ".bobbin-"+rand.Text())
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.WithStack(err)
	}
	_, err = io.Copy(file, content)
	err = errors.CombineErrors(err, file.Close())
	if err == nil {
		err = root.Rename(temporary, path)
	}
	if err != nil {
		return errors.CombineErrors(errors.Wrapf(err, "write %s", path), root.Remove(temporary))
	}
	return nil
}
