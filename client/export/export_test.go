package export

import (
	"bytes"
	"database/sql"
	"encoding/csv"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

func exportOf(facts ...proto.Message) *Export {
	about := events.Subject{User: "@ann", App: "app", Attempt: "attempt", Container: "container", Node: "node"}
	return &Export{Zone: time.FixedZone("", 3600), Filter: "{}", ThroughSeq: 99, Entries: func(yield func(*protocol.HistoryEntry, error) bool) {
		for i, fact := range facts {
			if !yield(&protocol.HistoryEntry{Seq: uint64(i + 1), TimeMs: int64(i+1) * 1000, Event: events.New("bob", about, fact)}, nil) {
				return
			}
		}
	}}
}

func TestNoTypeRepeatsACommonField(t *testing.T) {
	names := []string{"changes"}
	for _, field := range append(common(&protocol.HistoryEntry{}, time.UTC), origin(&protocol.HistoryEntry{})...) {
		names = append(names, field.Name)
	}
	bodies := (&events.Event{}).ProtoReflect().Descriptor().Oneofs().ByName("body").Fields()
	for i := range bodies.Len() {
		for _, name := range names {
			require.Nil(t, bodies.Get(i).Message().Fields().ByJSONName(name), "%s in %s", name, bodies.Get(i).Name())
		}
	}
}

func TestCellsHoldNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1": "'=1", "+1": "'+1", "-1": "'-1", "@a": "'@a", " =1": "' =1", "\t=1": "\t'=1", "\r\n=1": "\r\n'=1", "＝1": "'＝1", "\ufeff=1": "'\ufeff=1",
		`a;"=1`: `a;'"=1`, "a;=1;=2": "a;'=1;'=2", "a=1 - b": "a=1 - b", "": "",
	} {
		require.Equal(t, []string{want, "-102", ""}, Cells(text, int32(-102), nil))
	}
}

func TestCSV(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, exportOf(&events.ContainerStopRequested{ExitStatus: -102, Diagnostics: "=a,\"b\"\n<c>"}).WriteCSV(&out))
	rows, err := csv.NewReader(&out).ReadAll()
	require.NoError(t, err)
	require.Equal(t, [][]string{
		{"seq", "time", "type", "actor", "tokenId", "cause", "user", "app", "attempt", "node", "container", "name", "queue", "finalStatus", "exitStatus", "diagnostics", "reason", "details", "realUser", "address"},
		{
			"1", "1970-01-01T01:00:01.000+01:00", "CONTAINER_STOP_REQUESTED", "bob", "", "", "'@ann", "app", "attempt", "node", "container",
			"", "", "", "-102", "'=a,\"b\"\n<c>", "", `{"exitStatus":-102,"diagnostics":"=a,\"b\"\n<c>"}`, "", "",
		},
	}, rows)
}

func TestSQLite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.db")
	e := exportOf(
		&events.AppSubmitted{Name: "it's", Queue: "root.a", Command: []string{"true"}}, &events.AttemptCreated{},
		&events.ContainerAllocated{Master: true, Resource: &events.Resource{MemoryMib: 256, Vcores: 1}}, &events.ContainerStarted{},
		&events.AppMoved{Queue: "root.b"}, &events.ContainerCompleted{ExitStatus: -102}, &events.AttemptFailed{Diagnostics: "gone"}, &events.AppKilled{},
	)
	e.Notice = "pruned"
	require.NoError(t, e.WriteSQLite(t.Context(), path))
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	defer db.Close()
	for query, want := range map[string]string{
		"filter, through_seq, events, pruned) FROM export":                                     `["{}",99,8,"pruned"]`,
		"type, actor, user, cause, time_ms, json ->> 'name') FROM events WHERE seq = 1":        `["APP_SUBMITTED","bob","@ann",null,1000,"it's"]`,
		"name, queue, command ->> 0, state, ended_by, submitted_ms, ended_seq) FROM apps":      `["it's","root.b","true","KILLED","bob",1000,8]`,
		"master_container, node, state, diagnostics, unixepoch(created_time)) FROM attempts":   `["container","node","FAILED","gone",2]`,
		"master, memory_mib, exit_status, granted_seq, started_seq, ended_ms) FROM containers": `[1,256,-102,3,4,6000]`,
	} {
		var got string
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT json_array("+query).Scan(&got), query)
		require.Equal(t, want, got)
	}
}

func TestWriteFileLosesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	requireOnly := func(text string) {
		names, _ := os.ReadDir(dir)
		require.Len(t, names, 1)
		got, _ := os.ReadFile(path)
		require.Equal(t, text, string(got))
	}
	writing := func(text string, then func() error) func(*os.File) error {
		return func(file *os.File) error {
			_, err := file.WriteString(text)
			return errors.CombineErrors(err, then())
		}
	}
	overtaken := writing("mine", func() error { return os.WriteFile(path, []byte("theirs"), 0o644) })
	require.ErrorIs(t, WriteFile(path, false, overtaken), fs.ErrExist)
	require.ErrorIs(t, WriteFile(path, false, nil), fs.ErrExist)
	require.ErrorIs(t, WriteFile(path, true, writing("half", func() error { return fs.ErrClosed })), fs.ErrClosed)
	require.ErrorContains(t, WriteFile(dir, true, nil), "not a regular file")
	requireOnly("theirs")

	require.NoError(t, WriteFile(path, true, writing("whole", func() error { return nil })))
	requireOnly("whole")
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
}
