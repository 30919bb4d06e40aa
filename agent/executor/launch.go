package executor

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/agent/cgroup"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// ProgramPath is how a script names Spec.Program.
const ProgramPath = "/proc/self/fd/4"

// RestoreStderr redirects one command of a script to the container's stderr.
// All else that bash says is dropped, because it quotes the environment.
const RestoreStderr = "2>&5 5>&-"

// wrapper is an argument to bash, because the container's owner could change a file.
// It waits for the agent to close stdin, and goes on only if the run file (6) is
// whole. It outlives a signal to the whole session, to note the exit code (3).
// It is given SHELL only because bash would otherwise look its user up.
const wrapper = `export -n SHELL; exec 5>&2 2>/dev/null; ` +
	`read -r _; { read -r _ && read -r _; } <&6 || exit 125; exec 6<&- </dev/null; ` +
	`trap : HUP INT QUIT USR1 USR2 ALRM TERM; (. "$0") 3>&-; code=$?; echo $code >&3; exit $code`

func (e *executor) Start(spec Spec) (Process, error) {
	if err := e.Admit(spec.User); err != nil {
		return nil, err
	}
	owner, err := e.Account(spec.User)
	if err != nil {
		return nil, err
	}
	run := runRecord{Format: runFormat, Boot: e.boot}
	if e.cgroups != nil {
		run.Cgroup = e.cgroups.Group(e.instance + "-" + spec.Container)
	}
	s := e.newSession(spec.Container, run.Cgroup)
	if err := s.run.release(); err != nil {
		return nil, err
	}
	err = s.run.append(run)
	if err == nil && run.Cgroup != nil {
		err = errors.Wrap(run.Cgroup.Create(e.limits(spec.Resource)), "make the container's cgroup")
	}
	if err == nil {
		err = e.spawn(s, spec, owner, run)
	}
	if err != nil {
		s.Detach()
		return nil, errors.CombineErrors(err, s.run.release())
	}
	return s, nil
}

func (e *executor) limits(granted *events.Resource) cgroup.Limits {
	values := e.config.Settings
	limits := cgroup.Limits{
		VCores: granted.GetVcores(), StrictCPU: settings.StrictCPU.Get(values), Pids: settings.MaxPids.Get(values),
	}
	if settings.MemoryCheck.Get(values) {
		limits.MemoryBytes = granted.GetMemoryMib() << 20
	}
	return limits
}

func (e *executor) spawn(s *session, spec Spec, owner *account.Account, run runRecord) error {
	exitFile, err := s.run.createExitFile()
	if err != nil {
		return err
	}
	defer exitFile.Close()
	var pipes []*os.File
	s.output, pipes, err = e.relays.Start(s.run.relayPaths(), [...]*os.File{spec.Stdout, spec.Stderr})
	if err != nil {
		return err
	}
	defer pipes[0].Close()
	defer pipes[1].Close()
	if owner != nil { // Or it could not open /dev/stdout.
		err = errors.CombineErrors(pipes[0].Chown(owner.UID, owner.GID), pipes[1].Chown(owner.UID, owner.GID))
	}
	if err != nil {
		return errors.Wrap(err, "hand over the container's pipes")
	}
	runFile, err := os.Open(string(s.run))
	if err != nil {
		return errors.WithStack(err)
	}
	defer runFile.Close()
	command := &exec.Cmd{
		Path: e.bash, Args: []string{"bash", "--norc", "-c", wrapper, spec.Script},
		Dir: spec.Dir, Env: []string{"SHELL=" + e.bash},
		Stdout: pipes[0], Stderr: pipes[1], ExtraFiles: []*os.File{exitFile, spec.Program, nil, runFile},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Credential: owner.Credential()},
	}
	if spec.Image != nil {
		if err := s.enclose(command, *spec.Image); err != nil {
			return err
		}
	}
	if err := e.adjustPriority(command); err != nil {
		return err
	}
	run.Entry = &entry{User: spec.User, Dir: spec.Dir, Script: []byte(spec.Enter)}
	return s.start(run, command)
}

// adjustPriority goes through nice, which keeps the process ID and needs no right over the container's user.
func (e *executor) adjustPriority(command *exec.Cmd) error {
	adjustment := settings.PriorityAdjustment.Get(e.config.Settings)
	if adjustment == 0 {
		return nil
	}
	nice, err := exec.LookPath("nice")
	if err != nil {
		return errors.Wrap(err, settings.PriorityAdjustment.Name)
	}
	command.Args = append([]string{"nice", "-n", strconv.FormatInt(adjustment, 10), command.Path}, command.Args[1:]...)
	command.Path = nice
	return nil
}

// start keeps the wrapper waiting on its stdin until it is recorded.
func (s *session) start(run runRecord, command *exec.Cmd) error {
	stdin, writer, err := os.Pipe()
	if err != nil {
		return errors.WithStack(err)
	}
	defer stdin.Close()
	defer writer.Close()
	command.Stdin = stdin
	if err := s.startInGroup(command); err != nil {
		return errors.Wrap(err, "spawn the launch script")
	}
	s.leader, err = identify(command.Process.Pid)
	if err == nil {
		run.Processes = []recordedProcess{{s.leader.pid, s.leader.started}}
		err = s.run.append(run)
	}
	if err != nil {
		_ = command.Process.Kill() // It fails only if the wrapper is gone already.
		_ = command.Wait()
		return err
	}
	go s.reap(command)
	return nil
}

func (s *session) startInGroup(command *exec.Cmd) error {
	if s.group == nil {
		return errors.WithStack(command.Start())
	}
	return s.group.Start(command)
}

func (e *executor) Reacquire(id events.ContainerID) (Process, error) {
	run, err := e.runFile(id).read()
	if err != nil || len(run.Processes) == 0 {
		return nil, err
	}
	s := e.newSession(id, nil)
	s.leader = run.Processes[0].id()
	if run.Boot != e.boot {
		s.abandon()
		return s, nil
	}
	if run.Cgroup != nil && run.Cgroup.Exists() {
		s.group = run.Cgroup
	}
	for _, process := range run.Processes[1:] {
		s.tees = append(s.tees, process.id())
	}
	if len(s.tees) == 0 {
		s.output = e.relays.Adopt(s.run.relayPaths())
	}
	s.run.killCommands()
	return s, s.adopt(id)
}

func (e *executor) Release(id events.ContainerID) error { return e.runFile(id).release() }

func (e *executor) runFile(id events.ContainerID) runFile {
	return runFile(filepath.Join(e.config.StateDir, id))
}

func (e *executor) newSession(id events.ContainerID, group *cgroup.Group) *session {
	return &session{
		processTree: &processTree{group: group}, run: e.runFile(id), limits: e.limits,
		grace: settings.KillDelay.Get(e.config.Settings), done: make(chan struct{}),
		executor: e, commands: newCommands(),
	}
}
