package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

const (
	autoRuntime  = "auto"
	probeTimeout = time.Minute
)

// Runtime is crun or runc, with what the operator lets its containers have.
type Runtime struct {
	Path string

	seccomp            json.RawMessage
	defaultMounts      []Mount
	readable, writable []string
}

// Find returns the runtimes that the node may use, the best first. It fails if one that is named is missing.
func Find(values *settings.Values) (found []*Runtime, err error) {
	choice, allowed := settings.ImageRuntime.Get(values), settings.AllowedRuntimes.Get(values)
	runsImages := slices.Contains(allowed, "docker") || slices.Contains(allowed, "runc")
	if !runsImages || strings.EqualFold(choice, "off") || !slices.Contains(settings.ImageNetworks.Get(values), "host") {
		return nil, nil
	}
	common, err := readPolicy(values)
	if err != nil {
		return nil, err
	}
	programs := []string{"crun", "runc"}
	if IsNamed(values) {
		programs = []string{choice}
	}
	for _, program := range programs {
		runtime := common
		runtime.Path, err = exec.LookPath(program)
		if err == nil {
			runtime.Path, err = filepath.Abs(runtime.Path)
		}
		if err == nil {
			found = append(found, &runtime)
		} else if IsNamed(values) {
			return nil, errors.Wrap(err, settings.ImageRuntime.Name)
		}
	}
	return found, nil
}

// IsNamed reports whether the operator has chosen the runtime, and so counts on it.
func IsNamed(values *settings.Values) bool {
	choice := settings.ImageRuntime.Get(values)
	return choice != "" && !strings.EqualFold(choice, autoRuntime)
}

func readPolicy(values *settings.Values) (r Runtime, err error) {
	r.writable = settings.ImageWritableMounts.Get(values)
	r.readable = slices.Concat(settings.ImageReadOnlyMounts.Get(values), r.writable)
	for _, mount := range settings.DefaultReadOnlyMounts.Get(values) {
		mount.ReadOnly = true
		r.defaultMounts = append(r.defaultMounts, Mount{Mount: mount, Within: []string{mount.Source}})
	}
	for _, mount := range settings.DefaultWritableMounts.Get(values) {
		r.defaultMounts = append(r.defaultMounts, Mount{Mount: mount, Within: []string{mount.Source}})
	}
	profile := settings.ImageSeccomp.Get(values)
	if profile == "" {
		return r, nil
	}
	text, err := os.ReadFile(values.Path(profile))
	if err == nil {
		// Docker's profiles have conditions in other fields. Without those, a rule would allow too much.
		r.seccomp = bytes.TrimPrefix(text, []byte("\uFEFF"))
		decoder := json.NewDecoder(bytes.NewReader(r.seccomp))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&specs.LinuxSeccomp{})
	}
	return r, errors.Wrap(err, settings.ImageSeccomp.Name)
}

// Name is that of its program.
func (r *Runtime) Name() string { return filepath.Base(r.Path) }

// Mounts returns the operator's own, and those that a launch asks for, each bound to what is allowed.
func (r *Runtime) Mounts(wanted []events.Mount) []Mount {
	mounts := slices.Clone(r.defaultMounts)
	for _, mount := range wanted {
		asked := Mount{Mount: mount, Within: r.writable, Setting: settings.ImageWritableMounts.Name}
		if mount.ReadOnly {
			asked.Within, asked.Setting = r.readable, settings.ImageReadOnlyMounts.Name
		}
		mounts = append(mounts, asked)
	}
	return mounts
}

// Probe runs an empty container, since a kernel or a sandbox around the agent may forbid any step of that.
func (r *Runtime) Probe(bundle Bundle, program *os.File) (err error) {
	if err := bundle.Write(Container{Runtime: r, TempMiB: 1, Command: Command{Dir: "/"}}); err != nil {
		return err
	}
	defer func() { err = errors.CombineErrors(err, bundle.Remove()) }()
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	wrapper := exec.CommandContext(ctx, "bash", "--norc", "-c", `exec 5>&2; . "$0"`, bundle.Script())
	wrapper.Env, wrapper.ExtraFiles = []string{}, []*os.File{nil, program}
	bundle.Enclose(wrapper)
	if err := wrapper.Run(); err != nil {
		return errors.Wrapf(err, "%s cannot run a container: %s", r.Name(), bundle.Complaint())
	}
	return nil
}

// arguments are the runtime's for one of its commands, which gets the descriptors up to lifelineFD.
func arguments(path string, bundle Bundle, command string, rest ...string) []string {
	// With this, runc goes on when it cannot make a cgroup.
	cgroups := "--rootless=true"
	if strings.Contains(filepath.Base(path), "crun") {
		cgroups = "--cgroup-manager=disabled"
	}
	all := []string{path, "--root", bundle.path(stateName), cgroups, command, "--preserve-fds", preservedFDs}
	return slices.Concat(all, rest, []string{"container"})
}
