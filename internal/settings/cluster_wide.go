package settings

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
)

const originCluster = "the cluster's configuration"

// ClusterWide returns the keys that belong to the cluster, by key, with the files that they name.
// Two directories that differ only in layout give the same.
func (v *Values) ClusterWide() (all []*events.Setting) {
	if v == nil {
		return nil
	}
	for _, entry := range v.entries {
		p := v.properties[entry.Key]
		if setting := v.clusterWide(p, entry.Status == Honoured); setting != nil {
			all = append(all, setting)
		}
	}
	return all
}

// clusterWide is nil for a key that the cluster does not keep.
func (v *Values) clusterWide(p property, honoured bool) *events.Setting {
	_, namesFile := fileKinds[p.name]
	// What the scheduler makes of one key may depend on another that it does not honour.
	forScheduler := strings.HasPrefix(p.name, "yarn.scheduler.") && !namesFile && v.shown(p.name) != hidden
	if !honoured && !forScheduler || partFor(p) == hostsOwn {
		return nil
	}
	setting := v.settingOf(p)
	switch {
	case setting.Value == "" && setting.Part != events.PartSecrets:
		return nil
	case namesFile:
		return v.withFile(setting)
	}
	return setting
}

func (v *Values) settingOf(p property) *events.Setting {
	setting := &events.Setting{Key: p.name, Value: strings.TrimSpace(p.text), Part: partFor(p)}
	switch {
	case setting.Part == events.PartSecrets:
		setting.Value = ""
	case setting.Part == events.PartPaths && setting.Value != "" && !strings.HasPrefix(p.name, RemoteLogDir.Name):
		setting.Value, _ = filepath.Abs(v.Path(strings.TrimPrefix(setting.Value, "FILE:")))
	case strings.Contains(p.name, ".acl"):
		// In an ACL a space has a meaning, and one alone names nobody.
		setting.Value = cmp.Or(p.text, " ")
	case setting.Value == "" && strings.Contains(p.name, "node-label"):
		setting.Value = " " // No label, rather than the parent's.
	}
	// A flag may hold any bytes, and a message only text.
	setting.Value = strings.ToValidUTF8(setting.Value, "\uFFFD")
	return setting
}

// withFile names the file as an export does, since its path means nothing on another machine.
func (v *Values) withFile(setting *events.Setting) *events.Setting {
	file, err := v.file(setting.Key, setting.Value)
	if err != nil {
		return nil // Whatever needs the file reports that.
	}
	setting.Value = exportName(setting.Key, setting.Value)
	setting.File = append([]byte{}, bytes.ReplaceAll(file.Text, []byte("\r\n"), []byte("\n"))...)
	return setting
}

// exportName keeps the extension by which a node list is known to be XML.
func exportName(key, path string) string {
	name := fileKinds[key].name
	if strings.EqualFold(filepath.Ext(path), ".xml") && filepath.Ext(name) != ".xml" {
		name += ".xml"
	}
	return name
}

// HostsOwn lists the honoured keys that an admin cannot apply, as only a host's own files set them.
func (v *Values) HostsOwn() (names []string) {
	for _, entry := range v.entries {
		part := partFor(v.properties[entry.Key])
		if entry.Status == Honoured && (part == hostsOwn || part == events.PartPaths || part == events.PartSecrets) {
			names = append(names, entry.Key)
		}
	}
	return names
}

// Received reads settings that a client has sent. It opens no file and expands no variable,
// and it refuses any key that is a host's own.
func Received(settings []*events.Setting) (*Values, error) {
	v := &Values{properties: map[string]property{}, referenced: map[string]bool{}, detached: true}
	for _, setting := range settings {
		p := inheritedProperty(setting)
		if part := partFor(p); part == hostsOwn || part == events.PartPaths || part == events.PartSecrets {
			return nil, errors.Newf("%.200s can be set only in a host's own files", p.name)
		}
		if _, again := v.properties[p.name]; again {
			return nil, errors.Newf("%.200s is given twice", p.name)
		}
		if _, hasFile := fileKinds[p.name]; hasFile && p.file == nil {
			return nil, errors.Newf("%s is given without the text of its file", p.name)
		}
		v.properties[p.name] = p
	}
	v.check()
	return v, FirstError(v.errors)
}

func inheritedProperty(setting *events.Setting) property {
	return property{name: setting.Key, text: setting.Value, origin: originCluster, inherited: true, file: setting.File}
}

// With returns the values with some of the cluster's settings in place of their own.
func (v *Values) With(settings []*events.Setting) *Values {
	merged := &Values{}
	if v != nil {
		*merged = *v
	}
	merged.properties = map[string]property{}
	if v != nil {
		maps.Copy(merged.properties, v.properties)
	}
	for _, setting := range settings {
		if setting.Unset {
			delete(merged.properties, setting.Key)
		} else {
			merged.properties[setting.Key] = inheritedProperty(setting)
		}
	}
	return merged
}

// IsDefault reports whether a setting says only what leaving it out would.
func IsDefault(setting *events.Setting) bool {
	return !setting.IsSet() || setting.File == nil && setting.Part != events.PartSecrets &&
		strings.EqualFold(strings.TrimSpace(setting.Value), table[setting.Key].Default)
}

// SiteFileOf names the file in which Hadoop keeps a key.
func SiteFileOf(key string) string {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	switch {
	case hasPrefix(CapacityPrefix):
		return "capacity-scheduler.xml"
	case hasPrefix("dfs."):
		return "hdfs-site.xml"
	case slices.ContainsFunc([]string{"hadoop.", "fs.", "ipc.", "net."}, hasPrefix):
		return "core-site.xml"
	}
	return "yarn-site.xml"
}
