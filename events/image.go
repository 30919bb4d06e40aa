package events

import (
	"path"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
)

// Mount shows a file or directory of the host in an image.
type Mount struct {
	Source, Destination string
	ReadOnly            bool
}

// ParseMounts reads YARN's list of SOURCE:DESTINATION[:ro|rw]. As there, a mount is writable unless it says ro.
func ParseMounts(list string) (mounts []Mount, err error) {
	for entry := range strings.SplitSeq(strings.ReplaceAll(list, "\n", ","), ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		source, rest, _ := strings.Cut(entry, ":")
		destination, mode, _ := strings.Cut(rest, ":")
		mode = strings.ToLower(mode)
		if !path.IsAbs(source) || !path.IsAbs(destination) || !slices.Contains([]string{"", "ro", "rw"}, mode) {
			return nil, errors.Newf("%.200q is not /SOURCE:/DESTINATION, with or without :ro or :rw", entry)
		}
		mounts = append(mounts, Mount{path.Clean(source), path.Clean(destination), mode == "ro"})
	}
	return mounts, nil
}

// AllowsImage reports whether a full reference is in one of some registries, each a host or a path beneath one.
func AllowsImage(registries []string, image string) bool {
	return slices.ContainsFunc(registries, func(registry string) bool {
		rest, found := strings.CutPrefix(image, registry)
		if !found || rest == "" {
			return false
		}
		// After a host, a colon would begin a port.
		isRepository := strings.Contains(registry, "/") && (rest[0] == ':' || rest[0] == '@')
		return rest[0] == '/' || isRepository
	})
}

// Runs reports whether the node can run a container in an image. Every node runs one that has none.
func (n *NodeRegistered) Runs(image string) bool {
	return image == "" || n.GetImageRuntime() != "" && AllowsImage(n.GetImageRegistries(), image)
}
