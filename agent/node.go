package agent

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/auxservices"
	"github.com/bobbin-rm/bobbin/agent/containermanager"
	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/agent/hadoopconf"
	"github.com/bobbin-rm/bobbin/agent/hadoopipc"
	"github.com/bobbin-rm/bobbin/agent/health"
	"github.com/bobbin-rm/bobbin/agent/image"
	"github.com/bobbin-rm/bobbin/agent/launcher"
	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/agent/loghandler"
	"github.com/bobbin-rm/bobbin/agent/monitor"
	"github.com/bobbin-rm/bobbin/agent/oci"
	"github.com/bobbin-rm/bobbin/agent/outputs"
	"github.com/bobbin-rm/bobbin/agent/ports"
	"github.com/bobbin-rm/bobbin/agent/statestore"
	"github.com/bobbin-rm/bobbin/agent/statusupdater"
	"github.com/bobbin-rm/bobbin/agent/webapp"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/internal/rest"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// node is the components of a running agent.
type node struct {
	config      Config
	host        *hostconf.Host
	conn        *rpc.Conn
	declaration *protocol.RegisterNodeRequest
	boot        string

	trigger   statusupdater.Trigger
	health    *health.Service
	web       *webapp.Server
	spnego    *rest.Negotiator
	logs      *loghandler.Handler
	localizer *localizer.Service
	manager   *containermanager.Manager
	services  auxservices.Services
	closers   []func()

	keys atomic.Pointer[rotatedKeys]
	// keysChanged holds at most one signal.
	keysChanged chan struct{}

	// These are nil if the node runs no images.
	runtime *oci.Runtime
	images  *image.Puller

	hadoopConf *hadoopconf.Dirs
	// hadoopConfDue fires when a write that failed is to be tried again.
	hadoopConfDue <-chan time.Time
	// running says that every component is open.
	running atomic.Bool
}

func (n *node) id() events.NodeID { return n.conn.Self().Name }

// private names something in the directory that only the agent may read.
func (n *node) private(name string) string { return filepath.Join(privateDir(n.config.Dir), name) }

func privateDir(dir string) string { return filepath.Join(dir, "nmPrivate") }

func runsDir(dir string) string { return filepath.Join(privateDir(dir), "runs") }

// RemoveCgroups kills the containers that the dead agent of a directory has left in cgroups, and removes those.
func RemoveCgroups(dir string) error { return executor.RemoveCgroups(runsDir(dir)) }

func (n *node) onClose(closer func() error) {
	n.closers = append(n.closers, func() {
		if err := closer(); err != nil {
			n.config.Logger.Warn("a component did not close cleanly", "error", err)
		}
	})
}

func (n *node) close() {
	for _, closer := range slices.Backward(n.closers) {
		closer()
	}
}

