package logs

import (
	"context"
	"io"
	"iter"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Outputs are the files that an application's containers left, which are stored as logs are.
// Most programs want package results.
type Outputs struct {
	// Whole has, by container, those that were stored to their end.
	Whole map[events.ContainerID]*Output
	// Expiry is set, for people, if some or all have expired.
	Expiry string

	reader *reader
}

// Output is one container's tar file.
type Output struct {
	Container, Tag string
	// Notice tells people of globs that matched nothing, and of files that were left out.
	Notice string

	size  int64
	spans []span
}

// ListOutputs finds all the outputs that were stored before the call. It fetches none.
func ListOutputs(ctx context.Context, conn *rpc.Conn, app events.AppID) (*Outputs, error) {
	r := newReader(conn, Query{App: app}, nil)
	r.listMethod, r.fetchMethod, r.answered = rpc.ListOutputs, rpc.FetchOutputs, true
	outputs := &Outputs{Whole: map[events.ContainerID]*Output{}, reader: r}
	byFile := map[*file]*Output{}
	for more := true; more; {
		page, err := r.list(ctx, 0)
		if err != nil {
			return nil, err
		}
		for _, entry := range page.Entries {
			if entry.Size > 0 {
				r.note([]*protocol.LogEntry{entry})
				continue
			}
			output := &Output{Container: entry.Container, Tag: entry.Tag, Notice: entry.Notice, size: entry.Offset}
			outputs.Whole[entry.Container] = output
			byFile[r.fileOf(Piece{Container: entry.Container, Node: entry.Node, File: entry.File})] = output
		}
		r.cursor, more, outputs.Expiry = page.Cursor, page.More, page.Expiry
	}
	for _, s := range r.spans {
		if output := byFile[s.file]; output != nil {
			output.spans = append(output.spans, s)
		}
	}
	return outputs, nil
}

// ErrDamaged marks an error of one output alone.
var ErrDamaged = errors.New("the stored outputs are not whole")

// Read hands each tar file in turn to use, which need not read all of it. Each output can be read once.
func (o *Outputs) Read(ctx context.Context, outputs []*Output, use func(*Output, io.Reader) error) error {
	var spans []span
	for _, output := range outputs {
		spans = append(spans, output.spans...)
	}
	// One delivery lets many small outputs share a request.
	next, stop := iter.Pull2(func(yield func(Piece, error) bool) {
		o.reader.yield = yield
		if err := o.reader.deliver(ctx, spans); err != nil && !errors.Is(err, errEnough) {
			yield(Piece{}, err)
		}
	})
	defer stop()
	pieces := &pieceReader{next: next}
	for _, output := range outputs {
		pieces.container, pieces.left = output.Container, output.size
		if err := use(output, pieces); err != nil {
			return err
		}
		for pieces.fill() {
			pieces.held = Piece{}
		}
		if pieces.failure != nil {
			return pieces.failure
		}
	}
	return nil
}

// pieceReader is an io.Reader of one container's pieces, in a sequence that has those of many.
type pieceReader struct {
	next      func() (Piece, error, bool)
	held      Piece
	failure   error
	container events.ContainerID
	left      int64
}

// fill reports whether it holds a piece of the container.
func (p *pieceReader) fill() bool {
	if p.failure == nil && len(p.held.Data) == 0 && p.held.Notice == "" {
		p.held, p.failure, _ = p.next()
	}
	return p.held.Container == p.container
}

func (p *pieceReader) Read(buffer []byte) (int, error) {
	if p.left == 0 {
		return 0, io.EOF
	}
	filled := p.fill()
	switch {
	case p.failure != nil:
		return 0, p.failure
	case !filled:
		return 0, ErrDamaged
	case p.held.Notice != "":
		return 0, errors.Wrapf(ErrDamaged, "%s", p.held.Notice)
	}
	n := copy(buffer, p.held.Data)
	p.held.Data = p.held.Data[n:]
	p.left -= int64(n)
	return n, nil
}
