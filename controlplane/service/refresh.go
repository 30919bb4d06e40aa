package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/leader"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// These keep each of a reply's lists well inside one message.
const (
	maxReplyLines     = 500
	maxReplyLineBytes = 500
)

// RefreshQueues loads the queues from this replica's files.
func (a AdminService) RefreshQueues(
	ctx context.Context, caller protocol.Principal, request *protocol.RefreshQueuesRequest,
) (*protocol.RefreshResponse, error) {
	return a.refresh(ctx, caller, events.PartQueues, request, func(
		values *settings.Values, response *protocol.RefreshResponse,
	) (leader.Command, error) {
		loaded, settingsErr := conf.Settings(values)
		queues, queuesErr := conf.Queues(values)
		for _, name := range a.Loop.Committed().Settings.GetSiteFiles() {
			if !hasFile(values, name) {
				return nil, errors.WithHint(errors.Newf("it has no %s, so a refresh would undo all that the file set", name),
					"Put the file on every replica. To do without it, leave only <configuration/> in it.")
			}
		}
		return func(b *decide.Batch) (err error) {
			response.Changes, err = b.RefreshQueues(caller, loaded, queues)
			return err
		}, cmp.Or(settingsErr, queuesErr)
	})
}

// RefreshNodes loads the include and exclude lists from this replica's files.
func (a AdminService) RefreshNodes(
	ctx context.Context, caller protocol.Principal, request *protocol.RefreshNodesRequest,
) (*protocol.RefreshResponse, error) {
	return a.refresh(ctx, caller, events.PartNodeLists, request, func(
		values *settings.Values, response *protocol.RefreshResponse,
	) (leader.Command, error) {
		state, paths := a.Loop.Committed(), conf.NodeListPaths(values)
		inUse := projections.First(state.ListEntries(projections.Include)) != nil ||
			projections.First(state.ListEntries(projections.Exclude)) != nil
		if inUse && len(paths) == 0 && !hasFile(values, "yarn-site.xml") {
			return nil, errors.New("it has no yarn-site.xml to name the node lists, so a refresh would empty them")
		}
		response.Files = append(response.Files, paths...)
		lists, err := conf.NodeLists(values)
		return func(b *decide.Batch) error {
			response.Changes, response.Unmatched = b.RefreshNodes(caller, lists, request)
			return nil
		}, err
	})
}

func hasFile(values *settings.Values, name string) bool {
	return slices.ContainsFunc(values.Files(), func(path string) bool { return strings.HasSuffix(path, name) })
}

type refreshRequest interface {
	GetDryRun() bool
	GetForce() bool
}

// refresh reads this replica's files afresh, has prepare make a command of them, and runs or rehearses that.
func (a AdminService) refresh(
	ctx context.Context, caller protocol.Principal, part string, request refreshRequest,
	prepare func(*settings.Values, *protocol.RefreshResponse) (leader.Command, error),
) (*protocol.RefreshResponse, error) {
	host, _ := os.Hostname() // Only for the message.
	response := &protocol.RefreshResponse{Replica: a.Replica.ID, Host: host, DryRun: request.GetDryRun()}
	var command leader.Command
	differences := a.compareReplicas(ctx)
	values, history, err := a.Host.ReadFiles(a.Loop.Committed().Config)
	if err == nil && values.LacksFiles() {
		err = errors.New("its --conf has no site files, so a refresh would put everything back to its default")
	}
	if err == nil {
		response.Files, response.Warnings = slices.Clone(values.Files()), shortened(settings.Lines(conf.Warnings(values)))
		command, err = prepare(values, response)
	}
	if err != nil {
		refusal := protocol.ErrInvalid.Errorf("nothing was changed: on the leader, %s on %s: %v", a.Replica.ID, host, err)
		hint := cmp.Or(errors.FlattenHints(err), "Put the right files on every replica, and refresh again.")
		return nil, errors.WithHint(refusal, hint)
	}
	own := &events.ConfigChanged{Settings: values.ClusterWide()}
	files := decide.LeadersFiles{Settings: own.Only(part).Settings, History: history}
	var warnings []string
	_, err = a.Loop.Do(ctx, rehearsedIf(response.DryRun, func(b *decide.Batch) (err error) {
		warnings, err = b.Refresh(caller, part, files, request.GetForce(), command)
		return err
	}))
	if err != nil {
		return nil, err
	}
	if len(response.Changes) == 0 && !response.DryRun {
		warnings = append(warnings, editsElsewhere(differences, a.Replica.ID, part)...)
	}
	response.Warnings = append(response.Warnings, shortened(warnings)...)
	response.Changes, response.Unmatched = shortened(response.Changes), shortened(response.Unmatched)
	return response, nil
}

func rehearsedIf(dryRun bool, command leader.Command) leader.Command {
	if dryRun {
		return func(b *decide.Batch) error { return b.DryRun(command) }
	}
	return command
}

func shortened(lines []string) (short []string) {
	for _, line := range lines[:min(len(lines), maxReplyLines)] {
		short = append(short, protocol.Clip(line, maxReplyLineBytes))
	}
	if left := len(lines) - len(short); left > 0 {
		short = append(short, fmt.Sprintf("and %d more", left))
	}
	return short
}
