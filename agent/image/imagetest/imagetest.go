// Package imagetest builds images from this machine's own files, and serves them from a real registry on loopback.
package imagetest

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"
)

// Need skips a test unless the programs are installed.
func Need(t testing.TB, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

// Registry is a docker-registry that ends with its test.
type Registry struct {
	Host string
	dir  string
}

// Start returns once the registry listens.
func Start(t testing.TB) *Registry {
	Need(t, "docker-registry")
	r := &Registry{dir: t.TempDir()}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r.Host = free.Addr().String()
	require.NoError(t, free.Close())
	config := filepath.Join(r.dir, "config.yml")
	const text = "version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n"
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, text, r.dir, r.Host), 0o600))
	log, err := os.Create(filepath.Join(r.dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	server := exec.Command("docker-registry", "serve", config)
	server.Env, server.Stdout = []string{"OTEL_TRACES_EXPORTER=none"}, log
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	outcome := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // The signal comes when the thread that started it ends.
		outcome <- server.Start()
		outcome <- server.Wait()
	}()
	require.NoError(t, <-outcome)
	t.Cleanup(func() {
		_ = server.Process.Kill() // It may have ended.
		<-outcome
	})
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", r.Host)
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond, "the registry does not listen")
	return r
}

// Push stores an image under REPOSITORY:TAG, and returns its full reference.
func (r *Registry) Push(t testing.TB, repositoryAndTag string, image v1.Image) string {
	reference, err := name.ParseReference(r.Host + "/" + repositoryAndTag)
	require.NoError(t, err)
	require.NoError(t, remote.Write(reference, image))
	return reference.Name()
}

// Downloads counts the times that a layer has been served.
func (r *Registry) Downloads(t testing.TB, layer v1.Layer) int {
	log, err := os.ReadFile(filepath.Join(r.dir, "log"))
	require.NoError(t, err)
	return len(regexp.MustCompile(`"GET /v2/\S+/blobs/sha256:`+digestOf(t, layer)).FindAll(log, -1))
}

// Corrupt changes a byte of a stored layer.
func (r *Registry) Corrupt(t testing.TB, layer v1.Layer) {
	digest := digestOf(t, layer)
	path := filepath.Join(r.dir, "docker/registry/v2/blobs/sha256", digest[:2], digest, "data")
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	content[len(content)/2] ^= 1
	require.NoError(t, os.WriteFile(path, content, 0o600))
}

func digestOf(t testing.TB, layer v1.Layer) string {
	digest, err := layer.Digest()
	require.NoError(t, err)
	return digest.Hex
}

// Entry is one of a layer's.
type Entry struct {
	tar.Header
	Content string
}

// File is an entry that only the image's root could read.
func File(name, content string) Entry {
	return Entry{tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}, content}
}

// Link is a symbolic link.
func Link(name, target string) Entry {
	return Entry{Header: tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}}
}

// Programs are those of this machine, in /bin, with the libraries that they need.
func Programs(t testing.TB, programs ...string) (entries []Entry) {
	add := func(name, source string) {
		content, err := os.ReadFile(source)
		require.NoError(t, err)
		entry := File(strings.TrimPrefix(name, "/"), string(content))
		entry.Mode = 0o755
		entries = append(entries, entry)
	}
	var paths []string
	for _, program := range programs {
		path, err := exec.LookPath(program)
		require.NoError(t, err)
		add("bin/"+filepath.Base(program), path)
		paths = append(paths, path)
	}
	for _, library := range Libraries(t, paths...) {
		add(library, library)
	}
	return entries
}

// Libraries returns the paths of those that some programs need.
func Libraries(t testing.TB, programs ...string) (libraries []string) {
	out, err := exec.Command("ldd", programs...).Output()
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(out), -1) {
		libraries = append(libraries, filepath.Clean(match[1]))
	}
	slices.Sort(libraries)
	return slices.Compact(libraries)
}

// Tar packs the entries in order.
func Tar(t testing.TB, entries ...Entry) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, entry := range entries {
		require.NoError(t, archive.WriteHeader(&entry.Header))
		_, err := io.WriteString(archive, entry.Content)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.Bytes()
}

// Layer compresses a tar file, with gzip unless an option says otherwise.
func Layer(t testing.TB, packed []byte, options ...tarball.LayerOption) v1.Layer {
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }
	layer, err := tarball.LayerFromOpener(open, append(options, tarball.WithCompressedCaching)...)
	require.NoError(t, err)
	return layer
}

// Image is for this machine, and has the layers from the lowest up.
func Image(t testing.TB, env []string, layers ...v1.Layer) v1.Image {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: runtime.GOOS, Architecture: runtime.GOARCH, Config: v1.Config{Env: env}, RootFS: v1.RootFS{Type: "layers"},
	})
	require.NoError(t, err)
	image, err = mutate.AppendLayers(image, layers...)
	require.NoError(t, err)
	return image
}
