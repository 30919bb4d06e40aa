// Package hostconf joins a host's own settings with those that it inherits from the cluster.
//
// A daemon needs its settings before it can reach the cluster, so it keeps a copy of the cluster's in its directory.
// A key that the host sets itself wins, unless an admin has applied a change to that key.
package hostconf

import (
	"cmp"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/internal/textfile"
)

// FileName is the copy in a daemon's directory.
const FileName = "inherited-settings.json"

type record struct {
	Cluster *events.ConfigChanged `json:"cluster"`
	// Own has the keys that the host has set itself, and whether by a flag. It does not inherit one that it removes.
	Own map[string]bool `json:"own,omitempty"`
	// OnlyApplied is for a node that ran before there was anything to inherit.
	OnlyApplied bool `json:"onlyApplied,omitempty"`
	// Files is kept only by replicas.
	Files FileHistory `json:"files"`
}

// Save gives a daemon that is not running the cluster's settings.
func Save(dir string, cluster *events.ConfigChanged) error {
	if cluster == nil {
		return nil
	}
	var saved record
	_ = textfile.ReadJSON(filepath.Join(dir, FileName), &saved) // A new directory has none.
	saved.Cluster = cluster.ForHosts()
	saved.Files = nil // Its events may be those of another log.
	return textfile.WriteJSON(filepath.Join(dir, FileName), saved)
}

// Config is what a daemon starts with.
type Config struct {
	Dir string
	// ID is the replica's or the node's.
	ID     string
	IsNode bool
	// ReplicaHost is the address on which a replica listens.
	ReplicaHost string
	// HasRun says that a node's directory is not new.
	HasRun bool
	Own    *settings.Values
	// Cluster, unless it is nil, is newer than the directory's copy.
	Cluster *events.ConfigChanged
	Logger  *slog.Logger
}

// Host is the settings of one running daemon.
type Host struct {
	config Config
	// started is what the files said at the start, and inherited what the cluster then added.
	started   *reading
	inherited []*events.Setting
	running   *settings.Values
	forUsers  atomic.Pointer[settings.Values]
	// taken has the address of each key that was not inherited because its port was in use.
	taken map[string]string

	// readMu keeps readings of the files in order, without making the state machine wait for a disk.
	readMu sync.Mutex

	mu     sync.Mutex
	record record
	// latest is what the files said at the last refresh of users.
	latest *reading
}

// Open reads the directory's copy. It writes nothing until Keep is called.
func Open(config Config) *Host {
	h := &Host{config: config}
	err := textfile.ReadJSON(h.path(), &h.record)
	if errors.Is(err, fs.ErrNotExist) {
		h.record.OnlyApplied = config.HasRun
	} else if err != nil {
		h.record = record{}
		config.Logger.Warn("the copy of the cluster's settings is damaged, and will be replaced", "error", err)
	}
	if config.Cluster != nil {
		h.record.Cluster = config.Cluster
	}
	// Once admins apply the configuration, they may clear its keys out of the hosts' files.
	if h.record.Cluster.GetApplied() {
		h.record.Own = nil
	}
	if !config.IsNode {
		h.record.Files, _ = h.record.Files.with(config.Own.ClusterWide(), h.record.Cluster.GetSeq())
	}
	h.started = h.read(config.Own)
	h.latest = h.started
	h.inherited = h.inherit(h.started, h.record.Cluster)
	h.dropTakenPorts()
	h.running = config.Own.With(h.inherited)
	h.forUsers.Store(h.running)
	for _, setting := range h.inherited {
		if own := h.started.byKey[setting.Key]; own.IsSet() && !own.Same(setting) {
			config.Logger.Warn("the cluster's configuration overrides this host's own setting",
				"key", setting.Key, "event", setting.Seq)
		}
	}
	return h
}

func (h *Host) path() string { return filepath.Join(h.config.Dir, FileName) }

// Running is what the daemon goes by until it starts again.
func (h *Host) Running() *settings.Values { return h.running }

