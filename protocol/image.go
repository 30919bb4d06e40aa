package protocol

import (
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/bobbin-rm/bobbin/events"
)

// The variables with which a launch asks for an image, as in YARN.
const (
	// EnvRuntime is default, docker or runc. The last two differ only in the variables that they read.
	EnvRuntime      = "YARN_CONTAINER_RUNTIME_TYPE"
	EnvDockerImage  = "YARN_CONTAINER_RUNTIME_DOCKER_IMAGE"
	EnvDockerMounts = "YARN_CONTAINER_RUNTIME_DOCKER_MOUNTS"
	EnvRuncImage    = "YARN_CONTAINER_RUNTIME_RUNC_IMAGE"
	EnvRuncMounts   = "YARN_CONTAINER_RUNTIME_RUNC_MOUNTS"
)

const (
	// MaxImageMounts bounds the mounts that a launch asks for.
	MaxImageMounts = 64
	// MaxImageRegistries bounds those that a node declares.
	MaxImageRegistries = 64
)

// Image is what a launch asks of a container runtime.
type Image struct {
	// Reference is in full, with its registry and its tag or digest. It is empty for a process of the host.
	Reference string
	Mounts    []events.Mount
}

// ImageOf reads a launch's variables. The launch may be nil.
func ImageOf(launch *events.LaunchContext) (image Image, err error) {
	env := launch.GetEnv()
	imageVariable, mountsVariable := EnvDockerImage, EnvDockerMounts
	switch runtime := strings.ToLower(strings.TrimSpace(string(env[EnvRuntime]))); runtime {
	case "", "default":
		return image, nil
	case "docker":
	case "runc":
		imageVariable, mountsVariable = EnvRuncImage, EnvRuncMounts
	default:
		return image, ErrInvalid.Errorf("%s is %.40q, not default, docker or runc", EnvRuntime, runtime)
	}
	reference := strings.TrimSpace(string(env[imageVariable]))
	if reference == "" {
		err := ErrInvalid.Errorf("%s asks for an image, and %s names none", EnvRuntime, imageVariable)
		return image, errors.WithHint(err, "Set it to one such as registry.example.org/team/app:1.0.")
	}
	if image.Reference, err = ParseImage(reference); err != nil {
		return Image{}, err
	}
	if image.Mounts, err = events.ParseMounts(string(env[mountsVariable])); err != nil {
		return Image{}, ErrInvalid.Errorf("%s: %s", mountsVariable, err)
	}
	if len(image.Mounts) > MaxImageMounts {
		return Image{}, ErrOverLimit.Errorf("%s has %d mounts; the limit is %d",
			mountsVariable, len(image.Mounts), MaxImageMounts)
	}
	return image, nil
}

// ParseImage returns a reference in full. As with Docker, one without a registry means Docker Hub.
func ParseImage(text string) (string, error) {
	const hint = "Write REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@sha256:DIGEST, with no scheme or password."
	if len(text) > MaxNameBytes {
		return "", ErrOverLimit.Errorf("the name of the image has %d bytes; the limit is %d", len(text), MaxNameBytes)
	}
	// Refusals go into history, so a password must not be quoted.
	if _, afterAt, found := strings.Cut(text, "@"); found && !strings.HasPrefix(afterAt, "sha256:") {
		return "", errors.WithHint(ErrInvalid.Errorf("what follows @ in the name of the image is not a SHA-256"), hint)
	}
	reference, err := name.ParseReference(text)
	if err != nil || slices.ContainsFunc(strings.Split(text, "/"), isDotsOrEmpty) {
		return "", errors.WithHint(ErrInvalid.Errorf("%.200q is not the name of an image", text), hint)
	}
	return reference.Name(), nil
}

// isDotsOrEmpty is true of a segment by which a path could leave the part of a registry that is allowed.
func isDotsOrEmpty(segment string) bool { return strings.Trim(segment, ".") == "" }
