package image_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/errors"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/image"
	"github.com/bobbin-rm/bobbin/agent/image/imagetest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

func serve(t *testing.T, handler http.HandlerFunc) (host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// storage returns a registry's handler, which has team/app:1.
func storage(t *testing.T, stored v1.Image) http.Handler {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	(&imagetest.Registry{Host: serve(t, handler.ServeHTTP)}).Push(t, "team/app:1", stored)
	return handler
}

func oneLayer(t *testing.T) v1.Image {
	return imagetest.Image(t, nil, imagetest.Layer(t, imagetest.Tar(t, imagetest.File("a", "b"))))
}

func newPuller(t *testing.T, sets ...string) *image.Puller {
	values, err := settings.Load("", sets...)
	require.NoError(t, err)
	puller, err := image.NewPuller(values)
	require.NoError(t, err)
	return puller
}

func pull(t *testing.T, host string, sets ...string) error {
	puller := newPuller(t, append(sets, settings.ImageRegistries.Name+"="+host)...)
	found, err := puller.Resolve(t.Context(), "app", host+"/team/app:1")
	if err != nil {
		return err
	}
	content, err := found.Layers[0].Open(t.Context())
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(io.Discard, content)
	return err
}

func TestOnlyListedRegistriesAreAllowed(t *testing.T) {
	listed := newPuller(t, "docker.trusted.registries=library, docker.io/team/app,\n HTTP://A.example:5000/, b.example/team").Registries()
	for text, allowed := range map[string]bool{
		"debian": true, "docker.io/library/debian:12": true, "team/app:1": true, "team/app/part": true, "team/apple": false, "other/app": false,
		"a.example:5000/x": true, "a.example/x": false, "a.example:50001/x": false,
		"b.example/team/x": true, "b.example/teams/x": false, "b.example.org/team/x": false, "b.example:1/team/x": false,
	} {
		reference, err := protocol.ParseImage(text)
		require.NoError(t, err)
		require.Equal(t, allowed, events.AllowsImage(listed, reference), text)
	}
	for _, text := range []string{"", "b.example/team/../x", "https://b.example/x", "ann:hunter2@b.example/x", "b.example/x@sha256:12", "b.example/X"} {
		_, err := protocol.ParseImage(text)
		require.ErrorIs(t, err, protocol.ErrInvalid, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
	host := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a registry was reached by default") })
	_, err := newPuller(t).Resolve(t.Context(), "app", host+"/team/app:1")
	require.True(t, errors.Is(err, image.ErrRefused), "%v", err)
}

func TestARegistryLeadsOnlyToListedHosts(t *testing.T) {
	stored := storage(t, oneLayer(t))
	var reached atomic.Int32
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		if r.URL.Path == "/token" {
			fmt.Fprint(w, `{"token": "granted"}`)
			return
		}
		stored.ServeHTTP(w, r)
	})
	other = strings.Replace(other, "127.0.0.1", "localhost", 1)
	for what, handler := range map[string]http.HandlerFunc{
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "/blobs/") {
				http.Redirect(w, r, "http://"+other+r.URL.Path, http.StatusTemporaryRedirect)
				return
			}
			stored.ServeHTTP(w, r)
		},
		"token realm": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer granted" {
				w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+other+`/token"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			stored.ServeHTTP(w, r)
		},
	} {
		reached.Store(0)
		host := serve(t, handler)
		require.ErrorContains(t, pull(t, host), other+", which is not in the node's "+settings.ImageHosts.Name, what)
		require.ErrorContains(t, pull(t, host, settings.ImageHosts.Name+"=https://"+other), "only with TLS", what)
		require.Zero(t, reached.Load(), what)
		require.NoError(t, pull(t, host, settings.ImageHosts.Name+"="+other), what)
	}
}

func TestEndlessRedirectsAreGivenUp(t *testing.T) {
	host := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/" {
			http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
		}
	})
	require.ErrorContains(t, pull(t, host), "redirects more than 10 times")
}

func TestAForeignLayerIsNotFetchedFromItsURL(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the layer's URL was followed") })
	layer := imagetest.Layer(t, imagetest.Tar(t, imagetest.File("a", "b")))
	foreign, err := mutate.Append(imagetest.Image(t, nil), mutate.Addendum{Layer: layer, URLs: []string{"http://" + other}})
	require.NoError(t, err)
	digest, err := layer.Digest()
	require.NoError(t, err)
	stored := storage(t, foreign)
	host := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, digest.Hex) {
			http.NotFound(w, r)
			return
		}
		stored.ServeHTTP(w, r)
	})
	require.ErrorContains(t, pull(t, host, settings.ImageHosts.Name+"="+other), "not found in the registry")
}

func TestTheNodesLoginIsUsedOnlyIfTheOperatorNamesIt(t *testing.T) {
	stored := storage(t, oneLayer(t))
	host := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "node" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		stored.ServeHTTP(w, r)
	})
	file := filepath.Join(t.TempDir(), "config.json")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{"auths": {%q: {"auth": "bm9kZTpzZWNyZXQ="}}}`, host), 0o600))
	t.Setenv("DOCKER_CONFIG", filepath.Dir(file))
	require.ErrorContains(t, pull(t, host), "needs a login in the node's "+settings.ImageCredentials.Name)
	require.NoError(t, pull(t, host, settings.ImageCredentials.Name+"="+file))
}

func TestAnImageThatCannotRunIsRefusedBeforeItsLayersAreFetched(t *testing.T) {
	foreign, err := mutate.ConfigFile(imagetest.Image(t, nil), &v1.ConfigFile{OS: "plan9", Architecture: "mips"})
	require.NoError(t, err)
	require.ErrorContains(t, pull(t, serve(t, storage(t, foreign).ServeHTTP)), "it is for plan9/mips")
	var layers []v1.Layer
	for i := range 129 {
		layers = append(layers, imagetest.Layer(t, imagetest.Tar(t, imagetest.File("a", fmt.Sprint(i)))))
	}
	require.ErrorContains(t, pull(t, serve(t, storage(t, imagetest.Image(t, nil, layers...)).ServeHTTP)), "it has 129 layers")
}
