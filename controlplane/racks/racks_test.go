package racks

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/settings"
)

const byTable = "net.topology.node.switch.mapping.impl=org.apache.hadoop.net.TableMapping"

// withFile returns settings in which a key names a file with the text.
func withFile(t *testing.T, key settings.Key[string], text string, sets ...string) *settings.Values {
	path := filepath.Join(t.TempDir(), "topology")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o755))
	v, err := settings.Load("", append(sets, key.Name+"="+path)...)
	require.NoError(t, err)
	return v
}

func TestAScriptGetsAddressesAFewAtATime(t *testing.T) {
	v := withFile(t, settings.RackScript, `for a; do printf '%s-of-%s\r\n' $a $#; done`, "net.topology.script.number.args=2")
	racks, err := mappingOf(v)(t.Context(), []string{"localhost", "10.0.0.2", "10.0.0.3"})
	require.NoError(t, err)
	require.Equal(t, []string{"/127.0.0.1-of-2", "/10.0.0.2-of-2", "/10.0.0.3-of-1"}, racks)
	require.Empty(t, Warnings(v))
}

func TestAScriptThatGivesNoRackIsNamed(t *testing.T) {
	for _, script := range []string{"exit 1", "true", "echo /a /b", `printf '/\377'`, "printf %0300d 1"} {
		v := withFile(t, settings.RackScript, script)
		_, err := mappingOf(v)(t.Context(), []string{"10.0.0.1"})
		require.ErrorContains(t, err, scriptPath(v), script)
	}
}

func TestATableAsPeopleSaveIt(t *testing.T) {
	text := "\uFEFF10.0.0.1\t/dc/A\r\n\r\n# hosts\r\n LocalHost b # spare\r2001:DB8:0::1 /c\r\n10.0.0.9\r\n"
	v := withFile(t, settings.RackTable, text, byTable)
	racks, err := mappingOf(v)(t.Context(), []string{"10.0.0.1", "localhost", "2001:db8::1", "10.0.0.9"})
	require.NoError(t, err)
	require.Equal(t, []string{"/dc/A", "/b", "/c", "/default-rack"}, racks)
	require.Contains(t, Warnings(v)[0].Message, "line 6 is ignored")

	require.NoError(t, os.Remove(settings.RackTable.Get(v)))
	_, err = mappingOf(v)(t.Context(), []string{"10.0.0.1"})
	require.ErrorContains(t, err, settings.RackTable.Name)

	v = withFile(t, settings.RackTable, text)
	require.Nil(t, mappingOf(v))
	require.Contains(t, Warnings(v)[0].Message, "is not read")
}

func TestOnlyHostNamesReachTheScriptAndOnlyOnce(t *testing.T) {
	v := withFile(t, settings.RackScript, `echo "$@" >>$0.calls; echo /r`)
	r := New(v, slog.New(slog.DiscardHandler))
	for range 2 {
		require.Eventually(t, func() bool {
			return r.OfHosts(t.Context(), []string{"10.0.0.1", "--help", "$(id)", "10.0.0.1"})["10.0.0.1"] == "/r"
		}, time.Minute, time.Millisecond)
	}
	calls, err := os.ReadFile(scriptPath(v) + ".calls")
	require.NoError(t, err)
	require.Equal(t, "10.0.0.1\n", string(calls))
}