// ForUsers is what decides admins, proxy users and groups. It is the same pointer until they change.
func (h *Host) ForUsers() *settings.Values { return h.forUsers.Load() }

// Keep writes the copy, once the daemon holds its directory.
func (h *Host) Keep() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.save()
}

// save only warns, as a full disk must not stop a daemon that can run without the copy.
func (h *Host) save() {
	if h.record.Cluster == nil && len(h.latest.byKey) == 0 && len(h.record.Files) == 0 && !h.config.IsNode {
		return
	}
	h.record.Own = map[string]bool{}
	for key, own := range h.latest.byKey {
		if own.IsSet() || h.record.Cluster.Setting(key).IsSet() {
			h.record.Own[key] = own.Unset || h.latest.values.IsFlag(key)
		}
	}
	if err := textfile.WriteJSON(h.path(), h.record); err != nil {
		h.config.Logger.Warn("the next start may not have the cluster's latest settings", "error", err)
	}
}

// Follow takes a configuration from a replica's state. It ignores the older ones that a replay passes through.
func (h *Host) Follow(cluster *events.ConfigChanged) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if cluster.GetSeq() <= h.record.Cluster.GetSeq() {
		return
	}
	h.record.Cluster = cluster.ForHosts()
	h.save()
	if values := h.valuesOf(h.latest, cluster); !sameUsers(values, h.ForUsers(), cluster) {
		h.forUsers.Store(values)
	}
}

func sameUsers(a, b *settings.Values, cluster *events.ConfigChanged) bool {
	return !slices.ContainsFunc(cluster.Only(events.PartUsers, events.PartPaths).Settings, func(s *events.Setting) bool {
		inA, _ := a.Lookup(s.Key)
		inB, _ := b.Lookup(s.Key)
		return inA != inB
	})
}

// Under returns what the host would go by under another configuration.
func (h *Host) Under(cluster *events.ConfigChanged) *settings.Values {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.valuesOf(h.latest, cluster)
}

func (h *Host) valuesOf(own *reading, cluster *events.ConfigChanged) *settings.Values {
	return own.values.With(h.inherit(own, cluster))
}

// ReloadUsers reads the host's files again, and goes by them if they pass a check.
func (h *Host) ReloadUsers(check func(*settings.Values) error) error {
	values, _, err := h.ReadFiles(nil)
	if err != nil {
		return err
	}
	if values.LacksFiles() && !h.config.Own.LacksFiles() {
		return errors.New("its --conf no longer has any site files")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	own := h.read(values)
	merged := h.valuesOf(own, h.record.Cluster)
	// The refresh may yet put those that yield in force.
	edits := slices.DeleteFunc(slices.Collect(maps.Values(own.byKey)), func(s *events.Setting) bool {
		return s.Part != events.PartUsers || !h.yields(s, h.record.Cluster.Setting(s.Key))
	})
	if err := cmp.Or(check(merged), check(merged.With(edits))); err != nil {
		return err
	}
	h.latest = own
	h.save()
	h.forUsers.Store(merged)
	return nil
}

// Chosen returns the settings that the host goes by because it sets them, or has removed them, itself.
func (h *Host) Chosen() (chosen []*events.Setting) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, own := range h.inForce() {
		if !h.yields(own, h.record.Cluster.Setting(own.Key)) {
			chosen = append(chosen, own)
		}
	}
	return chosen
}

// Files lists the site files that the host found when it started.
func (h *Host) Files() []string { return h.config.Own.Files() }

// Users returns what the host's files said of users when they were last read.
func (h *Host) Users() (own []*events.Setting) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(h.inForce(), func(s *events.Setting) bool { return s.Part != events.PartUsers })
}

// inForce has the users' keys as last refreshed, and the others as they were at the start.
func (h *Host) inForce() (all []*events.Setting) {
	for _, own := range h.started.byKey {
		if own.Part != events.PartUsers {
			all = append(all, own)
		}
	}
	for _, own := range h.latest.byKey {
		if own.Part == events.PartUsers {
			all = append(all, own)
		}
	}
	events.SortSettings(all)
	return all
}
