package scheduler

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// These bound one plan, which runs on the leader's loop. The next plan takes up the rest.
const (
	maxTrials          = 2048
	maxNodesPerClaim   = 128
	maxScanPerBorrower = 1024
	maxCompared        = 8
)

// anyAsk has the kinds of resource that every ask needs.
var anyAsk = &events.Resource{MemoryMib: 1, Vcores: 1}

// planner works out a preemption by playing it through on a clone of the state,
// under the same rules as real scheduling. So nothing is killed unless that lets an ask in.
type planner struct {
	// partition is on the clone, and real on the state itself.
	*partition
	real   *projections.State
	claims []claim
	trials int
	// heldBack is as in a pass.
	heldBack bool
	// contests has those of the leaves that preempt within themselves, while their asks are planned for.
	contests map[string]*contest
}

// dryRun applies decisions to a clone, and logs nothing.
type dryRun struct{ s *projections.State }

func (r dryRun) Full() bool                     { return false }
func (r dryRun) SetAside(*projections.App) bool { return false }

func (r dryRun) Emit(about events.Subject, fact proto.Message) {
	if err := r.s.Apply(events.New("", about, fact)); err != nil {
		panic(err)
	}
}

func (r dryRun) EmitFor(_ *projections.Ask, about events.Subject, fact proto.Message) {
	r.Emit(about, fact)
}

func (r dryRun) end(container *projections.Container) {
	r.Emit(container.Subject(), &events.ContainerCompleted{ExitStatus: events.ExitPreempted})
}

func planPreemption(p *partition) []claim {
	betweenQueues, contests := p.anyUnderserved(projections.RootQueue), p.findContests()
	if !betweenQueues && len(contests) == 0 {
		return nil
	}
	plan := &planner{partition: p.on(p.s.Clone()), real: p.s}
	for container := range p.s.Stopping() {
		dryRun{plan.s}.end(container)
	}
	if betweenQueues {
		plan.claimGuarantees()
	}
	if len(contests) > 0 {
		plan.contests, plan.ignoreUserShare = contests, false
		newDemand(plan.partition, deep).walk(plan.serveWithinQueue)
	}
	return plan.claims
}

func (p *planner) claimGuarantees() {
	newDemand(p.partition, deep).walk(p.serve)
	if p.heldBack && len(p.claims) == 0 {
		p.ignoreUserShare = true
		newDemand(p.partition, deep).walk(p.serve)
	}
}

// anyUnderserved reports whether an underserved queue beneath this one asks, and has a sibling to take from.
func (p *partition) anyUnderserved(parent string) bool {
	for child := range p.s.AskingChildren(p.label, parent) {
		underserved := p.load(child.Queue, nil, anyAsk) < 1
		if underserved && child.Containers < p.usage(parent).Containers || p.anyUnderserved(child.Queue) {
			return true
		}
	}
	return false
}

func (p *planner) serve(app *projections.App, ask *projections.Ask) outcome {
	if p.trials >= maxTrials {
		return finished
	}
	delayMs, ever := p.preemptionDelay(app.Queue)
	if !ever || !p.underserved(app.Queue, anyAsk) {
		return queueSkipped
	}
	if p.s.Now.ClusterMs-ask.Since < delayMs {
		return skipped
	}
	if limit := p.limit(app, ask); limit != nil && limit.fullQueue == "" {
		p.heldBack = p.heldBack || limit.soft
		return limit.outcome
	}
	if ask.Gang && p.load(app.Queue, times(ask.Resource, ask.Count), ask.Resource) > 1 {
		return skipped
	}
	return p.claimBatch(app, ask)
}

// claimBatch claims a gang one container at a time, and gives it up whole.
func (p *planner) claimBatch(app *projections.App, ask *projections.Ask) outcome {
	before, claimed := p.s, len(p.claims)
	for range ask.Batch() {
		if !p.claimOne(app, ask) {
			p.s, p.claims = before, p.claims[:claimed]
			return skipped
		}
	}
	return assigned
}

// underserved reports whether a queue, or one above it, is below its guarantee.
func (p *partition) underserved(leaf string, kinds *events.Resource) bool {
	for queue := range projections.Lineage(leaf) {
		if queue != projections.RootQueue && p.load(queue, nil, kinds) < 1 {
			return true
		}
	}
	return false
}

// claimOne makes room for one container and grants it, in a new clone that it then adopts.
func (p *planner) claimOne(app *projections.App, ask *projections.Ask) bool {
	single := *ask
	single.Gang = false
	within := p.contests[app.Queue]
	start := &trial{partition: p.partition, real: p.real, app: app, ask: &single, within: within, count: &p.trials}
	start = start.fork()
	if within != nil {
		p.releaseRivalReservations(start)
	}
	if !start.clearMaximum() {
		return false
	}
	var node events.NodeID
	won := start
	if slots := start.request(app, &single).findRoom(); slots != nil {
		node = slots[0].node.ID
	} else {
		won, node = p.clearSomeNode(start)
	}
	if won == nil {
		return false
	}
	held := p.s.ReservationOn(node)
	displaces := held != nil && p.request(app, &single).displaces(held) && !p.claimed(held.Ask)
	displacesRival := within != nil && p.givesWay(p.real.ReservationOn(node), start)
	grant(won.s, dryRun{won.s}, ask, won.s.Node(node))
	p.s = won.s
	why := "to give queue " + projections.QueueName(app.Queue) + " its guarantee"
	if within != nil {
		why = "to give " + app.ID + " its share of queue " + projections.QueueName(app.Queue)
	}
	p.claims = append(p.claims, claim{
		ask: ask, queue: app.Queue, node: node, count: 1, victims: won.victims, why: why,
		displaces: displaces, displacesRival: displacesRival,
	})
	return true
}

func (p *planner) claimed(ask *projections.Ask) bool {
	return slices.ContainsFunc(p.claims, func(c claim) bool { return nameOf(c.ask) == nameOf(ask) })
}

// clearSomeNode tries tasks alone on every node before it considers ApplicationMasters.
func (p *planner) clearSomeNode(start *trial) (best *trial, home events.NodeID) {
	for attempt, node := range p.evictionOptions(start, false) {
		return attempt, node
	}
	if start.within != nil {
		return nil, ""
	}
	// These end whole applications. Their notices run out only if each plan keeps to the last one's victims.
	compared := 0
	for attempt, node := range p.evictionOptions(start, true) {
		if best == nil || attempt.withoutNotice() < best.withoutNotice() {
			best, home = attempt, node
		}
		compared++
		if best.withoutNotice() == 0 || compared == maxCompared {
			break
		}
	}
	return best, home
}

// evictionOptions yields the ways to make room for the ask, one for each node that can be cleared.
func (p *planner) evictionOptions(start *trial, ams bool) iter.Seq2[*trial, events.NodeID] {
	return func(yield func(*trial, events.NodeID) bool) {
		tried := map[events.NodeID]bool{}
		for node := range start.nodesToClear(ams) {
			if tried[node] {
				continue
			}
			tried[node] = true
			if len(tried) > maxNodesPerClaim || p.trials >= 2*maxTrials {
				return
			}
			if attempt := start.fork(); attempt.clearNode(node, ams) && !yield(attempt, node) {
				return
			}
		}
	}
}
