package logstore

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/errors"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/store/streams"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/crashpoint"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	maxWait        = 30 * time.Second
	recordsPerPage = 512
	parallelReads  = 8
)

// ListLogs returns the next page of an application's index of logs.
func (s *Service) ListLogs(
	ctx context.Context, caller protocol.Principal, request *protocol.ListLogsRequest,
) (*protocol.ListLogsResponse, error) {
	report, err := s.view(ctx, caller, request.App)
	if err != nil {
		return nil, err
	}
	response := &protocol.ListLogsResponse{Cursor: request.Cursor, More: true}
	stream, err := s.open(ctx)
	if err == nil {
		index, release := s.hold(stream, request.App)
		defer release()
		last, grew := index.end()
		if last <= request.Cursor && index.loaded.Load() {
			report = s.await(ctx, caller, report, grew, time.Duration(request.WaitMs)*time.Millisecond)
		}
		// The report comes first: logs that had settled by then are all in the stream.
		err = s.read(ctx, caller, func(ctx context.Context) error {
			return index.page(ctx, request, settled(report), response)
		})
		response.Archived = s.store.archives != nil
		response.Notices = notices(report)
		response.Expiry = s.expiry(report, index, "logs")
	}
	if err != nil {
		response.Outage = s.store.Unavailable(err).Error()
	}
	response.Ended = events.AppEnded(report.State)
	if response.Ended {
		response.EndedForMs = crashpoint.Now().UnixMilli() - report.FinishedTime
	}
	return response, errors.WithStack(ctx.Err())
}

func settled(report *protocol.AppReport) bool {
	return events.AppEnded(report.State) && events.LogsSettled(report.LogAggregationStatus)
}

// await returns the latest report once the index grows, the logs settle or the time is up.
func (s *Service) await(
	ctx context.Context, caller protocol.Principal, report *protocol.AppReport, grew <-chan struct{}, wait time.Duration,
) *protocol.AppReport {
	if wait <= 0 {
		return report
	}
	ctx, cancel := context.WithTimeout(ctx, min(wait, maxWait))
	defer cancel()
	go func() {
		select {
		case <-grew:
			cancel()
		case <-ctx.Done():
		}
	}()
	for !settled(report) && ctx.Err() == nil {
		request := &protocol.GetAppRequest{App: report.Id, KnownVersion: report.Version, WaitMs: maxWait.Milliseconds()}
		next, err := s.apps.Get(ctx, caller, request)
		if err != nil {
			break // If it is more than the end of the wait, the next request meets it again.
		}
		report = next
	}
	return report
}

// read runs work in one of the caller's turns at the stream.
func (s *Service) read(ctx context.Context, caller protocol.Principal, work func(context.Context) error) error {
	waiting, cancel := context.WithTimeout(ctx, streams.ReadTimeout)
	defer cancel()
	leave, err := s.reads.Acquire(waiting, caller.Name)
	if err != nil {
		return err
	}
	defer leave()
	ctx, cancel = context.WithTimeout(ctx, streams.ReadTimeout)
	defer cancel()
	return work(ctx)
}

// expiry says which of the application's logs, or outputs, have expired from the stream, if any.
func (s *Service) expiry(report *protocol.AppReport, x *index, what string) string {
	retention, ended := s.retention(), time.UnixMilli(report.FinishedTime)
	if events.AppEnded(report.State) && crashpoint.Now().Sub(ended) > retention {
		last, _ := x.end()
		account, _ := s.ledger.get(x.app)
		// A chain that was written so late may have been started after the first was deleted.
		if last == 0 || x.truncated.Load() || account.written.Sub(ended) > retention {
			return fmt.Sprintf("the %s have expired: they are kept for %v after the application's end", what, retention)
		}
	}
	if x.truncated.Load() {
		return "the application's oldest " + what + " have expired"
	}
	return ""
}

func notices(report *protocol.AppReport) []string {
	switch status := report.LogAggregationStatus; status {
	case events.LogsDisabled:
		return []string{"log aggregation is off (yarn.log-aggregation-enable) on some or all nodes, " +
			"and there the logs are only in the nodes' log directories"}
	case events.LogsFailed, events.LogsTimedOut, events.LogsRunningWithFailure:
		text := fmt.Sprintf("some logs may be missing (%s): %s", status, report.LogAggregationDiagnostics)
		return []string{strings.TrimSuffix(text, ": ")}
	}
	return nil
}

