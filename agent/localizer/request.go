package localizer

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/image"
	"github.com/bobbin-rm/bobbin/agent/localizer/fetch"
	"github.com/bobbin-rm/bobbin/client/staging"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/s3"
	"github.com/bobbin-rm/bobbin/protocol"
)

// scope says who shares a copy: an application, a user, or, if it is empty, everyone.
type scope struct {
	User string       `json:"user,omitempty"`
	App  events.AppID `json:"app,omitempty"`
}

func (sc scope) public() bool { return sc.User == "" }

func (sc scope) cacheDir(d disk) string {
	switch {
	case sc.public():
		return d.publicDir()
	case sc.App == "":
		return filepath.Join(d.userDir(sc.User), fileCache)
	}
	return filepath.Join(d.appDir(sc.User, sc.App), fileCache)
}

// request is a file that a container wants from the cache.
type request struct {
	file *events.LocalResource
	// key is the same for requests that one copy serves. It is a digest, as a URL can hold a secret.
	key   string
	scope scope
	// name is the source's base name.
	name   string
	staged bool
	// bucket is set for an object, and has the container's own credentials.
	bucket *s3.Config
	// mustBePublic holds even if the copy is not shared that widely.
	mustBePublic bool
	// content is set if an earlier copy under the same key tells which kept copy has the files.
	content string
	// layer is set for a part of the container's image, which gets no link.
	layer *image.Layer
}

// direct says that the file is written straight into the working directory.
func direct(file *events.LocalResource) bool {
	return file.Url == "" && (file.Type == "" || file.Type == events.TypeFile)
}

func (s *Service) newRequest(c Container, file *events.LocalResource) (request, error) {
	address, err := url.Parse(file.Url)
	if err != nil {
		// The parser's errors quote parts of the URL, password and all.
		return request{}, errors.New("its URL is malformed; write a % as %25")
	}
	if file.Type == events.TypePattern {
		if _, err := fetch.CompilePattern(file.Pattern); err != nil {
			return request{}, err
		}
	}
	r := request{
		file: file, name: path.Base(address.Path), staged: address.Scheme == staging.Scheme,
		scope: scope{c.Claims.User, c.Claims.App},
	}
	if file.Url == "" || r.name == "." || !filepath.IsLocal(r.name) {
		r.name = path.Base(path.Clean(file.Name))
	}
	// A URL may end in more than a file system holds. The end tells an archive's format.
	if excess := len(r.name) - protocol.MaxFileNameBytes; excess > 0 {
		r.name = strings.ToValidUTF8(r.name[excess:], "")
	}
	if r.bucket, err = s.bucketFor(c, address); err != nil {
		return request{}, err
	}
	// A password, a signed query or an access key is one user's right.
	secret := address.User != nil || address.RawQuery != "" || r.bucket != nil && !r.bucket.Public()
	remote := file.Url != "" && !r.staged
	r.mustBePublic = file.Visibility == events.VisibilityPublic && remote && !secret
	switch {
	case !remote, file.TimestampMs == 0 && file.Sha256 == "":
		// Nothing would tell a later application that the source has changed.
	case r.mustBePublic:
		r.scope = scope{}
	case file.Visibility == events.VisibilityPublic, file.Visibility == events.VisibilityPrivate:
		r.scope.App = ""
	}
	identity := fmt.Sprintf("%q %d %t %x", []string{
		r.scope.User, r.scope.App, file.Url, r.name,
		strings.TrimPrefix(file.Type, events.TypeFile), file.Pattern, strings.ToLower(file.Sha256),
	}, file.TimestampMs, r.mustBePublic, sha256.Sum256(file.Content))
	if r.bucket != nil {
		identity += fmt.Sprintf(" %q %q %q", r.bucket.Endpoint, r.bucket.Credentials, r.bucket.Encryption)
	}
	r.key = fmt.Sprintf("%x", sha256.Sum256([]byte(identity)))
	return r, nil
}

// plan checks all of a container's files before any is fetched, and returns those that come from the cache.
func (s *Service) plan(c Container) (requests []request, err error) {
	names := map[string]bool{}
	for _, file := range c.Files {
		names[path.Clean(file.Name)] = true
	}
	for _, file := range c.Files {
		if err := checkName(file.Name, names); err != nil {
			return nil, failed(file, err)
		}
		if direct(file) {
			continue
		}
		r, err := s.newRequest(c, file)
		if err != nil {
			return nil, failed(file, err)
		}
		requests = append(requests, r)
	}
	return requests, nil
}

func checkName(name string, all map[string]bool) error {
	if err := protocol.CheckFileName(name); err != nil {
		return err
	}
	for dir := path.Dir(path.Clean(name)); dir != "."; dir = path.Dir(dir) {
		if all[dir] {
			return errors.Newf("its name is beneath that of the resource %q", dir)
		}
	}
	return nil
}

func failed(file *events.LocalResource, err error) error {
	return errors.Wrapf(err, "localize %.200q", file.Name)
}
