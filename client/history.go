package client

import (
	"context"
	"crypto/rand"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// HistoryQuery selects events. Fields that are set must all match.
type HistoryQuery struct {
	// After and Before are sequence numbers, and are not included.
	After, Before uint64
	// Node may be a host, for all its nodes. User is an application's owner, or an event's actor or real user.
	App, Container, Node, User, Queue string
	// Address is the IP address from which a person caused the event.
	Address string
	// Types are event types, or families of them such as LAUNCH.
	Types        []string
	Since, Until time.Time
	Heartbeats   bool
	// Limit is the most events to yield, or 0 for all.
	Limit       int
	NewestFirst bool
	// Follow waits for new events, until Until if that is set. It rides out outages as Watch does.
	Follow bool
	// OnNotice, if set, is told when the query reaches into time that has been pruned, or has a name that no event has.
	OnNotice func(notice string)
}

// History yields each matching event once, in the order of the log.
func (c *Client) History(ctx context.Context, query HistoryQuery) iter.Seq2[*protocol.HistoryEntry, error] {
	return func(yield func(*protocol.HistoryEntry, error) bool) {
		if query.Follow && (query.NewestFirst || query.Before != 0) {
			yield(nil, protocol.ErrInvalid.Errorf("a query that follows goes oldest first, and has no last sequence number"))
			return
		}
		noticed, yielded := "", 0
		for page, err := range c.historyPages(ctx, query) {
			if err != nil {
				yield(nil, err)
				return
			}
			// Pruning may overtake a slow reader, which must hear of that too.
			if page.Notice != "" && page.Notice != noticed && query.OnNotice != nil {
				noticed = page.Notice
				query.OnNotice(page.Notice)
			}
			for _, entry := range page.Entries {
				yielded++
				if !yield(entry, nil) || yielded == query.Limit {
					return
				}
			}
		}
	}
}

func (c *Client) historyPages(ctx context.Context, query HistoryQuery) iter.Seq2[*protocol.HistoryResponse, error] {
	fetch := call[*protocol.HistoryRequest, *protocol.HistoryResponse]
	if query.Follow {
		fetch = watch
	}
	return func(yield func(*protocol.HistoryResponse, error) bool) {
		for request := query.Request(); ; {
			last := !query.Follow || (!query.Until.IsZero() && time.Now().After(query.Until))
			page, err := fetch(ctx, c, rpc.History, request)
			if !yield(page, err) || err != nil || last && !page.More {
				return
			}
			if query.NewestFirst {
				request.Before = page.Cursor
				continue
			}
			request.After = page.Cursor
			if !page.More {
				request.WaitMs = longPoll.Milliseconds()
			}
		}
	}
}

// Request is the query as it asks for its first page.
func (q HistoryQuery) Request() *protocol.HistoryRequest {
	return &protocol.HistoryRequest{
		After: q.After, Before: q.Before, SinceMs: BoundMs(q.Since), UntilMs: BoundMs(q.Until),
		App: q.App, Container: q.Container, Node: q.Node, User: q.User, Queue: q.Queue, Types: q.Types,
		Heartbeats: q.Heartbeats, Limit: int32(min(q.Limit, 1<<30)), NewestFirst: q.NewestFirst, Address: q.Address,
	}
}

// BoundMs is a time as requests have it. It keeps 0, which means no bound, for the zero time alone.
func BoundMs(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.UnixMilli(), 1)
}

// RecordExport logs that the caller is about to export what the query selects.
// It returns the last seq that the export is to cover.
func (c *Client) RecordExport(ctx context.Context, format string, query HistoryQuery) (through uint64, err error) {
	request := &protocol.RecordExportRequest{Format: format, Filter: query.Request(), Nonce: rand.Text()}
	response, err := call(ctx, c, rpc.RecordExport, request)
	return response.GetThroughSeq(), err
}

// Usage totals the memory-seconds and vcore-seconds of a period. A user is told only their own.
// It gathers all the pages.
func (c *Client) Usage(ctx context.Context, request *protocol.UsageRequest) (*protocol.UsageResponse, error) {
	all, err := call(ctx, c, rpc.GetUsage, request)
	for err == nil && all.Cursor != "" {
		next := proto.CloneOf(request)
		next.SinceMs, next.UntilMs, next.After = all.SinceMs, all.UntilMs, all.Cursor
		var page *protocol.UsageResponse
		page, err = call(ctx, c, rpc.GetUsage, next)
		all.Rows, all.Cursor = append(all.Rows, page.GetRows()...), page.GetCursor()
	}
	return all, err
}

// Utilization tells how full the cluster was, step by step.
func (c *Client) Utilization(
	ctx context.Context, request *protocol.UtilizationRequest,
) (*protocol.UtilizationResponse, error) {
	return call(ctx, c, rpc.GetUtilization, request)
}
