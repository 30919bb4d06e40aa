package protocol_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

func TestAnErrorKeepsItsCodeAndHintOnTheWire(t *testing.T) {
	sent := errors.WithHint(errors.Wrap(protocol.ErrOverLimit.Errorf("100%% too much"), "submit"), "Ask for less.")
	received := protocol.FailureOf(sent).Err()
	require.ErrorIs(t, received, protocol.ErrOverLimit)
	require.False(t, errors.Is(received, protocol.ErrInvalid))
	require.EqualError(t, received, "submit: 100% too much")
	require.Equal(t, "Ask for less.", errors.FlattenHints(received))
	require.ErrorIs(t, protocol.FailureOf(errors.New("disk")).Err(), protocol.ErrInternal)
	require.NoError(t, protocol.FailureOf(nil).Err())
}

func TestACLs(t *testing.T) {
	ann := protocol.Principal{Name: "ann", Groups: []string{"ops"}}
	for acl, want := range map[string]bool{
		"*": true, " * ": true, "bob,ann": true, "bob dev, ops": true, " ops": true,
		"": false, " ": false, "ops": false, " ann": false, "anna": false,
	} {
		require.Equal(t, want, ann.InACL(acl), "%q", acl)
	}
}

func TestFileNamesStayInsideTheContainer(t *testing.T) {
	for _, names := range [][]string{{"../x"}, {"/etc/x"}, {"."}, {""}, {"a/../.."}, {"x", "./x"}} {
		launch := &events.LaunchContext{ShellCommand: []string{"true"}}
		for _, name := range names {
			launch.Files = append(launch.Files, &events.LocalResource{Name: name})
		}
		require.ErrorIs(t, protocol.CheckLaunch(launch), protocol.ErrInvalid, names)
	}
}

func TestWhatNoNodeCouldCreateOrExecIsRefused(t *testing.T) {
	named := func(names ...string) *events.LaunchContext {
		launch := &events.LaunchContext{ShellCommand: []string{"true"}}
		for _, name := range names {
			launch.Files = append(launch.Files, &events.LocalResource{Name: name})
		}
		return launch
	}
	part := strings.Repeat("n", 255)
	require.NoError(t, protocol.CheckLaunch(named(part, "d/"+part)))
	for _, names := range [][]string{{part + "n"}, {"d/" + part + "n/x"}, {strings.Repeat("d/", 512) + "x"}, {"a\x00"}, {"a/../b"}, {"a/b", "a"}} {
		require.ErrorIs(t, protocol.CheckLaunch(named(names...)), protocol.ErrInvalid, names)
	}
	for size, fits := range map[int]bool{128<<10 - 1: true, 128 << 10: false} {
		text := strings.Repeat("x", size)
		require.Equal(t, fits, exec.Command("true", text).Run() == nil, "the limit is the kernel's")
		for _, launch := range []*events.LaunchContext{
			{Argv: [][]byte{[]byte("true"), []byte(text)}},
			{ShellCommand: []string{":", text[2:]}},
			{ShellCommand: []string{"true"}, Env: map[string][]byte{"A": []byte(text[2:])}},
		} {
			require.Equal(t, fits, protocol.CheckLaunch(launch) == nil)
		}
	}
}

func TestTheClientFileAsWindowsSavesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "client.json")
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF{\r\n\"replicas\": [{\"id\": \"rm1\"}],\r\n\"ca\": \"pem\", \"token\": \"admin\"}\r\n"), 0o600))
	t.Setenv(protocol.EnvConfig, path)
	t.Setenv(protocol.EnvToken, "mine\r\n")
	config, err := protocol.ConfigFromEnv()
	require.NoError(t, err)
	require.Equal(t, protocol.Config{Replicas: []protocol.Endpoint{{ID: "rm1"}}, CAPEM: "pem", Token: "mine"}, config)

	require.NoError(t, os.WriteFile(path, []byte("{\n\n'replicas'"), 0o600))
	_, err = protocol.ConfigFromEnv()
	require.ErrorContains(t, err, "client.json:3")
}

func TestAPatternThatNoNodeCouldUseIsRefused(t *testing.T) {
	check := func(pattern string) error {
		file := &events.LocalResource{Name: "job.jar", Type: events.TypePattern, Pattern: pattern}
		return protocol.CheckLaunch(&events.LaunchContext{ShellCommand: []string{"true"}, Files: []*events.LocalResource{file}})
	}
	longest := strings.Repeat("a", protocol.MaxPatternBytes)
	for _, pattern := range []string{"", "(?:classes/|lib/).*", longest} {
		require.NoError(t, check(pattern))
	}
	for _, pattern := range []string{"a)(b", longest + "a"} {
		require.ErrorIs(t, check(pattern), protocol.ErrInvalid)
	}
}

func TestALaunchThatAsksForARuntimeAndNoImageDoesNotRunOnTheHost(t *testing.T) {
	for runtime, runs := range map[string]bool{"": true, "default": true, "docker": false, "runc": false} {
		env := map[string][]byte{"YARN_CONTAINER_RUNTIME_TYPE": []byte(runtime)}
		err := protocol.CheckLaunch(&events.LaunchContext{ShellCommand: []string{"true"}, Env: env})
		require.Equal(t, runs, err == nil, runtime)
	}
}
