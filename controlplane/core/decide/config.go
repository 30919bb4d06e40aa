package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// maxEarlierValues is how many of a key's past values are known again in a replica's files.
const maxEarlierValues = 8

// Configuration is the cluster-wide keys, and what they load as.
type Configuration struct {
	Founding
	Keys []*events.Setting
}

// ApplyConfig replaces the whole configuration but the hosts' paths and secrets, or else changes nothing.
func (b *Batch) ApplyConfig(
	caller protocol.Principal, wanted Configuration, request *protocol.ApplyConfigRequest,
) (*protocol.ApplyConfigResponse, error) {
	b.actAs(caller)
	if err := b.CheckVersion(&events.ConfigChanged{}); err != nil {
		return nil, err
	}
	old := b.state.Config
	if old == nil {
		return nil, protocol.ErrUnavailable.Errorf("the leader has yet to record the configuration that it found")
	}
	changed := events.DifferingFrom(old, wanted.Keys, events.AnAdminMayApply)
	response := &protocol.ApplyConfigResponse{Seq: old.Seq, DryRun: request.DryRun}
	if len(changed) == 0 && !old.Incomplete {
		return response, nil // The caller may have lost our first reply.
	}
	if err := checkUnchangedSince(request.BegunSeq, old); err != nil {
		return nil, err
	}
	source := events.SourceApply
	if request.RollbackSeq != 0 {
		source = events.SourceRollback
	}
	next := b.nextConfig(source, changed)
	next.Applied, next.Incomplete, next.RollbackSeq = true, false, request.RollbackSeq
	if size := proto.Size(next); size > protocol.MaxConfigBytes {
		return nil, protocol.ErrInvalid.Errorf("the configuration takes %d bytes; the limit is %d",
			size, protocol.MaxConfigBytes)
	}
	if err := b.DryRun(func(dry *Batch) error {
		_, err := dry.loadConfig(caller, wanted.Founding, request)
		return err
	}); err != nil {
		return nil, err
	}
	response.Changes = DescribeSettings(old, changed)
	for _, setting := range changed {
		if setting.Part == events.PartDaemons {
			response.NeedsRestart = append(response.NeedsRestart, setting.Key)
		}
	}
	b.emitChanged(next, settingChanges(old, changed))
	if !request.DryRun {
		response.Seq = next.Seq
	}
	effects, err := b.loadConfig(caller, wanted.Founding, request)
	response.Effects = effects
	return response, err
}

// checkUnchangedSince keeps a repeat, or a copy that a paused replica held back, from undoing a later change.
func checkUnchangedSince(begunSeq uint64, config *events.ConfigChanged) error {
	for _, setting := range config.Settings {
		if setting.Source != events.SourceStart && superseded(begunSeq, setting.Seq) {
			err := protocol.ErrInvalid.Errorf("the request was overtaken by %s", describeLastChange(setting))
			return errors.WithHint(err, "See what differs now with `bobbin config diff`, and apply again.")
		}
	}
	return nil
}

// RunsOn reports whether loading these would change nothing.
func (b *Batch) RunsOn(loaded Founding) (same bool) {
	err := b.DryRun(func(dry *Batch) error {
		effects, err := dry.loadConfig(b.actor, loaded, &protocol.ApplyConfigRequest{})
		same = len(effects) == 0 && !b.timeoutsDiffer(loaded.NodeLists)
		return err
	})
	return same && err == nil
}

