package replay

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/bobbin-rm/bobbin/events"
)

// MaxNamedApplications bounds each list of a report. The rest are only counted.
const MaxNamedApplications = 1000

// Report compares what happened with what would have. No list in it is nil.
type Report struct {
	Queues          []Queue      `json:"queues"`
	Refused         Applications `json:"refused"`
	PlacedElsewhere Applications `json:"placedElsewhere"`
	// Notes are about this history, and Assumptions about every replay.
	Notes       []string `json:"notes"`
	Assumptions []string `json:"assumptions"`
}

// Queue is a leaf that had applications in history, which is Then, or in the replay, which is Now.
type Queue struct {
	Path string   `json:"queue"`
	Then Measures `json:"then"`
	Now  Measures `json:"now"`
}

// Measures are those of one queue in the period.
type Measures struct {
	Applications int64 `json:"applications"`
	// ApplicationWait is from a submission to its ApplicationMaster's grant, and ContainerWait from a task's ask to its.
	ApplicationWait Wait  `json:"applicationWait"`
	Containers      int64 `json:"containers"`
	ContainerWait   Wait  `json:"containerWait"`
	// StillWaiting counts the containers that were wanted when the period ended.
	StillWaiting  int64 `json:"stillWaiting"`
	Preemptions   int64 `json:"preemptions"`
	MemorySeconds int64 `json:"memorySeconds"`
	VcoreSeconds  int64 `json:"vcoreSeconds"`
}

// Wait sums up Count waits, to three digits.
type Wait struct {
	Count    int64 `json:"count"`
	MedianMs int64 `json:"medianMs"`
	P95Ms    int64 `json:"p95Ms"`
}

// Applications counts some applications, and names the first of them.
type Applications struct {
	Count int           `json:"count"`
	Named []Application `json:"applications"`
}

// Application is one that the configuration would refuse for a Reason, or place in a NewQueue.
type Application struct {
	ID       events.AppID `json:"id"`
	User     string       `json:"user"`
	Name     string       `json:"name"`
	Queue    string       `json:"queue"`
	NewQueue string       `json:"newQueue,omitempty"`
	Reason   string       `json:"reason,omitempty"`
}

func (a *Applications) add(j *job, app Application) {
	a.Count++
	if len(a.Named) < MaxNamedApplications {
		app.ID, app.User, app.Name, app.Queue = j.id, j.user, j.spec.Name, j.spec.Queue
		a.Named = append(a.Named, app)
	}
}

var assumptions = []string{
	"Applications are submitted, moved and killed when they were, and nodes come and go as they did.",
	"An ApplicationMaster asks for what it did, as long after its start or its tasks' ends as it did.",
	"A container runs as long as it did, on any node. Work that is preempted or lost is run again.",
	"What was running at the start stays where it was. What history has not seen end runs on.",
	"Submissions that were refused then are not in history, and are not tried.",
}

func newReport(r *recorder) *Report {
	then, now := r.meter, r.sim.meter
	then.close()
	now.close()
	report := &Report{
		Queues: []Queue{}, Refused: r.sim.refused, PlacedElsewhere: r.sim.elsewhere,
		Notes: r.gaps.notes(), Assumptions: assumptions,
	}
	if stepMs := r.sim.pace.longestStepMs; stepMs > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf(
			"While a long backlog stood, the replay took steps of up to %s. A wait can be out by a step.",
			time.Duration(stepMs)*time.Millisecond))
	}
	for _, list := range []*Applications{&report.Refused, &report.PlacedElsewhere} {
		list.Named = append([]Application{}, list.Named...)
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(then.queues)), maps.Keys(now.queues))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		report.Queues = append(report.Queues, Queue{path, then.queue(path).measures(), now.queue(path).measures()})
	}
	return report
}

func (t *tally) measures() Measures {
	return Measures{
		Applications: t.apps, ApplicationWait: t.appWaits.summary(),
		Containers: t.containers, ContainerWait: t.containerWaits.summary(),
		StillWaiting: t.waitingAtTheEnd, Preemptions: t.preemptions,
		MemorySeconds: int64(math.Round(t.memoryMs / 1000)), VcoreSeconds: int64(math.Round(t.vcoreMs / 1000)),
	}
}

func (h *histogram) summary() Wait {
	return Wait{Count: h.total, MedianMs: h.quantile(0.5), P95Ms: h.quantile(0.95)}
}

func (g gaps) notes() []string {
	notes := []string{}
	add := func(count int, format string) {
		if count > 0 {
			notes = append(notes, fmt.Sprintf(format, count))
		}
	}
	add(g.reloads, "The queues or settings changed during the period (events: %d). The replay has one set throughout.")
	add(g.prunedApps, "Live applications whose submission has been pruned (%d) are left out, then and now.")
	add(g.oldApps, "Applications from before cluster version 2 (%d) name the queue that they got, and pass every ACL.")
	add(g.manyGroups, "Applications of users with more groups than history keeps (%d) pass every ACL.")
	add(g.resizes, "Resizes of containers (%d) are not replayed. Each container keeps its first size.")
	return notes
}
