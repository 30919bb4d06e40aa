package s3

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/minio/minio-go/v7"

	"github.com/bobbin-rm/bobbin/internal/ctxtime"
)

const retryPause = 200 * time.Millisecond

var errChanged = errors.New("the object changed while it was read; run again once nothing writes to it")

// object reads one version of an object. If the connection breaks, it goes on from there.
type object struct {
	ctx    context.Context
	bucket *Bucket
	key    string
	body   io.ReadCloser
	// info and etag are from the first response.
	info Info
	etag string
	// end is where reading stops, or 0 for the object's end.
	offset, end int64
	breaks      int
}

// Open reads an object from an offset: length bytes, or the rest if that is 0. A directory opens too, and has no bytes.
func (b *Bucket) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, Info, error) {
	if err := b.findRegion(ctx); err != nil {
		return nil, Info{}, b.explain(err)
	}
	if key == "" {
		return http.NoBody, Info{isDir: true}, nil
	}
	o := &object{ctx: ctx, bucket: b, key: key, offset: offset}
	if length > 0 {
		o.end = offset + length
	}
	err := o.get()
	switch code := minio.ToErrorResponse(err).Code; {
	case err == nil:
		return o, o.info, nil
	case code == minio.InvalidRange:
		info, err := b.stat(ctx, key)
		return http.NoBody, info, err
	// A policy for DIR/* does not cover DIR.
	case (code == minio.NoSuchKey || code == minio.AccessDenied) && b.isDir(ctx, key):
		return http.NoBody, Info{name: path.Base(key), isDir: true}, nil
	}
	return nil, Info{}, b.explain(err)
}

// findRegion repeats the one request that the client does not. The client keeps the answer.
func (b *Bucket) findRegion(ctx context.Context) error {
	for try := 1; ; try++ {
		_, err := b.client.GetBucketLocation(ctx, b.Bucket)
		status := minio.ToErrorResponse(err).StatusCode
		mayPass := status == 0 || status >= http.StatusInternalServerError
		if err == nil || !mayPass || try == maxTries || !ctxtime.Sleep(ctx, retryPause) {
			return err
		}
	}
}

func (b *Bucket) isDir(ctx context.Context, key string) bool {
	for _, err := range b.beneath(ctx, key, minio.ListObjectsOptions{MaxKeys: 1}) {
		return err == nil
	}
	return false
}

func (b *Bucket) readOptions() (minio.GetObjectOptions, error) {
	encryption, err := b.Encryption.forReading().headers()
	return minio.GetObjectOptions{ServerSideEncryption: encryption}, err
}

func (b *Bucket) stat(ctx context.Context, key string) (Info, error) {
	options, err := b.readOptions()
	if err != nil {
		return Info{}, err
	}
	found, err := b.client.StatObject(ctx, b.Bucket, key, options)
	return Info{name: path.Base(key), size: found.Size, modTime: found.LastModified}, b.explain(err)
}

// get asks for what is left to read.
func (o *object) get() error {
	options, err := o.bucket.readOptions()
	if err != nil {
		return err
	}
	switch {
	case o.end > 0:
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", o.offset, o.end-1))
	case o.offset > 0:
		options.Set("Range", fmt.Sprintf("bytes=%d-", o.offset))
	}
	body, found, header, err := o.bucket.client.GetObject(o.ctx, o.bucket.Bucket, o.key, options)
	if err != nil {
		return err
	}
	if err := o.accept(found, header); err != nil {
		return errors.CombineErrors(err, body.Close())
	}
	o.body = body
	return nil
}

// accept refuses a response that does not have the bytes that are due.
func (o *object) accept(found minio.ObjectInfo, header http.Header) error {
	var first, last int64
	if part := strings.TrimPrefix(header.Get("Content-Range"), "bytes "); part != "" {
		if _, err := fmt.Sscanf(part, "%d-%d/%d", &first, &last, &found.Size); err != nil {
			return errors.Newf("the store sent the range %.100q", part)
		}
	}
	switch {
	case o.body != nil && (found.ETag != o.etag || found.Size != o.info.size):
		return errChanged
	case first != o.offset:
		return errors.Newf("the store sent the object from byte %d, not %d", first, o.offset)
	case encryptedByClient(header):
		return errors.New("the object was encrypted by its client, and a node cannot decrypt it; use server-side encryption")
	}
	o.info, o.etag = Info{name: path.Base(o.key), size: found.Size, modTime: found.LastModified}, found.ETag
	return nil
}

func (o *object) Read(buffer []byte) (int, error) {
	for {
		n, err := o.body.Read(buffer)
		o.offset += int64(n)
		switch {
		case err == nil, err == io.EOF: // Only a bare EOF is the end.
			return n, err
		case n > 0:
			return n, nil // The next read fails in the same way.
		}
		if err := o.resume(err); err != nil {
			return 0, err
		}
	}
}

func (o *object) resume(cause error) error {
	o.breaks++
	// Without an ETag, the rest might be of another version.
	if o.breaks < maxTries && o.etag != "" && o.ctx.Err() == nil {
		o.body.Close()
		err := o.get()
		code := minio.ToErrorResponse(err).Code
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errChanged), code == minio.NoSuchKey, code == minio.InvalidRange:
			return errChanged
		}
		cause = o.bucket.explain(err)
	}
	return errors.Newf("the download was cut off after %d of %d bytes (%v); check the network to %s, and run again",
		o.offset, o.info.size, cause, o.bucket.Endpoint)
}

func (o *object) Close() error { return o.body.Close() }
