package replay

import (
	"cmp"
	"container/heap"
	"math"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	actor = "replay"
	// roundEveryMs is how often a leader has the scheduler do its periodic work.
	roundEveryMs = 1000
	neverMs      = 100 * 365 * 24 * 60 * 60 * 1000
)

var admin = protocol.Principal{Role: protocol.RoleAdmin, Name: actor}

// simulation is a leader's loop, with the nodes and ApplicationMasters around it, on a clock that jumps.
type simulation struct {
	sinceMs, untilMs, nowMs int64

	state  *projections.State
	policy scheduler.Scheduler
	// batch is open while timers run. unheard has the last one's events, to which nobody has reacted yet.
	batch   *decide.Batch
	unheard []*events.Event
	timers  timers
	roundMs int64
	pace    pace
	// unfinished says that the last batch was too full for all its work.
	unfinished bool

	masters map[events.AppID]*master
	// woken have something to do before the batch closes.
	woken  []*master
	runs   map[events.ContainerID]*run
	silent map[events.NodeID]bool
	// stops is how long the cluster's containers take to end once they are told to.
	stops   mean
	running []runningContainer

	meter              *meter
	refused, elsewhere Applications
}

func newSimulation(sinceMs, untilMs int64) *simulation {
	return &simulation{
		sinceMs: sinceMs, untilMs: untilMs, nowMs: sinceMs, roundMs: sinceMs + roundEveryMs,
		state: projections.New(), policy: scheduler.Capacity{}, meter: newMeter(sinceMs, untilMs),
		masters: map[events.AppID]*master{}, runs: map[events.ContainerID]*run{}, silent: map[events.NodeID]bool{},
	}
}

// found forms the cluster. History says who joined it and who fell silent, so it has no node lists or expiries.
func (s *simulation) found(config decide.Founding) error {
	settings := proto.CloneOf(config.Settings)
	settings.HeartbeatIntervalMs, settings.NodeExpiryMs, settings.GrantExpiryMs = neverMs, neverMs, neverMs
	settings.MasterRegisterMs, settings.MasterExpiryMs, settings.MasterExitMs = neverMs, neverMs, neverMs
	settings.MaxFinishedApps = 0
	config.Settings, config.NodeLists = settings, &events.NodeListsLoaded{}
	s.openBatch()
	return s.batch.TakeOver(1, config)
}

func (s *simulation) openBatch() {
	policy := s.policy
	if s.pace.waiting(s.nowMs) && !s.unfinished {
		policy = resting{}
	}
	s.batch = decide.NewBatch(s.state, policy, actor, events.Time{WallMs: s.nowMs, ClusterMs: s.nowMs})
}

// nextMs is when there is next something to do.
func (s *simulation) nextMs() int64 {
	if len(s.unheard) > 0 {
		return s.nowMs
	}
	nextMs := int64(math.MaxInt64)
	if len(s.timers.list) > 0 {
		nextMs = s.timers.list[0].atMs
	}
	if s.roundMs < nextMs && s.needsRounds() {
		nextMs = s.roundMs
	}
	return max(s.pace.delay(nextMs), s.nowMs)
}

// needsRounds lets the clock jump over the times in which nobody waits.
func (s *simulation) needsRounds() bool {
	return projections.First(s.state.AskingLabels()) != nil || projections.First(s.state.Noticed()) != nil
}

// runAt decides one batch.
func (s *simulation) runAt(nowMs int64) {
	s.nowMs = nowMs
	s.openBatch()
	for _, event := range s.unheard {
		s.hear(event)
	}
	for len(s.timers.list) > 0 && s.timers.list[0].atMs <= nowMs {
		heap.Pop(&s.timers).(*timer).run()
	}
	for _, m := range s.woken {
		m.act()
	}
	s.woken = nil
	if s.roundMs == nowMs || (s.roundMs < nowMs && s.pace.stepMs > 0) {
		must(s.batch.Rebalance())
	}
	if s.roundMs <= nowMs {
		s.roundMs += (nowMs-s.roundMs)/roundEveryMs*roundEveryMs + roundEveryMs
	}
	s.unheard = s.batch.Close()
	if s.pace.lastMs != nowMs || (len(s.unheard) > 0 && !s.pace.waiting(nowMs)) {
		s.pace.charge(nowMs, s.state.Backlog())
	}
	for _, event := range s.unheard {
		s.meter.observe(event, nowMs)
	}
	s.unfinished = s.batch.Full()
	if s.unfinished {
		s.tickAt(nowMs)
	}
}

func (s *simulation) startRound() { s.roundMs = s.nowMs }

func (s *simulation) tickAt(atMs int64) { s.at(atMs, func() { must(s.batch.Tick()) }) }

// at has something run within the batch of a time, or within the next if that time has passed.
func (s *simulation) at(atMs int64, run func()) {
	if atMs < s.untilMs {
		s.timers.added++
		heap.Push(&s.timers, &timer{atMs, s.timers.added, run})
	}
}

// must is for a request that the rules have no reason to refuse.
func must(err error) {
	if err != nil {
		panic(errors.WithAssertionFailure(err))
	}
}

type timer struct {
	atMs, number int64
	run          func()
}

// timers is a heap. Those of one time run in the order in which they were added.
type timers struct {
	list  []*timer
	added int64
}

func (t *timers) Len() int      { return len(t.list) }
func (t *timers) Swap(i, j int) { t.list[i], t.list[j] = t.list[j], t.list[i] }
func (t *timers) Push(next any) { t.list = append(t.list, next.(*timer)) }

func (t *timers) Less(i, j int) bool {
	a, b := t.list[i], t.list[j]
	return cmp.Or(cmp.Compare(a.atMs, b.atMs), cmp.Compare(a.number, b.number)) < 0
}

func (t *timers) Pop() any {
	end := len(t.list) - 1
	last := t.list[end]
	t.list[end] = nil
	t.list = t.list[:end]
	return last
}
