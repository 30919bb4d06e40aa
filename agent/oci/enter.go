package oci

import (
	"bytes"
	"encoding/gob"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/memfd"
)

// Enter returns a process that runs a command beside the container's own, whose wrapper has the given ID.
// The command's Env is added to the container's. The caller calls release once the process has ended.
func (b Bundle) Enter(wrapper int, command Command, stdio [3]*os.File) (_ *exec.Cmd, release func(), err error) {
	p, err := b.readPlan()
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(b.path(processName)); err != nil {
		return nil, nil, errors.New("the container's image is still being set up")
	}
	whole := p.Command
	whole.Argv, whole.Terminal = slices.Concat(p.EnterArgv, command.Argv), command.Terminal
	whole.Env = MergeEnv(command.Env, p.Command.Env, p.EnterEnv)
	files := &descriptors{}
	extra := files.forInit(whole, stdio)
	if files.err != nil {
		files.close()
		return nil, nil, errors.Wrap(files.err, "enter the image")
	}
	// The runtime must find what it left in the wrapper's namespaces, and the cgroups as frozen.
	enter := []string{"--target", strconv.Itoa(wrapper), "--mount"}
	if whole.Rootless != nil {
		enter = append(enter, "--user", "--preserve-credentials")
	}
	runtime := arguments(p.Runtime.Path, b, "exec", "--process", b.path(processName))
	process := exec.Command("nsenter", slices.Concat(enter, []string{"--"}, runtime)...)
	process.Dir, process.Env, process.ExtraFiles = "/", []string{}, extra
	process.Stderr, process.SysProcAttr = extra[stderrFD-commandFD], &syscall.SysProcAttr{Setsid: true}
	return process, files.close, nil
}

// MergeEnv takes lists of NAME=VALUE, and keeps the last value of each name.
func MergeEnv(lists ...[]string) []string {
	return (&exec.Cmd{Env: append([]string{}, slices.Concat(lists...)...)}).Environ()
}

// descriptors are files that are closed together.
type descriptors struct {
	opened []*os.File
	err    error
}

func (d *descriptors) keep(file *os.File, err error) *os.File {
	d.opened, d.err = append(d.opened, file), errors.CombineErrors(d.err, err)
	return file
}

func (d *descriptors) close() {
	for _, file := range d.opened {
		_ = file.Close() // Nothing that was written is read later.
	}
}

// forInit returns those from commandFD on.
func (d *descriptors) forInit(command Command, stdio [3]*os.File) []*os.File {
	files := []*os.File{d.keep(encodeInMemory(command)), d.keep(os.Open("/proc/self/exe"))}
	for _, file := range stdio {
		if file == nil {
			file = d.keep(os.OpenFile(os.DevNull, os.O_RDWR, 0))
		}
		files = append(files, file)
	}
	lifeline, held, err := os.Pipe()
	return append(files, d.keep(lifeline, err), d.keep(held, nil))
}

func encodeInMemory(command Command) (*os.File, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(command); err != nil {
		return nil, errors.WithStack(err)
	}
	return memfd.Create(commandName, encoded.Bytes())
}
