package hostconf

import (
	"maps"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

const maxVersions = 8

// version is a value that a replica's files were seen to give a key.
type version struct {
	Digest uint32 `json:"digest"`
	// SinceSeq is the event of the cluster's configuration at that time, or 0 for the first reading.
	SinceSeq uint64 `json:"sinceSeq,omitempty"`
}

// FileHistory has the last few values that a replica's files gave each key, oldest first. It tells an edit from
// files that were left behind, which their dates cannot: copying and configuration management change those.
// It is nil before the first reading, and is never changed in place.
type FileHistory map[string][]version

// versions takes a key that it does not know to have always been unset.
func (f FileHistory) versions(key string) []version {
	if known := f[key]; len(known) > 0 {
		return known
	}
	return []version{{}}
}

// with adds a reading that was made under the configuration of an event.
func (f FileHistory) with(read []*events.Setting, seq uint64) (next FileHistory, changed bool) {
	digests := map[string]uint32{}
	for key := range f {
		digests[key] = 0
	}
	for _, setting := range read {
		digests[setting.Key] = setting.Digest()
	}
	next = FileHistory{}
	for key, digest := range digests {
		known := f.versions(key)
		switch {
		case f == nil:
			known = []version{{Digest: digest}}
		case known[len(known)-1].Digest != digest:
			kept := known[max(0, len(known)+1-maxVersions):]
			known = append(slices.Clone(kept), version{digest, seq})
			changed = true
		}
		next[key] = known
	}
	return next, changed || f == nil
}

// forgetRemoved drops the keys that neither the files nor the cluster have any longer.
func (f FileHistory) forgetRemoved(cluster *events.ConfigChanged) {
	maps.DeleteFunc(f, func(key string, known []version) bool {
		return known[len(known)-1].Digest == 0 && !cluster.Setting(key).IsSet()
	})
}

// HasHad reports whether the files have been seen with a setting's value.
func (f FileHistory) HasHad(setting *events.Setting) bool {
	digest := setting.Digest()
	return slices.ContainsFunc(f.versions(setting.Key), func(v version) bool { return v.Digest == digest })
}

// isEdit reports whether the files came to have their value after the cluster's last change to the key.
func (f FileHistory) isEdit(own, cluster *events.Setting) bool {
	for _, v := range slices.Backward(f.versions(own.Key)) {
		if v.Digest == own.Digest() {
			return v.SinceSeq >= cluster.Seq
		}
	}
	return false
}

// IsBehind reports whether a setting from the files would undo a change that whoever wrote them may not know of.
func (f FileHistory) IsBehind(own, cluster *events.Setting) bool {
	switch {
	case cluster == nil || own.Same(cluster):
		return false
	case !f.isEdit(own, cluster):
		return true
	case own.Unset && cluster.IsApplied():
		return true // Admins who apply may clear the keys out of the hosts' files.
	case f.HasHad(cluster):
		return false
	}
	// The edit was made to an older version. Only a new value for a single key can be meant to replace the cluster's.
	return own.Unset || own.File != nil || cluster.WasOnce(own)
}

// ReadFiles reads the host's files as they are now, and adds them to its history. The configuration may be nil.
func (h *Host) ReadFiles(cluster *events.ConfigChanged) (*settings.Values, FileHistory, error) {
	h.readMu.Lock()
	defer h.readMu.Unlock()
	values, err := h.config.Own.Reload()
	if err != nil {
		return nil, nil, err
	}
	read := values.ClusterWide()
	h.mu.Lock()
	defer h.mu.Unlock()
	history, changed := h.record.Files.with(read, max(cluster.GetSeq(), h.record.Cluster.GetSeq()))
	if cluster != nil {
		history.forgetRemoved(cluster)
	}
	h.record.Files = history
	if changed {
		h.save()
	}
	return values, history, nil
}

// FileHistory is as of the last reading.
func (h *Host) FileHistory() FileHistory {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.record.Files
}
