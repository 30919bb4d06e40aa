package launcher

import (
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-rm/bobbin/agent/oci"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// defaultPath is Docker's, for an image that sets none.
const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// inBash begins a command that runs one of the launcher's scripts with the image's bash.
func inBash(script string) []string {
	return []string{"/bin/bash", "--norc", "-c", "exec 5>&2 2>/dev/null; " + script}
}

// inImage describes a container whose workspace has an image. Only a shell command needs a shell there.
func (l *Launcher) inImage(c Container, variables exports) (*oci.Container, error) {
	launch := c.Start.Launch
	wanted, err := protocol.ImageOf(launch)
	if err != nil {
		return nil, err
	}
	asked := min(time.Duration(launch.GetGraceMs())*time.Millisecond, settings.MaxGrace.Get(l.config.Settings))
	grace := max(settings.KillDelay.Get(l.config.Settings), asked)
	image := &oci.Container{
		Runtime: l.config.Runtime, Layers: c.Workspace.Image.Layers,
		Mounts: append(l.ownMounts(c), l.config.Runtime.Mounts(wanted.Mounts)...),
		Owner:  c.owner, User: c.Claims.User, Home: l.home(c), TempMiB: max(c.Claims.Resource.GetMemoryMib(), 1),
		Command: oci.Command{Dir: c.Workspace.Dir, Env: c.imageEnv(), Grace: grace},
	}
	if c.isShell() {
		image.Command.Argv = append(inBash(`. "$0"`), c.path(scriptName))
		image.EnterArgv = append(inBash(`eval "unset -v _bobbin_script; $_bobbin_script"`), "bash")
		image.EnterEnv = []string{"_bobbin_script=" + variables.enterScript()}
		return image, nil
	}
	for _, argument := range launch.Argv {
		image.Command.Argv = append(image.Command.Argv, string(argument))
	}
	if runsAgent(launch) {
		image.Command.Argv[0] = "/proc/self/exe"
	}
	image.Command.Env = l.withoutShell(c, image.Command.Env)
	return image, nil
}

// imageEnv is what a container has before the node's variables and its own.
func (c Container) imageEnv() []string {
	if c.Workspace.Image == nil {
		return nil
	}
	return oci.MergeEnv([]string{defaultPath}, c.Workspace.Image.Env)
}

func byName(env []string) map[string]string {
	variables := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	return variables
}

// withoutShell adds the container's variables as a launch script would.
func (l *Launcher) withoutShell(c Container, base []string) (env []string) {
	literal, expanded := l.environment(c)
	variables := byName(base)
	maps.Copy(variables, literal)
	for _, name := range byReference(expanded) {
		variables[name] = os.Expand(expanded[name], func(other string) string { return variables[other] })
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

// ownMounts shows the container its directories and files at the paths that they have on the host.
func (l *Launcher) ownMounts(c Container) (mounts []oci.Mount) {
	w := c.Workspace
	add := func(path string, readOnly bool, within string) {
		mount := events.Mount{Source: path, Destination: path, ReadOnly: readOnly}
		mounts = append(mounts, oci.Mount{Mount: mount, Within: []string{within}})
	}
	add(c.LogDir, false, c.LogDir)
	if conf := l.config.HadoopConf(c.owner); exists(conf) == nil {
		add(conf, true, conf)
	}
	for _, path := range slices.Concat(w.AppDirs, []string{w.Dir}, w.Copies) {
		if slices.ContainsFunc(mounts, func(m oci.Mount) bool { return oci.IsWithin(path, m.Source) }) {
			continue
		}
		// The owner can replace anything beneath their directory with a link, but not that directory itself.
		if i := slices.IndexFunc(w.UserDirs, func(dir string) bool { return oci.IsWithin(path, dir) }); i >= 0 {
			add(path, false, w.UserDirs[i])
		} else {
			add(path, true, path)
		}
	}
	return mounts
}
