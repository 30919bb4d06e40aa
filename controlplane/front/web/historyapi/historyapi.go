// Package historyapi serves /ws/v1/history: events by the page or as a live stream, and usage.
//
// A reader's whole position is a sequence number, so it can carry on at any replica with no gap or duplicate.
package historyapi

import (
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/export"
	"github.com/bobbin-rm/bobbin/controlplane/front/web/signin"
	"github.com/bobbin-rm/bobbin/internal/membudget"
	"github.com/bobbin-rm/bobbin/internal/plainjson"
	"github.com/bobbin-rm/bobbin/internal/rest"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Mount adds the routes to a mux.
func Mount(mux *http.ServeMux, auth *signin.Authenticator) {
	mux.Handle("GET /ws/v1/history", auth.Redirecting(auth.Handle(servePage)))
	mux.Handle("GET /ws/v1/history/stream", auth.Redirecting(auth.Handle(serveStream)))
	mux.Handle("GET /ws/v1/history/usage", auth.Redirecting(auth.Handle(serveUsage)))
}

// filterOf reads the parameters that pages and streams share.
func filterOf(q *signin.Query) *protocol.HistoryRequest {
	return &protocol.HistoryRequest{
		App: q.Text("app"), Container: q.Text("container"), Node: q.Text("node"),
		User: q.Text("user"), Queue: q.Text("queue"), Types: q.List("type"), Heartbeats: q.Bool("heartbeats"),
		SinceMs: client.BoundMs(q.Time("since")), After: uint64(q.Number("after", 0)), Address: q.Text("address"),
	}
}

func fetch(
	ctx context.Context, caller signin.Caller, request *protocol.HistoryRequest, patience time.Duration,
) (*protocol.HistoryResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return rpc.History.Call(ctx, caller.Conn(), request)
}

func servePage(w http.ResponseWriter, r *http.Request, caller signin.Caller) error {
	q := signin.QueryOf(r)
	request := filterOf(q)
	if until := q.Time("until"); !until.IsZero() {
		request.UntilMs = client.BoundMs(until.Add(-time.Millisecond)) // As on the command line, a period leaves out its end.
	}
	request.Before = uint64(q.Number("before", 1))
	request.Limit = int32(min(q.Number("limit", 1), math.MaxInt32))
	request.NewestFirst = q.Choice("order", "oldest", "newest") == "newest"
	if err := q.StrictErr(); err != nil {
		return err
	}
	if err := rest.Reserve(r, membudget.Page); err != nil {
		return err
	}
	page, err := fetch(r.Context(), caller, request, client.Patience)
	if err != nil {
		return err
	}
	described := make([]plainjson.Object, len(page.Entries))
	for i, entry := range page.Entries {
		described[i] = export.Object(entry, time.Local)
	}
	body := rest.Object{"events": described, "cursor": page.Cursor, "more": page.More, "notice": page.Notice}
	rest.Reply(w, http.StatusOK, rest.Unwrapped{Root: "history", Members: body})
	return nil
}

func serveUsage(w http.ResponseWriter, r *http.Request, caller signin.Caller) error {
	q := signin.QueryOf(r)
	by := q.Choices("by", "user", "queue", "group")
	request := &protocol.UsageRequest{
		SinceMs: client.BoundMs(q.Time("since")), UntilMs: client.BoundMs(q.Time("until")),
		ByUser: slices.Contains(by, "user"), ByQueue: slices.Contains(by, "queue"),
		ByGroup: slices.Contains(by, "group"),
	}
	if err := q.StrictErr(); err != nil {
		return err
	}
	if err := rest.Reserve(r, membudget.Listing); err != nil {
		return err
	}
	usage, err := caller.Usage(r.Context(), request)
	if err == nil {
		rest.Reply(w, http.StatusOK, rest.Unwrapped{Root: "usage", Members: plainjson.Of(usage)})
	}
	return err
}
