package remotefs

import (
	"cmp"
	"context"
	"net/url"
	"path"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/s3"
)

// Check refuses a URL that Open cannot read on any machine.
func Check(address string) error {
	_, err := parse(address)
	return err
}

func isWeb(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

func parse(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil:
		// The parser's message quotes the URL, and there is no telling which part is secret.
		return nil, errors.WithHint(errors.New("the URL is malformed"), "Write a % that stands for itself as %25.")
	case isWeb(u) && u.Host == "":
		return nil, errors.Newf("%s names no host", shown(u))
	case isWeb(u):
		return u, nil
	case s3.IsURL(u):
		if _, err := s3.BucketOf(u); err != nil {
			return nil, err
		}
		u.Path = cmp.Or(u.Path, "/")
	case u.Scheme != schemeFile && u.Scheme != schemeHDFS:
		err := errors.Newf("the URL scheme %.40q is not supported", u.Scheme)
		return nil, errors.WithHint(err, "Use file://, http://, https://, hdfs://, s3:// or s3a://.")
	case !path.IsAbs(u.Path) || u.Scheme == schemeFile && u.Host != "" && u.Host != "localhost":
		err := errors.Newf("%s has no absolute path", shown(u))
		return nil, errors.WithHintf(err, "Write %s:///PATH, with three slashes.", u.Scheme)
	}
	if u.RawQuery != "" {
		return nil, errors.WithHint(errors.Newf("%s cannot have a query", shown(u)), "Write a ? in a name as %3F.")
	}
	u.Path, u.RawPath = path.Clean(u.Path), ""
	return u, nil
}

func parseVolume(address string) (*url.URL, error) {
	u, err := parse(address)
	if err == nil && isWeb(u) {
		return nil, errors.Newf("%s is not file://, hdfs://, s3:// or s3a://", shown(u))
	}
	return u, err
}

func shown(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// describe names the URL. Once ctx has ended, that is the cause, whatever the closed socket said.
func describe(ctx context.Context, u *url.URL, err error) error {
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return errors.Wrapf(err, "%.300s", shown(u))
}
