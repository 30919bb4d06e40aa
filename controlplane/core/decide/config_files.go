package decide

import (
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// FileHistory is what the leader has seen in its own files over time.
type FileHistory interface {
	// IsBehind reports whether a setting from the files would undo a change that their author may not know of.
	IsBehind(own, cluster *events.Setting) bool
	// HasHad reports whether the files have been seen with a setting's value.
	HasHad(cluster *events.Setting) bool
}

// LeadersFiles is some of the configuration, as the leader's own files have it.
type LeadersFiles struct {
	Settings []*events.Setting
	History  FileHistory
}

// Refresh records the queues or node lists of the leader's files, and has load put them in force. Unless it is
// forced, it refuses files that are behind. It warns if an edit replaces a change that was made elsewhere.
func (b *Batch) Refresh(
	caller protocol.Principal, part string, files LeadersFiles, force bool, load func(*Batch) error,
) (warnings []string, _ error) {
	old := b.state.Config
	if old == nil || old.Incomplete {
		return nil, load(b)
	}
	changed := events.DifferingFrom(old, files.Settings, func(s *events.Setting) bool { return s.Part == part })
	for _, setting := range changed {
		last := old.Setting(setting.Key)
		if last == nil {
			continue
		}
		behind := files.History.IsBehind(setting, last)
		if behind && !force {
			err := protocol.ErrInvalid.Errorf("nothing was changed: the files of the leader, %s, would undo %s",
				b.leader, describeLastChange(last))
			return nil, errors.WithHint(err, "Edit the files of `bobbin config show --export DIR`, and use "+
				"`bobbin config apply`. To go by the leader's files anyway, give --force to `bobbin admin`.")
		}
		goesBack := last.Replica != b.leader && last.WasOnce(setting)
		if behind || goesBack || !files.History.HasHad(last) {
			warnings = append(warnings, "this replaces "+describeLastChange(last))
		}
	}
	if err := b.DryRun(load); err != nil {
		return nil, err
	}
	b.actAs(caller)
	b.changeConfig(events.SourceRefresh, changed)
	return warnings, load(b)
}

// RefreshUserSettings records what the leader's files say of users. A newer change stands, with a warning,
// because the refresh must still have groups looked up anew.
func (b *Batch) RefreshUserSettings(caller protocol.Principal, files LeadersFiles) (warnings []string) {
	if b.state.Config == nil {
		return nil
	}
	var changed []*events.Setting
	for _, setting := range files.Settings {
		switch last := b.state.Config.Setting(setting.Key); {
		case setting.Same(last):
		case last.GetSource() != events.SourceStart && files.History.IsBehind(setting, last):
			warnings = append(warnings, "the leader's files are behind, and do not undo "+describeLastChange(last))
		default:
			changed = append(changed, setting)
		}
	}
	b.actAs(caller)
	b.changeConfig(events.SourceRefresh, changed)
	return warnings
}

// RecordStart logs the settings that the leader has chosen for itself, so that other hosts inherit them. A cluster
// that has no configuration yet gets one, with the keys that describe returns for its queues and node lists.
func (b *Batch) RecordStart(chosen LeadersFiles, describe func(*projections.State) []*events.Setting) {
	if !b.mayLog(&events.ConfigChanged{}) {
		return
	}
	b.actAsLeader()
	if b.state.Config == nil {
		b.emitConfig(events.SourceStart, slices.Concat(describe(b.state), chosen.Settings))
		return
	}
	b.changeConfig(events.SourceStart, slices.DeleteFunc(slices.Clone(chosen.Settings), func(own *events.Setting) bool {
		last := b.state.Config.Setting(own.Key)
		// Hosts may keep their files in different places, which is no change.
		elsewhere := own.IsHosts() && last.IsSet() && last.Replica != b.leader && chosen.History.IsBehind(own, last)
		return own.Same(last) || last.IsApplied() || elsewhere
	}))
}
