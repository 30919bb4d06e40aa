package client

import (
	"cmp"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client/demand"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ErrRefused stops a Master whose ask only the ResourceManager could tell was
// bad, such as one for a label that its queue may not use. Finish still works.
var ErrRefused = errors.New("the ResourceManager refused an ask")

// refusedAsk matches ErrRefused, and keeps the code and hints of the refusal.
type refusedAsk struct{ cause error }

func (r refusedAsk) Error() string      { return ErrRefused.Error() + ": " + r.cause.Error() }
func (r refusedAsk) Unwrap() error      { return r.cause }
func (refusedAsk) Is(target error) bool { return target == ErrRefused }

// News is what has happened since the last News was received. Each grant and
// completion arrives once. Handle Granted first: one News may hold both a
// container's grant and its completion.
type News struct {
	Granted   []*protocol.Grant
	Completed []*protocol.Completion
	// Resized has a new grant for each container whose Resize was granted, oldest first.
	Resized []*protocol.Grant
	// ResizeErrors are the Resizes that were refused.
	ResizeErrors []*protocol.ResizeError
	// Preemptions warn of containers, perhaps the ApplicationMaster's own, that
	// will be killed unless they end first or the need passes. KillInMs counts from
	// when the notice reached the Master.
	Preemptions []*protocol.PreemptionNotice
	// Health has the changes in the health of containers that have a check, oldest first.
	Health []*protocol.TaskHealth
	// Scaled is set if a service is to have another number of tasks.
	Scaled *events.Service
	// UpdatedNodes has the latest report of each node whose state changed.
	UpdatedNodes []*protocol.NodeReport
	Headroom     *events.Resource
	ClusterNodes int
}

// News returns the stream of grants, completions, notices and node updates. What is
// not received in time is gathered, never dropped. When it closes, Err says why.
func (m *Master) News() <-chan News { return m.news }

// Request asks for ask.Count more containers, or takes back that many if the
// count is negative. The counts of its hosts and racks are positive, and are
// added or taken back likewise. Grants that are already on their way still
// arrive. After an error nothing has changed.
func (m *Master) Request(ask *events.Ask) error { return m.demand.Request(ask) }

// Release gives containers back, and stops those that run. Each then completes.
func (m *Master) Release(containers ...events.ContainerID) { m.demand.Release(containers...) }

// Resize asks for a task's memory and vcores to change, given its latest grant. The answer comes in News, as Resized
// or as ResizeErrors, unless the task completes first. An increase waits for room, until a later Resize replaces it.
func (m *Master) Resize(grant *protocol.Grant, size *events.Resource) error {
	return m.demand.Resize(grant, size)
}

// SetProgress reports how much of the work is done, from 0 to 1.
func (m *Master) SetProgress(fraction float32) { m.demand.SetProgress(fraction) }

// allocate keeps one call open until the Master stops. That call is the heartbeat.
func (m *Master) allocate() error {
	for m.life.Err() == nil {
		ctx, request, done := m.demand.NextCall(m.life)
		response, err := rpc.Allocate.Call(ctx, m.conn, request)
		abandoned := ctx.Err() != nil
		done()
		switch {
		case err == nil:
			m.demand.Advance(response)
			m.deliver(response)
		case demand.Changes(request) && errors.IsAny(err, protocol.ErrInvalid, protocol.ErrForbidden, protocol.ErrOverLimit):
			return refusedAsk{err}
		case !abandoned:
			return errors.Wrap(err, "allocate")
		}
	}
	return m.Err()
}

// deliver never blocks: it takes back any News that is still unread, and adds to it.
func (m *Master) deliver(response *protocol.AllocateResponse) {
	changes := len(response.Granted) + len(response.Completed) + len(response.Resized) + len(response.ResizeErrors) +
		len(response.Preemptions) + len(response.Health) + len(response.UpdatedNodes)
	if changes == 0 && response.Scaled == nil {
		return
	}
	var news News
	select {
	case news = <-m.news:
	default:
	}
	updated := map[events.NodeID]bool{}
	for _, node := range response.UpdatedNodes {
		updated[node.Id] = true
	}
	superseded := func(node *protocol.NodeReport) bool { return updated[node.Id] }
	m.news <- News{
		Granted:      append(news.Granted, response.Granted...),
		Completed:    append(news.Completed, response.Completed...),
		Resized:      append(news.Resized, response.Resized...),
		ResizeErrors: append(news.ResizeErrors, response.ResizeErrors...),
		Preemptions:  append(news.Preemptions, response.Preemptions...),
		Health:       append(news.Health, response.Health...),
		Scaled:       cmp.Or(response.Scaled, news.Scaled),
		UpdatedNodes: append(slices.DeleteFunc(news.UpdatedNodes, superseded), response.UpdatedNodes...),
		Headroom:     response.Headroom,
		ClusterNodes: int(response.ClusterNodes),
	}
}

// AddToBlacklist rules out hosts, nodes (host:port) or racks for this attempt.
// It holds for every later Request; grants that are on their way still arrive.
func (m *Master) AddToBlacklist(names ...string) error { return m.demand.SetBlacklisted(names, true) }

// RemoveFromBlacklist undoes AddToBlacklist.
func (m *Master) RemoveFromBlacklist(names ...string) error {
	return m.demand.SetBlacklisted(names, false)
}
