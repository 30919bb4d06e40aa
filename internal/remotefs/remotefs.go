package remotefs

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/internal/s3"
)

const (
	schemeFile = "file"
	schemeHDFS = "hdfs"
)

// Info describes what Open found.
type Info struct {
	// Size is -1 if unknown.
	Size    int64
	ModTime time.Time
	IsDir   bool

	inBucket bool
}

// CheckTimestamp refuses a source that was not last modified at a time in milliseconds. Any passes for 0.
func (i Info) CheckTimestamp(want int64) error {
	got := i.ModTime.UnixMilli()
	switch {
	case want == 0:
	// S3A dates a directory by the clock. A store may list an object's time more finely than it serves it.
	case i.inBucket && (i.IsDir || got/1000 == want/1000):
	case i.ModTime.IsZero():
		return errors.New("its timestamp cannot be checked, because the source states none")
	case got != want:
		return errors.Newf("the source has changed: its timestamp is %d, not %d", got, want)
	}
	return nil
}

// FS reaches HDFS as one user. It is safe for concurrent use.
type FS struct {
	// GroupDeletes lets the group of a setgid file:// directory delete what Write puts there.
	GroupDeletes bool
	// Bucket is the one that it can reach, if any. MaxEntries, if above 0, bounds a list of its objects.
	Bucket     *s3.Bucket
	MaxEntries int64

	hadoop   hdfs.Config
	identity hdfs.Identity
	web      *http.Client
}

// New connects to nothing until it is used. The identity's user also gets the local files that root writes.
func New(hadoop hdfs.Config, identity hdfs.Identity) *FS {
	return &FS{hadoop: hadoop, identity: identity, web: newWebClient()}
}

// Close drops idle connections.
func (f *FS) Close() error {
	f.web.CloseIdleConnections()
	return nil
}

// volume is a file system with directories, for the length of one operation.
type volume interface {
	io.Closer
	// openAt is told how much will be read, or 0 for the rest.
	openAt(name string, offset, length int64) (io.ReadCloser, Info, error)
	list(name string) ([]fs.FileInfo, error)
	checkPublic(name string) error
	write(dir, name string, fill func(io.Writer) error) error
	removeAll(dir, name string) error
}

// Open starts to read a file. Reads end with ctx. A directory opens too, and has no bytes.
func (f *FS) Open(ctx context.Context, address string) (io.ReadCloser, Info, error) {
	if u, err := parse(address); err == nil && isWeb(u) {
		body, info, err := f.get(ctx, u)
		return body, info, describe(ctx, u, err)
	}
	return f.OpenAt(ctx, address, 0)
}

// OpenAt is Open from an offset, for all but the web.
func (f *FS) OpenAt(ctx context.Context, address string, offset int64) (io.ReadCloser, Info, error) {
	return f.openAt(ctx, address, offset, 0)
}

