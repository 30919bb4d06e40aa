package s3

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bobbin-rm/bobbin/internal/settings"
)

// provider is a place to look for credentials.
type provider int

const (
	unknown provider = iota
	temporaryKeys
	simpleKeys
	environment
	profile
	anonymous
	webIdentity
	containerRole
	instanceRole
)

// providers has the last names of the classes of Hadoop, and of both versions of Amazon's SDK.
var providers = map[string][]provider{
	"TemporaryAWSCredentialsProvider":         {temporaryKeys},
	"SimpleAWSCredentialsProvider":            {simpleKeys},
	"EnvironmentVariableCredentialsProvider":  {environment},
	"ProfileCredentialsProvider":              {profile},
	"ProfileAWSCredentialsProvider":           {profile},
	"AnonymousAWSCredentialsProvider":         {anonymous},
	"AnonymousCredentialsProvider":            {anonymous},
	"WebIdentityTokenCredentialsProvider":     {webIdentity},
	"WebIdentityTokenFileCredentialsProvider": {webIdentity},
	"ContainerCredentialsProvider":            {containerRole},
	"InstanceProfileCredentialsProvider":      {instanceRole},
	"IAMInstanceCredentialsProvider":          {containerRole, instanceRole},
	"EC2ContainerCredentialsProviderWrapper":  {containerRole, instanceRole},
	"DefaultAWSCredentialsProviderChain":      {environment, webIdentity, profile, containerRole, instanceRole},
	"DefaultCredentialsProvider":              {environment, webIdentity, profile, containerRole, instanceRole},
}

// providersOf has Hadoop's default, without the metadata service at its end.
func providersOf(values *settings.Values, bucket string) (chain []provider) {
	for class := range strings.FieldsSeq(strings.ReplaceAll(settings.S3Providers.Get(values, bucket), ",", " ")) {
		known, ok := providers[class[strings.LastIndexByte(class, '.')+1:]]
		if !ok {
			known = []provider{unknown}
		}
		chain = append(chain, known...)
	}
	if len(chain) == 0 {
		return []provider{temporaryKeys, simpleKeys, environment}
	}
	return chain
}

// ForDaemon is for the remote log directory, which a daemon reaches as itself. It asks no server.
func ForDaemon(values *settings.Values, bucket string) (Config, error) {
	c, err := configured(values, bucket)
	if err != nil {
		return c, err
	}
	if c.Endpoint == "" {
		return c, errNoEndpoint(bucket)
	}
	c.daemon, c.Encryption = true, encryptionOf(values, bucket)
	c.storageClass = strings.ToUpper(settings.S3StorageClass.Get(values, bucket))
	if c.acl, err = cannedACL(values, bucket); err != nil {
		return c, err
	}
	if err := c.findCredentials(values); err != nil {
		return c, err
	}
	// A node that has no secrets lacks this one too, and leaves the writing to the leader.
	if !c.Anonymous() || c.Encryption.Algorithm != sseC {
		_, err = c.Encryption.headers()
	}
	return c, err
}

// findCredentials stops at the first provider that has something to offer.
func (c *Config) findCredentials(values *settings.Values) (err error) {
	chain, key := providersOf(values, c.Bucket), settings.S3Providers.Source(values, c.Bucket)
	if slices.Contains(chain, unknown) {
		return values.About(key, " names a class that Bobbin lacks; use keys, the environment, a profile or the host's role")
	}
	for _, p := range chain {
		if c.Credentials, err = p.credentials(values, c.Bucket); err != nil {
			return err
		}
		c.role = p.offersRole()
		if p == anonymous || !c.Anonymous() {
			break
		}
	}
	return nil
}

func (p provider) credentials(values *settings.Values, bucket string) (Credentials, error) {
	keys := fromSettings(values, bucket)
	switch {
	case p == simpleKeys:
		keys.SessionToken = ""
		fallthrough
	case p == temporaryKeys && keys.SessionToken != "":
		return keys, keys.check(settings.S3AccessKey.Source(values, bucket))
	case p == environment:
		keys = fromEnvironment(os.Getenv)
		return keys, keys.check(envAccessKey + " and " + envSecretKey)
	case p == profile:
		found, err := fromProfile(os.Getenv)
		return found.Credentials, err
	}
	return Credentials{}, nil
}

func (p provider) offersRole() bool {
	switch p {
	case webIdentity:
		return os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != ""
	case containerRole:
		return os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
	}
	return p == instanceRole && !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true")
}

const roleTimeout = 5 * time.Second

// roleCredentials are fetched when first needed, and again before they expire.
func roleCredentials() *credentials.Credentials {
	transport := &http.Transport{DisableKeepAlives: true}
	role := &credentials.IAM{Client: &http.Client{Transport: transport, Timeout: roleTimeout}}
	switch {
	case webIdentity.offersRole():
		transport.Proxy = http.ProxyFromEnvironment // The other services are the host's own.
		role.Endpoint = os.Getenv(envEndpoint + "_STS")
	case !containerRole.offersRole():
		role.Endpoint = strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	}
	return credentials.New(explainedRole{role})
}

// explainedRole keeps a failure of the metadata service from reading as one of the store.
type explainedRole struct{ *credentials.IAM }

func (r explainedRole) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := r.IAM.RetrieveWithCredContext(cc)
	if err != nil {
		err = errors.Newf("cannot get the credentials of the host's role: %.200s; check %s",
			err.Error(), settings.S3Providers.Name)
	}
	return value, err
}

var cannedACLs = []string{
	"", "private", "public-read", "public-read-write", "authenticated-read", "aws-exec-read",
	"log-delivery-write", "bucket-owner-read", "bucket-owner-full-control",
}

// cannedACL turns Hadoop's BucketOwnerRead into the header's bucket-owner-read.
func cannedACL(values *settings.Values, bucket string) (string, error) {
	plain := strings.NewReplacer("-", "", "_", "").Replace
	for _, acl := range cannedACLs {
		if strings.EqualFold(plain(acl), plain(settings.S3CannedACL.Get(values, bucket))) {
			return acl, nil
		}
	}
	complaint := errors.New("want a canned ACL, such as BucketOwnerFullControl")
	return "", values.BadValue(settings.S3CannedACL.Source(values, bucket), complaint)
}
