package hostconf

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// reading is what a host's own files and flags said at one time.
type reading struct {
	values *settings.Values
	// byKey has the cluster-wide keys that daemons read. Those that the host has removed or emptied are unset.
	byKey map[string]*events.Setting
}

func (h *Host) read(values *settings.Values) *reading {
	r := &reading{values: values, byKey: map[string]*events.Setting{}}
	own := &events.ConfigChanged{Settings: values.ClusterWide()}
	for _, setting := range own.ForHosts().Settings {
		r.byKey[setting.Key] = setting
	}
	for _, setting := range h.record.Cluster.GetSettings() {
		_, emptied := values.Lookup(setting.Key)
		deliberate, wasOwn := h.record.Own[setting.Key]
		// A host that has lost all its files has chosen nothing.
		removed := wasOwn && (deliberate || len(values.Files()) > 0)
		if r.byKey[setting.Key] == nil && (emptied || removed) {
			r.byKey[setting.Key] = &events.Setting{Key: setting.Key, Part: setting.Part, Unset: true}
		}
	}
	return r
}

// inherit returns the cluster's settings that the host goes by.
func (h *Host) inherit(own *reading, cluster *events.ConfigChanged) (inherited []*events.Setting) {
	for _, setting := range cluster.ForHosts().GetSettings() {
		mine := own.byKey[setting.Key]
		switch {
		case setting.Part == events.PartSecrets:
		case mine == nil && h.record.OnlyApplied && !setting.IsApplied():
		case mine == nil || h.yields(mine, setting):
			inherited = append(inherited, setting)
		}
	}
	return inherited
}

// yields reports whether the cluster's setting wins over the host's own.
func (h *Host) yields(own, cluster *events.Setting) bool {
	switch {
	case cluster == nil || own.IsHosts():
		return false
	case cluster.IsApplied():
		// A flag can start a daemon that an applied setting keeps down.
		return own.Part != events.PartDaemons || !h.config.Own.IsFlag(own.Key)
	}
	// Or a failover would give back the rights that a refresh took away.
	return cluster.Source == events.SourceRefresh && h.record.Files.IsBehind(own, cluster)
}
