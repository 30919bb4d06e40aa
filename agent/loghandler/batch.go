package loghandler

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/errors"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// A batch takes no more chunks once it has this much after, or before, compression.
	batchBytes    = 256 << 10
	batchRawBytes = 2 << 20
	// maxFiles bounds the names uploaded for one container, besides stdout and stderr.
	maxFiles         = 256
	fingerprintBytes = 64
)

// progress is how far one name has been uploaded.
type progress struct {
	// Offset counts all that was uploaded under the name, from whichever source.
	Offset int64
	// Position and Fingerprint are in the records of the first release, which have no sources.
	Position    int64  `json:",omitzero"`
	Fingerprint uint32 `json:",omitzero"`
}

// cursor is a source's Position and Fingerprint.
type cursor struct {
	position    int64
	fingerprint uint32
}

// batch is one upload in the making.
type batch struct {
	encoder *zstd.Encoder
	buffer  []byte
	// paused are the users whose earlier batches wait for the leader. It takes nothing of theirs.
	paused map[string]bool

	scans              []*scan
	has                map[*container]bool
	chunks, bytes, raw int
}

func newBatch(encoder *zstd.Encoder, buffer []byte, paused map[string]bool) *batch {
	return &batch{encoder: encoder, buffer: buffer, paused: paused, has: map[*container]bool{}}
}

// scan is what one pass over a container's directory found.
type scan struct {
	*container
	// stopped is from before the pass, so that no write can have followed it.
	stopped bool
	chunks  []*protocol.LogChunk
	// offsets, by name, and cursors become the container's once the chunks are acknowledged.
	offsets map[string]int64
	cursors map[*source]cursor
	// changed and rotated are the matching's.
	changed, rotated bool
	// problem is why some file was left out.
	problem string
	// unfinished means that the batch ran out of room, and last that no scan will follow.
	unfinished, last bool
}

func newEncoder() (*zstd.Encoder, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(protocol.MaxLogChunkBytes))
	return encoder, errors.WithStack(err)
}

// full leaves room for the notice or the mark that may end a scan.
func (b *batch) full() bool {
	return b.bytes >= batchBytes || b.raw >= batchRawBytes || b.chunks >= protocol.MaxLogChunks-1
}

func (b *batch) add(l *scan, chunk *protocol.LogChunk) {
	if len(l.chunks) == 0 {
		b.bytes += len(l.Token) + len(l.Tag)
	}
	l.chunks = append(l.chunks, chunk)
	b.chunks++
	b.bytes += proto.Size(chunk)
	b.raw += int(chunk.Size)
}

// scan adds what is new in the container's files.
func (b *batch) scan(c *container, stopped bool) *scan {
	l := &scan{container: c, stopped: stopped, offsets: map[string]int64{}, cursors: map[*source]cursor{}}
	if err := b.readDir(l); err != nil {
		l.problem = err.Error()
	}
	if !stopped || l.unfinished {
		return l
	}
	if l.problem != "" {
		c.failedScans++
	}
	l.last = l.problem == "" || c.failedScans >= finalScans
	l.problem = cmp.Or(l.problem, c.loss())
	if l.last && l.problem != "" {
		b.add(l, &protocol.LogChunk{Notice: protocol.Clip("not uploaded: "+l.problem, protocol.MaxLogNoticeBytes)})
	}
	return l
}

func (b *batch) readDir(l *scan) error {
	dir, err := openLogDir(l.Dir)
	if err != nil {
		return err
	}
	defer dir.root.Close()
	found := matchSources(dir, &l.containerRecord, l.stopped)
	defer found.files.close()
	l.changed, l.rotated = found.changed, found.rotated
	// Start from another name each time, so that a flood in one does not starve the others.
	// The sources of one name keep their order, which is that of their lines.
	var first string
	if len(l.Sources) > 0 {
		first = l.Sources[l.scans%len(l.Sources)].Name
	}
	l.scans++
	err = found.problem
	for _, firstRound := range []bool{true, false} {
		for _, s := range l.Sources {
			if f := found.found[s]; f != nil && (s.Name == first) == firstRound {
				err = cmp.Or(err, errors.Wrapf(b.readFile(l, f), "%.100q", f.path))
			}
		}
	}
	l.unfinished = b.full()
	return err
}

func (b *batch) readFile(l *scan, f *logFile) error {
	s := f.source
	for at := (cursor{s.Position, s.Fingerprint}); at.position < f.size && !b.full(); {
		data, next, err := readOn(f, at, b.buffer)
		if err != nil || len(data) == 0 {
			return err
		}
		offset := max(l.offsets[s.Name], l.Files[s.Name].Offset)
		packed := b.encoder.EncodeAll(data, nil)
		chunk := &protocol.LogChunk{File: s.Name, Offset: offset, Size: int32(len(data)), Data: packed}
		if at.position == 0 {
			chunk.Notice = s.Notice
		}
		b.add(l, chunk)
		at = next
		l.cursors[s] = next
		l.offsets[s.Name] = offset + int64(len(data))
	}
	return nil
}

// acknowledge moves the container on by what the scan has read.
func (l *scan) acknowledge() {
	for name, offset := range l.offsets {
		l.Files[name] = progress{Offset: offset}
	}
	for s, at := range l.cursors {
		s.Position, s.Fingerprint = at.position, at.fingerprint
	}
}

// noteRefusal remembers what the scan has read. The leader may have refused a repeat of an upload that it stored.
func (l *scan) noteRefusal() {
	for s, at := range l.cursors {
		s.Refused = at.position - s.Position
		l.RefusedBytes += s.Refused
	}
}

// uploadName spells out a path that is not UTF-8, in a way that no other path is spelled.
func uploadName(path string) string {
	if utf8.ValidString(path) && !strings.HasPrefix(path, `"`) {
		return path
	}
	return strconv.Quote(path)
}

// readOn reads the next chunk, or nothing if the file has been rewritten since it was matched.
func readOn(f *logFile, at cursor, buffer []byte) (data []byte, next cursor, err error) {
	seen := int(min(at.position, fingerprintBytes))
	n, err := f.contents.ReadAt(buffer[:seen+protocol.MaxLogChunkBytes], at.position-int64(seen))
	if err := ignoreEOF(err); err != nil {
		return nil, at, err
	}
	if n < seen || crc32.ChecksumIEEE(buffer[:seen]) != at.fingerprint {
		return nil, at, nil
	}
	if at.position == 0 && !bytes.HasPrefix(buffer[:n], f.source.Head) {
		return nil, at, nil
	}
	next = cursor{at.position + int64(n-seen), crc32.ChecksumIEEE(buffer[max(n-fingerprintBytes, 0):n])}
	return buffer[seen:n], next, nil
}
