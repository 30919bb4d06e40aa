package s3

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/minio/minio-go/v7"

	"github.com/bobbin-rm/bobbin/internal/settings"
)

// explain adds to a failure what to do about it.
func (b *Bucket) explain(err error) error {
	var refusal minio.ErrorResponse
	var request *url.Error
	switch {
	case errors.As(err, &refusal) && refusal.Code == minio.NoSuchKey:
		missing := errors.Newf("%s has no such object or directory; check the key, in which letter case counts", b.Endpoint)
		return errors.Mark(missing, fs.ErrNotExist)
	case errors.As(err, &refusal):
		return errors.Newf("%s answered %s; %s", b.Endpoint, answer(refusal), b.adviceOn(refusal))
	case errors.As(err, &request):
		return b.unreachable(request)
	}
	return err
}

// answer leaves out a page that is not S3's, as a proxy's may quote the request's headers.
func answer(refusal minio.ErrorResponse) string {
	if refusal.Code == "" || strings.Contains(refusal.Code, " ") {
		return cmp.Or(http.StatusText(refusal.StatusCode), "with an error")
	}
	return fmt.Sprintf("%.60s: %.200s", refusal.Code, strings.TrimRight(refusal.Error(), "."))
}

func (b *Bucket) adviceOn(refusal minio.ErrorResponse) string {
	switch refusal.Code {
	case minio.NoSuchBucket:
		return "check the bucket's name, and that it is in this store"
	case minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch:
		return "check the access key and the secret key in " + b.credentialsSource()
	case "ExpiredToken", "InvalidToken", "InvalidTokenId":
		return "renew the session token in " + b.credentialsSource()
	case "RequestTimeTooSkewed":
		return "set this host's clock"
	case "InvalidObjectState":
		return "restore the object from its archival storage class"
	case minio.AuthorizationHeaderMalformed, minio.InvalidRegion, "PermanentRedirect", "TemporaryRedirect",
		"IllegalLocationConstraintException":
		return "set " + settings.S3Region.NameFor(b.Bucket) + " to " + cmp.Or(refusal.Region, "the bucket's region")
	case minio.AccessDenied:
		return b.adviceOnDenial()
	}
	switch {
	case strings.Contains(refusal.Message, "Server Side Encryption"):
		return "give the object's key, with " + settings.S3Encryption.Name + " and " + settings.S3EncryptionKey.Name
	case refusal.StatusCode >= http.StatusInternalServerError:
		return "try again when the store has recovered"
	}
	return "check " + settings.S3Endpoint.Name + " and the other " + settings.S3Prefix + "* settings"
}

func (b *Bucket) adviceOnDenial() string {
	switch {
	case !b.Anonymous():
		return "check the key's name, and that the bucket's policy admits " + b.credentialsSource()
	case b.daemon:
		return "the request was anonymous, so set " + settings.S3AccessKey.Name + " and " + settings.S3SecretKey.Name +
			" in each replica's own files (Bobbin reads no JCEKS keystore)"
	}
	return "the job has no credentials, so set " + envAccessKey + " and " + envSecretKey + " when you submit it"
}

func (b *Bucket) credentialsSource() string {
	if b.daemon {
		return "the daemon's credentials"
	}
	return "the credentials that the job was submitted with"
}

func (b *Bucket) unreachable(request *url.Error) error {
	var lookup *net.DNSError
	var certificate *tls.CertificateVerificationError
	advice := "check " + settings.S3Endpoint.Name + ", and that the store is up"
	switch {
	case errors.As(request, &lookup) && strings.HasPrefix(lookup.Name, b.Bucket+"."):
		advice = "if the store has no host name for each bucket, set " + settings.S3PathStyle.Name + " to true"
	case errors.As(request, &certificate):
		advice = "add the store's CA to the host's, or name it in SSL_CERT_FILE"
	case errors.Is(request, http.ErrSchemeMismatch), errors.HasType(request, tls.RecordHeaderError{}):
		advice = "if the store has no TLS, start " + settings.S3Endpoint.Name + " with http://"
	}
	return errors.Newf("cannot reach %s: %v; %s", b.Endpoint, request.Err, advice)
}
