package settings

import (
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
)

// What a node declares of itself, besides its memory and vcores.
var (
	NodeRack = define("bobbin.nodemanager.rack", "/default-rack", text,
		"The node's rack. Any but the default overrides the rack script or table.")
	NodeLabel = define("yarn.nodemanager.node-labels.provider.configured-node-partition", "", text,
		"The node's label. Only applications that ask for it run there, unless it is non-exclusive.")
	NodeResource = define("yarn.nodemanager.resource-type.NAME", "0", count(maxInt32),
		"How many of a named resource the node offers, such as yarn.io/gpu, or gpu for short.")
	NodeGPUDevices = define("yarn.nodemanager.resource-plugins.gpu.allowed-gpu-devices", "auto", gpuDevices,
		"The GPUs to offer, as INDEX or INDEX:MINOR with commas between. With auto they are those that the plugin "+
			"finds or, without it, as many as resource-type.gpu says.")
	FindGPUs = define("yarn.nodemanager.resource-plugins", "", hasGPUPlugin,
		"With yarn.io/gpu, the node finds its GPUs with nvidia-smi, and does not start if it cannot.")
	GPUTool = define("yarn.nodemanager.resource-plugins.gpu.path-to-discovery-executables", "", text,
		"nvidia-smi, or its directory. Failing that, it is looked for in /usr/bin, /bin and /usr/local/nvidia/bin.")
)

// Memory and vcores, as resource-types.xml and node-resources.xml name them.
var (
	_ = synonym(NodeMemoryMiB, "yarn.nodemanager.resource-type.memory-mb")
	_ = synonym(NodeVCores, "yarn.nodemanager.resource-type.vcores")
	_ = synonym(MinimumAllocationMiB, "yarn.resource-types.memory-mb.minimum-allocation")
	_ = synonym(MaximumAllocationMiB, "yarn.resource-types.memory-mb.maximum-allocation")
	_ = synonym(MinimumAllocationVCores, "yarn.resource-types.vcores.minimum-allocation")
	_ = synonym(MaximumAllocationVCores, "yarn.resource-types.vcores.maximum-allocation")
)

func count(most int64) parser[int64] {
	return func(value string) (int64, error) {
		n, err := integer(0, most)(value)
		return n, errors.Wrap(err, "a named resource is counted, without a unit")
	}
}

// NodeResources returns the amounts of NodeResource, by the resource's name.
func NodeResources(v *Values) (map[string]int64, error) { return byName(v, NodeResource) }

// byName reads a key that has NAME in it, for each name with which it is set. Memory and vcores have keys of their own.
func byName(v *Values, pattern Key[int64]) (map[string]int64, error) {
	prefix, suffix, _ := strings.Cut(pattern.Name, "NAME")
	amounts, gpuKey := map[string]int64{}, ""
	for _, key := range v.Names() {
		rest, starts := strings.CutPrefix(key, prefix)
		if name, ends := strings.CutSuffix(rest, suffix); starts && ends && name != "memory-mb" && name != "vcores" {
			amount, _, err := pattern.overriddenBy(v, key)
			if err != nil {
				return nil, err
			}
			if strings.TrimPrefix(strings.ToLower(name), "yarn.io/") == "gpu" {
				if gpuKey != "" {
					return nil, v.About(key, " and %s (%s) name the same resource", gpuKey, v.Origin(gpuKey))
				}
				gpuKey = key
			}
			amounts[name] = min(amount, maxInt32)
		}
	}
	return amounts, nil
}

// GPU is a device, by the index that nvidia-smi gives it and, if that is known, its minor number.
type GPU struct {
	Index string `json:"index"`
	Minor string `json:"minor,omitempty"`
}

// Is prefers minor numbers, since the indexes shift when a device fails.
func (g GPU) Is(other GPU) bool {
	if g.Minor != "" && other.Minor != "" {
		return g.Minor == other.Minor
	}
	return g.Index == other.Index
}

func gpuDevices(value string) (devices []GPU, err error) {
	if strings.EqualFold(value, "auto") {
		return nil, nil
	}
	entries, err := listMatching(`^\d+(:\d+)?$`, "INDEX or INDEX:MINOR")(value)
	for _, entry := range entries {
		index, minor, _ := strings.Cut(entry, ":")
		device := GPU{index, minor}
		if slices.ContainsFunc(devices, func(other GPU) bool { return other.Index == index || other.Is(device) }) {
			return nil, errors.Newf("GPU %s is listed twice", index)
		}
		devices = append(devices, device)
	}
	return devices, err
}

func hasGPUPlugin(value string) (bool, error) {
	plugins := split(value)
	for _, plugin := range plugins {
		if plugin != "yarn.io/gpu" {
			return false, errors.Newf("the only plugin is yarn.io/gpu; count a node's %.100s in %s", plugin, NodeResource.Name)
		}
	}
	return len(plugins) > 0, nil
}
