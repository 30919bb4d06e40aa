package replay

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// acknowledgeEvery spares most grants and completions a call of their own, and still keeps the state small.
const acknowledgeEvery = 16

// master takes a job's steps, as each of its ApplicationMasters in turn.
type master struct {
	*job
	sim *simulation
	// attempt is the one that has registered, if there is one.
	attempt events.AttemptID
	call    uint64
	news    int
	// asks have tasks that wait, or have changed since the last call.
	asks    map[int64]*ask
	changed []int64
	// blacklist has the names that it has added or removed since the last call.
	blacklist map[string]bool
	// So many tasks have ended. The next step's delay counts from anchorMs, and has begun if it is delaying.
	ends, anchorMs  int64
	delaying, woken bool
}

// wake has it act once it has heard all that is new.
func (m *master) wake() {
	if !m.woken {
		m.woken = true
		m.sim.woken = append(m.sim.woken, m)
	}
}

// stepAdded is for an application that has caught up with the recorder.
func (s *simulation) stepAdded(j *job) {
	if m := s.masters[j.id]; m != nil && len(j.steps) == 1 {
		s.at(s.nowMs, m.wake)
	}
}

// running asks the state, since the open batch may have ended the attempt.
func (m *master) running() bool {
	attempt := m.sim.state.Attempt(m.attempt)
	return attempt != nil && attempt.State == projections.AttemptRunning
}

func (m *master) caller() protocol.Principal {
	return protocol.Principal{Role: protocol.RoleMaster, Name: m.attempt}
}

// start registers an attempt. One that follows a failure asks again for what is left.
func (m *master) start(attempt events.AttemptID) {
	s := m.sim
	m.attempt = attempt
	m.anchorMs, m.delaying = s.nowMs, false
	// It is refused only if the attempt has ended already.
	_ = s.batch.RegisterApplicationMaster(m.caller(), &protocol.RegisterApplicationMasterRequest{})
	m.changed = nil
	m.wake()
	if len(m.asks) > 0 {
		s.at(s.nowMs+m.startupMs, func() {
			m.changed = slices.AppendSeq(m.changed, maps.Keys(m.asks))
			m.wake()
		})
	}
}

func (m *master) act() {
	m.woken = false
	for !m.delaying && len(m.steps) > 0 && m.ends >= m.steps[0].ends && m.running() {
		if dueMs := m.anchorMs + m.steps[0].delayMs; dueMs > m.sim.nowMs {
			m.delayUntil(dueMs)
			break
		}
		next := m.steps[0]
		m.steps = dropFirst(m.steps)
		m.take(next)
	}
	if (len(m.changed)+len(m.blacklist) > 0 || m.news >= acknowledgeEvery) && m.running() {
		m.allocate()
	}
}

func (m *master) delayUntil(dueMs int64) {
	attempt := m.attempt
	m.delaying = true
	m.sim.inTurn(dueMs, m.steps[0].turn, func() {
		if m.attempt == attempt {
			m.delaying = false
			m.wake()
		}
	})
}

func (m *master) take(next *step) {
	s := m.sim
	m.anchorMs = s.nowMs
	for _, tasks := range next.withdrawn {
		m.withdraw(tasks)
	}
	for _, added := range next.requests {
		added.ask.shape = added.shape
		m.want(span{added, 0, added.count})
	}
	for _, name := range next.blacklisted {
		m.blacklist[name] = true
	}
	for _, name := range next.unblacklisted {
		m.blacklist[name] = false
	}
	container := s.state.Attempt(m.attempt).Subject().Container
	switch {
	case next.crash:
		s.exit(container, 1)
	case next.finish:
		request := &protocol.FinishApplicationMasterRequest{FinalStatus: events.FinalEnded}
		if next.succeeded {
			request.FinalStatus = events.FinalSucceeded
		}
		must(s.batch.FinishApplicationMaster(m.caller(), request))
		s.inTurn(s.nowMs+m.exitMs, m.exitTurn, func() { s.exit(container, 0) })
	}
}

func (m *master) want(tasks span) {
	tasks.request.ask.waiting.push(tasks)
	m.touch(tasks.request.ask)
}

func (m *master) touch(changed *ask) {
	m.asks[changed.id] = changed
	m.changed = append(m.changed, changed.id)
}

// withdraw also gives back the containers that history never granted, and the simulation has.
func (m *master) withdraw(tasks span) {
	request := tasks.request
	request.ask.waiting.dropFrom(request, tasks.from)
	m.touch(request.ask)
	for _, t := range request.made(tasks) {
		if t.run != nil {
			m.sim.exit(t.run.container, 0)
		}
	}
}

// allocate sends the asks that have changed. An application whose ask the new limits refuse cannot go on.
func (m *master) allocate() {
	s := m.sim
	var asks []*events.Ask
	slices.Sort(m.changed)
	for _, id := range slices.Compact(m.changed) {
		if changed := m.asks[id]; changed != nil {
			asks = append(asks, m.askOf(changed))
			m.forgetIfMet(changed)
		}
	}
	m.changed, m.news = m.changed[:0], 0
	for first := true; first || len(asks)+len(m.blacklist) > 0; first = false {
		sent := min(len(asks), protocol.MaxBatch)
		m.call++
		request := &protocol.AllocateRequest{Call: m.call, Cursor: s.state.Seq, Asks: asks[:sent]}
		m.moveBlacklistTo(request)
		if err := s.batch.Allocate(m.caller(), request); err != nil {
			s.refuse(m.job, err)
			must(s.batch.KillApp(admin, &protocol.KillAppRequest{App: m.id}))
			return
		}
		asks = asks[sent:]
	}
}

// moveBlacklistTo moves as many of the changes as one call may have.
func (m *master) moveBlacklistTo(request *protocol.AllocateRequest) {
	names := slices.Sorted(maps.Keys(m.blacklist))
	for _, name := range names[:min(len(names), protocol.MaxBatch)] {
		if m.blacklist[name] {
			request.BlacklistAdditions = append(request.BlacklistAdditions, name)
		} else {
			request.BlacklistRemovals = append(request.BlacklistRemovals, name)
		}
		delete(m.blacklist, name)
	}
}

func (m *master) forgetIfMet(a *ask) {
	if a.waiting.count == 0 {
		delete(m.asks, a.id)
	}
}

func (m *master) askOf(a *ask) *events.Ask {
	shape := a.shape
	wanted := &events.Ask{
		Priority: shape.Priority, RequestId: a.id, Count: a.waiting.count, Resource: shape.Resource, Gang: shape.Gang,
		Hosts: shape.Hosts, Racks: shape.Racks, RelaxTo: shape.RelaxTo,
	}
	if shape.Label != m.spec.Label { // Otherwise it follows the application's, which may be the queue's default.
		wanted.Label = shape.Label
	}
	if len(wanted.Hosts)+len(wanted.Racks) == 0 {
		return wanted
	}
	if wanted.RelaxTo == "" || wanted.RelaxTo == events.RelaxToAny {
		m.sim.awaitLocality()
		return wanted
	}
	// More may wait here than did in history, and an ask that may not stray would leave those nowhere to go.
	wanted = proto.CloneOf(wanted)
	for _, place := range slices.Concat(wanted.Hosts, wanted.Racks) {
		place.Count = wanted.Count
	}
	return wanted
}
