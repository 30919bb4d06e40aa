package s3

import (
	"context"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bobbin-rm/bobbin/internal/settings"
)

const (
	// maxTries bounds each request, and the parts in which an object is read if its connection keeps breaking.
	maxTries        = 5
	connectTimeout  = 10 * time.Second
	responseTimeout = 15 * time.Second
	// oldMarker ends the name of the empty object with which EMR and Hadoop's first connector mark a directory.
	oldMarker = "_$folder$"
)

// Bucket is safe for concurrent use. Its keys have no slash at either end, and "" is the top directory.
type Bucket struct {
	Config
	client    *minio.Core
	transport *http.Transport
}

// New connects to nothing until it is used.
func New(config Config) (*Bucket, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || endpoint.Host == "" {
		return nil, errNoEndpoint(config.Bucket)
	}
	b := &Bucket{Config: config, transport: newTransport()}
	keys := config.Credentials
	options := &minio.Options{
		Creds:  credentials.NewStaticV4(keys.AccessKey, keys.SecretKey, keys.SessionToken),
		Secure: endpoint.Scheme == "https", Region: config.Region, BucketLookup: minio.BucketLookupPath,
		Transport: b.transport, MaxRetries: maxTries,
	}
	if config.role {
		options.Creds = roleCredentials()
	}
	if config.bucketInHost(endpoint) {
		options.BucketLookup = minio.BucketLookupDNS
	}
	if b.client, err = minio.NewCore(endpoint.Host, options); err != nil {
		return nil, errors.Wrapf(err, "the object store %s", config.Endpoint)
	}
	b.client.SetS3EnableDualstack(false) // That would be another host than the operator named.
	return b, nil
}

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: responseTimeout,
		IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 16,
		// A .tar.gz may be labelled as gzip-encoded, and is wanted as it is stored.
		DisableCompression: true,
	}
}

// Close drops idle connections.
func (b *Bucket) Close() { b.transport.CloseIdleConnections() }

// Info describes an object, or a directory, which has neither size nor time.
type Info struct {
	name    string
	size    int64
	modTime time.Time
	isDir   bool
}

// Name is the last part of the key.
func (i Info) Name() string { return i.name }

// Size is -1 if the store does not say.
func (i Info) Size() int64 { return i.size }

// ModTime is in whole seconds or finer, by the store and the request.
func (i Info) ModTime() time.Time { return i.modTime }

// IsDir is true of the start of other keys.
func (i Info) IsDir() bool { return i.isDir }

// Sys is nil.
func (Info) Sys() any { return nil }

// Mode has no permissions.
func (i Info) Mode() fs.FileMode {
	if i.isDir {
		return fs.ModeDir
	}
	return 0
}

func prefixOf(dir string) string { return strings.TrimPrefix(dir+"/", "/") }

// beneath yields the objects of a directory, its own marker included. An error comes last.
func (b *Bucket) beneath(
	ctx context.Context, dir string, options minio.ListObjectsOptions,
) iter.Seq2[minio.ObjectInfo, error] {
	options.Prefix, options.FetchOwner = prefixOf(dir), new(false)
	return func(yield func(minio.ObjectInfo, error) bool) {
		for object := range b.client.ListObjectsIter(ctx, b.Bucket, options) {
			if !yield(object, b.explain(object.Err)) || object.Err != nil {
				return
			}
		}
		if ctx.Err() != nil { // The client ends such a list as if it were whole.
			yield(minio.ObjectInfo{}, errors.WithStack(ctx.Err()))
		}
	}
}

// List describes a directory's entries, by name. If limit is above 0, more than that is an error.
func (b *Bucket) List(ctx context.Context, dir string, limit int64) (entries []fs.FileInfo, _ error) {
	for object, err := range b.beneath(ctx, dir, minio.ListObjectsOptions{}) {
		if err != nil {
			return nil, err
		}
		rest := strings.TrimPrefix(object.Key, prefixOf(dir))
		name, isDir := strings.CutSuffix(rest, "/")
		switch {
		case rest == "", strings.HasSuffix(rest, oldMarker):
			continue
		case name == "." || !fs.ValidPath(name) || strings.Contains(name, "/"):
			return nil, errors.Newf("the key %.200q cannot be a file's path; rename it", object.Key)
		case limit > 0 && int64(len(entries)) == limit:
			return nil, errors.Newf("it has more than %d entries (%s)", limit, settings.MaxResourceEntries.Name)
		}
		entries = append(entries, Info{name, object.Size, object.LastModified, isDir})
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	for i := 1; i < len(entries); i++ {
		if entries[i].Name() == entries[i-1].Name() {
			return nil, errors.Newf("%.200q is both an object and a directory; rename one", entries[i].Name())
		}
	}
	return entries, nil
}

// RemoveAll deletes the objects beneath a directory.
func (b *Bucket) RemoveAll(ctx context.Context, dir string) error {
	var listFailure error
	objects := func(yield func(minio.ObjectInfo) bool) {
		for object, err := range b.beneath(ctx, dir, minio.ListObjectsOptions{Recursive: true}) {
			listFailure = err
			if err != nil || !yield(object) {
				return
			}
		}
	}
	results, err := b.client.RemoveObjectsWithIter(ctx, b.Bucket, objects, minio.RemoveObjectsOptions{})
	if err != nil {
		return b.explain(err)
	}
	for result := range results {
		if result.Err != nil {
			return b.explain(result.Err)
		}
	}
	return errors.CombineErrors(listFailure, ctx.Err())
}
