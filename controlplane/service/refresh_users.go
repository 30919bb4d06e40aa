package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// reloadTimeout is within a caller's first try, so that a replica which is down does not make it repeat.
const reloadTimeout = time.Second

// RefreshUsers has every replica read its admins, proxy users and group mapping again, and forget the groups it knew.
func (u UserService) RefreshUsers(
	ctx context.Context, caller protocol.Principal, _ *protocol.Empty,
) (*protocol.RefreshResponse, error) {
	host, _ := os.Hostname() // Only for the message.
	response := &protocol.RefreshResponse{Replica: u.Conn.Self().Name, Host: host, Files: u.Host.Files()}
	before := u.Directory.Rules().Describe()
	u.compareReplicas(ctx)
	if _, err := u.Directory.Reload(ctx, caller, nil); err != nil {
		err = protocol.ErrInvalid.Errorf("nothing was changed: on the leader, %s on %s: %v", response.Replica, host, err)
		return nil, errors.WithHint(err, "Put the right files on every replica, and refresh again.")
	}
	state, err := u.Loop.Do(ctx, func(b *decide.Batch) error {
		files := decide.LeadersFiles{Settings: u.Host.Users(), History: u.Host.FileHistory()}
		response.Warnings = b.RefreshUserSettings(caller, files)
		return nil
	})
	if err != nil {
		return nil, err
	}
	u.Host.Follow(state.Config)
	after := u.Directory.Rules().Describe()
	response.Changes = changesBetween(before, after)
	response.Warnings = shortened(append(response.Warnings, u.reloadFollowers(ctx, state.Config, after)...))
	_, err = u.Loop.Do(ctx, func(b *decide.Batch) error { return b.RecordUsersRefreshed(caller, after) })
	return response, err
}

// reloadFollowers warns of each that would go by other rules if it came to lead.
func (u UserService) reloadFollowers(
	ctx context.Context, config *events.ConfigChanged, leaders *events.UsersRefreshed,
) []string {
	ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
	defer cancel()
	members := u.Loop.Committed().Members.All()
	warnings := make([]string, len(members))
	forHosts := cmp.Or(config.ForHosts(), &events.ConfigChanged{})
	var calls sync.WaitGroup
	for i, member := range members {
		if member.Replica == u.Conn.Self().Name {
			continue
		}
		calls.Go(func() {
			theirs, err := rpc.ReloadUsers.CallOn(ctx, u.Conn, member.Replica, forHosts)
			if err != nil {
				warnings[i] = fmt.Sprintf("%s keeps its old rules until it starts again: %v", member.Replica, err)
			} else if !proto.Equal(theirs, leaders) {
				warnings[i] = member.Replica + "'s files name other admins, auditors or proxy users than the leader's"
			}
		})
	}
	calls.Wait()
	return slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
}

func changesBetween(before, after *events.UsersRefreshed) (changes []string) {
	if before.AdminAcl != after.AdminAcl {
		changes = append(changes, fmt.Sprintf("admins: %q -> %q", before.AdminAcl, after.AdminAcl))
	}
	if before.AuditorAcl != after.AuditorAcl {
		changes = append(changes, fmt.Sprintf("auditors: %q -> %q", before.AuditorAcl, after.AuditorAcl))
	}
	for _, rule := range before.ProxyUsers {
		if !slices.Contains(after.ProxyUsers, rule) {
			changes = append(changes, "removed the proxy user "+rule)
		}
	}
	for _, rule := range after.ProxyUsers {
		if !slices.Contains(before.ProxyUsers, rule) {
			changes = append(changes, "added the proxy user "+rule)
		}
	}
	return shortened(changes)
}
