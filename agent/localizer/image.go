package localizer

import (
	"context"
	"fmt"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/localizer/fetch"
	"github.com/bobbin-rm/bobbin/events"
)

// Image is what a container needs to run in one.
type Image struct {
	Env []string
	// Layers are directories, the lowest first.
	Layers []string
}

// planImage returns a request for each layer. They are PUBLIC, because every user pulls with the same rights.
func (s *Service) planImage(ctx context.Context, c Container) (*Image, []request, error) {
	if c.Image == "" {
		return nil, nil, nil
	}
	found, err := s.config.Images.Resolve(ctx, c.Claims.App, c.Image)
	if err != nil {
		return nil, nil, errors.Wrapf(err, "pull %s", c.Image)
	}
	var requests []request
	for _, layer := range found.Layers {
		name := fmt.Sprintf("layer %.12s of %s", layer.Sha256, c.Image)
		file := &events.LocalResource{Name: name, Type: fetch.TypeLayer, Sha256: layer.Sha256}
		wanted := request{file: file, key: "layer/" + layer.Sha256, name: "layer", layer: &layer}
		// Overlayfs takes no directory twice, and the higher copy hides all of the lower.
		requests = slices.DeleteFunc(requests, func(lower request) bool { return lower.key == wanted.key })
		requests = append(requests, wanted)
	}
	return &Image{Env: found.Env}, requests, nil
}

func isLayer(l *link) bool { return l.layer != nil }

func layersOf(links []*link) []*link {
	return slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return !isLayer(l) })
}
