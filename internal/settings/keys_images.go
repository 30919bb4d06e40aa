package settings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
)

const (
	imagesPrefix  = "bobbin.nodemanager.images."
	runtimePrefix = "yarn.nodemanager.runtime.linux."
)

// Settings for containers that run in images.
var (
	ImageRuntime = define(imagesPrefix+"runtime", "auto", text,
		"The program that runs images: `crun`, `runc` or a path. `auto` takes the first of those on the PATH, "+
			"and `off` none.")
	ImageRegistries = define(imagesPrefix+"allowed-registries", "", registries,
		"Where images may come from, each as HOST[:PORT][/PATH]. Put `http://` before one that has no TLS.")
	ImageHosts = define(imagesPrefix+"allowed-hosts", "", registries,
		"The other hosts, as HOST[:PORT], to which a registry may send the node for a token or a layer.")
	ImageCredentials = define(imagesPrefix+"credentials-file", "", text,
		"A file like Docker's config.json, with whose `auths` every user's images are pulled.")
	ImageReadOnlyMounts = define(imagesPrefix+"allowed-ro-mounts", "", absolutePaths,
		"The host's files and directories that a container may mount in its image, to read.")
	ImageWritableMounts = define(imagesPrefix+"allowed-rw-mounts", "", absolutePaths,
		"The host's files and directories that a container may mount in its image, to read and write.")
	AllowedRuntimes = define(runtimePrefix+"allowed-runtimes", "default,docker,runc", runtimes,
		"Without `docker` or `runc`, the node runs no images. It must have `default`.")
	ImageSeccomp = define(runtimePrefix+"runc.seccomp-profile", "", text,
		"A file with the `seccomp` object of an OCI configuration, for every container in an image.")

	DefaultReadOnlyMounts = forBothRuntimes("default-ro-mounts", "", events.ParseMounts,
		"What every container in an image gets to read, each as SOURCE:DESTINATION.")
	DefaultWritableMounts = forBothRuntimes("default-rw-mounts", "", events.ParseMounts,
		"What every container in an image gets to read and write, each as SOURCE:DESTINATION.")
	ImageNetworks = forBothRuntimes("allowed-container-networks", "host", list,
		"Without `host`, the node runs no images, because they have no other network.")
)

// These are the names in YARN's container-executor.cfg.
var (
	_ = synonym(ImageRegistries, "docker.trusted.registries")
	_ = synonym(ImageReadOnlyMounts, "docker.allowed.ro-mounts")
	_ = synonym(ImageWritableMounts, "docker.allowed.rw-mounts")
)

// forBothRuntimes defines a key that YARN has once for Docker and once for runC.
func forBothRuntimes[T any](name, defaultText string, parse parser[T], doc string) Key[T] {
	key := define(runtimePrefix+"docker."+name, defaultText, parse, doc)
	synonym(key, runtimePrefix+"runc."+name)
	return key
}

func runtimes(value string) ([]string, error) {
	listed := split(strings.ToLower(cmp.Or(value, "default")))
	if !slices.Contains(listed, "default") {
		return nil, errors.New("want a list that has default: Bobbin cannot keep containers off the host")
	}
	return listed, nil
}

func registries(value string) ([]string, error) {
	const entry = `^(https?://)?([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(/\w[\w.-]*)*/?$`
	if value == "" {
		return nil, nil
	}
	return listMatching(entry, "HOST[:PORT][/PATH]")(strings.ToLower(value))
}

func absolutePaths(value string) ([]string, error) {
	paths := split(value)
	for _, path := range paths {
		if !strings.HasPrefix(path, "/") {
			return nil, errors.Newf("%.100q is not an absolute path", path)
		}
	}
	return paths, nil
}
