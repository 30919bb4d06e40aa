package hostconf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// A replica has one key in its files, which a cluster changes too. A value of - is unset.
type replica struct {
	t              *testing.T
	key, dir, conf string
	host           *hostconf.Host
	cluster        *events.ConfigChanged
}

func (r *replica) write(dir, value string) *settings.Values {
	text := value
	if r.key == settings.ExcludePath.Name && value != "-" {
		require.NoError(r.t, os.WriteFile(filepath.Join(dir, "hosts"), []byte("host"+value), 0o600))
		text = "hosts"
	}
	site := fmt.Sprintf("<configuration><property><name>%s</name><value>%s</value></property></configuration>", r.key, text)
	if value == "-" {
		site = "<configuration/>"
	}
	require.NoError(r.t, os.WriteFile(filepath.Join(dir, "yarn-site.xml"), []byte(site), 0o600))
	values, err := settings.Load(dir)
	require.NoError(r.t, err)
	return values
}

func (r *replica) setting(values *settings.Values) *events.Setting {
	if all := values.ClusterWide(); len(all) > 0 {
		return all[0]
	}
	return &events.Setting{Key: r.key, Unset: true}
}

func (r *replica) step(verb, value string) {
	switch verb {
	case "start":
		r.host = start(r.dir, r.write(r.conf, value))
		r.host.Follow(r.cluster)
	case "edit":
		r.write(r.conf, value)
		_, _, err := r.host.ReadFiles(r.cluster)
		require.NoError(r.t, err)
	default:
		next := r.setting(r.write(r.t.TempDir(), value))
		next.Source, next.Seq = verb, r.cluster.GetSeq()+10
		if last := r.cluster.Setting(r.key); last.IsSet() {
			next.Earlier = append(last.Earlier, last.Digest())
		}
		r.cluster = &events.ConfigChanged{Seq: next.Seq, Settings: []*events.Setting{next}}
		if r.host != nil {
			r.host.Follow(r.cluster)
		}
	}
}

func TestWhichFilesAreBehind(t *testing.T) {
	for name, c := range map[string]struct {
		steps string
		// key and file are the verdicts for a plain key, and for one that names a file.
		key, file bool
	}{
		"an edit":                            {"refresh 1, start 1, edit 2", false, false},
		"an edit and a restart":              {"refresh 1, start 1, start 2", false, false},
		"a removal":                          {"refresh 1, start 1, edit -", false, false},
		"a key that comes back":              {"refresh 1, start 1, edit -, refresh -, edit -, edit 1", false, false},
		"left behind":                        {"refresh 1, start 1, refresh 2", true, true},
		"left behind and saved again":        {"refresh 1, start 1, refresh 2, edit 1", true, true},
		"left behind and restarted":          {"refresh 1, start 1, refresh 2, start 1", true, true},
		"without a key that was added":       {"start -, refresh 2", true, true},
		"with a key that was removed":        {"refresh 1, start 1, refresh -", true, true},
		"an edit that was overtaken":         {"refresh 1, start 1, edit 3, refresh 2", true, true},
		"an older change that arrives late":  {"refresh 1, start 1, refresh 2, refresh 3, edit 2", true, true},
		"a new host with other files":        {"refresh 1, start 3", true, true},
		"old files put on an empty host":     {"refresh 1, refresh 2, start -, edit 1", true, true},
		"an edit of files that are behind":   {"refresh 1, start 1, refresh 2, edit 3", false, true},
		"a removal from files left behind":   {"refresh 1, start 1, refresh 2, edit -", true, true},
		"caught up, and edited":              {"refresh 1, start 1, refresh 2, edit 2, edit 3", false, false},
		"caught up, and gone back":           {"refresh 1, start 1, edit 2, refresh 2, start 1", false, false},
		"cleared out after an apply":         {"apply 1, start 1, edit -", true, true},
		"edited more often than is recalled": {"refresh 1, start 1" + strings.Repeat(", edit 2, edit 3", 8), false, true},
	} {
		for key, want := range map[string]bool{settings.MaxApps.Name: c.key, settings.ExcludePath.Name: c.file} {
			r := &replica{t: t, key: key, dir: t.TempDir(), conf: t.TempDir()}
			for step := range strings.SplitSeq(c.steps, ", ") {
				verb, value, _ := strings.Cut(step, " ")
				r.step(verb, value)
			}
			values, history, err := r.host.ReadFiles(r.cluster)
			require.NoError(t, err)
			require.Equal(t, want, history.IsBehind(r.setting(values), r.cluster.Setting(key)), "%s: %s", name, key)
		}
	}
}

func TestAReplicaWhoseFilesNoLongerLoadIsNamed(t *testing.T) {
	own := filesWith(t, protection, "privacy")
	host := start(t.TempDir(), own)
	require.NoError(t, os.WriteFile(own.Files()[0], []byte("<configuration>"), 0o600))
	found, err := host.Compare(t.Context(), protocol.Principal{}, privacyFrom(events.SourceStart))
	require.NoError(t, err)
	require.Len(t, found.Differences, 1)
	require.Contains(t, found.Differences[0].Problem, "its files do not load")
}