// page fills the response with the entries that follow the cursor.
func (x *index) page(
	ctx context.Context, request *protocol.ListLogsRequest, settled bool, response *protocol.ListLogsResponse,
) error {
	if last, _ := x.end(); last < request.Cursor {
		x.loaded.Store(false) // The reader has seen more from an earlier leader.
	}
	findEnd := x.load
	if settled {
		findEnd = x.prove
	}
	if err := findEnd(ctx); err != nil {
		return err
	}
	last, _ := x.end()
	seqs, err := x.after(ctx, request.Cursor, recordsPerPage)
	if err != nil {
		return err
	}
	records, err := readPage(ctx, seqs, x.record)
	if err != nil {
		return err
	}
	for i, record := range records {
		response.Cursor = seqs[i]
		for _, entry := range record.Entries {
			if selects(request, entry) {
				response.Entries = append(response.Entries, entry)
			}
		}
	}
	response.More = response.Cursor < last
	response.Complete = settled && !response.More
	return nil
}

// selects lets a notice about a whole container through a filter on files.
func selects(request *protocol.ListLogsRequest, entry *protocol.LogEntry) bool {
	return (request.Container == "" || request.Container == entry.Container) &&
		(request.File == "" || request.File == entry.File || entry.File == "")
}

// FetchLogs returns the chunks that ListLogs has named.
func (s *Service) FetchLogs(
	ctx context.Context, caller protocol.Principal, request *protocol.FetchLogsRequest,
) (*protocol.FetchLogsResponse, error) {
	return s.fetch(ctx, caller, request, request.App)
}

// fetch returns chunks that are stored under the name.
func (s *Service) fetch(
	ctx context.Context, caller protocol.Principal, request *protocol.FetchLogsRequest, name string,
) (*protocol.FetchLogsResponse, error) {
	if n := len(request.Seqs); n == 0 || n > protocol.MaxLogChunks {
		return nil, protocol.ErrInvalid.Errorf("a fetch names 1 to %d chunks, not %d", protocol.MaxLogChunks, n)
	}
	if _, err := s.mayFetch(ctx, caller, request.App); err != nil {
		return nil, err
	}
	stream, err := s.store.ready()
	if err != nil {
		return nil, err
	}
	readChunk := func(ctx context.Context, seq uint64) (*protocol.LogChunk, error) {
		chunk := &protocol.LogChunk{}
		err := stream.get(ctx, seq, name, chunk)
		if errors.Is(err, errExpired) {
			err = nil
		}
		return chunk, err
	}
	var chunks []*protocol.LogChunk
	err = s.read(ctx, caller, func(ctx context.Context) (err error) {
		chunks, err = readPage(ctx, request.Seqs, readChunk)
		return err
	})
	return &protocol.FetchLogsResponse{Chunks: chunks}, s.store.Unavailable(err)
}

// readPage reads as many of the first messages as fit in a reply. It fails only if it has none.
func readPage[M proto.Message](
	ctx context.Context, seqs []uint64, read func(context.Context, uint64) (M, error),
) ([]M, error) {
	const replyBytes = protocol.MaxMessageBytes - 64<<10
	messages, failures := make([]M, len(seqs)), make([]error, len(seqs))
	var (
		group  errgroup.Group
		bytes  atomic.Int64
		failed atomic.Bool
	)
	group.SetLimit(parallelReads)
	started := 0
	for ; started < len(seqs) && bytes.Load() < protocol.PageBytes && !failed.Load(); started++ {
		i := started
		group.Go(func() error {
			messages[i], failures[i] = read(ctx, seqs[i])
			if failures[i] != nil {
				failed.Store(true)
			}
			bytes.Add(int64(proto.Size(messages[i])))
			return nil
		})
	}
	_ = group.Wait() // Failures are kept by position.
	size := 0
	for i := range started {
		if i == 0 && failures[i] != nil {
			return nil, failures[i]
		}
		size += proto.Size(messages[i])
		if failures[i] != nil || size > replyBytes {
			return messages[:i], nil
		}
	}
	return messages[:started], nil
}
