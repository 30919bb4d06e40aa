package controlplane

import (
	"context"
	"fmt"
	"sync"

	"github.com/cockroachdb/errors"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-rm/bobbin/controlplane/admin/backup"
	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/admin/membership"
	"github.com/bobbin-rm/bobbin/controlplane/admin/recovery"
	"github.com/bobbin-rm/bobbin/controlplane/admin/rotation"
	"github.com/bobbin-rm/bobbin/controlplane/amlauncher"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/leader"
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/controlplane/front"
	"github.com/bobbin-rm/bobbin/controlplane/racks"
	"github.com/bobbin-rm/bobbin/controlplane/renewer"
	"github.com/bobbin-rm/bobbin/controlplane/service"
	"github.com/bobbin-rm/bobbin/controlplane/store/filestore"
	"github.com/bobbin-rm/bobbin/controlplane/store/logstore"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
	"github.com/bobbin-rm/bobbin/raftstore"
)

// lead does a leader's work until the term ends or an entry fails. All of it is
// built here from the committed state, and none of it outlives the call.
func (r *replica) lead(ctx context.Context, term raftstore.Term) error {
	founding, err := r.founding()
	if err != nil {
		return err
	}
	loop := leader.NewLoop(leader.Config{
		ID: r.identity.ID, Term: term.Number, Store: r.store, Machine: r.machine,
		Scheduler: scheduler.Capacity{}, OnBug: r.reportBug, Committed: r.requestHeartbeats, Meter: r.meters.Committed,
	})
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error {
		return loop.Run(ctx, func(b *decide.Batch) error {
			recovery.Record(b, loop, r.identity)
			err := errors.CombineErrors(b.TakeOver(term.Number, founding), membership.Adopt(b, r.identity.Now()))
			r.configService(service.Leader{}).RecordStart(b, founding.Queues != nil)
			return err
		})
	})
	if err := recovery.EndOutlived(ctx, loop, r.identity); err != nil {
		if errors.Is(err, protocol.ErrInternal) {
			work.Go(func() error { return err }) // A bug in a rule does not end the loop by itself.
		}
		return work.Wait()
	}
	work.Go(func() error {
		amlauncher.ApplicationMasterLauncher{
			Loop: loop, Conn: r.conn, Keys: r.keys, Threads: int(settings.LauncherThreads.Get(r.Settings)),
		}.Run(ctx)
		return nil
	})
	work.Go(func() error {
		return r.serveAsLeader(ctx, service.Leader{
			Loop: loop, Conn: r.conn, Scheduler: loop.Scheduler(),
			History: r.self.History, Keys: r.keys, Authority: r.identity,
			NodeTokenLife: r.identity.Authority.Lifetime, Racks: racks.New(r.Settings, r.Logger),
		})
	})
	r.Logger.Info("leading", "term", term.Number, "nextSeq", term.NextSeq)
	return work.Wait()
}

func (r *replica) reportBug(bug error, culprit string) {
	r.meters.RuleFailed()
	r.Logger.Error("a rule failed", "error", bug, "culprit", culprit, "stack", fmt.Sprintf("%+v", bug))
}

// founding reads this replica's files only if there is no cluster yet. A takeover never depends on them.
func (r *replica) founding() (decide.Founding, error) {
	if r.machine.Committed().Timestamp != 0 {
		return decide.Founding{}, nil
	}
	return conf.Founding(r.own)
}

func (r *replica) serveAsLeader(ctx context.Context, shared service.Leader) error {
	members := &membership.Manager{
		Loop: shared.Loop, Store: r.store, Replica: r.identity, Conn: r.conn, Logger: r.Logger,
		ReleaseStreams: func(ctx context.Context, id string) error {
			return r.nats.Copies.Release(ctx, r.conn.NATS(), id)
		},
	}
	joins := service.JoinService{Leader: shared, Members: members}
	rotations := &rotation.Manager{
		Loop: shared.Loop, Replica: r.identity, Conn: r.conn, Logger: r.Logger, Announce: joins.Announce,
	}
	nodes := service.ResourceTrackerService{
		Leader: shared, Rotation: rotations, HadoopProtection: service.HadoopProtection(r.identity, r.Settings),
		Logger: r.Logger,
	}
	clients := service.ClientRMService{Leader: shared, Shortage: r.disks.Shortage}
	apps := logstore.Apps{Get: clients.GetAppForLogs, States: shared.Loop, History: shared.History}
	services := front.Leader{
		Clients: clients,
		AMs:     service.ApplicationMasterService{Leader: shared},
		Nodes:   nodes,
		Admin:   service.AdminService{Leader: shared, Replica: r.identity, Settings: r.Settings, Host: r.host},
		History: service.HistoryService{Leader: shared},
		Tokens:  service.TokenService{Leader: shared},
		Users:   service.UserService{TokenService: service.TokenService{Leader: shared}, Directory: r.users, Host: r.host},
		Config:  r.configService(shared),
		Joins:   joins,
		Keys:    rotations,
		Members: members,
		Logs:    logstore.NewService(r.logs, apps),
		Files:   filestore.NewService(r.files, shared.Loop),
		Backups: backup.NewService(ctx, backup.Source{
			Replica: r.identity, Loop: shared.Loop, Archive: r.store.Archive(), History: shared.History,
			NATS: r.conn.NATS(), StreamsReady: r.streamsReady,
		}),
	}
	services.Renewer = renewer.New(renewer.Config{
		Loop: shared.Loop, Keys: r.keys, Settings: r.Settings, Host: r.identity.Self().Host,
	})
	services.Delegation = service.DelegationTokenService{
		Leader: shared, Settings: r.Settings, UserOf: services.Renewer.UserOf,
	}
	server := r.newServer()
	services.Route(server)
	stop, err := server.Start(ctx, r.conn, rpc.ServiceLeader)
	if err != nil {
		return err
	}
	defer stop()
	r.self.Active.Store(true)
	defer r.self.Active.Store(false)
	if err := r.conn.AnnounceLeader(); err != nil {
		return err
	}
	// These last as long as the term.
	var workers sync.WaitGroup
	workers.Go(func() { services.Renewer.Run(ctx) })
	workers.Go(func() { services.Logs.Sweep(ctx) })
	workers.Go(func() { services.Files.Sweep(ctx) })
	workers.Go(func() { services.History.Prune(ctx) })
	workers.Go(func() {
		members.RaiseVersion(ctx)
		services.Config.RecordAfterUpgrade(ctx)
	})
	workers.Go(services.Config.ReadFiles)
	workers.Go(func() { members.Run(ctx) })
	workers.Go(func() { rotations.Run(ctx) })
	workers.Go(func() { services.Joins.AnnounceReplicas(ctx) })
	workers.Wait()
	return nil
}

// requestHeartbeats has nodes heartbeat at once. One that misses this learns as much at its next heartbeat.
func (r *replica) requestHeartbeats(committed []*events.Event) {
	for node := range service.NodesToSignal(r.machine.Committed(), committed) {
		if err := rpc.RequestHeartbeat.Notify(r.conn, node, &protocol.Empty{}); err != nil {
			r.Logger.Debug("heartbeat not requested", "node", node, "error", err)
		}
	}
}
