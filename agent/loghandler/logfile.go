package loghandler

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"io"
	"os"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"golang.org/x/sys/unix"
)

const (
	headBytes  = 128
	gzipSuffix = ".gz"
	// maxUnpackedBytes bounds the time that one gzip file can take from the node's other uploads.
	maxUnpackedBytes = 128 << 20
)

// identity tells a file from all others, whatever its name. Born tells it from an earlier
// one with its inode, and is zero where the file system keeps no time of birth.
type identity struct {
	Inode uint64
	Born  int64
}

// logFile is an open file of a container.
type logFile struct {
	identity
	// path is as it is in the directory, and name as it is uploaded.
	path, name string
	file       *os.File
	modified   time.Time
	// trailer is the end of a gzip file, which sums up its contents.
	trailer uint64

	// contents, size and head are those of the file, or of what it packs once packed is set.
	contents io.ReaderAt
	size     int64
	head     []byte
	packed   bool

	// source is nil for a file that is left alone. copied then means that its contents are in another.
	source *source
	copied bool
}

type logFiles []*logFile

func (files logFiles) close() {
	for _, f := range files {
		f.file.Close()
	}
}

func (files logFiles) identities() (all []identity) {
	for _, f := range files {
		all = append(all, f.identity)
	}
	return all
}

// openAll opens each file once, so that a rename cannot come between knowing it and reading it.
func (d *logDir) openAll() (files logFiles, problem error) {
	paths, problem := d.list()
	seen := map[identity]bool{}
	for _, path := range paths {
		f, err := d.openFile(path)
		problem = cmp.Or(problem, errors.Wrapf(err, "%.100q", path))
		if f == nil {
			continue
		}
		if seen[f.identity] {
			f.file.Close()
			continue
		}
		seen[f.identity] = true
		files = append(files, f)
	}
	return files, problem
}

func (d *logDir) openFile(path string) (*logFile, error) {
	file, err := d.open(path)
	if file == nil {
		return nil, err
	}
	var stat unix.Statx_t
	const wanted = unix.STATX_BASIC_STATS | unix.STATX_BTIME
	if err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, wanted, &stat); err != nil {
		return nil, errors.CombineErrors(errors.WithStack(err), file.Close())
	}
	f := &logFile{
		identity: identity{Inode: stat.Ino}, path: path, name: uploadName(path), file: file, contents: file,
		size: int64(stat.Size), modified: time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec)),
	}
	if stat.Mask&unix.STATX_BTIME != 0 {
		f.Born = time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
	}
	f.head = make([]byte, headBytes)
	n, err := file.ReadAt(f.head, 0)
	f.head = f.head[:n]
	if n == 0 { // It has just been truncated, or cannot be read.
		return nil, errors.CombineErrors(ignoreEOF(err), file.Close())
	}
	if strings.HasSuffix(path, gzipSuffix) {
		_, _ = binary.Decode(f.before(f.size, 8), binary.LittleEndian, &f.trailer) // A shorter file has none.
	}
	return f, nil
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.WithStack(err)
}

// before returns the bytes, up to limit, that end at an offset, or nothing if they are not all there.
func (f *logFile) before(offset, limit int64) []byte {
	data := make([]byte, min(offset, limit))
	if n, _ := f.contents.ReadAt(data, offset-int64(len(data))); n < len(data) {
		return nil
	}
	return data
}

// unpack makes the contents those that the file packs, if it is a whole gzip file within the limit.
func (f *logFile) unpack() error {
	reader, err := gzip.NewReader(io.NewSectionReader(f.file, 0, f.size))
	if err != nil {
		return errors.WithStack(err)
	}
	size, err := io.Copy(io.Discard, io.LimitReader(reader, maxUnpackedBytes+1))
	if err != nil {
		return errors.WithStack(err)
	}
	if size > maxUnpackedBytes {
		return errors.New("it is too large to unpack")
	}
	f.readUnpacked(size)
	f.head = f.before(min(size, headBytes), headBytes)
	return nil
}

func (f *logFile) readUnpacked(size int64) {
	f.contents = &unpacker{packed: io.NewSectionReader(f.file, 0, f.size)}
	f.size, f.packed = size, true
}

// unpacker reads a gzip file by offset. To go back by more than a fingerprint, it starts again.
type unpacker struct {
	packed *io.SectionReader
	reader *gzip.Reader
	// last ends at position.
	last     []byte
	position int64
}

func (u *unpacker) ReadAt(buffer []byte, offset int64) (n int, err error) {
	if u.reader == nil || offset < u.position-int64(len(u.last)) {
		u.last, u.position = nil, 0
		if u.reader, err = gzip.NewReader(io.NewSectionReader(u.packed, 0, u.packed.Size())); err != nil {
			return 0, err
		}
	}
	if offset > u.position {
		skipped, err := io.CopyN(io.Discard, u.reader, offset-u.position)
		u.last = nil
		u.position += skipped
		if err != nil {
			return 0, err
		}
	}
	n = copy(buffer, u.last[len(u.last)-int(u.position-offset):])
	if n == len(buffer) {
		return n, nil
	}
	fresh, err := io.ReadFull(u.reader, buffer[n:])
	n += fresh
	u.last = bytes.Clone(buffer[max(n-fingerprintBytes, 0):n])
	u.position += int64(fresh)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}
