package protocol

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
)

// AgentExecutable stands for the node's own bobbin binary, as the first element of an argv.
const AgentExecutable = "{{BOBBIN}}"

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// CheckLaunch refuses a launch context that no node could carry out. The SDK,
// the ResourceManager and the node all apply it, so a mistake shows early.
func CheckLaunch(launch *events.LaunchContext) error {
	if size := proto.Size(launch); size > MaxLaunchBytes {
		err := ErrOverLimit.Errorf("the command, environment and file list take %d bytes; the limit is %d",
			size, MaxLaunchBytes)
		return errors.WithHint(err, "Put large inputs in a file.")
	}
	if (len(launch.GetArgv()) == 0) == (len(launch.GetShellCommand()) == 0) {
		return ErrInvalid.Errorf("a launch needs either an argument list or a shell command")
	}
	if slices.ContainsFunc(launch.Argv, hasNUL) || strings.ContainsRune(strings.Join(launch.ShellCommand, ""), 0) {
		return ErrInvalid.Errorf("the command holds a NUL byte")
	}
	if err := checkArguments(launch); err != nil {
		return err
	}
	if err := checkOutputs(launch.Outputs); err != nil {
		return err
	}
	for name, value := range launch.Env {
		if !envName.MatchString(name) {
			// Refusals go into history, and what follows an = is a value.
			if before, _, cut := strings.Cut(name, "="); cut {
				name = before + "=..."
			}
			err := ErrInvalid.Errorf("%.100q cannot name an environment variable", name)
			return errors.WithHint(err, "Use letters, digits and _, with no digit first.")
		}
		if hasNUL(value) {
			return ErrInvalid.Errorf("the value of %s holds a NUL byte", name)
		}
		if size := len(name) + len("=") + len(value); size > MaxArgumentBytes {
			return tooLongForExec(fmt.Sprintf("the variable %.100s", name), size)
		}
	}
	if _, err := ImageOf(launch); err != nil {
		return err
	}
	if err := checkSupervision(launch); err != nil {
		return err
	}
	return checkFiles(launch.Files)
}

func hasNUL(text []byte) bool { return bytes.IndexByte(text, 0) >= 0 }

func checkArguments(launch *events.LaunchContext) error {
	for i, argument := range launch.Argv {
		if len(argument) > MaxArgumentBytes {
			return tooLongForExec(fmt.Sprintf("argument %d", i), len(argument))
		}
	}
	// Bash gets the whole of a shell command as one argument.
	if size := len(strings.Join(launch.ShellCommand, " ")); size > MaxArgumentBytes {
		return tooLongForExec("the shell command", size)
	}
	return nil
}

func tooLongForExec(what string, size int) error {
	err := ErrOverLimit.Errorf("%s has %d bytes; Linux passes a program at most %d", what, size, MaxArgumentBytes)
	return errors.WithHint(err, "Put large inputs in a file.")
}

// CheckFileName refuses a name that no file can have in a container's directory.
func CheckFileName(name string) error {
	const hint = "Give it a shorter name, as with #NAME."
	parts := strings.Split(name, "/")
	switch {
	case strings.ContainsRune(name, 0):
		return ErrInvalid.Errorf("the file name %.100q holds a NUL byte", name)
	case !filepath.IsLocal(name) || filepath.Clean(name) == ".":
		return ErrInvalid.Errorf("the file name %.100q is not inside the container's directory", name)
	case slices.Contains(parts, ".."):
		return ErrInvalid.Errorf("the file name %.100q has .. in it", name)
	case len(name) > MaxFilePathBytes:
		err := ErrInvalid.Errorf("the file name %.40q... has %d bytes; the limit is %d", name, len(name), MaxFilePathBytes)
		return errors.WithHint(err, hint)
	}
	for _, part := range parts {
		if len(part) > MaxFileNameBytes {
			err := ErrInvalid.Errorf("the file name %.40q... has %d bytes; a file system holds at most %d",
				part, len(part), MaxFileNameBytes)
			return errors.WithHint(err, hint)
		}
	}
	return nil
}

func checkFiles(files []*events.LocalResource) error {
	taken := map[string]bool{}
	for _, file := range files {
		if err := CheckFileName(file.Name); err != nil {
			return err
		}
		name := filepath.Clean(file.Name)
		switch {
		case taken[name]:
			return errors.WithHint(ErrInvalid.Errorf("two files are named %.100q", name), "Rename one with #NAME.")
		case !slices.Contains([]string{"", events.TypeFile, events.TypeArchive, events.TypePattern}, file.Type):
			return ErrInvalid.Errorf("file %.100q has the type %.100q, not FILE, ARCHIVE or PATTERN", name, file.Type)
		case !slices.Contains(visibilities, file.Visibility):
			return ErrInvalid.Errorf("file %.100q has the visibility %.100q, not PUBLIC, PRIVATE or APPLICATION",
				name, file.Visibility)
		}
		if err := checkPattern(file); err != nil {
			return err
		}
		taken[name] = true
	}
	for _, file := range files {
		for dir := filepath.Dir(filepath.Clean(file.Name)); dir != "."; dir = filepath.Dir(dir) {
			if taken[dir] {
				return ErrInvalid.Errorf("the name %.100q is beneath that of the resource %.100q", file.Name, dir)
			}
		}
	}
	return nil
}

func checkPattern(file *events.LocalResource) error {
	if file.Type != events.TypePattern {
		return nil
	}
	if size := len(file.Pattern); size > MaxPatternBytes {
		return ErrInvalid.Errorf("the pattern of %.100q has %d bytes; the limit is %d", file.Name, size, MaxPatternBytes)
	}
	if _, err := syntax.Parse(file.Pattern, syntax.Perl); err != nil {
		return ErrInvalid.Errorf("the pattern of %.100q is not in RE2's syntax: %.200s", file.Name, err)
	}
	return nil
}

var visibilities = []string{"", events.VisibilityPublic, events.VisibilityPrivate, events.VisibilityApplication}
