package client

import (
	"context"
	"os"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client/hadoopenv"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/remotefs"
	"github.com/bobbin-rm/bobbin/internal/s3"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// FileTokens returns a launch's Tokens, with which nodes can read the URLs as the caller: HDFSTokens, and the
// caller's credentials for each s3:// or s3a:// bucket. It finds those in the AWS_* variables, in ~/.aws, and in
// the files of HADOOP_CONF_DIR.
func (c *Client) FileTokens(ctx context.Context, urls ...string) ([]byte, error) {
	file, err := c.HDFSTokens(ctx, urls...)
	if err != nil {
		return nil, err
	}
	var buckets []string
	for _, address := range urls {
		if bucket := remotefs.BucketOf(address); bucket != "" && !slices.Contains(buckets, bucket) {
			buckets = append(buckets, bucket)
		}
	}
	if len(buckets) == 0 {
		return file, nil
	}
	file, err = withS3Secrets(file, buckets)
	return file, errors.Wrap(err, "find your credentials for S3")
}

func withS3Secrets(file []byte, buckets []string) (_ []byte, err error) {
	credentials := &yarn.Credentials{}
	if file != nil {
		if credentials, err = yarn.ParseTokenFile(file); err != nil {
			return nil, err
		}
	}
	submitter := s3.Submitter{Getenv: os.Getenv}
	if submitter.Hadoop, err = ownHadoopSettings(); err != nil {
		return nil, err
	}
	for _, bucket := range buckets {
		if err := submitter.AddSecrets(credentials, bucket); err != nil {
			return nil, err
		}
	}
	if len(credentials.Secrets) == 0 {
		return file, nil
	}
	return credentials.File(), nil
}

// ownHadoopSettings is nil if the caller has none. What a daemon would refuse in them does not matter here.
func ownHadoopSettings() (*settings.Values, error) {
	dirs, err := hadoopenv.OwnDirs(os.Getenv)
	for _, dir := range dirs {
		values := settings.Inspect(dir)
		if values.Partial() {
			return nil, values.Errors()[0]
		}
		if !values.LacksFiles() {
			return values, nil
		}
	}
	return nil, err
}
