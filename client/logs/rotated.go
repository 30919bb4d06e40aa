package logs

import (
	"compress/gzip"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/logarchive"
)

// rotatedArchive joins the stream with an archive whose files have other names than the stream's.
// If the stream has all that it was given, the archive adds the rest. If not, the archive is read in its place.
type rotatedArchive struct {
	*reader
	container string
	spans     []span

	// next is the place in the archive of the next file.
	next int
	// intact means that the stream has all that it was given, and begun that some of that has been yielded.
	intact, begun bool
	// hasRefused means that the stream also has the upload that the node saw refused.
	hasRefused bool
	// short means that some bytes are in neither.
	short bool
}

func (a *rotatedArchive) begin(ctx context.Context, rotation *logarchive.Rotation) error {
	var listed, archived int64
	for key, f := range a.files {
		if key.container == a.container {
			a.begun = a.begun || f.delivered > 0
			if !f.holed {
				listed += f.listed
			}
		}
	}
	a.intact = !a.expired || listed >= rotation.Streamed
	a.hasRefused = listed >= rotation.Streamed+rotation.Refused
	if a.intact {
		return a.deliver(ctx, slices.Clone(a.spans))
	}
	for _, part := range rotation.Parts {
		archived += part.Streamed
	}
	a.short = a.begun || archived < rotation.Streamed
	if !a.begun {
		for i := range a.spans {
			a.spans[i].file.replaced = true
		}
	}
	return nil
}

func (a *rotatedArchive) emit(ctx context.Context, label logarchive.Label, name string, content io.Reader) (err error) {
	if a.next >= len(label.Rotation.Parts) {
		return errors.New("the archive has more files than its index")
	}
	if a.next == 0 {
		if err := a.begin(ctx, label.Rotation); err != nil {
			return err
		}
	}
	part := label.Rotation.Parts[a.next]
	a.next++
	if part.Packed {
		name = strings.TrimSuffix(name, ".gz")
		if content, err = gzip.NewReader(content); err != nil {
			return errors.WithStack(err)
		}
	}
	if part.Copy || a.query.File != "" && a.query.File != name {
		return nil
	}
	if a.hasRefused {
		part.Streamed += part.Refused
	}
	if !a.intact && !a.begun {
		part.Streamed = 0
	}
	return a.emitRest(a.archivedFile(a.container, label, name), content, part.Streamed)
}