// loadConfig leaves the nodes alone unless the lists have changed, so that it cuts no drain short.
func (b *Batch) loadConfig(
	caller protocol.Principal, wanted Founding, request *protocol.ApplyConfigRequest,
) (effects []string, err error) {
	settings := proto.CloneOf(wanted.Settings)
	settings.SiteFiles = b.state.Settings.GetSiteFiles()
	if effects, err = b.RefreshQueues(caller, settings, wanted.Queues); err != nil {
		return nil, err
	}
	listed := slices.Concat(b.listChanges(projections.Include, wanted.NodeLists.Include),
		b.listChanges(projections.Exclude, wanted.NodeLists.Exclude))
	if len(listed) > 0 || b.timeoutsDiffer(wanted.NodeLists) {
		manner := &protocol.RefreshNodesRequest{Graceful: request.Graceful, TimeoutMs: request.TimeoutMs}
		ofNodes, _ := b.RefreshNodes(caller, wanted.NodeLists, manner)
		effects = append(effects, ofNodes...)
	}
	return effects, nil
}

func (b *Batch) changeConfig(source string, changed []*events.Setting) {
	if len(changed) > 0 {
		b.emitConfig(source, changed)
	}
}

// emitConfig is for a replica's own files, which work whatever their size.
func (b *Batch) emitConfig(source string, changed []*events.Setting) {
	next := b.nextConfig(source, changed)
	if proto.Size(next) > protocol.MaxConfigBytes {
		next.Settings, next.Incomplete = next.ForHosts().Settings, true
	}
	if b.state.Config == nil {
		b.emitCluster(next)
	} else {
		b.emitChanged(next, settingChanges(b.state.Config, changed))
	}
}

// nextConfig is the configuration with some settings changed, as the next event would have it.
func (b *Batch) nextConfig(source string, changed []*events.Setting) *events.ConfigChanged {
	old := b.state.Config
	next := &events.ConfigChanged{
		Seq: b.state.Seq + 1, WallMs: b.state.Now.WallMs, ChangedBy: b.actor.Name, Source: source,
		Applied: old.GetApplied(), Incomplete: old.GetIncomplete(),
	}
	replaced := map[string]bool{}
	for _, wanted := range changed {
		setting, last := proto.CloneOf(wanted), old.Setting(wanted.Key)
		setting.Source, setting.Seq, setting.Earlier = source, next.Seq, earlierValues(last)
		if !setting.IsApplied() {
			setting.Replica = b.leader
		}
		next.Settings, replaced[setting.Key] = append(next.Settings, setting), true
	}
	for _, setting := range old.GetSettings() {
		if !replaced[setting.Key] {
			next.Settings = append(next.Settings, setting)
		}
	}
	events.SortSettings(next.Settings)
	// Keys of removed queues are remembered only while there is room.
	if proto.Size(next) > protocol.MaxConfigBytes {
		next.Settings = slices.DeleteFunc(next.Settings, func(s *events.Setting) bool {
			return s.Unset && s.Part == events.PartQueues
		})
	}
	return next
}

// earlierValues is what the setting that replaces this one remembers.
func earlierValues(last *events.Setting) []uint32 {
	if !last.IsSet() {
		return last.GetEarlier()
	}
	all := append(slices.Clone(last.Earlier), last.Digest())
	return all[max(0, len(all)-maxEarlierValues):]
}

func settingChanges(old *events.ConfigChanged, changed []*events.Setting) (changes []*events.Change) {
	for _, setting := range changed {
		changes = append(changes, &events.Change{
			Name: setting.Key, Before: old.Setting(setting.Key).Describe(), After: setting.Describe(),
		})
	}
	return changes
}

// DescribeSettings has a line for each setting that would change a configuration.
func DescribeSettings(old *events.ConfigChanged, changed []*events.Setting) []string {
	return describeChanges(settingChanges(old, changed))
}

func describeLastChange(last *events.Setting) string {
	change := fmt.Sprintf("the change of event %d from the files of %s", last.Seq, last.Replica)
	switch {
	case last.IsApplied():
		change = fmt.Sprintf("the change of event %d by `bobbin config %s`", last.Seq, last.Source)
	case last.Source == events.SourceStart:
		change = fmt.Sprintf("what %s recorded in event %d", last.Replica, last.Seq)
	}
	return fmt.Sprintf("%s: %s is %.200s", change, last.Key, cmp.Or(last.Describe(), "unset"))
}
