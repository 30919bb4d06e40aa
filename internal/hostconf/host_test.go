package hostconf_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

var protection = settings.HadoopProtection.Name

func filesWith(t *testing.T, key, value string) *settings.Values {
	dir := t.TempDir()
	site := "<configuration><property><name>" + key + "</name><value>" + value + "</value></property></configuration>"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(site), 0o600))
	values, err := settings.Load(dir)
	require.NoError(t, err)
	return values
}

func flags(t *testing.T, sets ...string) *settings.Values {
	values, err := settings.Load("", sets...)
	require.NoError(t, err)
	return values
}

func privacyFrom(source string) *events.ConfigChanged {
	setting := &events.Setting{Key: protection, Value: "privacy", Part: events.PartDaemons, Source: source}
	return &events.ConfigChanged{Seq: 9, Applied: setting.IsApplied(), Settings: []*events.Setting{setting}}
}

func start(dir string, own *settings.Values) *hostconf.Host {
	host := hostconf.Open(hostconf.Config{Dir: dir, ID: "rm1", Own: own, Logger: slog.New(slog.DiscardHandler)})
	host.Keep()
	return host
}

func TestWhoseSettingAHostStartsWith(t *testing.T) {
	same, other, without := filesWith(t, protection, "privacy"), filesWith(t, protection, "integrity"), filesWith(t, "a", "b")
	for name, c := range map[string]struct {
		source string
		// starts has what the host is started with, in turn.
		starts        []*settings.Values
		want, problem string
	}{
		"no files":                  {events.SourceStart, []*settings.Values{nil}, "privacy", ""},
		"files without the key":     {events.SourceStart, []*settings.Values{without}, "privacy", ""},
		"an edit":                   {events.SourceStart, []*settings.Values{same, other}, "integrity", "its own is integrity"},
		"a removal":                 {events.SourceStart, []*settings.Values{same, without, without}, "", "its own is unset"},
		"a flag that was dropped":   {events.SourceStart, []*settings.Values{flags(t, protection+"=privacy"), nil}, "", "its own is unset"},
		"a flag that empties it":    {events.SourceStart, []*settings.Values{flags(t, protection+"=")}, "", "its own is unset"},
		"files that were lost":      {events.SourceStart, []*settings.Values{same, nil}, "privacy", ""},
		"an apply, and other files": {events.SourceApply, []*settings.Values{other}, "privacy", "its own integrity is ignored"},
		"an apply, and tidy files":  {events.SourceApply, []*settings.Values{same, without}, "privacy", ""},
		"an apply, and a flag":      {events.SourceApply, []*settings.Values{flags(t, protection+"=integrity")}, "integrity", "its own is integrity"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, cluster := t.TempDir(), privacyFrom(c.source)
			require.NoError(t, hostconf.Save(dir, cluster))
			var host *hostconf.Host
			for _, own := range c.starts {
				host = start(dir, own)
			}
			require.Equal(t, c.want, settings.HadoopProtection.Get(host.Running()))
			found, err := host.Compare(t.Context(), protocol.Principal{}, cluster)
			require.NoError(t, err)
			if c.problem == "" {
				require.Empty(t, found.Differences)
			} else {
				require.Len(t, found.Differences, 1)
				require.Contains(t, found.Differences[0].Problem, c.problem)
			}
		})
	}
}

func TestANodeOfTheFirstReleaseInheritsOnlyWhatIsApplied(t *testing.T) {
	dir := t.TempDir()
	for _, c := range [][2]string{{events.SourceStart, ""}, {events.SourceStart, ""}, {events.SourceApply, "privacy"}} {
		host := hostconf.Open(hostconf.Config{Dir: dir, IsNode: true, HasRun: true, Cluster: privacyFrom(c[0]), Logger: slog.Default()})
		host.Keep()
		require.Equal(t, c[1], settings.HadoopProtection.Get(host.Running()))
	}
}

func TestOlderFilesDoNotBringBackAnAdminWhomARefreshRemoved(t *testing.T) {
	host := start(t.TempDir(), filesWith(t, settings.AdminACL.Name, "ada,eve"))
	host.Follow(&events.ConfigChanged{Seq: 9, Settings: []*events.Setting{{
		Key: settings.AdminACL.Name, Value: "ada", Part: events.PartUsers,
		Source: events.SourceRefresh, Replica: "rm2", Seq: 9,
	}}})
	require.Equal(t, "ada", settings.AdminACL.Get(host.ForUsers()))
	require.Empty(t, host.Chosen())
}

func TestADamagedCopyKeepsNoHostDown(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, hostconf.FileName), []byte(`{"cluster": {"seq": 99`), 0o600))
	start(dir, nil).Follow(privacyFrom(events.SourceStart))
	require.Equal(t, "privacy", settings.HadoopProtection.Get(start(dir, nil).Running()))
}
