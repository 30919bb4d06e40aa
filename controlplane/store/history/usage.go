package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
	"github.com/bobbin-rm/bobbin/raftstore/archive"
)

// firstMs is the wall time from which history is kept.
func firstMs(s *projections.State) int64 { return max(s.FormedMs(), s.Pruned.GetEventsThroughMs()) }

// period clips a request's times to what history covers.
func period(s *projections.State, sinceMs, untilMs int64) (from, to int64, err error) {
	if untilMs != 0 && untilMs < sinceMs {
		return 0, 0, backwardsPeriod(sinceMs, untilMs)
	}
	clip := func(wallMs int64) int64 { return min(max(wallMs, firstMs(s)), s.Now.WallMs) }
	return clip(sinceMs), clip(cmp.Or(untilMs, s.Now.WallMs)), nil
}

// Usage totals what containers held during a period: everyone's, or with a user that user's.
func (ix *Index) Usage(
	ctx context.Context, s *projections.State, request *protocol.UsageRequest, user string,
) (*protocol.UsageResponse, error) {
	from, to, err := period(s, request.SinceMs, request.UntilMs)
	if err != nil {
		return nil, err
	}
	response := &protocol.UsageResponse{SinceMs: from, UntilMs: to}
	switch {
	case s.Pruned.GetEventsThrough() > 0 && request.SinceMs < s.Pruned.EventsThroughMs:
		response.Notice = prunedNotice(s)
	case request.UntilMs != 0 && request.UntilMs <= s.FormedMs():
		response.Notice = "the period ends before the cluster was formed, at " + describeTime(s.FormedMs())
	case request.SinceMs > s.Now.WallMs:
		response.Notice = "the period lies in the future"
	}
	err = ix.query(ctx, s, func(v view) (err error) {
		q := usageQuery{request: request, user: user}
		if q.opening, err = v.metersAt(s, from); err != nil {
			return err
		}
		if q.closing, err = v.metersAt(s, to); err != nil {
			return err
		}
		if request.ByApp {
			response.Rows = nil
			return v.fillByApp(response, q)
		}
		response.Rows = q.rows(q.opening.accounts(), q.closing.accounts())
		return nil
	})
	return response, err
}

// usageQuery is a request, and the readings at both ends of its period.
type usageQuery struct {
	request          *protocol.UsageRequest
	user             string
	opening, closing *metersThen
}

// rows adds up the differences between two sets of meters.
func (q usageQuery) rows(opening, closing []meter) []*protocol.Usage {
	before := map[account]meter{}
	for _, m := range opening {
		before[m.account] = m
	}
	totals := map[account]*protocol.Usage{}
	for _, m := range closing {
		used := m.at(q.closing.wallMs).since(before[m.account].at(q.opening.wallMs))
		hidden := m.account == (account{}) || q.user != "" && m.User != q.user
		if hidden || proto.Size(used) == 0 {
			continue
		}
		row := rowOf(q.request, m.account)
		if totals[row] == nil {
			totals[row] = &protocol.Usage{User: row.User, Queue: row.Queue, Group: row.Group}
		}
		totals[row].Add(used)
	}
	return slices.SortedFunc(maps.Values(totals), func(a, b *protocol.Usage) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.User, b.User), cmp.Compare(a.Queue, b.Queue))
	})
}

func rowOf(request *protocol.UsageRequest, name account) (row account) {
	if request.ByUser {
		row.User = name.User
	}
	if request.ByQueue {
		row.Queue = projections.QueueName(name.Queue)
	}
	if request.ByGroup {
		row.Group = name.Group
	}
	return row
}

// metersThen is a fold whose meters are those of a moment.
type metersThen struct {
	*fold
	point
}

func (r *metersThen) accounts() []meter { return slices.Collect(maps.Values(r.meters.accounts)) }

func (v view) metersAt(s *projections.State, wallMs int64) (*metersThen, error) {
	at, err := v.find(s, &protocol.Moment{TimeMs: wallMs})
	if err != nil {
		return nil, err
	}
	f, err := v.foldBefore(at.seq)
	if err != nil {
		return nil, err
	}
	running := map[events.ContainerID]*projections.Container{}
	for container := range f.state.Containers("") {
		running[container.ID] = container
	}
	err = eachEvent(v.archive.Permanent(f.state.Seq), at.seq, func(record archive.Record, event *events.Event) error {
		_, _, err := f.note(record, event)
		if event.GetContainerCompleted() != nil {
			delete(running, event.Container)
		} else if noted, ok := f.grants[event.Container]; ok {
			running[event.Container] = noted.Container
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r := &metersThen{f, point{at.seq, wallMs}}
	return r, v.countLaterEnds(s, r, slices.Collect(maps.Values(running)))
}
