package oci

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/prometheus/procfs"
)

// specVersion is the oldest that has every field in use here.
const specVersion = "1.0.2"

// libraryDir has what the agent's program needs in the image, if it was linked dynamically.
const libraryDir = "/dev/.bobbin"

// config has no cgroup and no limits: the container keeps those that the executor gave it.
func (p *plan) config(root string, staged []specs.Mount) (*specs.Spec, error) {
	process := p.process()
	libraries, err := addLibraries(process)
	var seccomp *specs.LinuxSeccomp
	if err == nil && p.Seccomp != nil {
		err = json.Unmarshal(p.Seccomp, &seccomp)
	}
	return &specs.Spec{
		Version: specVersion,
		Root:    &specs.Root{Path: root, Readonly: true},
		Process: process,
		Mounts:  slices.Concat(p.systemMounts(), libraries, staged),
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.MountNamespace},
			},
			Seccomp:       seccomp,
			MaskedPaths:   []string{"/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/scsi", "/sys/firmware"},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	}, err
}

func (p *plan) process() *specs.Process {
	process := &specs.Process{
		Args: []string{programPath, initCommand}, Env: []string{"GOMAXPROCS=1", "HOME=/"}, Cwd: "/",
		NoNewPrivileges: true, Capabilities: &specs.LinuxCapabilities{},
	}
	if owner := p.Owner.Credential(); owner != nil {
		process.User = specs.User{UID: owner.Uid, GID: owner.Gid, AdditionalGids: owner.Groups}
	}
	if p.Command.Rootless != nil {
		// The first process needs this, within the agent's user namespace, to give the command the owner's IDs.
		mapRoot := []string{"CAP_SETFCAP"}
		process.Capabilities = &specs.LinuxCapabilities{Bounding: mapRoot, Effective: mapRoot, Permitted: mapRoot}
	}
	return process
}

func (p *plan) systemMounts() []specs.Mount {
	mount := func(kind, destination string, options ...string) specs.Mount {
		return specs.Mount{Type: kind, Source: kind, Destination: destination, Options: append(options, "nosuid")}
	}
	size := fmt.Sprintf("size=%dm", p.TempMiB)
	return []specs.Mount{
		mount("proc", "/proc", "nodev", "noexec"),
		mount("tmpfs", "/dev", "mode=755", "size=1m"),
		mount("devpts", "/dev/pts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"),
		mount("mqueue", "/dev/mqueue", "nodev", "noexec"),
		mount("tmpfs", "/dev/shm", "nodev", "mode=1777", size),
		mount("tmpfs", "/tmp", "nodev", "mode=1777", size),
		bind("/sys", "/sys", false), // It is read-only already, with all that is beneath it.
	}
}

// addLibraries lets a program that was built with cgo start in any image, through the host's loader.
func addLibraries(process *specs.Process) (mounts []specs.Mount, err error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	maps, err := self.ProcMaps()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	var preloaded []string
	for _, mapped := range maps {
		name := filepath.Base(mapped.Pathname)
		if !mapped.Perms.Execute || !strings.Contains(name, ".so") {
			continue
		}
		inside := filepath.Join(libraryDir, name)
		mounts = append(mounts, bind(mapped.Pathname, inside, true))
		if strings.HasPrefix(name, "ld") {
			process.Args = slices.Insert(process.Args, 0, inside)
		} else {
			preloaded = append(preloaded, inside)
		}
	}
	if len(preloaded) > 0 {
		process.Env = append(process.Env, "LD_PRELOAD="+strings.Join(preloaded, ":"))
	}
	return mounts, nil
}
