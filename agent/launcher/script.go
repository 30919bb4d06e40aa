package launcher

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/bobbin-rm/bobbin/agent/executor"
)

// keptByBash are the variables that a script cannot set. Only env(1) can pass them on.
var keptByBash = []string{
	"BASHOPTS", "BASH_ARGC", "BASH_ARGV", "BASH_LINENO", "BASH_SOURCE", "BASH_VERSINFO",
	"EUID", "PPID", "SHELLOPTS", "SHLVL", "UID", "_",
}

// exports is a container's environment in the form that a script needs.
type exports struct {
	// lines set all the variables but those of viaEnv.
	lines  string
	viaEnv []string
}

func (l *Launcher) exports(c Container) exports {
	var body strings.Builder
	var viaEnv []string
	literal, expanded := l.environment(c)
	body.WriteString("#!/bin/bash\nunset -v OLDPWD SHLVL\nexport JVM_PID=$BASHPID\n")
	for _, name := range slices.Sorted(maps.Keys(literal)) {
		if slices.Contains(keptByBash, name) {
			viaEnv = append(viaEnv, name+"="+literal[name])
			continue
		}
		// Unset, a variable such as RANDOM or OPTIND loses its meaning to bash.
		fmt.Fprintf(&body, "unset -v %s; export %[1]s=%s\n", name, shellescape.Quote(literal[name]))
	}
	// YARN puts values and commands in double quotes unescaped, and applications
	// rely on it. With eval, a stray quote breaks one line and not the script.
	for _, name := range byReference(expanded) {
		assignment := shellescape.Quote(`export ` + name + `="` + expanded[name] + `"`)
		fmt.Fprintf(&body, "eval %s || { echo 'bash cannot set %s: check its quotes' %s >&2; exit 1; }\n",
			assignment, name, executor.RestoreStderr)
	}
	return exports{body.String(), viaEnv}
}

// enterScript is the executor's Spec.Enter.
func (e exports) enterScript() string {
	const check = `[[ $1 == */* ]] || type -P -- "$1" >/dev/null || ` +
		`{ echo "$1: command not found in the container" >&5; exit 127; }`
	prefix := shellescape.QuoteCommand(e.through(nil))
	return fmt.Sprintf("%s%s\nexec %s \"$@\" %s\n", e.lines, check, prefix, executor.RestoreStderr)
}

// through returns what follows bash's exec, up to the command.
func (e exports) through(options []string) []string {
	if len(e.viaEnv) > 0 {
		return append([]string{"/usr/bin/env"}, e.viaEnv...)
	}
	return append(options, "--")
}

func (l *Launcher) script(c Container, variables exports) string {
	var body strings.Builder
	body.WriteString(variables.lines)
	if c.isShell() {
		command := shellescape.Quote(`set -- "` + c.expand(strings.Join(c.Start.Launch.ShellCommand, " ")) + `"`)
		fmt.Fprintf(&body, "exec %s\neval %s && exec /bin/bash -c \"$@\"\n", executor.RestoreStderr, command)
	} else {
		command := shellescape.QuoteCommand(l.execArguments(c, variables))
		fmt.Fprintf(&body, "exec %s %s\n", command, executor.RestoreStderr)
	}
	return body.String()
}

// execArguments returns what follows bash's exec for an argument list.
func (l *Launcher) execArguments(c Container, variables exports) []string {
	var options, argv []string
	for _, argument := range c.Start.Launch.Argv {
		argv = append(argv, string(argument))
	}
	if runsAgent(c.Start.Launch) {
		options = []string{"-a", l.config.Executable}
		argv[0] = executor.ProgramPath
	}
	return append(variables.through(options), argv...)
}
