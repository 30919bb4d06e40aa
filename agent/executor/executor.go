package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/prometheus/procfs"

	"github.com/bobbin-rm/bobbin/agent/cgroup"
	"github.com/bobbin-rm/bobbin/agent/oci"
	"github.com/bobbin-rm/bobbin/agent/relay"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// Executor decides as whom, and within what limits, containers run.
type Executor interface {
	users
	// Start spawns a container.
	Start(Spec) (Process, error)
	// Reacquire returns the process that an earlier agent started, running or
	// not. It returns nil if the container has not run since the machine booted.
	Reacquire(events.ContainerID) (Process, error)
	// Release drops all trace of a container, once its outcome is recorded elsewhere.
	Release(events.ContainerID) error
	// Close leaves running containers alone.
	Close() error
}

// Spec is a container that is ready to run.
type Spec struct {
	Container events.ContainerID
	User      string
	Resource  *events.Resource
	// Dir is the working directory. Script is a bash script that ends by exec'ing the command.
	Dir, Script string
	// Enter is the text of a bash script that gives its arguments the container's environment, and execs them.
	Enter string
	// Stdout and Stderr get the output, which is all there once Stop has returned, or it returns ErrOutputCut.
	Stdout, Stderr *os.File
	// Program, if set, is what the script reaches as ProgramPath.
	Program *os.File
	// Image, if set, is run in place of Script and Enter, and needs Program.
	Image *oci.Container
}

// Process is a container's launch script and all that descends from it.
type Process interface {
	// Done is closed when the script has exited. Descendants may live on until Stop.
	Done() <-chan struct{}
	// Exit returns how the command ended, or false while it runs.
	Exit() (Exit, bool)
	// Stop sends SIGTERM to whatever is left, then SIGKILL, and returns once all of it is gone.
	Stop(context.Context) error
	// SetGrace, before Stop, replaces the node's time between the two signals.
	SetGrace(time.Duration)
	// Signal sends a signal to the command's processes, and returns how many there were.
	Signal(syscall.Signal) (int, error)
	// Run runs a command in the container's directory, environment, account and cgroup, and then kills what is
	// left of it. It is cut short when ctx ends, and with ErrContainerEnded by Stop and Detach.
	Run(ctx context.Context, command Command) (exitCode int32, err error)
	// Resize sets the limits of its cgroup, if it has one.
	Resize(*events.Resource) error
	// Reacquired reports whether an earlier agent started it, and it still ran.
	Reacquired() bool
	// Cgroup returns nil if the container has none.
	Cgroup() *cgroup.Group
	// Members picks the container's processes from a scan.
	Members(ProcessTable) []procfs.ProcStat
	// Detach stops watching, and leaves the processes as they are.
	Detach()
}

// Exit is how a container's command ended.
type Exit struct {
	Status      int32
	Diagnostics string
	// CPU, and the resident size of the largest process, are zero if they are not known.
	CPU          time.Duration
	LargestBytes int64
}

// Config is what every executor needs.
type Config struct {
	// StateDir holds the run files. Only the agent may read it.
	StateDir string
	// Secrets are the other files and directories that no container may read.
	Secrets []string
	// UserDirs are the local and log directories, which every user must be able to reach.
	UserDirs []string
	// Dev says that the cluster is one person's own.
	Dev      bool
	Settings *settings.Values
	Logger   *slog.Logger
}

type executor struct {
	users
	config Config
	bash   string
	relays *relay.Pool
	boot   string
	// cgroups is nil if there are none. instance keeps our groups' names apart from other agents'.
	cgroups  *cgroup.Parent
	instance string
}

// Open returns the executor that this node uses, which must be closed.
func Open(config Config) (_ Executor, err error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	e := &executor{config: config, instance: rand.Text()[:8]}
	if e.bash, err = exec.LookPath("bash"); err != nil {
		return nil, errors.WithHint(errors.Wrap(err, "find what launches containers"), "Install bash.")
	}
	if e.boot, err = BootID(); err != nil {
		return nil, err
	}
	if err := errors.CombineErrors(os.MkdirAll(config.StateDir, 0o700), withholdDescriptors()); err != nil {
		return nil, errors.WithStack(err)
	}
	var class string
	if class, e.users, err = chooseUsers(config); err != nil {
		return nil, err
	}
	config.Logger.Info("chose the container executor", "executor", class)
	if err := eachRunFile(config.StateDir, stuckSuffix, runFile.release); err != nil {
		config.Logger.Warn("an ended container's cgroup is left behind", "error", err)
	}
	if err := e.openCgroups(); err != nil {
		return nil, err
	}
	// After the cgroups, as on v2 the agent must be alone in its own until it has moved.
	if e.relays, err = relay.OpenPool(fullDiskPatience); err != nil {
		return nil, errors.CombineErrors(err, e.Close())
	}
	return e, nil
}

// withholdDescriptors keeps from containers what the agent itself has inherited.
func withholdDescriptors() error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	descriptors, err := self.FileDescriptors()
	for _, fd := range descriptors {
		if int(fd) > syscall.Stderr {
			syscall.CloseOnExec(int(fd))
		}
	}
	return err
}

func (e *executor) openCgroups() error {
	const hint = "Run the agent as root or with systemd's Delegate=yes, in a cgroup of its own."
	mode, logger := settings.Cgroups.Get(e.config.Settings), e.config.Logger
	var parent *cgroup.Parent
	err := errors.Newf("%s is off", settings.Cgroups.Name)
	if mode != settings.CgroupsOff {
		parent, err = cgroup.Open()
	}
	if mode == settings.CgroupsRequired && err == nil && len(parent.Missing()) > 0 {
		err = errors.CombineErrors(errors.Newf("the controllers %v are missing", parent.Missing()), parent.Close())
	}
	switch {
	case err == nil:
		e.cgroups = parent
		logger.Info("containers get cgroups",
			"version", parent.Version(), "beneath", parent.Dir(), "missing", parent.Missing())
	case mode == settings.CgroupsRequired:
		return errors.WithHint(errors.Wrapf(err, "%s is required", settings.Cgroups.Name), hint)
	default:
		logger.Info("containers get no cgroups: memory is polled, and CPU and pids have no limit", "reason", err)
	}
	return nil
}

func (e *executor) Close() error {
	ended := e.relays.Close()
	// With no container left the relay ends at once. On v2, the agent's cgroup cannot be removed before it has.
	if runs, _ := os.ReadDir(e.config.StateDir); len(runs) == 0 {
		select {
		case <-ended:
		case <-time.After(relayExitTimeout):
		}
	}
	if e.cgroups == nil {
		return nil
	}
	return e.cgroups.Close()
}
