package s3

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// Launch is the parts of a launch context that may hold credentials.
type Launch struct {
	// Tokens is a Hadoop token file.
	Tokens []byte
	Env    map[string][]byte
}

// access is what a job brings for one bucket.
type access struct {
	Credentials
	// endpoint is where its submitter takes the bucket to be, if that is known.
	endpoint string
	// customerKey is for SSE-C.
	customerKey string
}

// fields has each part under the key that names it in a token file.
func (a *access) fields() map[settings.S3Key]*string {
	return map[settings.S3Key]*string{
		settings.S3AccessKey: &a.AccessKey, settings.S3SecretKey: &a.SecretKey, settings.S3SessionToken: &a.SessionToken,
		settings.S3Endpoint: &a.endpoint, settings.S3EncryptionKey: &a.customerKey,
	}
}

// ForJob takes the store from the node's settings, and the credentials from the launch context alone.
func ForJob(values *settings.Values, bucket string, launch Launch) (Config, error) {
	c, err := configured(values, bucket)
	if err != nil {
		return c, err
	}
	own := launch.access(bucket)
	if err := own.check("the job's credentials"); err != nil {
		return c, err
	}
	c.Credentials = own.Credentials
	if own.customerKey != "" {
		c.Encryption = Encryption{Algorithm: sseC, Key: own.customerKey}
	}
	if own.endpoint != "" {
		err = c.moveTo(own.endpoint, values)
	}
	if err == nil && c.Endpoint == "" {
		err = errNoEndpoint(bucket)
	}
	return c, err
}

// moveTo refuses an endpoint rather than ignoring it, as another store may have another bucket of the same name.
func (c *Config) moveTo(text string, values *settings.Values) error {
	wanted, err := parseEndpoint(text, true)
	if err != nil {
		return errors.Wrap(err, "the job's endpoint")
	}
	if wanted == c.Endpoint || isAmazon(wanted) && isAmazon(c.Endpoint) {
		return nil
	}
	isWanted := func(allowed string) bool {
		endpoint, _ := parseEndpoint(allowed, true)
		return endpoint == wanted
	}
	if !slices.ContainsFunc(settings.S3AllowedEndpoints.Get(values), isWanted) {
		return errors.Newf("the job names the object store %.200s, and the node has %s; "+
			"unset %s or your own %s, or have the operator add it to %s", wanted, cmp.Or(c.Endpoint, "none"),
			envEndpoint, settings.S3Endpoint.Name, settings.S3AllowedEndpoints.Name)
	}
	c.Endpoint, c.Region, c.PathStyle = wanted, "", !isAmazon(wanted)
	return nil
}

func isAmazon(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && s3utils.IsAmazonEndpoint(*u)
}

// access looks first at what is meant for the one bucket. It never mixes the credentials of two sources.
func (l Launch) access(bucket string) access {
	file, _ := yarn.ParseTokenFile(l.Tokens) // A launch's tokens may be anything.
	own := secretsIn(file, func(key settings.S3Key) string { return key.NameFor(bucket) })
	others := []access{
		delegated(file, bucket),
		secretsIn(file, func(key settings.S3Key) string { return key.Name }),
		{Credentials: fromEnvironment(func(name string) string { return string(l.Env[name]) })},
	}
	for _, other := range others {
		own.Credentials = cmp.Or(own.Credentials, other.Credentials)
		own.endpoint = cmp.Or(own.endpoint, other.endpoint)
		own.customerKey = cmp.Or(own.customerKey, other.customerKey)
	}
	return own
}

// secretsIn reads the secret keys that Hadoop's user:/// credential provider keeps in a token file.
func secretsIn(file *yarn.Credentials, alias func(settings.S3Key) string) (found access) {
	for key, field := range found.fields() {
		name := alias(key)
		for _, entry := range file.GetSecrets() {
			if entry.GetAlias() == name {
				*field = strings.TrimSpace(string(entry.Secret))
			}
		}
	}
	return found
}

func delegated(file *yarn.Credentials, bucket string) (found access) {
	for _, entry := range file.GetTokens() {
		id, ok := entry.Token.S3A()
		if ok && id.Bucket == bucket {
			found.Credentials = Credentials{id.AccessKey, id.SecretKey, id.SessionToken}
			found.customerKey = Encryption{Algorithm: id.EncryptionAlgorithm, Key: id.EncryptionKey}.forReading().Key
		}
	}
	return found
}
