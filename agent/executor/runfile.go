package executor

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/cgroup"
)

const (
	runFormat = 2
	// exitSuffix names the exit file, and stuckSuffix a run file whose cgroup could not be removed.
	exitSuffix, stuckSuffix = ".exit", ".stuck"
	// fifoSuffix names the FIFO to the container's relay.
	fifoSuffix = ".fifo"
	// commandsSuffix names the list of the commands that run beside the container's own.
	commandsSuffix = ".commands"
)

// BootID names this boot of the machine.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), errors.WithStack(err)
}

// runFile is the path of two lines, each a runRecord: one from before the cgroup is made, and one
// with the processes. It needs no sync: after a power cut the boot differs, and nothing is launched again.
type runFile string

type runRecord struct {
	Format int           `json:"format"`
	Boot   string        `json:"boot"`
	Cgroup *cgroup.Group `json:"cgroup,omitempty"`
	// Processes is the wrapper, then any tees. It is empty if the wrapper never ran the script.
	Processes []recordedProcess `json:"processes,omitempty"`
	// Entry is on the second line only, and not in the files of the first release.
	Entry *entry `json:"entry,omitempty"`
}

type recordedProcess struct {
	PID     int    `json:"pid"`
	Started uint64 `json:"started"`
}

func (p recordedProcess) id() processID { return processID{p.PID, p.Started} }

func (f runFile) append(run runRecord) error {
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		err = errors.CombineErrors(json.NewEncoder(file).Encode(run), file.Close())
	}
	return errors.Wrap(err, "record the container's launch")
}

// read returns the last whole line.
func (f runFile) read() (run runRecord, err error) {
	text, err := os.ReadFile(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return run, errors.WithStack(err)
	}
	lines := bytes.Split(text, []byte("\n"))
	if len(lines) < 2 {
		return run, nil
	}
	if err := json.Unmarshal(lines[len(lines)-2], &run); err != nil || run.Format != runFormat {
		return runRecord{}, errors.Newf("%s is not a run file of format %d", f, runFormat)
	}
	for _, process := range run.Processes {
		if process.PID < 2 {
			return runRecord{}, errors.Newf("%s does not name a process", f)
		}
	}
	return run, nil
}

func (f runFile) removeCgroup() error {
	if run, _ := f.read(); run.Cgroup != nil { // A file that cannot be read names none.
		return run.Cgroup.Remove()
	}
	return nil
}

// release removes the cgroup and the files. The wrapper of a launch that was cut short keeps the old ones.
func (f runFile) release() error {
	for _, suffix := range []string{exitSuffix, fifoSuffix, commandsSuffix, bundleSuffix} {
		if err := os.RemoveAll(string(f) + suffix); err != nil {
			return errors.WithStack(err)
		}
	}
	if err := f.removeCgroup(); err != nil {
		return errors.CombineErrors(err, os.Rename(string(f), strings.TrimSuffix(string(f), stuckSuffix)+stuckSuffix))
	}
	return errors.WithStack(os.RemoveAll(string(f)))
}

// RemoveCgroups kills the containers that a dead agent has left in cgroups, and removes those.
func RemoveCgroups(stateDir string) error { return eachRunFile(stateDir, "", runFile.removeCgroup) }

func eachRunFile(stateDir, suffix string, act func(runFile) error) error {
	entries, err := os.ReadDir(stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		// An exit file is the container's word, and must never be taken for a run file.
		name := entry.Name()
		if entry.Type().IsRegular() && strings.HasSuffix(name, suffix) && !strings.HasSuffix(name, exitSuffix) {
			err = errors.CombineErrors(err, act(runFile(filepath.Join(stateDir, name))))
		}
	}
	return errors.WithStack(err)
}
