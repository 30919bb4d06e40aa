package logs

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// firstTimeout covers an election, and outageTimeout one of the log stream too.
	firstTimeout  = 5 * time.Second
	outageTimeout = 30 * time.Second
	outagePause   = 100 * time.Millisecond
	longPoll      = 2 * time.Second

	// A node that died is not LOST at once, so a wait for an ended application's logs has a limit.
	followSilence = 30 * time.Second
	settleSilence = 15 * time.Second
	justEnded     = time.Minute
)

// Query selects the logs of an application. Container, File and Tag, if set, narrow it.
type Query struct {
	App, Container, File string
	// Tag selects the containers that were started with it, such as every run of one task of a job.
	Tag string
	// Follow reads on until the application has ended and its logs have settled.
	Follow bool
	// Silence, if set, replaces how long to wait in vain for a node once the application has ended.
	Silence time.Duration
	// Tail, with Follow, keeps the reader near the end: whenever more than this many bytes
	// wait in the stream, the older ones are not fetched. Offsets then show the gap.
	Tail int64
	// From leaves out the bytes of each file before this offset.
	From int64
	// Coverage, if set, is filled in by the time that the read ends without an error.
	Coverage *Coverage
}

// Coverage tells a program what notices tell people: whether a read has yielded everything.
type Coverage struct {
	// Gap is the first reason why some bytes are missing, or may be, whatever their nodes say.
	// A file that its container overwrote counts only if it is stdout or stderr.
	Gap string
	// Lacking has each container with a gap, and "" if a gap may be in any.
	Lacking map[string]bool
	// Unconfirmed is set unless every node has said that it uploaded all.
	Unconfirmed string
	// Whole has containers whose nodes have said so of them. It does not have every such one.
	Whole map[string]bool
	// EndedFor is how long the application had been over when the stream was last listed.
	EndedFor time.Duration
}

// Piece is the next bytes of one file, or a notice.
type Piece struct {
	Container, Node, Tag string
	// Master marks an ApplicationMaster's container.
	Master bool
	File   string
	Data   []byte
	// Offset is where Data starts in the file.
	Offset int64
	// Notice tells people that logs were cut, expired or lost. The fields
	// above say whose, as far as that is known, and Data is empty.
	Notice string
}

// Read yields each byte of each file once, in order. With Follow, pieces come
// as they were uploaded, and outages are ridden out. Without, they are grouped
// by container and file. An error ends the sequence.
func Read(ctx context.Context, conn *rpc.Conn, query Query) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		err := newReader(conn, query, yield).run(ctx)
		if err != nil && !errors.Is(err, errEnough) {
			yield(Piece{}, err)
		}
	}
}

func newReader(conn *rpc.Conn, query Query, yield func(Piece, error) bool) *reader {
	r := &reader{
		conn: conn, query: query, yield: yield, files: map[fileKey]*file{}, told: map[noticeKey]bool{},
		cut: map[string]string{}, restored: map[string]bool{}, coverage: cmp.Or(query.Coverage, &Coverage{}),
		listMethod: rpc.ListLogs, fetchMethod: rpc.FetchLogs, otherTag: map[string]bool{},
		chunksPerFetch: protocol.MaxLogChunks,
	}
	*r.coverage = Coverage{Lacking: map[string]bool{}, Whole: map[string]bool{}}
	return r
}

var errEnough = errors.New("the caller has stopped reading")

type reader struct {
	conn  *rpc.Conn
	query Query
	yield func(Piece, error) bool

	listMethod  rpc.Method[*protocol.ListLogsRequest, *protocol.ListLogsResponse]
	fetchMethod rpc.Method[*protocol.FetchLogsRequest, *protocol.FetchLogsResponse]
	// chunksPerFetch follows what fits in a reply, since the leader reads the others in vain.
	chunksPerFetch int
	// otherTag has the containers that the query's Tag is known to leave out.
	otherTag map[string]bool

	cursor   uint64
	answered bool
	// silence is the time spent waiting in vain since the application ended.
	silence time.Duration
	files   map[fileKey]*file
	// spans are listed and not yet fetched.
	spans []span
	told  map[noticeKey]bool

	// expired means that some logs may have expired before this read reached them.
	expired bool
	// behind means that the reader was away while they may have.
	behind bool
	// cut says why the stream lacks a part of a container, and restored that an archive made it whole.
	cut      map[string]string
	restored map[string]bool
	coverage *Coverage
	// unread means that a part of the remote log directory could not be read.
	unread bool
}

