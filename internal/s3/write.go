package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
)

// partBytes is all that a write keeps in memory, and the least that S3 takes. Its 10,000 parts then hold 48 GiB.
const partBytes = 5 << 20

// upload sends an object of unknown size. A small one takes one request, and no more memory than it needs.
type upload struct {
	ctx     context.Context
	bucket  *Bucket
	key     string
	options minio.PutObjectOptions
	// customerKey goes with each part, unlike the other kinds of encryption.
	customerKey encrypt.ServerSide

	part []byte
	// id is set once there is more than one part.
	id    string
	parts []minio.CompletePart
}

// Write makes or replaces an object, which appears whole or not at all.
func (b *Bucket) Write(ctx context.Context, key string, fill func(io.Writer) error) error {
	encryption, err := b.Encryption.headers()
	if err != nil {
		return err
	}
	u := &upload{ctx: ctx, bucket: b, key: key}
	// The signed MD5 guards the content.
	u.options = minio.PutObjectOptions{
		ServerSideEncryption: encryption, StorageClass: b.storageClass, DisableContentSha256: true,
	}
	if b.acl != "" {
		u.options.UserMetadata = map[string]string{"x-amz-acl": b.acl}
	}
	if b.Encryption.Algorithm == sseC {
		u.customerKey = encryption
	}
	err = fill(u)
	if err == nil {
		err = b.explain(u.finish())
	}
	if err != nil && u.id != "" {
		u.abort()
	}
	return err
}

func (u *upload) Write(data []byte) (written int, _ error) {
	for written < len(data) {
		if len(u.part) == partBytes {
			if err := u.sendPart(); err != nil {
				return written, u.bucket.explain(err)
			}
		}
		count := min(len(data)-written, partBytes-len(u.part))
		u.part = append(u.part, data[written:written+count]...)
		written += count
	}
	return written, nil
}

func (u *upload) checksum() string {
	sum := md5.Sum(u.part)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) sendPart() (err error) {
	client, bucket := u.bucket.client, u.bucket.Bucket
	if u.id == "" {
		// A daemon that was killed has left its parts. The right to list them is optional.
		_ = client.RemoveIncompleteUpload(u.ctx, bucket, u.key)
		if u.id, err = client.NewMultipartUpload(u.ctx, bucket, u.key, u.options); err != nil {
			return err
		}
	}
	number, size := len(u.parts)+1, int64(len(u.part))
	options := minio.PutObjectPartOptions{Md5Base64: u.checksum(), SSE: u.customerKey, DisableContentSha256: true}
	sent, err := client.PutObjectPart(u.ctx, bucket, u.key, u.id, number, bytes.NewReader(u.part), size, options)
	if err != nil {
		return err
	}
	u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: sent.ETag})
	u.part = u.part[:0]
	return nil
}

func (u *upload) finish() error {
	client, bucket := u.bucket.client, u.bucket.Bucket
	if u.id == "" {
		size := int64(len(u.part))
		_, err := client.PutObject(u.ctx, bucket, u.key, bytes.NewReader(u.part), size, u.checksum(), "", u.options)
		return err
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	options := minio.PutObjectOptions{ServerSideEncryption: u.customerKey}
	_, err := client.CompleteMultipartUpload(u.ctx, bucket, u.key, u.id, u.parts, options)
	return err
}

// abort frees the parts, even if the write was cancelled. Failing that, the next try does.
func (u *upload) abort() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), connectTimeout)
	defer cancel()
	_ = u.bucket.client.AbortMultipartUpload(ctx, u.bucket.Bucket, u.key, u.id)
}