func (n *node) open() (err error) {
	if n.declaration, err = declare(n.id(), n.config.Settings, n.config.Dev); err != nil {
		return err
	}
	if n.boot, err = executor.BootID(); err != nil {
		return err
	}
	if err := os.MkdirAll(n.private(""), 0o700); err != nil {
		return errors.WithStack(err)
	}
	store, saved, err := statestore.Open(n.private("state.db"))
	if err != nil {
		return err
	}
	n.onClose(store.Close)
	if err := n.openImages(); err != nil {
		return err
	}
	n.trigger = statusupdater.NewTrigger()
	n.health, err = health.Open(health.Config{
		Dir: n.config.Dir, Settings: n.config.Settings, Logger: n.config.Logger, Dev: n.config.Dev, Changed: n.trigger.Pull,
		StateDir: n.private(""), CheckState: store.Check,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, n.health.Close)
	if n.web, err = webapp.Listen(n.id(), n.config.Settings, n.config.Logger); err != nil {
		return err
	}
	n.closers = append(n.closers, n.web.Close)
	if err := n.openLogs(); err != nil {
		return err
	}
	return n.openManager(store, saved)
}

func (n *node) openLogs() (err error) {
	n.logs, err = loghandler.Open(loghandler.Config{
		StateDir: n.private("logs"), Boot: n.boot, LogDirs: n.health.LogDirs, Conn: n.conn,
		Settings: n.config.Settings, Logger: n.config.Logger, Changed: n.trigger.Pull,
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, func() {
		now, cancel := context.WithCancel(context.Background())
		cancel() // The next agent resumes the uploads.
		n.logs.Close(now)
	})
	return nil
}

func (n *node) openManager(store *statestore.Store, saved statestore.State) error {
	containerExecutor, err := executor.Open(executor.Config{
		StateDir: runsDir(n.config.Dir), Dev: n.config.Dev, Settings: n.config.Settings, Logger: n.config.Logger,
		Secrets:  []string{n.private(""), n.config.ClusterFile},
		UserDirs: slices.Concat(n.health.LocalDirs(), n.health.LogDirs()),
	})
	if err != nil {
		return err
	}
	n.onClose(containerExecutor.Close)
	containersMonitor := monitor.Start(n.config.Settings)
	n.closers = append(n.closers, containersMonitor.Close)
	var apps []events.AppID
	for _, app := range saved.Apps {
		apps = append(apps, app.Id)
	}
	if err := n.openLocalizer(containerExecutor, apps); err != nil {
		return err
	}
	n.openHadoopConf()
	gpus, err := n.openGPUs(saved)
	if err != nil {
		return err
	}
	containersLauncher, err := launcher.Open(launcher.Config{
		Node: n.id(), HTTPPort: n.web.Port(), Cluster: n.conn.Config, Executable: n.config.Executable,
		Executor: containerExecutor, Settings: n.config.Settings, HasGPUs: n.declaration.Capacity.Named[events.GPU] > 0,
		HadoopConf: n.hadoopConf.For, Runtime: n.runtime,
	})
	if err != nil {
		return err
	}
	n.onClose(containersLauncher.Close)
	n.services, err = n.openServices(containerExecutor, apps)
	if err != nil {
		return err
	}
	taskPorts := ports.NewAllocator(settings.TaskPorts.Get(n.config.Settings))
	n.closers = append(n.closers, taskPorts.Close)
	n.manager = containermanager.Open(containermanager.Config{
		Node: n.id(), Boot: n.boot, Store: store, Launcher: containersLauncher, Executor: containerExecutor, Logs: n.logs,
		Localizer: n.localizer, Monitor: containersMonitor, Health: n.health, Services: n.services,
		GPUs: gpus, Ports: taskPorts, Grace: n.graceLimits(), Logger: n.config.Logger, Changed: n.trigger.Pull,
		Outputs: outputs.NewKeeper(outputs.Config{
			Conn: n.conn, Account: containerExecutor.Account, OpenWorkspace: n.localizer.OpenWorkspace,
			Logger: n.config.Logger,
		}),
	}, saved)
	n.closers = append(n.closers, n.manager.Close)
	return nil
}

func (n *node) run(ctx context.Context) error {
	n.running.Store(true)
	defer n.rememberReplicas()()
	updater := statusupdater.New(statusupdater.Config{
		Conn: n.conn, Manager: n.manager, Trigger: n.trigger, Declaration: n.declaration,
		HTTPPort: n.web.Port(), Health: n.health.Report, RenewKeys: n.renewKeys, Logger: n.config.Logger,
	})
	server := rpc.NewServer(n.config.Logger)
	n.manager.Serve(server)
	n.serveInspection(server)
	updater.Serve(server)
	rpc.CompareNode.Handle(server, n.host.Compare)
	watched := n.instrument(server, updater)
	if settings.ServesHadoop(n.config.Settings) {
		stopHadoop, err := hadoopipc.Start(ctx, n.id(), n.manager, n.config.Settings, n.config.Logger)
		if err != nil {
			return err
		}
		defer stopHadoop()
	}
	stopServing, err := server.Start(ctx, n.conn, rpc.ServiceNode)
	if err != nil {
		return err
	}
	go func() {
		shown := webapp.Node{
			Watched: watched, Capacity: n.declaration.Capacity, Health: n.health.Report, Registration: n.manager.Registration,
			Inventory: n.manager.Inventory, OpenLog: n.logs.OpenLog, Conn: n.conn, Console: n.conn.Config().Replicas[0].HTTP,
			SPNEGO: n.spnego,
		}
		n.web.WatchCertificates(shown)
		if err := n.web.Serve(shown); err != nil {
			n.config.Logger.Error("HTTP has stopped", "error", err)
		}
	}()
	err = updater.Run(ctx)
	stopServing()
	switch {
	case errors.Is(err, ErrShutOut):
		return errors.CombineErrors(err, n.stopContainers(shutOutDiagnostics))
	case errors.Is(context.Cause(ctx), ErrStopContainers), !settings.NodeSupervised.Get(n.config.Settings):
		return errors.CombineErrors(err, n.leave(updater))
	}
	return err
}

func (n *node) graceLimits() containermanager.GraceLimits {
	return containermanager.GraceLimits{
		Max:              settings.MaxGrace.Get(n.config.Settings),
		MaxWhenPreempted: settings.MaxPreemptionGrace.Get(n.config.Settings),
	}
}

func (n *node) stopContainers(diagnostics string) error {
	grace := max(settings.KillDelay.Get(n.config.Settings), n.graceLimits().Max)
	killing, cancel := context.WithTimeout(context.Background(), grace+killTimeout)
	defer cancel()
	err := n.manager.StopAll(killing, diagnostics)
	uploading, cancel := context.WithTimeout(context.Background(), uploadTimeout)
	defer cancel()
	n.logs.Close(uploading)
	return err
}

// withdrawEndpoints has clients sent elsewhere before the node's containers get their signals.
func (n *node) withdrawEndpoints(updater *statusupdater.Updater) {
	if !n.manager.WithdrawEndpoints() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), unregisterTimeout)
	defer cancel()
	if _, err := updater.Step(ctx); err != nil {
		n.config.Logger.Warn("the endpoints of the node's containers are still listed", "error", err)
	}
}

func (n *node) leave(updater *statusupdater.Updater) error {
	n.withdrawEndpoints(updater)
	if err := n.stopContainers("Container killed because its node was shut down."); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), unregisterTimeout)
	defer cancel()
	if err := updater.Unregister(ctx); err != nil {
		n.config.Logger.Warn("not unregistered; the ResourceManager will find the node lost", "error", err)
	}
	return nil
}
