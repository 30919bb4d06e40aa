package replay

import (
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
	actor   = "replay"
	neverMs = 100 * 365 * 24 * 60 * 60 * 1000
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
	rounds  rounds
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
		sinceMs: sinceMs, untilMs: untilMs, nowMs: sinceMs, rounds: rounds{passedMs: sinceMs, phaseMs: sinceMs},
		state: projections.New(), policy: scheduler.Capacity{}, meter: newMeter(sinceMs, untilMs),
		pace:    pace{paidUntilMs: math.MinInt64},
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
	if roundMs := s.rounds.nextMs(); roundMs < nextMs && s.needsRounds() {
		nextMs = roundMs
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
	s.runTimers()
	for _, m := range s.woken {
		m.act()
	}
	s.woken = nil
	due, missed := s.rounds.pass(nowMs)
	round := due || (missed && s.pace.stepMs > 0)
	if round {
		must(s.batch.Rebalance())
	}
	s.unheard = s.batch.Close()
	if s.pace.lastMs != nowMs || (len(s.unheard) > 0 && !s.pace.waiting(nowMs)) {
		s.pace.charge(nowMs, looks(s.state, round))
	}
	for _, event := range s.unheard {
		s.meter.observe(event, nowMs)
	}
	s.unfinished = s.batch.Full()
	if s.unfinished {
		s.tickAt(nowMs)
	}
}

func (s *simulation) tickAt(atMs int64) { s.at(atMs, func() { must(s.batch.Tick()) }) }

// runTimers leaves for the next batch those that history had in another, unless time is short.
func (s *simulation) runTimers() {
	together := s.meter.opening || s.pace.stepMs > 0
	var last *timer
	for len(s.timers.list) > 0 && s.timers.list[0].atMs <= s.nowMs {
		if last != nil && last.grants != s.timers.list[0].grants && !together {
			return
		}
		last = heap.Pop(&s.timers).(*timer)
		last.run()
	}
}

// awaitLocality has the scheduler look again when an ask that starts to wait now may stray further.
func (s *simulation) awaitLocality() {
	settings := s.state.Settings
	s.tickAt(s.rounds.tickFrom(s.nowMs + settings.HostWaitMs))
	s.tickAt(s.rounds.tickFrom(s.nowMs + settings.RackWaitMs))
	s.tickAt(s.rounds.tickFrom(s.nowMs + settings.HostWaitMs + settings.RackWaitMs))
}

// at has something run within the batch of a time, or within the next if that time has passed.
func (s *simulation) at(atMs int64, run func()) { s.inTurn(atMs, s.timers.nextTurn(), run) }

func (s *simulation) inTurn(atMs int64, when turn, run func()) {
	if atMs < s.untilMs {
		heap.Push(&s.timers, &timer{atMs, when, run})
	}
}

// must is for a request that the rules have no reason to refuse.
func must(err error) {
	if err != nil {
		panic(errors.WithAssertionFailure(err))
	}
}
