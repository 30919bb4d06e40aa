package executor

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/internal/memfd"
)

// ErrContainerEnded is why a command was killed, or not started.
var ErrContainerEnded = errors.New("the container has ended, or its node's agent is stopping")

// Command is one to run beside a container's own.
type Command struct {
	Argv []string
	// Env has more variables, as NAME=VALUE. The container's own replace them.
	Env []string
	// Nil stands for /dev/null. A pipe or terminal is handed over to the container's owner.
	Stdin, Stdout, Stderr *os.File
	// Terminal makes Stdin the controlling terminal.
	Terminal bool
}

// entry is the way into a container. It is kept in the run file, which the container cannot change.
type entry struct {
	User   string `json:"user"`
	Dir    string `json:"dir"`
	Script []byte `json:"script"`
}

// enter reads the script from a descriptor, since any user can see a process's arguments.
const enter = `export -n SHELL; exec 5>&2 2>/dev/null; IFS= read -r -d '' _bobbin_script <&3; exec 3<&-; ` +
	`eval "$_bobbin_script"`

// commands are those that run in one container.
type commands struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

func newCommands() *commands {
	c := &commands{}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// begin counts one more as running, unless it is too late.
func (c *commands) begin() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.running.Add(1)
	return true
}

// end returns once all are killed.
func (c *commands) end() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
}

func (s *session) Run(ctx context.Context, command Command) (int32, error) {
	process, release, err := s.prepare(command)
	if err != nil {
		return 0, err
	}
	defer release()
	if !s.commands.begin() {
		return 0, ErrContainerEnded
	}
	defer s.commands.running.Done()
	if err := s.startInGroup(process); err != nil {
		return 0, errors.Wrapf(err, "start the command in %s", process.Dir)
	}
	leader, err := identify(process.Process.Pid)
	if err != nil {
		_ = process.Process.Kill() // It fails only if the command is gone already.
		_ = process.Wait()
		return 0, err
	}
	s.noteGuest(leader, true)
	defer s.noteGuest(leader, false)
	defer killSession(leader)
	return s.await(ctx, process)
}

func (s *session) await(ctx context.Context, process *exec.Cmd) (int32, error) {
	exited := make(chan struct{})
	go func() {
		_ = process.Wait() // The state tells how it ended.
		close(exited)
	}()
	select {
	case <-exited:
		return exitCodeOf(process.ProcessState), nil
	case <-ctx.Done():
		return 0, errors.WithStack(ctx.Err())
	case <-s.commands.ctx.Done():
		return 0, ErrContainerEnded
	}
}

// prepare returns a process that takes on the owner's account before it enters the directory.
func (s *session) prepare(command Command) (_ *exec.Cmd, release func(), err error) {
	run, err := s.run.read()
	switch {
	case err != nil:
		return nil, nil, err
	case len(run.Processes) == 0:
		return nil, nil, ErrContainerEnded
	case run.Entry == nil:
		return nil, nil, errors.New("an earlier release started the container, and did not keep its environment")
	}
	owner, err := s.executor.Account(run.Entry.User)
	if err != nil {
		return nil, nil, err
	}
	if err := command.handOver(owner); err != nil {
		return nil, nil, err
	}
	if s.run.bundle().Exists() {
		return s.enterImage(command)
	}
	process := &exec.Cmd{
		Path: s.executor.bash, Args: append([]string{"bash", "--norc", "-c", enter, "bash"}, command.Argv...),
		Dir: run.Entry.Dir, Env: append([]string{"SHELL=" + s.executor.bash}, command.Env...),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: command.Terminal, Credential: owner.Credential()},
	}
	command.connect(process)
	if err := s.executor.adjustPriority(process); err != nil {
		return nil, nil, err
	}
	script, err := memfd.Create("script", run.Entry.Script)
	process.ExtraFiles = []*os.File{script}
	return process, func() { script.Close() }, err
}

// connect leaves out the files that are nil, which as interfaces would not be.
func (c Command) connect(process *exec.Cmd) {
	if c.Stdin != nil {
		process.Stdin = c.Stdin
	}
	if c.Stdout != nil {
		process.Stdout = c.Stdout
	}
	if c.Stderr != nil {
		process.Stderr = c.Stderr
	}
}

// handOver lets the command open /dev/stdout and the like.
func (c Command) handOver(owner *account.Account) error {
	for _, file := range []*os.File{c.Stdin, c.Stdout, c.Stderr} {
		if file == nil || owner == nil {
			continue
		}
		info, err := file.Stat()
		if err == nil && (info.Mode()&fs.ModeNamedPipe != 0 || c.Terminal && file == c.Stdin) {
			err = file.Chown(owner.UID, -1)
		}
		if err != nil {
			return errors.Wrap(err, "hand over the command's pipes")
		}
	}
	return nil
}

// killSession kills a command's session, and all that descends from it.
func killSession(leader processID) {
	tree := &processTree{leader: leader}
	if !tree.surelyEmpty() {
		_, _ = tree.drain(context.Background(), killTimeout, tree.kill) // What is stuck ends with the container.
	}
}

// noteGuest has a command measured with the container, and lets the next agent kill it if this one dies.
func (s *session) noteGuest(leader processID, running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guests = slices.DeleteFunc(s.guests, func(guest processID) bool { return guest == leader })
	if running {
		s.guests = append(s.guests, leader)
	}
	var recorded []recordedProcess
	for _, guest := range s.guests {
		recorded = append(recorded, recordedProcess{guest.pid, guest.started})
	}
	// A full disk is a reason to look inside a container, so it must not stop the command.
	text, _ := json.Marshal(recorded)
	_ = os.WriteFile(string(s.run)+commandsSuffix, text, 0o600)
}

// killCommands kills those that an earlier agent left, whose output nobody can read any more.
func (f runFile) killCommands() {
	var recorded []recordedProcess
	text, _ := os.ReadFile(string(f) + commandsSuffix)
	_ = json.Unmarshal(text, &recorded) // A file that is missing or cut short names none.
	for _, process := range recorded {
		if now, err := identify(process.PID); err == nil && now == process.id() {
			go killSession(now)
		}
	}
}
