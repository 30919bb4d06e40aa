package remotefs

import (
	"context"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
)

// rawPrefix starts the paths that give a file as it is stored, and do not say whether it is encrypted.
const rawPrefix = "/.reserved/raw/"

// nameService takes the authority of an hdfs:// URL, where none stands for that of fs.defaultFS.
func (f *FS) nameService(authority string) (string, error) {
	if authority != "" {
		return authority, nil
	}
	base, err := parse(f.hadoop.DefaultFS())
	if err != nil || base.Scheme != schemeHDFS || base.Host == "" {
		return "", errors.WithHint(errors.Newf("the URL names no NameNode, and %s is not an HDFS", hdfs.KeyDefaultFS),
			"Write hdfs://HOST:PORT/PATH, or start Bobbin with --conf and the directory of core-site.xml.")
	}
	return base.Host, nil
}

// checkHDFS finds what is wrong with the settings for an HDFS.
func (f *FS) checkHDFS(authority string) error {
	authority, err := f.nameService(authority)
	if err != nil {
		return err
	}
	_, err = f.hadoop.NameNodes(authority)
	return errors.CombineErrors(err, f.hadoop.Check())
}

func (f *FS) dialHDFS(ctx context.Context, authority string) (cluster, error) {
	authority, err := f.nameService(authority)
	if err != nil {
		return cluster{}, err
	}
	client, err := f.hadoop.Connect(ctx, authority, f.identity)
	return cluster{client}, err
}

// cluster is an HDFS.
type cluster struct{ *hdfs.Client }

func (c cluster) list(name string) ([]fs.FileInfo, error) { return c.List(name) }

func (c cluster) openAt(name string, offset, _ int64) (io.ReadCloser, Info, error) {
	if raw, found := strings.CutPrefix(name, rawPrefix); found {
		err := errors.Newf("a path in %s would give an encrypted file as ciphertext; name it /%s", rawPrefix, raw)
		return nil, Info{}, err
	}
	file, err := c.Open(name)
	if err != nil {
		return nil, Info{}, err
	}
	return seekTo(file, file.Stat(), offset)
}

// checkPublic goes beyond the modes, as the KMS may keep from some users what those let all read.
func (c cluster) checkPublic(name string) error {
	if c.Secure() {
		info, err := c.Stat(name)
		if err != nil {
			return err
		}
		if info.Encrypted() {
			return errors.New("it is in an encryption zone, whose key not every user may have; " +
				"make it unreadable to others, or its visibility PRIVATE")
		}
	}
	return checkModes(func(name string) (fs.FileInfo, error) { return c.Stat(name) }, name)
}

func (c cluster) write(dir, name string, fill func(io.Writer) error) error {
	if _, err := c.Stat(dir); err != nil {
		return err
	}
	name = path.Join(dir, name)
	if err := c.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	draft := draftName(name)
	err := c.WriteFile(draft, 0o600, fill)
	if err == nil {
		err = c.Rename(draft, name)
	}
	if err != nil {
		return errors.CombineErrors(err, c.RemoveAll(draft))
	}
	return nil
}

func (c cluster) removeAll(dir, name string) error {
	if _, err := c.Stat(dir); err != nil {
		return err
	}
	return c.RemoveAll(path.Join(dir, name))
}
