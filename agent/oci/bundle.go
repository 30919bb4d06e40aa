package oci

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/events"
)

// Container is all that it takes to run a command in an image.
type Container struct {
	Runtime *Runtime
	// Layers are directories, the lowest first.
	Layers []string
	Mounts []Mount
	// Owner is nil for the agent's own account. User and Home go into its line of /etc/passwd.
	Owner      *account.Account
	User, Home string
	// TempMiB bounds each of the directories that are held in memory.
	TempMiB int64
	Command Command
	// EnterArgv goes before the arguments of a command that is run beside that one, and EnterEnv after its variables.
	EnterArgv, EnterEnv []string
}

// Mount is made only if its source, with all links followed, is at or beneath one of Within.
type Mount struct {
	events.Mount
	Within []string
	// Setting is where Within comes from, if the launch asked for the mount.
	Setting string
}

// Command is what the first process starts.
type Command struct {
	Argv, Env []string
	Dir       string
	// Grace is how long the processes that it leaves behind may take to end.
	Grace time.Duration
	// Terminal says that stdin is to be its controlling terminal.
	Terminal bool
	// Rootless is the agent's account, if that is not root. The command sees itself under those IDs.
	Rootless *account.Account
}

// plan is a Container as the program that prepares it reads it.
type plan struct {
	Container
	Seccomp json.RawMessage
}

// Bundle is a directory that only the agent may enter.
type Bundle string

const (
	planName     = "plan"
	commandName  = "command"
	scriptName   = "run.sh"
	logName      = "log"
	lifelineName = "lifeline"
	processName  = "process.json"
	stateName    = "state"
	// scratchName is where a file system in memory holds the root and the mounts, in the container's namespace alone.
	scratchName = "scratch"
)

// The descriptors that the first process gets. The runtime's own output is kept apart from the command's.
const (
	commandFD = 3 + iota
	programFD
	stdinFD
	stdoutFD
	stderrFD
	// lifelineFD ends when the runtime does, which holds the other end as the next descriptor.
	lifelineFD
)

const (
	preservedFDs = "6"
	programPath  = "/proc/self/fd/4"
	// script gets the program as 4 and the container's stderr as 5, as a launch script does.
	script = "exec -a bobbin " + programPath + " " + prepareCommand + " 3<" + commandName + " 6>&1 7>&5 5</dev/null " +
		"9<>" + lifelineName + " 8<" + lifelineName + " >" + logName + " 2>&1\n"
)

func (b Bundle) path(name string) string { return filepath.Join(string(b), name) }

// Script is what the wrapper runs in place of a launch script.
func (b Bundle) Script() string { return b.path(scriptName) }

// Exists reports whether it has been written.
func (b Bundle) Exists() bool {
	_, err := os.Stat(b.Script())
	return err == nil
}

// Remove has no mount to undo: those end with the container's last process.
func (b Bundle) Remove() error { return errors.WithStack(os.RemoveAll(string(b))) }

// Write replaces whatever is there.
func (b Bundle) Write(c Container) error {
	if os.Geteuid() != 0 {
		c.Command.Rootless = &account.Account{UID: os.Geteuid(), GID: os.Getegid()}
	}
	if err := b.Remove(); err != nil {
		return err
	}
	if err := os.MkdirAll(b.path(scratchName), 0o700); err != nil {
		return errors.WithStack(err)
	}
	return errors.Wrap(errors.Join(
		writeGob(b.path(planName), plan{c, c.Runtime.seccomp}),
		writeGob(b.path(commandName), c.Command),
		syscall.Mkfifo(b.path(lifelineName), 0o600),
		os.WriteFile(b.Script(), []byte(script), 0o600),
	), "write the container's bundle")
}

// writeGob keeps arguments and values that are not UTF-8, as JSON would not.
func writeGob(path string, value any) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o600)
}

func (b Bundle) readPlan() (p plan, err error) {
	file, err := os.Open(b.path(planName))
	if err != nil {
		return p, errors.WithStack(err)
	}
	defer file.Close()
	err = gob.NewDecoder(file).Decode(&p)
	return p, errors.WithStack(err)
}

// Enclose has the wrapper start in the bundle, with the agent's rights, and in namespaces where it may mount.
func (b Bundle) Enclose(wrapper *exec.Cmd) {
	attributes := cmp.Or(wrapper.SysProcAttr, &syscall.SysProcAttr{})
	attributes.Credential, attributes.Cloneflags = nil, syscall.CLONE_NEWNS
	if os.Geteuid() != 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	wrapper.Dir, wrapper.SysProcAttr = string(b), attributes
}

// Complaint is the last error of the runtime, or of the preparations for it. It is empty if there was none.
func (b Bundle) Complaint() (last string) {
	const most = 64 << 10
	log, err := os.Open(b.path(logName))
	if err != nil {
		return ""
	}
	defer log.Close()
	text, _ := io.ReadAll(io.LimitReader(log, most))
	for line := range strings.Lines(strings.ToValidUTF8(string(text), "?")) {
		if !strings.Contains(line, "level=warning") {
			last = cmp.Or(strings.TrimSpace(line), last)
		}
	}
	return last
}