// ReadAt returns up to limit bytes from an offset.
func (f *FS) ReadAt(ctx context.Context, address string, offset, limit int64) ([]byte, Info, error) {
	file, info, err := f.openAt(ctx, address, offset, limit)
	if err != nil {
		return nil, Info{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, info, err
}

func (f *FS) openAt(ctx context.Context, address string, offset, length int64) (io.ReadCloser, Info, error) {
	v, u, err := f.mount(ctx, address)
	if err != nil {
		return nil, Info{}, err
	}
	file, info, err := v.openAt(u.Path, offset, length)
	if err != nil {
		return nil, Info{}, errors.CombineErrors(describe(ctx, u, err), v.Close())
	}
	r := &reader{ctx: ctx, url: u, source: file, closers: []io.Closer{file, v}}
	if info.IsDir {
		r.source = strings.NewReader("")
	}
	return r, info, nil
}

// seekTo closes the file if it fails.
func seekTo(file io.ReadSeekCloser, info fs.FileInfo, offset int64) (io.ReadCloser, Info, error) {
	if offset > 0 && !info.IsDir() {
		if _, err := file.Seek(min(offset, info.Size()), io.SeekStart); err != nil {
			return nil, Info{}, errors.CombineErrors(err, file.Close())
		}
	}
	return file, Info{Size: info.Size(), ModTime: info.ModTime(), IsDir: info.IsDir()}, nil
}

// List describes a directory's entries, by name. It follows no link among them.
func (f *FS) List(ctx context.Context, address string) (entries []fs.FileInfo, err error) {
	err = f.withVolume(ctx, address, func(v volume, u *url.URL) (err error) {
		entries, err = v.list(u.Path)
		return err
	})
	return entries, err
}

// CheckPublic refuses a file that not every user may read.
func (f *FS) CheckPublic(ctx context.Context, address string) error {
	if u, err := parse(address); err != nil || isWeb(u) {
		return err
	}
	return f.withVolume(ctx, address, func(v volume, u *url.URL) error { return v.checkPublic(u.Path) })
}

func checkModes(stat func(string) (fs.FileInfo, error), name string) error {
	const read, search = fs.FileMode(0o004), fs.FileMode(0o001)
	for need := read; ; need, name = search, path.Dir(name) {
		info, err := stat(name)
		if err != nil {
			return err
		}
		if info.IsDir() {
			need |= search
		}
		if info.Mode()&need != need {
			return errors.WithHint(errors.Newf("it is not public: %s has the mode %v", name, info.Mode().Perm()),
				"Let all users read it and enter the directories above it, or make its visibility PRIVATE.")
		}
		if name == "/" {
			return nil
		}
	}
}

// Write makes or replaces the file at the relative path name, below a directory that must exist.
// The file appears whole and durable or not at all, and belongs to the FS's user where that is possible.
// Nobody else may read it, but for the group of a file:// directory that is setgid.
func (f *FS) Write(ctx context.Context, dir, name string, fill func(io.Writer) error) error {
	if !fs.ValidPath(name) {
		return errors.Newf("%.100q is not a path inside a directory", name)
	}
	return f.withVolume(ctx, dir, func(v volume, u *url.URL) error { return v.write(u.Path, name, fill) })
}

// RemoveAll deletes the relative path name, with all beneath it. It follows no link out of the directory.
func (f *FS) RemoveAll(ctx context.Context, dir, name string) error {
	if !fs.ValidPath(name) || name == "." {
		return errors.Newf("%.100q is not a path inside a directory", name)
	}
	return f.withVolume(ctx, dir, func(v volume, u *url.URL) error { return v.removeAll(u.Path, name) })
}

// Qualify makes a URL of a directory as Hadoop's settings name it, where a bare path is on
// fs.defaultFS. It refuses one that Write could never reach.
func (f *FS) Qualify(dir string) (string, error) {
	if strings.HasPrefix(dir, "/") {
		base, err := parse(f.hadoop.DefaultFS())
		if err != nil {
			return "", errors.Wrap(err, hdfs.KeyDefaultFS)
		}
		dir = (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: dir}).String()
	}
	u, err := parseVolume(dir)
	if err == nil && u.Scheme == schemeHDFS {
		err = f.checkHDFS(u.Host)
	}
	return dir, err
}

func (f *FS) withVolume(ctx context.Context, address string, use func(volume, *url.URL) error) error {
	v, u, err := f.mount(ctx, address)
	if err != nil {
		return err
	}
	defer v.Close()
	return describe(ctx, u, use(v, u))
}

func (f *FS) mount(ctx context.Context, address string) (volume, *url.URL, error) {
	u, err := parseVolume(address)
	if err != nil {
		return nil, nil, err
	}
	if u.Scheme == schemeFile {
		return local{f.identity.User, f.GroupDeletes}, u, nil
	}
	if s3.IsURL(u) {
		v, err := f.mountBucket(ctx, u.Host)
		return v, u, describe(ctx, u, err)
	}
	v, err := f.dialHDFS(ctx, u.Host)
	return v, u, describe(ctx, u, err)
}

// reader ends with its context, and names its source in errors.
type reader struct {
	ctx     context.Context
	url     *url.URL
	source  io.Reader
	closers []io.Closer
}

func (r *reader) Read(buffer []byte) (n int, err error) {
	err = r.ctx.Err()
	if err == nil {
		n, err = r.source.Read(buffer)
	}
	if err == io.EOF && r.ctx.Err() == nil { //nolint:errorlint // Only a bare EOF is the end.
		return n, err
	}
	return n, describe(r.ctx, r.url, err)
}

func (r *reader) Close() (err error) {
	for _, closer := range r.closers {
		err = errors.CombineErrors(err, closer.Close())
	}
	r.closers = nil
	return err
}
