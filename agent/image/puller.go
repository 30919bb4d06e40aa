package image

import (
	"context"
	"io"
	"net/http"
	"path"
	"runtime"
	"strings"
	"sync"

	"github.com/cockroachdb/errors"
	"github.com/dustin/go-humanize"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// maxLayers is a little over what Docker builds.
	maxLayers      = 128
	maxConfigBytes = 4 << 20
)

// ErrRefused marks the error for an image that this node does not run, and another may.
var ErrRefused = errors.New("the node does not run the image")

// Image is what a reference stood for when it was looked up.
type Image struct {
	Env []string
	// Layers begin with the lowest.
	Layers []Layer
}

// Layer is a compressed tar file in a registry.
type Layer struct {
	Sha256 string
	Size   int64
	// Open's reader fails at the end if the digest is wrong.
	Open func(context.Context) (io.ReadCloser, error)
}

// Puller is safe for concurrent use. A nil *Puller is that of a node without a runtime.
type Puller struct {
	settings    *settings.Values
	registries  []string
	guard       *guard
	credentials credentialsFile

	mu sync.Mutex
	// byApp keeps an application's tasks on one image, whatever becomes of its tag.
	byApp map[events.AppID]map[string]*lookup
}

// lookup may be read once done is closed.
type lookup struct {
	done  chan struct{}
	image *Image
	err   error
}

// NewPuller reads the node's settings.
func NewPuller(values *settings.Values) (*Puller, error) {
	p := &Puller{
		settings: values, byApp: map[events.AppID]map[string]*lookup{},
		guard: &guard{plain: map[string]bool{}, next: remote.DefaultTransport},
	}
	for _, entry := range settings.ImageRegistries.Get(values) {
		host, repositories := splitRegistry(entry)
		p.registries = append(p.registries, path.Join(host, repositories))
		p.guard.allow(host, entry)
	}
	if len(p.registries) > protocol.MaxImageRegistries {
		return nil, values.About(settings.ImageRegistries.Name, " has more than %d entries", protocol.MaxImageRegistries)
	}
	for _, entry := range settings.ImageHosts.Get(values) {
		host, _, _ := strings.Cut(withoutScheme(entry), "/")
		p.guard.allow(host, entry)
	}
	if file := settings.ImageCredentials.Get(values); file != "" {
		p.credentials = credentialsFile(values.Path(file))
	}
	_, err := p.credentials.read()
	return p, err
}

// Registries returns those that are allowed, as events.AllowsImage takes them.
func (p *Puller) Registries() []string { return p.registries }

// Resolve looks up a full reference, once for each application.
func (p *Puller) Resolve(ctx context.Context, app events.AppID, reference string) (*Image, error) {
	switch {
	case p == nil:
		return nil, errors.Mark(errors.New("this node has no runtime for images"), ErrRefused)
	case !events.AllowsImage(p.registries, reference):
		err := errors.Newf("its registry is not in this node's %s", settings.ImageRegistries.Name)
		return nil, errors.Mark(err, ErrRefused)
	}
	shared := p.join(ctx, app, reference)
	select {
	case <-shared.done:
		return shared.image, shared.err
	case <-ctx.Done():
		return nil, errors.WithStack(ctx.Err())
	}
}

// Forget is for an application that has finished.
func (p *Puller) Forget(app events.AppID) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byApp, app)
}

func (p *Puller) join(ctx context.Context, app events.AppID, reference string) *lookup {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byApp[app] == nil {
		p.byApp[app] = map[string]*lookup{}
	}
	lookups := p.byApp[app]
	if earlier := lookups[reference]; earlier != nil {
		return earlier
	}
	started := &lookup{done: make(chan struct{})}
	lookups[reference] = started
	go func() {
		defer close(started.done)
		// Other containers may wait for it after this one has gone.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settings.DownloadStall.Get(p.settings))
		defer cancel()
		started.image, started.err = p.lookUp(ctx, reference)
		if started.err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(lookups, reference)
		}
	}()
	return started
}

