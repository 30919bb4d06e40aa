package settings

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// S3Prefix starts the keys of Hadoop's S3A connector.
	S3Prefix       = "fs.s3a."
	s3BucketPrefix = S3Prefix + "bucket."
)

// S3Key is a key that fs.s3a.bucket.BUCKET.* overrides for one bucket. A site file is
// shared with Hadoop, so its value is not judged until a bucket is used.
type S3Key struct{ Name, defaultText string }

// Settings of object stores.
var (
	S3Endpoint = defineS3("endpoint", "",
		"The object store, as HOST, HOST:PORT or a URL. Without this or a region, no s3:// or s3a:// URL is read.")
	S3Region = defineS3("endpoint.region", "",
		"The store's region. With no endpoint, the store is Amazon's in that region.")
	S3PathStyle = defineS3("path.style.access", "false",
		"Whether a bucket is named in the path of a request, and not in its host name.")
	S3TLS = defineS3("connection.ssl.enabled", "true",
		"Whether an endpoint that has no scheme is reached with TLS.")
	S3AccessKey = defineS3("access.key", "",
		"The daemons' access key for the remote log directory. No job reads with it.")
	S3SecretKey    = defineS3("secret.key", "", "The secret of that access key.")
	S3SessionToken = defineS3("session.token", "", "The session token of that access key, if it is temporary.")
	S3Providers    = defineS3("aws.credentials.provider", "",
		"Where the daemons look for their credentials, as Hadoop's class names. "+
			"If this is empty, they look in the keys above, then in their environment, and at no metadata address.")
	S3Encryption = defineS3("encryption.algorithm", "",
		"Server-side encryption: AES256, SSE-KMS, DSSE-KMS or SSE-C.")
	S3EncryptionKey = defineS3("encryption.key", "",
		"The ID of the key for SSE-KMS and DSSE-KMS, or the key itself in Base64 for SSE-C. No job reads with it.")
	S3OldEncryption = defineS3("server-side-encryption-algorithm", "",
		"The older name of fs.s3a.encryption.algorithm.")
	S3OldEncryptionKey  = defineS3("server-side-encryption.key", "", "The older name of fs.s3a.encryption.key.")
	S3EncryptionContext = defineS3("encryption.context", "",
		"The KMS's encryption context for log archives, as KEY=VALUE with commas between.")
	S3CannedACL    = defineS3("acl.default", "", "The canned ACL of log archives, such as BucketOwnerFullControl.")
	S3StorageClass = defineS3("create.storage.class", "", "The storage class of log archives.")

	S3AllowedEndpoints = define("bobbin.s3.allowed-endpoints", "", list,
		"The object stores, as URLs, that a job may name in place of fs.s3a.endpoint.")
)

// s3BucketKeys are the per-bucket forms of the keys that are honoured.
func s3BucketKeys() row {
	perBucket := row{class: honoured}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if strings.HasPrefix(name, S3Prefix) {
			perBucket.keys += " " + S3Key{Name: name}.NameFor("NAME")
		}
	}
	return perBucket
}

func defineS3(suffix, defaultText, doc string) S3Key {
	return S3Key{define(S3Prefix+suffix, defaultText, text, doc).Name, defaultText}
}

// NameFor returns the key's name for one bucket.
func (k S3Key) NameFor(bucket string) string {
	return s3BucketPrefix + bucket + "." + strings.TrimPrefix(k.Name, S3Prefix)
}

// Source returns the name under which the bucket's value is found.
func (k S3Key) Source(v *Values, bucket string) string {
	if _, set := v.Lookup(k.NameFor(bucket)); set {
		return k.NameFor(bucket)
	}
	return k.Name
}

// Get returns the bucket's value, or else the general one, or else the default.
func (k S3Key) Get(v *Values, bucket string) string {
	if value := v.trimmed(k.Source(v, bucket)); value != "" {
		return value
	}
	return k.defaultText
}

// Bool is Get for a key that is true or false.
func (k S3Key) Bool(v *Values, bucket string) (bool, error) {
	value, err := boolean(k.Get(v, bucket))
	return value, v.BadValue(k.Source(v, bucket), err)
}

// kmsKeyID is an ARN, an alias or a UUID, none of which can be a key in Base64.
var kmsKeyID = regexp.MustCompile(`^(arn:|alias/[\w/-]+$|mrk-[0-9a-f]+$|[0-9a-f]{8}-)`)

// IsS3Secret is true of a key that holds a credential for an object store, or a key to its objects.
func IsS3Secret(name, value string) bool {
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	switch {
	case !strings.HasPrefix(name, S3Prefix):
		return false
	case ends("encryption.key"):
		return !kmsKeyID.MatchString(strings.TrimSpace(value))
	}
	return ends(".access.key") || ends(".secret.key") || ends(".session.token")
}
