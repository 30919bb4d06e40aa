package service

import (
	"context"
	"log/slog"
	"slices"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/store/bootstrap"
	"github.com/bobbin-rm/bobbin/controlplane/users"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ConfigService shows and changes the cluster's configuration.
type ConfigService struct {
	Leader
	Replica bootstrap.Replica
	Host    *hostconf.Host
	// Own is what this replica's files and flags said when it started.
	Own *settings.Values
}

// RecordStart logs what this leader was started with. A cluster without a configuration takes the
// keys of its queues from this replica's files if they are what it runs on, and else works them out.
func (c ConfigService) RecordStart(b *decide.Batch, founding bool) {
	chosen := decide.LeadersFiles{Settings: c.Host.Chosen(), History: c.Host.FileHistory()}
	b.RecordStart(chosen, func(state *projections.State) []*events.Setting {
		if !founding && !c.runsOnOwnFiles(b) {
			return conf.Describe(state)
		}
		own := &events.ConfigChanged{Settings: c.Own.ClusterWide()}
		return own.Only(events.PartQueues, events.PartNodeLists).Settings
	})
}

// RecordAfterUpgrade gives a cluster its first configuration, once the log can hold one.
func (c ConfigService) RecordAfterUpgrade(ctx context.Context) {
	if c.Loop.Committed().Config != nil {
		return
	}
	// If the term ends first, the next leader does it.
	_, _ = c.Loop.Do(ctx, func(b *decide.Batch) error {
		c.RecordStart(b, false)
		return nil
	})
}

// ReadFiles has a new leader look at its files, so that it will know an edit that is made to them from here on.
func (c ConfigService) ReadFiles() {
	_, _, _ = c.Host.ReadFiles(c.Loop.Committed().Config) // The status names a replica whose files do not load.
}

func (c ConfigService) runsOnOwnFiles(b *decide.Batch) bool {
	own, err := conf.Founding(c.Own)
	return err == nil && b.RunsOn(own)
}

// GetConfig returns the configuration in force. Its seq is 0 while an upgrade has yet to record it.
func (c ConfigService) GetConfig(
	ctx context.Context, _ protocol.Principal, _ *protocol.Empty,
) (*events.ConfigChanged, error) {
	state, err := c.Loop.Read(ctx)
	if err != nil {
		return nil, err
	}
	return configOf(state, c.Host.Chosen())
}

// configOf gives a state from before the first configuration what the daemons' own settings are said to be.
func configOf(state *projections.State, ofDaemons []*events.Setting) (*events.ConfigChanged, error) {
	config := state.Config
	if config == nil {
		config = &events.ConfigChanged{Settings: slices.Concat(conf.Describe(state), ofDaemons)}
		events.SortSettings(config.Settings)
	}
	if config.Incomplete || proto.Size(config) > protocol.MaxConfigBytes {
		err := protocol.ErrInvalid.Errorf("the keys of the queues and the node lists are over the limit of %d bytes, "+
			"so the cluster has not kept them", protocol.MaxConfigBytes)
		return nil, errors.WithHint(err, "Keep them in the replicas' files and refresh, or apply a smaller configuration.")
	}
	return config, nil
}

// GetNodeSettings returns what a node inherits. Its seq is 0 if there is nothing yet.
func (c ConfigService) GetNodeSettings(
	ctx context.Context, _ protocol.Principal, _ *protocol.Empty,
) (*events.ConfigChanged, error) {
	state, err := c.Loop.Read(ctx)
	if err != nil || state.Config == nil {
		return &events.ConfigChanged{}, err
	}
	return state.Config.ForNodes(), nil
}

// ApplyConfig replaces the configuration with the request's, or with an earlier one.
func (c ConfigService) ApplyConfig(
	ctx context.Context, caller protocol.Principal, request *protocol.ApplyConfigRequest,
) (response *protocol.ApplyConfigResponse, _ error) {
	sent, err := c.wanted(ctx, request)
	if err != nil {
		return nil, err
	}
	wanted, warnings, err := c.check(sent)
	if err != nil {
		return nil, errors.WithHint(protocol.ErrInvalid.Errorf("nothing was changed: %v", err), errors.FlattenHints(err))
	}
	if !request.DryRun {
		c.compareReplicas(ctx)
	}
	state, err := c.Loop.Do(ctx, rehearsedIf(request.DryRun, func(b *decide.Batch) (err error) {
		response, err = b.ApplyConfig(caller, wanted, request)
		return err
	}))
	if err != nil {
		return nil, err
	}
	c.Host.Follow(state.Config) // So that the caller's next request meets the new rules.
	response.Changes, response.Effects = shortened(response.Changes), shortened(response.Effects)
	response.NeedsRestart, response.Warnings = shortened(response.NeedsRestart), shortened(warnings)
	return response, nil
}

func (c ConfigService) wanted(ctx context.Context, request *protocol.ApplyConfigRequest) ([]*events.Setting, error) {
	if request.RollbackSeq == 0 {
		return request.Settings, nil
	}
	state, err := c.Loop.Read(ctx)
	if err != nil {
		return nil, err
	}
	past, err := c.History.At(ctx, state, &protocol.Moment{Seq: request.RollbackSeq})
	if err != nil {
		return nil, err
	}
	if past.Config == nil && past.ClusterVersion() > events.FirstVersion {
		err := protocol.ErrInvalid.Errorf("at event %d the first configuration had yet to be recorded", past.Seq)
		return nil, errors.WithHint(err, "Take an event from `bobbin history --type CONFIG_CHANGED`.")
	}
	// History does not say what the daemons read before the first configuration, so that stays as it is.
	config, err := configOf(past, state.Config.ForHosts().GetSettings())
	return conf.WithoutHosts(config.GetSettings()), err
}

// check reads the settings as every daemon would. The only files that it opens are those that this replica names.
func (c ConfigService) check(sent []*events.Setting) (wanted decide.Configuration, warnings []string, _ error) {
	if len(sent) > protocol.MaxConfigKeys {
		return wanted, nil, errors.Newf("there are %d keys; the limit is %d", len(sent), protocol.MaxConfigKeys)
	}
	values, err := settings.Received(sent)
	if err != nil {
		return wanted, nil, err
	}
	if wanted.Founding, err = conf.Founding(values); err != nil {
		return wanted, nil, err
	}
	wanted.Keys = values.ClusterWide()
	current := c.Loop.Committed().Config
	changed := events.DifferingFrom(current, wanted.Keys, events.AnAdminMayApply)
	here := c.Host.Under(current).With(changed)
	if _, err := users.Read(here, slog.New(slog.DiscardHandler)); err != nil {
		return wanted, nil, err
	}
	if !slices.ContainsFunc(changed, func(s *events.Setting) bool { return s.Part == events.PartDaemons }) {
		return wanted, nil, nil
	}
	if kerberos.Enabled(here) {
		if _, err := kerberos.RulesOf(here); err != nil {
			return wanted, nil, err
		}
	}
	// The keytabs may well come later.
	if _, err := kerberos.ResourceManager.Acceptor(here, c.Replica.Self().Host, &kerberos.ReplayCache{}); err != nil {
		warnings = append(warnings, c.Replica.ID+" would not start again as it is now: "+err.Error())
	}
	return wanted, warnings, nil
}
