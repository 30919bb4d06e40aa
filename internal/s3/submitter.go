package s3

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// Submitter is where the person who submits a job keeps credentials.
type Submitter struct {
	Getenv func(string) string
	// Hadoop is their own site files, or nil.
	Hadoop *settings.Values
}

// AddSecrets puts in a token file what ForJob needs to read a bucket as the submitter. It asks no server.
func (s Submitter) AddSecrets(to *yarn.Credentials, bucket string) error {
	own, err := s.access(bucket)
	if err != nil {
		return err
	}
	for key, field := range own.fields() {
		if *field != "" {
			to.Secrets = append(to.Secrets, &yarn.Credentials_Entry{Alias: new(key.NameFor(bucket)), Secret: []byte(*field)})
		}
	}
	slices.SortFunc(to.Secrets, func(a, b *yarn.Credentials_Entry) int { return cmp.Compare(a.GetAlias(), b.GetAlias()) })
	return nil
}

func (s Submitter) access(bucket string) (own access, err error) {
	if !slices.Equal(providersOf(s.Hadoop, bucket), []provider{anonymous}) {
		if own, err = s.credentials(bucket); err != nil {
			return own, err
		}
	}
	own.customerKey = encryptionOf(s.Hadoop, bucket).forReading().Key
	own.endpoint, err = s.endpoint(bucket, own.endpoint)
	return own, err
}

// credentials prefers what is said of the one bucket, then what is said for this one command.
func (s Submitter) credentials(bucket string) (access, error) {
	inHadoop, inEnvironment := fromSettings(s.Hadoop, bucket), fromEnvironment(s.Getenv)
	switch {
	case s.isForBucket(settings.S3AccessKey, bucket):
		return access{Credentials: inHadoop}, inHadoop.check(settings.S3AccessKey.NameFor(bucket))
	case inEnvironment != Credentials{}:
		return access{Credentials: inEnvironment}, inEnvironment.check(envAccessKey + " and " + envSecretKey)
	case s.Getenv(envProfile) == "" && inHadoop != Credentials{}:
		return access{Credentials: inHadoop}, inHadoop.check(settings.S3AccessKey.Name)
	}
	return fromProfile(s.Getenv)
}

func (s Submitter) isForBucket(key settings.S3Key, bucket string) bool {
	return key.Source(s.Hadoop, bucket) != key.Name
}

func (s Submitter) endpoint(bucket, inProfile string) (string, error) {
	text := strings.TrimSpace(cmp.Or(s.Getenv(envEndpoint+"_S3"), s.Getenv(envEndpoint), inProfile))
	if text == "" || s.isForBucket(settings.S3Endpoint, bucket) {
		return endpointOf(s.Hadoop, bucket, "")
	}
	endpoint, err := parseEndpoint(text, true)
	return endpoint, errors.Wrapf(err, "%s, or your profile's endpoint_url", envEndpoint)
}

func fromSettings(values *settings.Values, bucket string) Credentials {
	c := Credentials{
		AccessKey: settings.S3AccessKey.Get(values, bucket), SecretKey: settings.S3SecretKey.Get(values, bucket),
	}
	// A general token is not that of a bucket's own key.
	hasOwnKey := settings.S3AccessKey.Source(values, bucket) != settings.S3AccessKey.Name
	if !hasOwnKey || settings.S3SessionToken.Source(values, bucket) != settings.S3SessionToken.Name {
		c.SessionToken = settings.S3SessionToken.Get(values, bucket)
	}
	return c
}
