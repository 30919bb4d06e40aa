package events

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// The parts of a configuration.
const (
	// PartQueues and PartNodeLists become events, so every leader goes by them.
	PartQueues    = "queues"
	PartNodeLists = "node-lists"
	// PartUsers is read again whenever it changes, and PartDaemons only when a daemon starts.
	PartUsers   = "users"
	PartDaemons = "daemons"
	// PartPaths names files on each host. It comes from replicas' own files, never from a client.
	PartPaths = "paths"
	// PartSecrets has only the names of the keys that each replica must be given.
	PartSecrets = "secrets"
)

// What changes a configuration.
const (
	SourceApply    = "apply"
	SourceRollback = "rollback"
	SourceRefresh  = "refresh"
	SourceStart    = "start"
)

// IsSet is false for nil too.
func (s *Setting) IsSet() bool { return s != nil && !s.Unset }

// IsApplied reports whether an admin made its last change, and not a replica's files.
func (s *Setting) IsApplied() bool {
	return s.GetSource() == SourceApply || s.GetSource() == SourceRollback
}

// IsHosts reports whether only a host's own files can set it.
func (s *Setting) IsHosts() bool { return s.Part == PartPaths || s.Part == PartSecrets }

// AnAdminMayApply is the opposite of IsHosts.
func AnAdminMayApply(s *Setting) bool { return !s.IsHosts() }

// Same compares what two settings say. Either may be nil.
func (s *Setting) Same(other *Setting) bool {
	return s.IsSet() == other.IsSet() && s.GetValue() == other.GetValue() && bytes.Equal(s.GetFile(), other.GetFile())
}

// Digest is 0 for a setting that is not set.
func (s *Setting) Digest() uint32 {
	if !s.IsSet() {
		return 0
	}
	return crc32.ChecksumIEEE(append([]byte(s.Key+"="+s.Value), s.File...))
}

// WasOnce reports whether a setting of the cluster's has had another's value before.
func (s *Setting) WasOnce(other *Setting) bool {
	return slices.Contains(s.GetEarlier(), other.Digest())
}

// Describe is empty for a setting that is not set.
func (s *Setting) Describe() string {
	switch {
	case !s.IsSet():
		return ""
	case s.Part == PartSecrets:
		return "(hidden)"
	case s.File != nil:
		return fmt.Sprintf("%s (%d bytes, checksum %08x)", s.Value, len(s.File), s.Digest())
	case s.Value != strings.Join(strings.Fields(s.Value), " "):
		return fmt.Sprintf("%q", s.Value)
	}
	return s.Value
}

// Setting returns that of a key, or nil.
func (c *ConfigChanged) Setting(key string) *Setting {
	byKey := func(s *Setting, key string) int { return strings.Compare(s.Key, key) }
	if i, found := slices.BinarySearchFunc(c.GetSettings(), key, byKey); found {
		return c.Settings[i]
	}
	return nil
}

// Only returns a configuration with just some of the parts. It is nil for nil.
func (c *ConfigChanged) Only(parts ...string) *ConfigChanged {
	if c == nil {
		return nil
	}
	other := func(s *Setting) bool { return !slices.Contains(parts, s.Part) }
	return &ConfigChanged{Seq: c.Seq, Applied: c.Applied, Settings: slices.DeleteFunc(slices.Clone(c.Settings), other)}
}

// ForHosts returns the parts that a daemon reads for itself.
func (c *ConfigChanged) ForHosts() *ConfigChanged {
	return c.Only(PartUsers, PartDaemons, PartPaths, PartSecrets)
}

// ForNodes returns the parts that a node may know.
func (c *ConfigChanged) ForNodes() *ConfigChanged { return c.Only(PartDaemons, PartPaths) }

// SortSettings puts them in the order of a configuration.
func SortSettings(settings []*Setting) {
	slices.SortFunc(settings, func(a, b *Setting) int { return strings.Compare(a.Key, b.Key) })
}

// DifferingFrom returns the wanted settings that a configuration does not have so. Each key
// that is covered and not wanted is returned as unset.
func DifferingFrom(config *ConfigChanged, wanted []*Setting, covered func(*Setting) bool) (differing []*Setting) {
	named := map[string]bool{}
	for _, setting := range wanted {
		named[setting.Key] = true
		if !setting.Same(config.Setting(setting.Key)) {
			differing = append(differing, setting)
		}
	}
	for _, old := range config.GetSettings() {
		if old.IsSet() && !named[old.Key] && covered(old) {
			differing = append(differing, &Setting{Key: old.Key, Part: old.Part, Unset: true})
		}
	}
	SortSettings(differing)
	return differing
}
