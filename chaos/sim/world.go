package sim

import (
	"context"
	"fmt"
	"hash/crc64"
	"io"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"

	"github.com/bobbin-rm/bobbin/agent/containermanager"
	"github.com/bobbin-rm/bobbin/chaos/invariant"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/fsm"
	"github.com/bobbin-rm/bobbin/controlplane/core/leader"
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
)

const (
	// patience is how long the cluster has to finish its work once faults stop.
	patience = 5 * time.Minute
	// maxTurns stops a seed in which something spins.
	maxTurns = 5_000_000
)

var digestTable = crc64.MakeTable(crc64.ECMA)

// world is one seed's cluster.
type world struct {
	kernel
	seed  uint64
	plan  plan
	seams seams
	trace io.Writer

	processes     []*process
	announcements int

	log      []logEntry
	replicas []*replica
	leader   *term
	// terms has those that may still be serving.
	terms []*term
	// files is what a refresh would read.
	files decide.Founding

	hosts     []*host
	jobs      []*job
	joiners   []*joiner
	ams       []*am
	busyUsers int

	// pendingFaults are faults that wait for an entry to be in flight.
	pendingFaults []*fault
	healed, over  bool

	ledger    ledger
	reached   coverage
	fired     map[string]int
	tasksDone int
	digest    uint64
	failure   *Failure
}

// seams are where tests plant bugs. Each stands between two parts, and by default changes nothing.
type seams struct {
	plan         func(*plan)
	scheduler    scheduler.Scheduler
	carrier      func(rpc.Carrier) rpc.Carrier
	decider      func(*term) leader.Decider
	checkCurrent func(*replica, logEntry) error
	snapshot     func([]byte) []byte
	resume       func(w *world, last events.Time) events.Time
	store        func(containermanager.Store) containermanager.Store
	localizer    func(containermanager.Localizer) containermanager.Localizer
}

func same[T any](part T) T { return part }

func soundSeams() seams {
	return seams{
		plan: func(*plan) {}, scheduler: scheduler.Capacity{}, carrier: same[rpc.Carrier],
		decider:      func(t *term) leader.Decider { return t },
		checkCurrent: (*replica).checkCurrent, snapshot: same[[]byte],
		resume: func(_ *world, last events.Time) events.Time { return last },
		store:  same[containermanager.Store], localizer: same[containermanager.Localizer],
	}
}

func simulate(seed uint64, parts seams, trace io.Writer) *world {
	w := &world{seed: seed, seams: parts, trace: trace, reached: newCoverage(), fired: map[string]int{}}
	w.Rand = rand.New(rand.NewPCG(seed, 0x626f6262696e))
	w.panicked = func(cause any) {
		w.failf(RulesHold, "panic: %v", cause)
		w.tracef("%s", debug.Stack())
	}
	w.ledger = ledger{
		w: w, jobs: map[events.AppID]*job{}, grants: map[events.ContainerID]*grant{},
		registered: map[uint64]events.NodeID{}, heard: map[string]time.Duration{},
	}
	w.survive(w.run)
	w.over, w.trace = true, nil
	for _, h := range w.hosts {
		h.agent.manager.Close()
	}
	for _, p := range w.processes {
		p.kill()
	}
	w.shutDown()
	return w
}

func (w *world) run() {
	choices, err := layouts()
	w.check(RulesHold, err)
	if err != nil {
		return
	}
	w.drawPlan(choices)
	w.seams.plan(&w.plan)
	kinds := strings.Join(w.plan.kinds(), ", ")
	w.tracef("plan: %d nodes, %d jobs, and for %s: %s", w.plan.nodes, w.plan.jobs, w.plan.window, kinds)
	w.populate()
	for turns := 0; !w.over && w.failure == nil; turns++ {
		w.step()
		if turns == maxTurns {
			w.failf(WorkEnds, "something spins")
		}
		w.digest = w.digest*31 + uint64(w.now)
	}
}

func (w *world) populate() {
	w.files = w.plan.founding
	for i := range 3 {
		w.replicas = append(w.replicas, &replica{id: fmt.Sprint("rm", i+1), machine: fsm.NewMachine()})
	}
	w.elect(nil)
	for i := range w.plan.nodes {
		w.addHost(i + 1)
	}
	for range w.plan.jobs {
		j := w.newJob()
		w.jobs = append(w.jobs, j)
		w.after(w.between(0, w.plan.window/2), func() { w.submit(j) })
	}
	for i := range w.plan.injections {
		f := w.plan.faults[i%len(w.plan.faults)]
		w.after(w.between(0, w.plan.window), func() {
			if w.chance(0.5) {
				w.pendingFaults = append(w.pendingFaults, f)
			} else {
				w.inject(f)
			}
		})
	}
	w.after(w.plan.window+second/2, w.heal)
}

// heal stops new faults. Those under way run their course.
func (w *world) heal() {
	w.tracef("faults stop")
	w.healed = true
	w.files.NodeLists = w.plan.founding.NodeLists
	w.awaitRest(w.now + patience + w.plan.backlog)
}

// awaitRest ends the run once all work has ended and nothing is left of it.
func (w *world) awaitRest(deadline time.Duration) {
	if t := w.leader; t != nil && t.frozenUntil <= w.now {
		s, late := t.Committed(), w.now > deadline
		if w.busyUsers == 0 {
			w.undoAdmins(s)
		}
		check, what := WorkEnds, w.unfinished(s, late)
		if what == "" {
			check, what = NothingLeaks, w.leftovers(s)
		}
		switch {
		case what != "" && late:
			w.failf(check, "%s", what)
		case what == "" && t.open == nil && t.inFlight == nil:
			w.conclude(t)
		}
	}
	w.after(w.between(200*ms, 300*ms), func() { w.awaitRest(deadline) })
}

// conclude gives a seed whose faults let no task finish one more job, so that each shows that the cluster still works.
func (w *world) conclude(t *term) {
	if w.tasksDone == 0 {
		if len(w.jobs) > w.plan.jobs+2 {
			w.failf(WorkEnds, "no task has finished")
		}
		w.jobs = append(w.jobs, w.newJob())
		w.submit(w.jobs[len(w.jobs)-1])
		return
	}
	w.check(TotalsAddUp, invariant.State(t.Committed()))
	w.compare("the leader's working and committed states", t.working, t.Committed())
	w.over = true
}

func (w *world) newProcess(name string, l *link) *process {
	p := &process{k: &w.kernel, name: name, link: l}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	w.processes = append(w.processes, p)
	return p
}

func (w *world) newEndpoint(name string, l *link) endpoint {
	p := w.newProcess(name, l)
	return endpoint{process: p, server: rpc.NewServer(slog.New(logWatcher{w, p}))}
}

func (w *world) tracef(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.4f  %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}
