package containermanager

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/auxservices"
	"github.com/bobbin-rm/bobbin/agent/gpu"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/agent/ports"
	"github.com/bobbin-rm/bobbin/agent/statestore"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/transitions"
	"github.com/bobbin-rm/bobbin/protocol"
)

const syncRetryPause = time.Second

// Config is the components that the manager drives.
type Config struct {
	Node events.NodeID
	// Boot names this boot of the machine.
	Boot      string
	Store     Store
	Localizer Localizer
	Launcher  Launcher
	Executor  Executor
	Monitor   Monitor
	Logs      Logs
	Outputs   Outputs
	Health    Health
	Services  auxservices.Services
	// GPUs may be nil for a node that has none.
	GPUs *gpu.Allocator
	// Ports may be nil for a node that gives out none.
	Ports  *ports.Allocator
	Grace  GraceLimits
	Logger *slog.Logger
	// Changed asks for a heartbeat now. It must not block.
	Changed func()
	// Threads are goroutines, unless set.
	Threads Threads
}

// Manager is safe for concurrent use.
type Manager struct {
	config   Config
	instance string
	*dispatcher

	// The rest belongs to the dispatcher.
	registration *protocol.RegisterNodeResponse
	trust        trust
	clusterTime  int64
	apps         map[events.AppID]*application
	containers   map[events.ContainerID]*container
	// unsettled holds the containers whose outcome is not on disk yet.
	unsettled map[events.ContainerID]*container
	// gathered holds those of them that are done, and wait to share a commit.
	gathered []*container
	// changed holds the statuses that the ResourceManager has yet to acknowledge.
	changed map[events.ContainerID]*protocol.ContainerStatus
	// retired holds acknowledged containers, oldest first, until their tokens expire.
	retired []*container
	// onIdle holds the channels to close when nothing is unsettled.
	onIdle []chan struct{}
	counts Counts
	// leaving says that the node is about to stop its containers, and that their health checks no longer count.
	leaving bool
	// keysHeld ends when a container key is dropped. It is nil until someone waits for that.
	keysHeld context.Context
	dropKeys context.CancelFunc
}

// Open carries on from the saved state: it finds the containers of the last agent.
func Open(config Config, saved statestore.State) *Manager {
	if config.Health == nil {
		config.Health = unwatched{}
	}
	m := &Manager{
		config: config, instance: saved.Node.Instance, dispatcher: newDispatcher(config.Threads),
		apps:       map[events.AppID]*application{},
		containers: map[events.ContainerID]*container{},
		unsettled:  map[events.ContainerID]*container{},
		changed:    map[events.ContainerID]*protocol.ContainerStatus{},
		counts:     Counts{Live: map[lifecycle.ContainerPhase]int{}, Ended: map[lifecycle.ContainerPhase]int{}},
	}
	m.post(func() { m.restore(saved) })
	return m
}

// StopAll refuses further requests, kills every container, and waits until their outcomes are on disk.
func (m *Manager) StopAll(ctx context.Context, diagnostics string) error {
	idle := make(chan struct{})
	m.post(func() {
		m.trust = suspended
		for _, c := range inOrder(m.unsettled) {
			m.kill(c, events.ExitAborted, diagnostics)
		}
		m.onIdle = append(m.onIdle, idle)
		m.notifyIdle()
	})
	m.threads.Await(ctx, idle)
	return errors.Wrap(ctx.Err(), "wait for containers to stop")
}

func (m *Manager) notifyIdle() {
	if len(m.unsettled) == 0 {
		for _, idle := range m.onIdle {
			close(idle)
		}
		m.onIdle = nil
	}
}

// sync waits out a full or failing disk. It returns false if the manager closes first.
func (m *Manager) sync() bool {
	for {
		err := m.config.Store.Sync()
		if err == nil {
			return true
		}
		m.config.Logger.Error("containers wait for the disk", "error", err)
		m.threads.Sleep(m.ctx, syncRetryPause)
		if m.ctx.Err() != nil {
			return false
		}
	}
}

func (m *Manager) warn(err error, message, id string) {
	if err != nil && m.ctx.Err() == nil {
		m.config.Logger.Warn(message, "id", id, "error", err)
	}
}

// inOrder returns records by their IDs, so that the same events always lead to the same work.
func inOrder[R any](byID map[string]R) []R {
	records := make([]R, 0, len(byID))
	for _, id := range slices.SortedFunc(maps.Keys(byID), events.CompareIDs) {
		records = append(records, byID[id])
	}
	return records
}

// advance takes one step of a table. An illegal one leaves the phase as it is.
func advance[Phase, Trigger ~string](
	logger *slog.Logger, table transitions.Table[Phase, Trigger], id string, from Phase, trigger Trigger,
) Phase {
	next, err := table.Next(from, trigger)
	if err != nil {
		logger.Error("illegal transition", "id", id, "error", err)
	}
	logger.Debug("transition", "id", id, "from", string(from), "trigger", string(trigger))
	return next
}
