package localizer

import (
	"net/url"

	"github.com/bobbin-rm/bobbin/internal/s3"
)

// bucketFor says how a container reaches the bucket of a URL, or is nil if that is not an object's.
func (s *Service) bucketFor(c Container, address *url.URL) (*s3.Config, error) {
	name, err := s3.BucketOf(address)
	if name == "" {
		return nil, err
	}
	config, err := s3.ForJob(s.config.Settings, name, s3.Launch{Tokens: c.HadoopTokens, Env: c.Env})
	return &config, err
}
