package logs

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/logarchive"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// archive is one container's file in the remote log directory.
type archive struct{ container, name string }

// archivesNeeded lists, in their containers' order, the archives that have more than the stream may.
func (r *reader) archivesNeeded(ctx context.Context, page *protocol.ListLogsResponse) (archives []archive, _ error) {
	if !page.Archived || !r.expired && len(r.cut) == 0 && len(page.Notices) == 0 {
		return nil, nil
	}
	needless := maps.Clone(r.otherTag)
	for key := range r.files {
		needless[key.container] = !r.expired && r.cut[key.container] == ""
	}
	request := &protocol.ListLogArchivesRequest{App: r.query.App, Container: r.query.Container}
	for {
		callCtx, cancel := context.WithTimeout(ctx, outageTimeout)
		listed, err := rpc.ListLogArchives.Call(callCtx, r.conn, request)
		cancel()
		if err != nil {
			return nil, r.tellUnread(ctx, Piece{}, err)
		}
		for _, name := range listed.Names {
			if container, ok := logarchive.ContainerOf(r.query.App, name); ok && !needless[container] {
				archives = append(archives, archive{container, name})
			}
			request.After = name
		}
		if !listed.More || len(listed.Names) == 0 {
			break
		}
	}
	slices.SortFunc(archives, func(a, b archive) int { return events.CompareIDs(a.container, b.container) })
	return archives, nil
}

// deliverWith delivers the grouped spans, with each archive in its container's place.
func (r *reader) deliverWith(ctx context.Context, archives []archive) error {
	rest := r.spans
	for _, a := range archives {
		before := 0
		for before < len(rest) && events.CompareIDs(rest[before].file.label.Container, a.container) < 0 {
			before++
		}
		if err := r.deliver(ctx, rest[:before]); err != nil {
			return err
		}
		rest = rest[before:]
		own := 0
		for own < len(rest) && rest[own].file.label.Container == a.container && rest[own].file.label.File != "" {
			own++
		}
		if err := r.restore(ctx, a, rest[:own]); err != nil {
			return err
		}
	}
	return r.deliver(ctx, rest)
}

// restore yields what an archive has beyond the bytes that were delivered. spans are those of the container's files.
func (r *reader) restore(ctx context.Context, a archive, spans []span) error {
	container, whole := a.container, true
	source := &remoteFile{ctx: ctx, conn: r.conn, app: r.query.App, name: a.name}
	if err := source.fetch(0); err != nil {
		return r.tellUnread(ctx, Piece{Container: container}, err)
	}
	rotated := &rotatedArchive{reader: r, container: container, spans: spans}
	emit := func(label logarchive.Label, name string, content io.Reader) error {
		if r.leavesOut(label.Tag) {
			return nil
		}
		if label.Rotation != nil {
			return rotated.emit(ctx, label, name, content)
		}
		if r.query.File != "" && r.query.File != name {
			return nil
		}
		f := r.archivedFile(container, label, name)
		if f.rewritten {
			whole = false // The stream has the old contents too, and so its offsets are not the archive's.
			return nil
		}
		return r.emitRest(f, content, f.delivered)
	}
	label, err := logarchive.Read(source, source.size, container, emit)
	piece := Piece{Container: container, Node: label.Node, Tag: label.Tag, Master: label.Master}
	if err != nil {
		return r.tellUnread(ctx, piece, err)
	}
	if r.leavesOut(label.Tag) {
		return nil
	}
	r.restored[container] = whole
	if rotated.short {
		return r.tellGap(piece, "some logs have expired that the remote log directory cannot replace, as they were rotated")
	}
	if label.Problem != "" {
		return r.tellGap(piece, "not uploaded: "+label.Problem)
	}
	return nil
}

func (r *reader) archivedFile(container string, label logarchive.Label, name string) *file {
	return r.fileOf(Piece{Container: container, Node: label.Node, Tag: label.Tag, Master: label.Master, File: name})
}

func (r *reader) emitRest(f *file, content io.Reader, skip int64) error {
	_, err := io.CopyN(io.Discard, content, skip)
	for piece := f.label; err == nil; {
		piece.Data, err = io.ReadAll(io.LimitReader(content, protocol.MaxLogChunkBytes))
		if err != nil || len(piece.Data) == 0 {
			break
		}
		piece.Offset = f.delivered
		f.delivered += int64(len(piece.Data))
		err = r.send(piece)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.WithStack(err)
}

// tellUnread goes on with what the stream has, unless the read as a whole is over.
func (r *reader) tellUnread(ctx context.Context, piece Piece, err error) error {
	if ctx.Err() != nil || errors.IsAny(err, errEnough, protocol.ErrUnavailable) {
		return err
	}
	r.unread = true
	return r.tell(piece, fmt.Sprintf("the remote log directory could not be read: %v", err))
}

// remoteFile reads an archive through the leader. It holds the last answer, so a small archive takes one call.
type remoteFile struct {
	ctx       context.Context
	conn      *rpc.Conn
	app, name string

	held         []byte
	heldAt, size int64
}

func (f *remoteFile) fetch(offset int64) error {
	ctx, cancel := context.WithTimeout(f.ctx, outageTimeout)
	defer cancel()
	request := &protocol.ReadLogArchiveRequest{App: f.app, Name: f.name, Offset: offset}
	response, err := rpc.ReadLogArchive.Call(ctx, f.conn, request)
	if err == nil {
		f.held, f.heldAt, f.size = response.Data, offset, response.Size
	}
	return err
}

func (f *remoteFile) ReadAt(buffer []byte, offset int64) (n int, _ error) {
	for n < len(buffer) {
		at := offset + int64(n)
		if at < f.heldAt || at >= f.heldAt+int64(len(f.held)) {
			if err := f.fetch(at); err != nil {
				return n, err
			}
		}
		if len(f.held) == 0 {
			return n, io.EOF
		}
		n += copy(buffer[n:], f.held[at-f.heldAt:])
	}
	return n, nil
}
