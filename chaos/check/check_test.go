package check_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/check"
	"github.com/bobbin-rm/bobbin/chaos/observed"
	"github.com/bobbin-rm/bobbin/events"
)

type record = observed.Record

// doctoring is a change to the sound record. The check must show the symptom, or with none, must still hold.
type doctoring struct {
	name    string
	change  func(*record)
	symptom string
}

func judge(t *testing.T, name string, cases []doctoring) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := sound()
			c.change(r)
			verdicts := check.All(r)
			violations := verdicts[slices.IndexFunc(verdicts, func(v check.Verdict) bool { return v.Name == name })].Violations
			if c.symptom == "" {
				require.Empty(t, violations)
			} else {
				require.Contains(t, strings.Join(violations, "\n"), c.symptom)
			}
		})
	}
}

func ops(more ...observed.Op) func(*record) {
	return func(r *record) { r.Ops = append(r.Ops, more...) }
}

func without[T any](list []T, i int) []T { return slices.Delete(list, i, i+1) }

func TestASoundRecordPassesAlsoAfterJSON(t *testing.T) {
	text, err := json.Marshal(sound())
	require.NoError(t, err)
	read := &record{}
	require.NoError(t, json.Unmarshal(text, read))
	require.Equal(t, check.All(sound()), check.All(read))
	for _, verdict := range check.All(read) {
		require.Empty(t, verdict.Violations, verdict.Name)
	}
}

func TestAnEmptyRecordFailsEveryCheck(t *testing.T) {
	for _, verdict := range check.All(&record{}) {
		require.NotEmpty(t, verdict.Violations, verdict.Name)
	}
}

func TestLinearizable(t *testing.T) {
	const running, noOrder = events.AppStateRunning, "no order of its"
	set := func(priority string, call, ret float64) observed.Op {
		return op(observed.SetPriority, app, priority, call, ret)
	}
	judge(t, check.Linearizable, []doctoring{
		{"stale read", ops(readApp(107, running, "0")), "explains read-app() from 00:01:47.000"},
		{"lost write", ops(set("7", 107, 108)), noOrder},
		{"write undone by a late copy", ops(op(observed.Cordon, node, "false", 107, 108), readNode(109, "false"), readNode(110, "true")), noOrder},
		{"concurrent writes", ops(set("7", 104.5, 105.5)), ""},
		{"unknown write that never lands", ops(unknown(set("7", 107, 108))), ""},
		{"unknown write that lands late", ops(unknown(op(observed.Cordon, node, "false", 107, 108)), readNode(109, "true"), readNode(110, "false")), ""},
		{"unknown write that lands early", ops(unknown(op(observed.Cordon, node, "false", 108, 109)), readNode(107, "false")), noOrder},
		{"lost application", ops(refused(op(observed.ReadApp, app, "", 300, 301), "NOT_FOUND")), noOrder},
		{"not yet submitted", ops(refused(op(observed.ReadApp, app, "", 101, 102.5), "NOT_FOUND")), ""},
		{"lost kill", ops(op(observed.Kill, app, "", 107, 108)), noOrder},
		{"killed by nobody", func(r *record) { r.Journal, r.Ops[4].Saw.State = nil, events.AppStateKilled }, noOrder},
		{"lost finish", ops(readApp(130, running, "5")), noOrder},
		{"refused for having ended", ops(refused(set("7", 130, 131), "INVALID")), ""},
		{"refused while it ran", ops(refused(set("7", 103, 104), "INVALID")), noOrder},
		{"ID issued twice", ops(op(observed.NewApp, app, "", 300, 301)), "issued 2 times"},
		{"submitted twice", func(r *record) { r.Events = append(r.Events, r.Events[submitted]) }, "submitted 2 times"},
		{"submit not in history", func(r *record) { r.Events = without(r.Events, submitted) }, "submitted 0 times"},
	})
}

func TestStartsOnce(t *testing.T) {
	judge(t, check.StartsOnce, []doctoring{
		{"second start", func(r *record) { r.Journal = append(r.Journal, r.Journal[firstBegan]) }, "started 2 times"},
	})
}

func TestUpdatesArrive(t *testing.T) {
	outlive := func(r *record) { r.Journal[firstDone].Micros = at(116).UnixMicro() }
	judge(t, check.UpdatesArrive, []doctoring{
		{"twice", func(r *record) { r.Journal = append(r.Journal, r.Journal[firstCompleted]) }, "heard twice"},
		{"grant too many", func(r *record) { r.Journal[asked].Count = 1 }, "beyond all that it had asked for"},
		{"skipped", func(r *record) { r.Journal = without(r.Journal[:secondBegan], firstCompleted) }, "never heard"},
		{"last one missed", func(r *record) { r.Journal = without(r.Journal, secondCompleted) }, "never heard"},
		{"master died first", func(r *record) { r.Journal = r.Journal[:secondGranted] }, ""},
		{"master still waits", func(r *record) { r.Journal, r.End.Unfinished = r.Journal[:secondGranted], []string{app} }, "never heard"},
		{"never committed", func(r *record) { r.Events = r.Events[:firstEnded+1] }, "which history lacks"},
		{"false success", func(r *record) { r.Journal[firstDone].Exit = 3 }, "which it did not"},
		{"ran on", outlive, "but it ran at"},
		{"ran on with a lost node", func(r *record) {
			outlive(r)
			r.Events[firstEnded].Cause = 9
			r.Events = slices.Insert(r.Events, 0, observed.Event{Seq: 9, Type: observed.NodeLost})
		}, ""},
		{"task done twice", func(r *record) { r.Journal[secondBegan].Tag = "0" }, "succeeded twice"},
	})
}

