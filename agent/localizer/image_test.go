package localizer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/image"
	"github.com/bobbin-rm/bobbin/agent/image/imagetest"
	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

func nodeWithRegistry(t *testing.T, sets ...string) (*node, *imagetest.Registry) {
	registry := imagetest.Start(t)
	n := newNode(t, append(sets, settings.ImageRegistries.Name+"="+registry.Host)...)
	var err error
	n.config.Images, err = image.NewPuller(n.config.Settings)
	require.NoError(t, err)
	n.restart()
	return n, registry
}

func (n *node) pull(claims *protocol.ContainerClaims, reference string) ([]string, error) {
	workspace, err := n.Localize(n.t.Context(), localizer.Container{Claims: claims, Image: reference})
	if err != nil {
		return nil, err
	}
	return workspace.Image.Layers, nil
}

func (n *node) layers(claims *protocol.ContainerClaims, reference string) []string {
	layers, err := n.pull(claims, reference)
	require.NoError(n.t, err)
	return layers
}

func layerOf(t *testing.T, entries ...imagetest.Entry) v1.Layer {
	return imagetest.Layer(t, imagetest.Tar(t, entries...))
}

func TestLayersAreSharedKeptAndEvicted(t *testing.T) {
	n, registry := nodeWithRegistry(t, settings.CacheTargetMiB.Name+"=1")
	base := layerOf(t, imagetest.File("base", "b"))
	large := func(letter string) v1.Layer {
		return layerOf(t, imagetest.File("large", strings.Repeat(letter, 700<<10)))
	}
	reference := registry.Push(t, "app:latest", imagetest.Image(t, nil, base, large("1")))
	anns, anns2 := container("ann", 1), container("ann", 1)
	first := n.layers(anns, reference)

	registry.Push(t, "app:latest", imagetest.Image(t, nil, base, large("2")))
	require.Equal(t, first, n.layers(anns2, reference), "an application keeps its image")
	n.restart(anns.App)
	second := n.layers(container("bob", 2), reference)
	require.Equal(t, first[0], second[0])
	require.NotEqual(t, first[1], second[1], "a later application follows the tag")
	require.Equal(t, 1, registry.Downloads(t, base))
	require.FileExists(t, filepath.Join(first[1], "large"), "it is over the target, and in use")

	require.NoError(t, n.CleanupContainer(anns))
	require.NoError(t, n.CleanupContainer(anns2))
	require.Eventually(t, func() bool {
		_, err := os.Stat(first[1])
		return err != nil
	}, time.Minute, 10*time.Millisecond)
	require.FileExists(t, filepath.Join(first[0], "base"))
}

func TestABadLayerFailsWithTheCause(t *testing.T) {
	n, registry := nodeWithRegistry(t, settings.MaxResourceEntries.Name+"=3", settings.MaxUnpackedMiB.Name+"=1")
	outside := t.TempDir()
	file, link := imagetest.File, imagetest.Link
	app := 0
	for _, bad := range []struct {
		cause   string
		entries []imagetest.Entry
	}{
		{"leads outside", []imagetest.Entry{file("../a", "")}},
		{"path escapes", []imagetest.Entry{link("out", outside), file("out/a", "")}},
		{"path escapes", []imagetest.Entry{link("out", outside), file("out/.wh.a", "")}},
		{"removes no file", []imagetest.Entry{file(".wh...", "")}},
		{"more than 3 entries", []imagetest.Entry{file("a", ""), file("b", ""), file("c", ""), file("d", "")}},
		{"unpacks to more than 1.0 MiB", []imagetest.Entry{file("a", strings.Repeat("a", 2<<20))}},
	} {
		app++
		_, err := n.pull(container("ann", app), registry.Push(t, "bad:1", imagetest.Image(t, nil, layerOf(t, bad.entries...))))
		require.ErrorContains(t, err, bad.cause)
	}
	written, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Empty(t, written)
}
