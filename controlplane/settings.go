package controlplane

import (
	"io"

	"github.com/bobbin-rm/bobbin/controlplane/service"
	"github.com/bobbin-rm/bobbin/controlplane/users"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/raftstore"
)

// inheritSettings adds the cluster's settings to the replica's own.
func (r *replica) inheritSettings() (err error) {
	r.own = r.Settings
	r.host = hostconf.Open(hostconf.Config{
		Dir: r.Dir, ID: r.identity.ID, ReplicaHost: r.identity.Self().Host, Own: r.own, Logger: r.Logger,
	})
	r.Settings = r.host.Running()
	r.users, err = users.Open(r.host, r.Logger)
	return err
}

func (r *replica) configService(shared service.Leader) service.ConfigService {
	return service.ConfigService{Leader: shared, Replica: r.identity, Host: r.host, Own: r.own}
}

// configFollower is a state machine that tells the host of each new configuration.
type configFollower struct {
	raftstore.StateMachine
	committed func() *projections.State
	follow    func(*events.ConfigChanged)
}

func (f configFollower) Apply(batch raftstore.Batch) error {
	return f.after(f.StateMachine.Apply(batch))
}

func (f configFollower) Restore(source io.Reader) error {
	return f.after(f.StateMachine.Restore(source))
}

func (f configFollower) after(outcome error) error {
	if outcome == nil {
		f.follow(f.committed().Config)
	}
	return outcome
}
