package remotefs

import (
	"context"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/s3"
)

// BucketOf returns the bucket of an s3:// or s3a:// URL, and "" for any other address.
func BucketOf(address string) string {
	if u, err := parse(address); err == nil && s3.IsURL(u) {
		return u.Host
	}
	return ""
}

func (f *FS) mountBucket(ctx context.Context, name string) (volume, error) {
	if f.Bucket == nil || f.Bucket.Bucket != name {
		return nil, errors.New("there are no settings for this bucket")
	}
	return bucket{ctx, f.Bucket, f.MaxEntries}, nil
}

// bucket has a directory wherever keys share a start that ends in a slash.
type bucket struct {
	ctx        context.Context
	objects    *s3.Bucket
	maxEntries int64
}

func keyOf(parts ...string) string { return strings.TrimPrefix(path.Join(parts...), "/") }

func (bucket) Close() error { return nil }

func (b bucket) openAt(name string, offset, length int64) (io.ReadCloser, Info, error) {
	body, info, err := b.objects.Open(b.ctx, keyOf(name), offset, length)
	return body, Info{Size: info.Size(), ModTime: info.ModTime(), IsDir: info.IsDir(), inBucket: true}, err
}

func (b bucket) list(name string) ([]fs.FileInfo, error) {
	return b.objects.List(b.ctx, keyOf(name), b.maxEntries)
}

// checkPublic leaves the rest to the store, which refuses an anonymous read of what is not public.
func (b bucket) checkPublic(string) error {
	if !b.objects.Public() {
		return errors.New("it is read with credentials")
	}
	return nil
}

func (b bucket) write(dir, name string, fill func(io.Writer) error) error {
	return b.objects.Write(b.ctx, keyOf(dir, name), fill)
}

func (b bucket) removeAll(dir, name string) error {
	return b.objects.RemoveAll(b.ctx, keyOf(dir, name))
}
