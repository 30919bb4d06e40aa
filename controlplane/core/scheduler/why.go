package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// maxExplainedAsks keeps the answer readable.
const maxExplainedAsks = 3

// Reason says why an application waits: in words for people, and in codes for programs.
type Reason struct {
	Text  string
	Codes []string
}

func newReason(code, text string) Reason { return Reason{text, []string{code}} }

func (r Reason) String() string { return r.Text }

// and adds a clause, if there is one.
func (r Reason) and(more Reason) Reason {
	if more.Text == "" {
		return r
	}
	return Reason{r.Text + "; " + more.Text, slices.Concat(r.Codes, more.Codes)}
}

// SetAsideReason is for an application that trips a bug.
func SetAsideReason(bug string) Reason {
	return newReason("SET_ASIDE", "The application is set aside and gets no containers, because it trips a bug in "+
		"Bobbin ("+bug+"). It is tried again every minute, and can be killed.")
}

// Explainer asks the rules that the scheduler itself applies, so its answer cannot drift from them.
func (Capacity) Explainer(s *projections.State) func(*projections.App) Reason {
	e := &explainer{s: s, byLabel: map[string]*partitionExplainer{}}
	return e.explain
}

type explainer struct {
	s       *projections.State
	byLabel map[string]*partitionExplainer
	// increases has each application's oldest that waits, once one has been looked for.
	increases map[events.AppID]*projections.Container
}

// partitionExplainer remembers what a backlog of like applications would otherwise work out again for each.
type partitionExplainer struct {
	*partition
	byShape map[string]Reason
	// limited are what firstLimitedApp returns, by queue.
	limited  map[string]*projections.App
	reserved queueReservations
}

func (e *explainer) explain(app *projections.App) Reason {
	if app.SetAside != "" {
		return SetAsideReason(app.SetAside)
	}
	var sentences, codes []string
	for ask := range e.s.AsksOf(app.AttemptID()) {
		if len(sentences) == maxExplainedAsks {
			sentences = append(sentences, fmt.Sprintf("%d more asks wait.", app.Asks-maxExplainedAsks))
			break
		}
		reason := e.of(ask.Label).reason(app, ask)
		for _, label := range lendersTo(e.s, ask) {
			reason = reason.and(e.of(label).explainLendingOnce(app, ask))
		}
		sentences = append(sentences, describeAsk(ask)+"; "+reason.Text+".")
		codes = append(codes, reason.Codes...)
	}
	if reason := e.explainIncrease(app); reason.Text != "" {
		sentences = append(sentences, reason.Text)
		codes = append(codes, reason.Codes...)
	}
	slices.Sort(codes)
	return Reason{strings.Join(sentences, " "), slices.Compact(codes)}
}

func (e *explainer) of(label string) *partitionExplainer {
	if e.byLabel[label] == nil {
		e.byLabel[label] = &partitionExplainer{
			partition: newPartition(e.s, label), byShape: map[string]Reason{}, limited: map[string]*projections.App{},
		}
	}
	return e.byLabel[label]
}

func describeAsk(ask *projections.Ask) string {
	size := ask.Resource.Describe()
	if ask.Label != "" {
		size += " on a node labelled " + ask.Label
	}
	switch {
	case ask.AM:
		return "The ApplicationMaster needs " + size
	case ask.Count == 1:
		return "A container needs " + size
	case ask.Gang:
		return fmt.Sprintf("A gang of %d containers needs room at once, %s each", ask.Count, size)
	}
	return fmt.Sprintf("Each of %d containers needs %s", ask.Count, size)
}

func (e *partitionExplainer) reason(app *projections.App, ask *projections.Ask) Reason {
	limit := e.limit(app, ask)
	// A limit on what no node has is 0, and it is the nodes that need explaining.
	nodesHaveIt := projections.First(e.s.NodesByTaskRoom(e.label)) != nil && ask.Resource.FitsIn(e.capacity)
	if limit != nil && !limit.soft && nodesHaveIt {
		if limit.fullQueue == app.Queue {
			return limit.reason()
		}
		return limit.reason().and(e.explainGuarantee(app.Queue))
	}
	ahead := e.firstLimitedApp(app.Queue)
	if ahead != nil && !app.Started && e.s.ServedBefore(ahead, app) {
		binding := e.amLimit(ahead, ahead.Spec.MasterResource)
		return newReason(binding.code, "it is behind "+ahead.ID+", and "+binding.explain())
	}
	want := e.request(app, ask)
	if e.reserved == nil {
		e.reserved = e.findQueueReservations()
	}
	reserved := e.reserved.limit(want)
	if reserved != nil && want.findRoom() != nil {
		return reserved.reason().and(e.explainGuarantee(app.Queue))
	}
	reason := e.once(want, (*request).explainNodes)
	if limit != nil && limit.soft {
		reason = reason.and(limit.reason())
	}
	return reason.and(e.explainGuarantee(app.Queue))
}

func (e *partitionExplainer) explainLendingOnce(app *projections.App, ask *projections.Ask) Reason {
	if e.applicationLimit(app, ask) != nil {
		return Reason{}
	}
	return e.once(e.request(app, ask), (*request).explainLending)
}

// once gives like asks the same answer.
func (e *partitionExplainer) once(want *request, explain func(*request) Reason) Reason {
	app, ask := want.app, want.ask
	constrained := len(ask.Hosts)+len(ask.Racks) > 0 || app.Attempts > 1 ||
		projections.First(e.s.Blacklist(ask.Attempt)) != nil
	if constrained || want.hasReservation() || want.completesGang() {
		return explain(want)
	}
	shape := fmt.Sprint(app.Queue, ask.AM, ask.Label, ask.Batch(), ask.Resource.Describe(), app.Gang,
		app.Task.Describe(), want.countIncreasesAhead(), want.image())
	if _, known := e.byShape[shape]; !known {
		e.byShape[shape] = explain(want)
	}
	return e.byShape[shape]
}

// firstLimitedApp returns the application behind which no other of its queue may start, or nil.
func (e *partitionExplainer) firstLimitedApp(queue string) *projections.App {
	if app, known := e.limited[queue]; known {
		return app
	}
	app := e.appAfter(queue, false, nil)
	for ; app != nil; app = e.appAfter(queue, false, app) {
		limit := e.amLimit(app, app.Spec.MasterResource)
		if app.Spec.LabelOfMaster() == e.label && limit != nil && limit.outcome == pendingSkipped {
			break
		}
	}
	e.limited[queue] = app
	return app
}

// explainGuarantee says what a queue may expect, where other queues hold room.
func (p *partition) explainGuarantee(queue string) Reason {
	used := p.usage(queue)
	if used.Containers == p.usage(projections.RootQueue).Containers {
		return Reason{}
	}
	guarantee := p.bounds(queue).guarantee()
	reason := newReason("QUEUE_GUARANTEE", fmt.Sprintf("queue %s holds %s, and is guaranteed %s (%s)",
		projections.QueueName(queue), used.Used.Describe(), guarantee.Describe(), p.shareSetting(queue, "capacity")))
	victim := projections.First(p.s.Noticed())
	if victim == nil || !p.underserved(queue, p.capacity) {
		return reason
	}
	seconds := max(victim.KillAt-p.s.Now.ClusterMs+999, 0) / 1000
	text := fmt.Sprintf("containers of other queues are being preempted, the next in about %d s", seconds)
	return reason.and(newReason("PREEMPTING", text))
}
