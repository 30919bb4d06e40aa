package launcher

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/cockroachdb/errors"
	"golang.org/x/sync/semaphore"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/agent/oci"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// The files that the launcher puts in a container's directory.
const (
	scriptName = "launch_container.sh"
	tokensName = "container_tokens"
	clientName = "container_client.json"
)

// noTokens is a Hadoop token file of version 0 with no tokens and no secrets.
const noTokens = "HDTS\x00\x00\x00"

// Config is what is the same for all of a node's containers.
type Config struct {
	Node     events.NodeID
	HTTPPort int
	HasGPUs  bool
	// Cluster goes into client files, with another token.
	Cluster func() protocol.Config
	// HadoopConf returns the HADOOP_CONF_DIR of an account's containers.
	HadoopConf func(*account.Account) string
	// Executable is the file that protocol.AgentExecutable stands for.
	Executable string
	Executor   executor.Executor
	// Runtime is nil if the node runs no images.
	Runtime  *oci.Runtime
	Settings *settings.Values
}

// Container is a container whose files are in place.
type Container struct {
	Claims    *protocol.ContainerClaims
	Start     *protocol.ContainerStart
	Workspace localizer.Workspace
	LogDir    string
	// Services holds the metadata of each auxiliary service.
	Services map[string][]byte
	// GPUs are the indexes of its devices.
	GPUs  []string
	Ports []*events.Port

	owner *account.Account
}

// Launcher is safe for concurrent use.
type Launcher struct {
	config Config
	// program stays open, so it can be run whatever an upgrade does to its path.
	program *os.File
	// slots keeps a large batch from taking a thread for each container.
	slots *semaphore.Weighted
}

// Open returns a launcher, which must be closed.
func Open(config Config) (*Launcher, error) {
	program, err := os.Open(config.Executable)
	if err != nil {
		return nil, errors.Wrap(err, "open the agent's executable")
	}
	return &Launcher{config, program, semaphore.NewWeighted(int64(4 * runtime.GOMAXPROCS(0)))}, nil
}

// Close leaves running containers alone.
func (l *Launcher) Close() error { return errors.WithStack(l.program.Close()) }

// IsOwnFile reports whether the launcher writes a file at this path of a container's directory.
func IsOwnFile(path string) bool {
	return path == scriptName || path == tokensName || path == clientName
}

// Check refuses a launch with a file in the place of one of the launcher's own.
func Check(launch *events.LaunchContext) error {
	for _, file := range launch.Files {
		if name := filepath.Clean(file.Name); IsOwnFile(name) {
			err := protocol.ErrInvalid.Errorf("the file name %s is the node's own", name)
			return errors.WithHint(err, "Rename it with #NAME.")
		}
	}
	return nil
}

// Launch starts the container, unless ctx ends first.
func (l *Launcher) Launch(ctx context.Context, c Container) (executor.Process, error) {
	if err := l.slots.Acquire(ctx, 1); err != nil {
		return nil, errors.WithStack(err)
	}
	defer l.slots.Release(1)
	owner, err := l.config.Executor.Account(c.Claims.User)
	if err != nil {
		return nil, err
	}
	c.owner = owner
	if owner != nil {
		if err := os.Lchown(c.LogDir, owner.UID, owner.GID); err != nil {
			return nil, errors.Wrap(err, "hand over the log directory")
		}
	}
	spec := executor.Spec{
		Container: c.Claims.Container, User: c.Claims.User, Resource: c.Claims.Resource,
		Dir: c.Workspace.Dir, Script: c.path(scriptName),
	}
	exports := l.exports(c)
	spec.Enter = exports.enterScript()
	if c.Workspace.Image != nil {
		if spec.Image, err = l.inImage(c, exports); err != nil {
			return nil, err
		}
	}
	if runsAgent(c.Start.Launch) || spec.Image != nil {
		spec.Program = l.program
	}
	err = owner.Do(func() (err error) {
		if spec.Stdout, err = c.openLog("stdout"); err != nil {
			return err
		}
		if spec.Stderr, err = c.openLog("stderr"); err != nil {
			return err
		}
		return l.writeFiles(c, exports)
	})
	defer spec.Stdout.Close()
	defer spec.Stderr.Close()
	if err != nil {
		return nil, errors.Wrap(err, "prepare the launch")
	}
	process, err := l.config.Executor.Start(spec)
	if err != nil {
		// Another container of the owner's may have removed the directory, or closed it.
		err = errors.CombineErrors(owner.Do(func() error { return exists(spec.Script) }), err)
	}
	return process, err
}

func exists(path string) error {
	_, err := os.Lstat(path)
	return errors.WithStack(err)
}

// writeNew never opens what is there already, which could be a pipe that blocks for ever.
func writeNew(path string, data []byte, mode fs.FileMode) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.CombineErrors(err, file.Close())
}

func (l *Launcher) writeFiles(c Container, variables exports) error {
	if c.hasTokenFile() {
		tokens := c.Start.Launch.Tokens
		if len(tokens) == 0 {
			tokens = []byte(noTokens)
		}
		if err := writeNew(c.path(tokensName), tokens, 0o600); err != nil {
			return err
		}
	}
	if c.Start.Credential != "" {
		client := l.config.Cluster()
		client.Token = c.Start.Credential
		if err := client.Write(c.path(clientName)); err != nil {
			return err
		}
	}
	return writeNew(c.path(scriptName), []byte(l.script(c, variables)), 0o700)
}

func (c Container) path(name string) string { return filepath.Join(c.Workspace.Dir, name) }

func (c Container) isShell() bool { return len(c.Start.Launch.ShellCommand) > 0 }

func (c Container) hasTokenFile() bool { return c.isShell() || len(c.Start.Launch.Tokens) > 0 }

func (c Container) openLog(name string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	file, err := os.OpenFile(filepath.Join(c.LogDir, name), flags, 0o640)
	return file, errors.WithStack(err)
}

func runsAgent(launch *events.LaunchContext) bool {
	return len(launch.Argv) > 0 && string(launch.Argv[0]) == protocol.AgentExecutable
}