func TestWithinNodes(t *testing.T) {
	overlap := func(memoryMiB, vcores int64) func(*record) {
		return func(r *record) {
			r.Journal[secondBegan].Micros = r.Journal[firstDone].Micros
			r.Nodes[0].MemoryMiB, r.Nodes[0].VCores = memoryMiB, vcores
		}
	}
	memoryOnly := func(doctor func(*record)) func(*record) {
		return func(r *record) {
			doctor(r)
			r.Events = append(r.Events, observed.Event{Seq: 17, Type: "SETTINGS_LOADED", VcoresIgnored: true})
		}
	}
	judge(t, check.WithinNodes, []doctoring{
		{"vcores that limit nothing", memoryOnly(overlap(2048, 1)), ""},
		{"memory where only that counts", memoryOnly(overlap(2047, 2)), "ran 2048 MiB"},
		{"memory", overlap(2047, 2), "ran 2048 MiB"},
		{"vcores", overlap(2048, 1), "and 2 vcores at"},
		{"exactly full", overlap(2048, 2), ""},
	})
}

func TestHealthyLive(t *testing.T) {
	// The victim was last heard after second 100, and is expired by second 130.
	lost := observed.Event{Seq: 30, Cause: 20, Seen: at(130), Type: observed.NodeLost, Node: node}
	silent := observed.Event{Seq: 30, Cause: 20, Seen: at(130), Type: observed.AttemptFailed, Silent: true, App: app, Attempt: attempt, Node: node}
	harm := func(victim string, start, end float64) observed.Fault {
		return observed.Fault{Harms: []string{victim}, Start: at(start), End: at(end)}
	}
	expire := func(event observed.Event, faults ...observed.Fault) func(*record) {
		return func(r *record) { r.Events, r.Faults = append(r.Events, event), faults }
	}
	const expired = "was expired"
	judge(t, check.HealthyLive, []doctoring{
		{"long outage of the leader", expire(lost, observed.Fault{Leader: true, Start: at(101), End: at(129)}), expired},
		{"long pause", expire(lost, harm(node, 110, 125)), ""},
		{"short pause", expire(lost, harm(node, 110, 114)), expired},
		{"short pauses in a row", expire(lost, harm(node, 110, 114), harm(node, 115, 119)), ""},
		{"one pause counted twice", expire(lost, harm(node, 110, 114), harm(node, 110, 114)), expired},
		{"pause before it was last heard", expire(lost, harm(node, 50, 99)), expired},
		{"pause after its expiry", expire(lost, harm(node, 131, 160)), expired},
		{"pause of another node", expire(lost, harm("n:2", 110, 125)), expired},
		{"healthy master", expire(silent), expired},
		{"paused master", expire(silent, harm(app, 110, 125)), ""},
		{"master on a node that is cut off", expire(silent, harm(node, 110, 125)), ""},
	})
}

func TestReplicasAgree(t *testing.T) {
	judge(t, check.ReplicasAgree, []doctoring{
		{"chain", func(r *record) { r.Samples[1].Chain = "x" }, "the chains of"},
		{"state", func(r *record) { r.Samples[1].State = "x" }, "the states of"},
		{"one behind", func(r *record) { r.Samples[1].Seq = 2 }, "never all reached"},
		{"agreed only earlier", func(r *record) { r.End.Seq = 4 }, "never all reached"},
		{"damage", func(r *record) { r.End.ArchiveProblems = []string{"rm1: damaged"} }, "damaged"},
	})
}

func TestHistoryWhole(t *testing.T) {
	judge(t, check.HistoryWhole, []doctoring{
		{"gap", func(r *record) { r.Followers[0].Seen = without(r.Followers[0].Seen, 1) }, "event 3 after event 1"},
		{"gap without heartbeats", func(r *record) { r.Followers[2].Seen = r.Followers[2].Seen[1:] }, `"c" got event 3`},
		{"duplicate", func(r *record) { r.Followers[2].Seen[0] = r.Followers[2].Seen[1] }, "event 3 after event 3"},
		{"fork", func(r *record) { r.Followers[1].Seen[2].Sum++ }, `"b" got event 3`},
		{"stuck", func(r *record) { r.Followers[1].Seen = r.Followers[1].Seen[:2] }, "did not get to the end"},
		{"refused", func(r *record) { r.Followers[1].Errors = []string{"no"} }, "was refused"},
	})
}

func TestWorkEnds(t *testing.T) {
	ended := func(state string) func(*record) {
		return func(r *record) { r.Ops[4].Saw = &observed.View{State: state} }
	}
	judge(t, check.WorkEnds, []doctoring{
		{"hangs", func(r *record) { r.End.Unfinished = []string{app} }, "did not end"},
		{"failed", ended(events.AppStateFailed), "did not succeed"},
		{"killed by nobody", ended(events.AppStateKilled), "did not succeed"},
		{"task skipped", func(r *record) { r.Journal = without(r.Journal, secondDone) }, "its task 1 never did"},
	})
}

func TestNoLeaks(t *testing.T) {
	judge(t, check.NoLeaks, []doctoring{
		{"leak", func(r *record) { r.End.Leaks = []observed.Leak{{Kind: "process", What: "sleep"}} }, "process: 1 left, such as sleep"},
		{"not searched", func(r *record) { r.End.Searched = 0 }, check.NothingChecked},
	})
}
