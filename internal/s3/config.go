package s3

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/bobbin-rm/bobbin/internal/settings"
)

// Config says how to reach a bucket. It is plain data, which can be sent to a child process.
type Config struct {
	Bucket string
	// Endpoint is a URL with no path. The store is asked for the region if there is none.
	Endpoint, Region string
	PathStyle        bool
	Credentials      Credentials
	Encryption       Encryption

	// The rest is for the daemons' own bucket.
	daemon bool
	// role says that the credentials come from a metadata service.
	role              bool
	acl, storageClass string
}

// Credentials are an access key with its secrets, or nothing.
type Credentials struct{ AccessKey, SecretKey, SessionToken string }

// check refuses half of a pair, which would otherwise read as none.
func (c Credentials) check(source string) error {
	switch {
	case c.AccessKey != "" && c.SecretKey == "":
		return errors.Newf("%s: there is an access key, but no secret key", source)
	case c.AccessKey == "" && c.SecretKey != "":
		return errors.Newf("%s: there is a secret key, but no access key", source)
	}
	return nil
}

// Anonymous is true if requests are not signed.
func (c Config) Anonymous() bool { return c.Credentials.AccessKey == "" && !c.role }

// Public is true if anybody could make the same requests.
func (c Config) Public() bool { return c.Anonymous() && c.Encryption.Key == "" }

// IsURL is true of s3:// and s3a://, which mean the same.
func IsURL(u *url.URL) bool { return u.Scheme == "s3" || u.Scheme == "s3a" }

// BucketOf returns the bucket of an s3:// or s3a:// URL, or "" for any other. It does not quote a bad one,
// which may be part of a login.
func BucketOf(u *url.URL) (string, error) {
	switch {
	case !IsURL(u):
		return "", nil
	case u.User != nil:
		return "", errors.New("an object's URL cannot have a login; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case strings.Contains(u.Host, ":") || s3utils.CheckValidBucketName(u.Host) != nil:
		return "", errors.Newf("the URL does not start with a bucket's name; write %s://BUCKET/KEY, with no host", u.Scheme)
	}
	return u.Host, nil
}

// configured has the operator's part of a Config. It has no endpoint if the operator has named none.
func configured(values *settings.Values, bucket string) (c Config, err error) {
	if err := values.S3Error(bucket); err != nil {
		return c, errors.Newf("%v. %s", err, errors.FlattenHints(err))
	}
	c = Config{Bucket: bucket, Region: settings.S3Region.Get(values, bucket)}
	if c.PathStyle, err = settings.S3PathStyle.Bool(values, bucket); err != nil {
		return c, err
	}
	if strings.Trim(strings.ToLower(c.Region), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return c, values.BadValue(settings.S3Region.Source(values, bucket), errors.New("want a region, such as eu-west-1"))
	}
	c.Endpoint, err = endpointOf(values, bucket, amazonEndpoint(c.Region))
	return c, err
}

func amazonEndpoint(region string) string {
	switch {
	case region == "":
		return ""
	case strings.HasPrefix(region, "cn-"):
		return "s3." + region + ".amazonaws.com.cn"
	}
	return "s3." + region + ".amazonaws.com"
}

func endpointOf(values *settings.Values, bucket, fallback string) (string, error) {
	text := cmp.Or(settings.S3Endpoint.Get(values, bucket), fallback)
	if text == "" {
		return "", nil
	}
	secure, err := settings.S3TLS.Bool(values, bucket)
	if err != nil {
		return "", err
	}
	endpoint, err := parseEndpoint(text, secure)
	return endpoint, values.BadValue(settings.S3Endpoint.Source(values, bucket), err)
}

// parseEndpoint gives the same text for each way to write an endpoint.
func parseEndpoint(text string, secure bool) (string, error) {
	scheme := "https://"
	switch {
	case strings.Contains(text, "://"):
		scheme = ""
	case !secure:
		scheme = "http://"
	}
	u, err := url.Parse(scheme + strings.TrimRight(strings.ToLower(text), "/"))
	if err != nil || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host || defaultPorts[u.Scheme] == "" {
		return "", errors.New("want HOST, HOST:PORT, or an http:// or https:// URL with no path")
	}
	return strings.TrimSuffix(u.String(), defaultPorts[u.Scheme]), nil
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

func errNoEndpoint(bucket string) error {
	return errors.Newf("no object store is configured for the bucket %s; the operator must set %s, or %s for Amazon's",
		bucket, settings.S3Endpoint.Name, settings.S3Region.Name)
}

// bucketInHost is false where no such host name could exist, or could have a certificate.
func (c Config) bucketInHost(endpoint *url.URL) bool {
	host := endpoint.Hostname()
	hasSubdomains := strings.Contains(host, ".") && net.ParseIP(host) == nil
	isName := s3utils.CheckValidBucketNameStrict(c.Bucket) == nil
	matchesWildcard := endpoint.Scheme == "http" || !strings.Contains(c.Bucket, ".")
	return !c.PathStyle && hasSubdomains && isName && matchesWildcard
}
