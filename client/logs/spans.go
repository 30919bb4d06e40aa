package logs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cockroachdb/errors"
	"github.com/klauspost/compress/zstd"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// fetchBytes bounds one fetch by its size before compression.
const fetchBytes = 4 << 20

type fileKey struct{ container, node, name string }

type noticeKey struct {
	fileKey
	text string
}

type file struct {
	// label is a piece with neither data nor notice.
	label Piece
	// listed is the offset up to which spans have been made, and delivered that up to which they are dealt with.
	listed, delivered int64
	// rewritten means that the file was truncated or replaced.
	rewritten bool
	// holed means that some of it has expired, and replaced that an archive is read in its place.
	holed, replaced bool
}

// span is a stored chunk that has something new to the reader, or a notice.
type span struct {
	file *file
	seq  uint64
	size int32
	// end is the offset after the chunk, or after the gap that the notice is about.
	end    int64
	notice string
}

// note turns entries into spans. It drops repeats, and marks gaps.
func (r *reader) note(entries []*protocol.LogEntry) {
	for _, entry := range entries {
		if r.leavesOut(entry.Tag) {
			r.otherTag[entry.Container] = true
			continue
		}
		if entry.File == "" && entry.Notice == "" {
			r.coverage.Whole[entry.Container] = true
			continue
		}
		f := r.fileOf(Piece{
			Container: entry.Container, Node: entry.Node, Tag: entry.Tag, Master: entry.Master, File: entry.File,
		})
		if entry.Notice != "" {
			f.rewritten = entry.File != ""
			if !f.rewritten {
				r.cut[entry.Container] = cmp.Or(r.cut[entry.Container], entry.Notice)
			}
			r.spans = append(r.spans, span{file: f, notice: entry.Notice})
		}
		end := entry.Offset + int64(entry.Size)
		if entry.Size == 0 || end <= f.listed {
			continue
		}
		if entry.Offset > f.listed {
			f.holed = true
			notice := fmt.Sprintf("bytes %d to %d have expired", f.listed, entry.Offset)
			r.spans = append(r.spans, span{file: f, end: entry.Offset, notice: notice})
		}
		r.spans = append(r.spans, span{file: f, seq: entry.Seq, size: entry.Size, end: end})
		f.listed = end
	}
}

func (r *reader) leavesOut(tag string) bool { return r.query.Tag != "" && tag != r.query.Tag }

func (r *reader) fileOf(label Piece) *file {
	key := fileKey{label.Container, label.Node, label.File}
	if r.files[key] == nil {
		r.files[key] = &file{label: label}
	}
	return r.files[key]
}

// skipToTail counts as delivered all but the last spans, which hold at least Tail bytes.
func (r *reader) skipToTail() {
	var kept int64
	for _, s := range slices.Backward(r.spans) {
		if r.query.Tail > 0 && kept >= r.query.Tail {
			s.file.delivered = max(s.file.delivered, s.end)
		}
		kept += int64(s.size)
	}
}

// group orders the spans by container and file. A notice about a whole container follows its files.
func (r *reader) group() {
	slices.SortStableFunc(r.spans, func(a, b span) int {
		x, y := &a.file.label, &b.file.label
		byFile := cmp.Compare(x.File, y.File)
		if x.File == "" || y.File == "" {
			byFile = -byFile
		}
		return cmp.Or(events.CompareIDs(x.Container, y.Container), cmp.Compare(x.Node, y.Node), byFile)
	})
}

// deliver fetches and yields every span that no archive has made good, holding one reply at a time.
func (r *reader) deliver(ctx context.Context, spans []span) (err error) {
	for _, s := range spans {
		if s.end <= r.query.From && !s.file.replaced {
			s.file.delivered = max(s.file.delivered, s.end)
		}
	}
	spans = slices.DeleteFunc(spans, func(s span) bool {
		restored := s.file.replaced || s.file.label.File == "" && r.restored[s.file.label.Container]
		return restored || s.end > 0 && s.end <= s.file.delivered
	})
	var chunks []*protocol.LogChunk
	for i, s := range spans {
		if s.notice != "" {
			err = r.tellOf(s)
		} else {
			if len(chunks) == 0 {
				if chunks, err = r.fetch(ctx, spans[i:]); err != nil {
					return err
				}
			}
			err = r.emit(s, chunks[0])
			chunks = chunks[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the chunks of the first spans that have one.
func (r *reader) fetch(ctx context.Context, spans []span) ([]*protocol.LogChunk, error) {
	request := &protocol.FetchLogsRequest{App: r.query.App}
	var size int32
	for _, s := range spans {
		if size >= fetchBytes || len(request.Seqs) == r.chunksPerFetch {
			break
		}
		if s.notice == "" {
			request.Seqs = append(request.Seqs, s.seq)
			size += s.size
		}
	}
	ctx, cancel := r.callContext(ctx)
	defer cancel()
	response, err := r.fetchMethod.Call(ctx, r.conn, request)
	if err == nil && len(response.Chunks) == 0 {
		err = errors.New("the leader sent none of the log chunks that were asked for")
	}
	if got := len(response.GetChunks()); got < len(request.Seqs) {
		r.chunksPerFetch = got + 1
	} else {
		r.chunksPerFetch = min(2*r.chunksPerFetch, protocol.MaxLogChunks)
	}
	return response.GetChunks(), err
}

// decoder refuses a frame that holds more than the buffer it is given.
var decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(protocol.MaxLogChunkBytes))
})

func (r *reader) emit(s span, chunk *protocol.LogChunk) error {
	piece, skip := s.file.label, max(s.file.delivered-(s.end-int64(s.size)), 0)
	s.file.delivered = s.end
	if len(chunk.Data) == 0 {
		return r.tellGap(piece, "some bytes expired before they could be read")
	}
	zstdReader, err := decoder()
	if err != nil {
		return errors.WithStack(err)
	}
	data, err := zstdReader.DecodeAll(chunk.Data, make([]byte, 0, s.size))
	if err != nil || len(data) != int(s.size) {
		return r.tellGap(piece, fmt.Sprintf("bytes %d to %d are damaged", chunk.Offset, chunk.Offset+int64(s.size)))
	}
	piece.Data, piece.Offset = data[skip:], chunk.Offset+skip
	return r.send(piece)
}

// tellOf yields a span's notice. Whether a container that was cut has a gap is known only at the end.
func (r *reader) tellOf(s span) error {
	if name := s.file.label.File; s.end > 0 || name == "stdout" || name == "stderr" {
		return r.tellGap(s.file.label, s.notice)
	}
	return r.tell(s.file.label, s.notice)
}

func (r *reader) tellGap(piece Piece, text string) error {
	r.noteGap(piece, text)
	return r.tell(piece, text)
}

// tell yields a notice, unless the same was said of the same file before.
func (r *reader) tell(piece Piece, text string) error {
	key := noticeKey{fileKey{piece.Container, piece.Node, piece.File}, text}
	if r.told[key] {
		return nil
	}
	r.told[key] = true
	piece.Notice = text
	return r.send(piece)
}

func (r *reader) send(piece Piece) error {
	if skip := r.query.From - piece.Offset; skip > 0 && piece.Notice == "" {
		if skip >= int64(len(piece.Data)) {
			return nil
		}
		piece.Data, piece.Offset = piece.Data[skip:], r.query.From
	}
	if !r.yield(piece, nil) {
		return errEnough
	}
	return nil
}
