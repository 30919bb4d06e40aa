package replay

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const startMs = 1_800_000_000_000

func gib(n int64) *events.Resource { return &events.Resource{MemoryMib: n << 10, Vcores: 1} }

// configOf takes the capacity scheduler's keys without their prefix, and others whole.
func configOf(t testing.TB, sets ...string) decide.Founding {
	for i, set := range sets {
		if set[:5] != "yarn." {
			sets[i] = settings.CapacityPrefix + set
		}
	}
	values, err := settings.Load("", sets...)
	require.NoError(t, err)
	config, err := conf.Founding(values)
	require.NoError(t, err)
	return config
}

func entriesOf(entries []*protocol.HistoryEntry) Entries {
	return func(yield func(*protocol.HistoryEntry, error) bool) {
		for _, entry := range entries {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

// story is a history that a test writes out, with times in seconds. All its containers are of 1 GiB, on n1:1.
type story struct {
	entries []*protocol.HistoryEntry
	apps    int64
}

func (s *story) at(second float64, about events.Subject, fact proto.Message) {
	entry := &protocol.HistoryEntry{TimeMs: startMs + int64(second*1000), Event: events.New("rm1", about, fact)}
	s.entries = append(s.entries, entry)
}

func (s *story) node(second float64, id events.NodeID, slots int64) {
	capacity := &events.Resource{MemoryMib: slots << 10, Vcores: slots}
	s.at(second, events.Subject{Node: id}, &events.NodeRegistered{Registration: uint64(len(s.entries) + 1), Capacity: capacity})
}

// history has the period from one second until another.
func (s *story) history(since, until int64) History {
	slices.SortStableFunc(s.entries, func(a, b *protocol.HistoryEntry) int { return cmp.Compare(a.TimeMs, b.TimeMs) })
	history := History{SinceMs: startMs + since*1000, UntilMs: startMs + until*1000}
	var earlier, later []*protocol.HistoryEntry
	for i, entry := range s.entries {
		entry.Seq = uint64(i + 1)
		switch node := entry.Event.GetNodeRegistered(); {
		case entry.TimeMs >= history.SinceMs:
			later = append(later, entry)
		case node != nil:
			history.Nodes = append(history.Nodes, &protocol.NodeReport{Id: entry.Event.Node, State: events.NodeStateRunning, TotalResource: node.Capacity})
		default:
			earlier = append(earlier, entry)
		}
	}
	history.Earlier, history.Events = entriesOf(earlier), entriesOf(later)
	return history
}

func (s *story) replay(t *testing.T, since, until int64, sets ...string) *Report {
	report, err := Run(t.Context(), s.history(since, until), configOf(t, sets...))
	require.NoError(t, err)
	return report
}

type storyApp struct {
	*story
	about, am events.Subject
	spec      *events.AppSubmitted
	granted   int64
}

// submit has the ApplicationMaster granted at once.
func (s *story) submit(second float64, user, queue string) *storyApp {
	s.apps++
	app := &storyApp{story: s, about: events.Subject{User: user, App: events.NewAppID(startMs, s.apps)}}
	app.spec = &events.AppSubmitted{Queue: "root." + queue, MasterResource: gib(1), MaxAttempts: 2, Submission: &events.Submission{Queue: queue}}
	s.at(second, app.about, app.spec)
	app.am = app.grant(second, true)
	return app
}

func (a *storyApp) grant(second float64, master bool) events.Subject {
	a.granted++
	container := a.about
	container.Container, container.Node = events.NewContainerID(a.about.App, 1, a.granted), "n1:1"
	a.at(second, container, &events.ContainerAllocated{Master: master, Resource: gib(1)})
	return container
}

func (a *storyApp) ask(second float64, count int64) {
	a.at(second, a.about, &events.AsksUpdated{Asks: []*events.Ask{{Count: count, Resource: gib(1)}}})
}

// run has so many tasks run from one second to another.
func (a *storyApp) run(tasks int, from, to float64, exitStatus int32) {
	for range tasks {
		a.at(to, a.grant(from, false), &events.ContainerCompleted{ExitStatus: exitStatus})
	}
}

func (a *storyApp) finish(second float64) {
	a.at(second, a.about, &events.AppFinished{})
	a.at(second, a.am, &events.ContainerCompleted{})
}

func queueIn(t *testing.T, report *Report, name string) Queue {
	i := slices.IndexFunc(report.Queues, func(q Queue) bool { return q.Path == "root."+name })
	require.GreaterOrEqual(t, i, 0, "no queue %s in %+v", name, report.Queues)
	return report.Queues[i]
}
