package s3

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/bobbin-rm/bobbin/internal/settings"
)

// Hadoop's names for the kinds of server-side encryption.
const (
	sseS3   = "AES256"
	sseKMS  = "SSE-KMS"
	dsseKMS = "DSSE-KMS"
	sseC    = "SSE-C"
)

// Encryption has the values of fs.s3a.encryption.*.
type Encryption struct{ Algorithm, Key, Context string }

func encryptionOf(values *settings.Values, bucket string) Encryption {
	return Encryption{
		Algorithm: strings.ToUpper(eitherKey(values, bucket, settings.S3Encryption, settings.S3OldEncryption)),
		Key:       eitherKey(values, bucket, settings.S3EncryptionKey, settings.S3OldEncryptionKey),
		Context:   settings.S3EncryptionContext.Get(values, bucket),
	}
}

// eitherKey lets a bucket's own value win, under either name.
func eitherKey(values *settings.Values, bucket string, key, older settings.S3Key) string {
	onlyOlderIsOwn := key.Source(values, bucket) == key.Name && older.Source(values, bucket) != older.Name
	if onlyOlderIsOwn || key.Get(values, bucket) == "" {
		return older.Get(values, bucket)
	}
	return key.Get(values, bucket)
}

// forReading keeps only what a read needs: with any other kind, the store has the key.
func (e Encryption) forReading() Encryption {
	if e.Algorithm != sseC {
		return Encryption{}
	}
	return Encryption{Algorithm: sseC, Key: e.Key}
}

// headers is nil without encryption.
func (e Encryption) headers() (encrypt.ServerSide, error) {
	switch e.Algorithm {
	case "":
		return nil, nil
	case sseS3:
		if e.Key != "" {
			return nil, errors.Newf("%s takes no key; remove %s", sseS3, settings.S3EncryptionKey.Name)
		}
		return encrypt.NewSSE(), nil
	case sseKMS:
		return e.kms()
	case dsseKMS:
		single, err := e.kms()
		return dualLayer{single}, err
	case sseC:
		key, err := base64.StdEncoding.DecodeString(e.Key)
		if err != nil || len(key) != 32 {
			return nil, errors.Newf("%s needs 32 bytes in Base64 in %s", sseC, settings.S3EncryptionKey.Name)
		}
		return encrypt.NewSSEC(key)
	}
	// The value is not quoted, as it and the key are easily swapped.
	return nil, errors.Newf("%s is not %s, %s, %s or %s, and Bobbin has no client-side encryption",
		settings.S3Encryption.Name, sseS3, sseKMS, dsseKMS, sseC)
}

func (e Encryption) kms() (encrypt.ServerSide, error) {
	if e.Context == "" {
		return encrypt.NewSSEKMS(e.Key, nil)
	}
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(strings.Trim(e.Context, ","), ",") {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, errors.Newf("%s is not KEY=VALUE with commas between", settings.S3EncryptionContext.Name)
		}
		pairs[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return encrypt.NewSSEKMS(e.Key, pairs)
}

type dualLayer struct{ encrypt.ServerSide }

func (d dualLayer) Marshal(header http.Header) {
	d.ServerSide.Marshal(header)
	header.Set(encrypt.SseGenericHeader, "aws:kms:dsse")
}

// encryptedByClient goes by the wrapped key that each version of Amazon's encryption client stores.
func encryptedByClient(header http.Header) bool {
	const prefix = "X-Amz-Meta-X-Amz-"
	return header.Get(prefix+"Key")+header.Get(prefix+"Key-V2")+header.Get(prefix+"3") != ""
}
