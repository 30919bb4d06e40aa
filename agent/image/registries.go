package image

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

const maxRedirects = 10

// splitRegistry reads an entry of a setting. As in YARN, one without a host, such as library, is on Docker Hub.
func splitRegistry(entry string) (host, path string) {
	entry = withoutScheme(entry)
	host, path, _ = strings.Cut(entry, "/")
	switch {
	case host == "docker.io":
		return name.DefaultRegistry, path
	case host != "localhost" && !strings.ContainsAny(host, ".:"):
		return name.DefaultRegistry, entry
	}
	return host, path
}

func withoutScheme(entry string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(entry, "http://"), "https://"), "/")
}

// guard is a transport that reaches only the hosts that are allowed, wherever a registry points.
type guard struct {
	// plain has each such host, and whether it may be reached without TLS.
	plain map[string]bool
	next  http.RoundTripper
}

func (g *guard) allow(host, entry string) {
	bare, _, err := net.SplitHostPort(host)
	if err != nil {
		bare = strings.Trim(host, "[]")
	}
	local := identity.IsLoopback(bare) && !strings.HasPrefix(entry, "https://")
	g.plain[host] = g.plain[host] || local || strings.HasPrefix(entry, "http://")
}

func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.check(request); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	return g.next.RoundTrip(request)
}

func (g *guard) check(request *http.Request) error {
	host, secure := strings.ToLower(request.URL.Host), request.URL.Scheme == "https"
	plain, allowed := g.plain[host]
	if !allowed && secure {
		plain, allowed = g.plain[strings.TrimSuffix(host, ":443")]
	}
	switch {
	case !allowed:
		return errors.Newf("the registry points to %.200s, which is not in the node's %s", host, settings.ImageHosts.Name)
	case !secure && !plain:
		return errors.Newf("%s is not listed with http://, so the node reaches it only with TLS", host)
	case redirects(request) > maxRedirects:
		return errors.Newf("the registry redirects more than %d times", maxRedirects)
	}
	return nil
}

func redirects(request *http.Request) (count int) {
	for request != nil && request.Response != nil {
		request = request.Response.Request
		count++
	}
	return count
}

// credentialsFile is read at each use, as registries' tokens are short-lived. No helper program is ever run.
type credentialsFile string

func (f credentialsFile) Resolve(target authn.Resource) (authn.Authenticator, error) {
	byRegistry, err := f.read()
	for entry, credentials := range byRegistry {
		if host, _ := splitRegistry(strings.ToLower(entry)); host == target.RegistryStr() {
			return authn.FromConfig(credentials), nil
		}
	}
	return authn.Anonymous, err
}

func (f credentialsFile) read() (map[string]authn.AuthConfig, error) {
	if f == "" {
		return nil, nil
	}
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	if err := readJSON(string(f), &config); err != nil {
		return nil, errors.Wrap(err, settings.ImageCredentials.Name)
	}
	return config.Auths, nil
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return errors.WithStack(err)
	}
	// The decoder's errors can quote a password.
	if json.Unmarshal([]byte(strings.TrimPrefix(string(text), "\uFEFF")), into) != nil {
		return errors.Newf("%s is not in the format of Docker's config.json", path)
	}
	return nil
}