func (r *reader) run(ctx context.Context) error {
	if app, _ := events.AppOfContainer(r.query.Container); r.query.Container != "" && app != r.query.App {
		return protocol.ErrInvalid.Errorf("%.100q is not a container of %.100s", r.query.Container, r.query.App)
	}
	listed := time.Now()
	for wait := time.Duration(0); ; {
		page, err := r.list(ctx, wait)
		if err != nil {
			return err
		}
		r.expired = r.expired || r.cursor == 0 && page.Expiry != ""
		r.behind = r.behind || page.Expiry != "" && time.Since(listed) > 2*longPoll
		listed = time.Now()
		if page.Cursor != r.cursor {
			r.cursor, r.silence = page.Cursor, 0
		} else if page.Ended && !page.More {
			r.silence += wait
		}
		r.note(page.Entries)
		if r.deliversAtOnce(page) {
			r.skipToTail()
			if err := r.deliver(ctx, r.spans); err != nil {
				return err
			}
			r.spans = nil
		}
		if r.atEnd(page) {
			return r.finish(ctx, page)
		}
		wait = 0
		if r.query.Follow || page.Ended {
			wait = longPoll
		}
	}
}

func (r *reader) deliversAtOnce(page *protocol.ListLogsResponse) bool {
	// What is left in the stream must wait for the earlier bytes, if an archive may have them.
	awaitsArchive := r.expired && page.Archived && page.Ended
	seeksTail := r.query.Tail != 0 && page.More
	return r.query.Follow && !awaitsArchive && !seeksTail
}

func (r *reader) atEnd(page *protocol.ListLogsResponse) bool {
	switch {
	case page.Complete || page.More:
		return page.Complete
	case r.query.Follow:
		return r.silence >= cmp.Or(r.query.Silence, followSilence)
	}
	return !page.Ended || r.silence >= cmp.Or(r.query.Silence, settleSilence) || page.EndedForMs > justEnded.Milliseconds()
}

func (r *reader) finish(ctx context.Context, page *protocol.ListLogsResponse) error {
	r.group()
	archives, err := r.archivesNeeded(ctx, page)
	if err == nil {
		err = r.deliverWith(ctx, archives)
	}
	if err != nil {
		return err
	}
	notices := page.Notices
	switch {
	case page.Expiry != "" && len(archives) == 0:
		notices = append([]string{page.Expiry}, notices...)
	case page.Expiry != "" && (r.unread || !page.Complete || len(notices) > 0):
		notices = append([]string{page.Expiry + ", but for those read from the remote log directory"}, notices...)
	}
	if page.Ended && !page.Complete {
		notices = append(notices, fmt.Sprintf("some logs may be missing: a node has not finished uploading them; "+
			"try `bobbin logs %s` later", r.query.App))
	}
	r.cover(page, len(archives) > 0)
	for _, text := range notices {
		if err := r.tell(Piece{}, text); err != nil {
			return err
		}
	}
	return nil
}

// cover completes the coverage.
func (r *reader) cover(page *protocol.ListLogsResponse, archived bool) {
	for _, container := range slices.Sorted(maps.Keys(r.cut)) {
		if !r.restored[container] {
			r.noteGap(Piece{Container: container}, r.cut[container])
		}
	}
	if r.behind && !r.expired || r.expired && (!archived || r.unread) {
		r.noteGap(Piece{}, page.Expiry)
	}
	r.coverage.EndedFor = time.Duration(page.EndedForMs) * time.Millisecond
	switch {
	case len(page.Notices) > 0:
		r.coverage.Unconfirmed = page.Notices[0]
	case !page.Complete:
		r.coverage.Unconfirmed = "a node has not finished uploading its logs"
	}
}

func (r *reader) noteGap(piece Piece, reason string) {
	if whose := strings.TrimSpace(piece.Container + " " + piece.File); whose != "" {
		reason = whose + ": " + reason
	}
	r.coverage.Gap = cmp.Or(r.coverage.Gap, reason)
	r.coverage.Lacking[piece.Container] = true
}

// list returns the next page. While the leader answers and the stream does not, it waits.
func (r *reader) list(ctx context.Context, wait time.Duration) (*protocol.ListLogsResponse, error) {
	request := &protocol.ListLogsRequest{
		App: r.query.App, Container: r.query.Container, File: r.query.File, Cursor: r.cursor, WaitMs: wait.Milliseconds(),
	}
	var outageBegan time.Time
	for {
		callCtx, cancel := r.callContext(ctx)
		page, err := r.listMethod.Call(callCtx, r.conn, request)
		cancel()
		r.answered = true
		if err != nil || page.Outage == "" {
			return page, err
		}
		if outageBegan.IsZero() || r.query.Follow && !page.Ended {
			outageBegan = time.Now()
		}
		if time.Since(outageBegan) > outageTimeout {
			return nil, errors.WithHint(protocol.ErrUnavailable.Errorf("%s", page.Outage),
				"`bobbin cluster status` shows the replicas. Try again when most are up.")
		}
		if !ctxtime.Sleep(ctx, outagePause) {
			return nil, errors.WithStack(ctx.Err())
		}
	}
}

// callContext bounds one call to the leader.
func (r *reader) callContext(ctx context.Context) (context.Context, context.CancelFunc) {
	switch {
	case !r.answered:
		return context.WithTimeout(ctx, firstTimeout)
	case r.query.Follow:
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, outageTimeout)
}
