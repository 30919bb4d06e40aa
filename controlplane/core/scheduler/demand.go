package scheduler

import (
	"math"

	"github.com/bobbin-rm/bobbin/projections"
)

// outcome is what came of serving an ask.
type outcome int

const (
	// skipped moves on to the next ask.
	skipped outcome = iota
	// assigned changed the state, so the order is worked out again.
	assigned
	// pendingSkipped also passes over the queue's other applications that have yet to start.
	pendingSkipped
	// queueSkipped passes over the whole queue, and finished over everything.
	queueSkipped
	finished
)

// demand walks a partition's open asks in the order in which they deserve room: the
// queue that holds least of its guarantee, its first application, that one's most urgent ask.
// What has been passed over is not visited again.
type demand struct {
	*partition
	// askLabel is that of the asks. It is the partition's, unless that is lending its idle room.
	askLabel string
	// depth is how many applications that have yet to start are passed over in one queue before the rest are too.
	depth   int
	closed  map[string]bool
	cursors map[string]*cursors
	skipped map[askName]bool
	// cutShort says that more applications were pending than the depth.
	cutShort bool
}

type askName struct {
	attempt   string
	priority  int32
	requestID int64
}

func nameOf(ask *projections.Ask) askName { return askName{ask.Attempt, ask.Priority, ask.RequestID} }

// cursors mark the last of a queue's started applications that was skipped, and of its pending ones.
type cursors struct {
	started, pending *projections.App
	// pendingSkips counts those passed over in the second, or is the depth once it is closed.
	pendingSkips int
}

// A backlog that fits nowhere must not slow every batch, so only the periodic walk goes to its end.
const (
	shallow = 64
	deep    = math.MaxInt
)

func newDemand(p *partition, depth int) *demand {
	return &demand{
		partition: p, askLabel: p.label, depth: depth,
		closed: map[string]bool{}, cursors: map[string]*cursors{}, skipped: map[askName]bool{},
	}
}

// walk serves asks until all have been passed over.
func (d *demand) walk(serve func(*projections.App, *projections.Ask) outcome) {
	for queue := d.nextQueue(projections.RootQueue); queue != ""; queue = d.nextQueue(projections.RootQueue) {
		switch d.serveQueue(queue, serve) {
		case finished:
			return
		case queueSkipped:
			d.closed[queue] = true
		}
	}
}

// nextQueue returns the neediest open leaf at or beneath a queue, or "".
func (d *demand) nextQueue(queue string) string {
	if d.s.IsLeaf(queue) {
		return queue
	}
	for {
		var best string
		var neediest standing
		for child := range d.s.AskingChildren(d.askLabel, queue) {
			if d.closed[child.Queue] {
				continue
			}
			if own := d.standingOf(child); best == "" || own.before(neediest) {
				best, neediest = child.Queue, own
			}
		}
		if best == "" {
			return ""
		}
		if leaf := d.nextQueue(best); leaf != "" {
			return leaf
		}
		d.closed[best] = true
	}
}

// standing is a queue's place among its siblings.
type standing struct {
	// held is its share of the nodes. It settles ties of load, as among queues that are guaranteed nothing.
	load, held float64
	priority   int32
}

// standingOf goes by what the queue holds of this partition, whichever it asks for.
func (p *partition) standingOf(asking *projections.Usage) standing {
	queue, used := asking.Queue, asking.Used
	if asking.Label != p.label {
		used = p.usage(queue).Used
	}
	b := p.bounds(queue)
	if b.share.GetFairShare() {
		return p.fairStanding(queue, used)
	}
	own := standing{load: p.load(queue, nil, p.capacity), held: used.ShareOf(p.capacity)}
	if b.guaranteeMilli.MemoryMib > 0 {
		own.priority = b.priority
	}
	return own
}

func (s standing) before(other standing) bool {
	if s.priority != other.priority && (s.load < 1) == (other.load < 1) {
		return s.priority > other.priority
	}
	return s.load < other.load || s.load == other.load && s.held < other.held
}

func (d *demand) serveQueue(queue string, serve func(*projections.App, *projections.Ask) outcome) outcome {
	if d.cursors[queue] == nil {
		d.cursors[queue] = &cursors{}
	}
	cursor := d.cursors[queue]
	for app := d.nextApp(queue, cursor); app != nil; app = d.nextApp(queue, cursor) {
		result := d.serveApp(app, serve)
		switch {
		case result == pendingSkipped && !app.Started:
			cursor.pendingSkips = d.depth
		case result != skipped && result != pendingSkipped:
			return result
		case app.Started:
			cursor.started = app
		default:
			cursor.pending = app
			cursor.pendingSkips++
			d.cutShort = d.cutShort || cursor.pendingSkips == d.depth
		}
	}
	return queueSkipped
}

func (d *demand) nextApp(queue string, cursor *cursors) *projections.App {
	app := d.appAfter(queue, true, cursor.started)
	if cursor.pendingSkips >= d.depth {
		return app
	}
	pending := d.appAfter(queue, false, cursor.pending)
	if pending != nil && (app == nil || d.s.ServedBefore(pending, app)) {
		return pending
	}
	return app
}

func (d *demand) serveApp(app *projections.App, serve func(*projections.App, *projections.Ask) outcome) outcome {
	for ask := range d.s.AsksOf(app.AttemptID()) {
		if ask.Label != d.askLabel || d.skipped[nameOf(ask)] {
			continue
		}
		if result := serve(app, ask); result != skipped {
			return result
		}
		d.skipped[nameOf(ask)] = true
	}
	return skipped
}