func (p *Puller) options(ctx context.Context) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx), remote.WithTransport(p.guard), remote.WithAuthFromKeychain(p.credentials),
		remote.WithPlatform(v1.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH}),
	}
}

func (p *Puller) parse(reference string) (name.Reference, error) {
	if host, _, _ := strings.Cut(reference, "/"); p.guard.plain[host] {
		return name.ParseReference(reference, name.Insecure)
	}
	return name.ParseReference(reference)
}

func (p *Puller) lookUp(ctx context.Context, reference string) (*Image, error) {
	parsed, err := p.parse(reference)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	found, err := remote.Image(parsed, p.options(ctx)...)
	if err != nil {
		return nil, explain(err)
	}
	manifest, err := found.Manifest()
	if err != nil {
		return nil, errors.Wrap(err, "read its manifest")
	}
	if err := p.checkManifest(manifest); err != nil {
		return nil, err
	}
	config, err := found.ConfigFile()
	if err != nil {
		return nil, errors.Wrap(explain(err), "read its configuration")
	}
	if config.OS != "" && config.OS != runtime.GOOS || config.Architecture != "" && config.Architecture != runtime.GOARCH {
		return nil, errors.Newf("it is for %.20s/%.20s, and the node is %s/%s",
			config.OS, config.Architecture, runtime.GOOS, runtime.GOARCH)
	}
	image := &Image{Env: config.Config.Env}
	for _, layer := range manifest.Layers {
		image.Layers = append(image.Layers, p.layer(parsed.Context(), layer))
	}
	return image, nil
}

func (p *Puller) checkManifest(manifest *v1.Manifest) error {
	switch config := manifest.Config; {
	case !config.MediaType.IsConfig():
		return errors.Newf("it is not an image: its configuration has the type %.100q", config.MediaType)
	case config.Size <= 0 || config.Size > maxConfigBytes:
		return errors.Newf("its configuration has %d bytes; the limit is %d", config.Size, maxConfigBytes)
	case len(manifest.Layers) > maxLayers:
		return errors.Newf("it has %d layers; the limit is %d", len(manifest.Layers), maxLayers)
	}
	limit := settings.MaxDownloadMiB.Get(p.settings) << 20
	left := limit
	for _, layer := range manifest.Layers {
		switch {
		case layer.Digest.Algorithm != "sha256" || layer.Size < 0:
			return errors.New("one of its layers has no SHA-256, or no size")
		case layer.Size > left:
			return errors.Newf("it is larger than %s (%s)", humanize.IBytes(uint64(limit)), settings.MaxDownloadMiB.Name)
		}
		left -= layer.Size
	}
	return nil
}

// layer comes from the image's own repository, whatever other URLs a foreign layer lists.
func (p *Puller) layer(repository name.Repository, described v1.Descriptor) Layer {
	open := func(ctx context.Context) (io.ReadCloser, error) {
		blob, err := remote.Layer(repository.Digest(described.Digest.String()), p.options(ctx)...)
		if err != nil {
			return nil, explain(err)
		}
		content, err := blob.Compressed()
		if err != nil {
			return nil, explain(err)
		}
		return http.MaxBytesReader(nil, content, described.Size), nil
	}
	return Layer{Sha256: described.Digest.Hex, Size: described.Size, Open: open}
}

func explain(err error) error {
	var refusal *transport.Error
	if !errors.As(err, &refusal) {
		return errors.WithStack(err)
	}
	switch refusal.StatusCode {
	case http.StatusNotFound:
		return errors.Wrap(err, "it is not found in the registry")
	case http.StatusUnauthorized, http.StatusForbidden:
		return errors.Wrapf(err, "it does not exist, or needs a login in the node's %s", settings.ImageCredentials.Name)
	}
	return errors.WithStack(err)
}
