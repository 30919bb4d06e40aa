package logarchive

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"
	"unicode/utf16"

	"github.com/cockroachdb/errors"
)

const (
	magic        = "\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50"
	tfileVersion = "\x00\x01\x00\x00"
	// The footer is the offset of the meta blocks' index, the version and the magic.
	footerBytes = int64(8 + len(tfileVersion) + len(magic))
	// compression is Hadoop's name for zlib, which it reads without native code.
	compression = "gz"
	metaPrefix  = "data:"

	manifestName    = "Bobbin.manifest"
	manifestVersion = 1
	// maxManifestBytes has room for the checksums of over 40 GiB.
	maxManifestBytes = 1 << 20
	pageBytes        = 256 << 10
	// maxTextBytes is what Java's writeUTF takes.
	maxTextBytes = 1<<16 - 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Label describes the container. Problem, if set, is why some of its files are left out.
type Label struct {
	Node, Tag string
	Master    bool
	Problem   string
	// Rotation is set if the archive's files are not the log stream's, name for name.
	Rotation *Rotation `json:",omitzero"`
}

// Rotation says what an archive has in common with the log stream.
type Rotation struct {
	// Streamed counts all of the container's bytes that the stream was given.
	Streamed int64
	// Refused counts the next bytes, whose upload was refused. The stream has them all if it took an earlier try.
	Refused int64 `json:",omitzero"`
	// Parts has one for each file, in the archive's order.
	Parts []Part
}

// Part describes one file of a rotated log.
type Part struct {
	// Streamed is how many of its first bytes the stream was given, and Refused how many more it was offered.
	Streamed, Refused int64 `json:",omitzero"`
	// Packed means that it is a gzip of the bytes that count, and Copy that another file has them too.
	Packed, Copy bool `json:",omitzero"`
}

type manifest struct {
	Version int
	Label   Label
	// DataEnd is the offset at which the data block ends.
	DataEnd int64
	// Checksums has a big-endian CRC-32C for each page up to DataEnd.
	Checksums []byte
}

// shortForms are TFile's numbers of 2, 3 and 4 bytes. The first is bias plus the number's top, in [-span, span).
var shortForms = []struct{ bias, span int64 }{{-52, 20}, {-88, 16}, {-112, 8}}

const (
	lowestOneByte = -32
	// longFormBias plus the count of the bytes that follow is the first byte of any longer number.
	longFormBias = -129
)

// appendNumber writes the shortest form of TFile's variable-length integer, which is not that of Hadoop's Writables.
func appendNumber(out []byte, n int64) []byte {
	if lowestOneByte <= n && n < 128 {
		return append(out, byte(n))
	}
	whole := binary.BigEndian.AppendUint64(nil, uint64(n))
	for i, form := range shortForms {
		if top := n >> (8 * (i + 1)); -form.span <= top && top < form.span {
			return append(append(out, byte(form.bias+top)), whole[7-i:]...)
		}
	}
	count := bits.Len64(uint64(max(n, ^n)))/8 + 1
	return append(append(out, byte(longFormBias+count)), whole[8-count:]...)
}

func appendSized(out []byte, data string) []byte {
	return append(appendNumber(out, int64(len(data))), data...)
}

// javaText encodes as Java's writeUTF does: each UTF-16 unit on its own, and no zero byte.
func javaText(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case 0 < unit && unit < 0x80:
			out = append(out, byte(unit))
		case unit < 0x800:
			out = append(out, 0xc0|byte(unit>>6), 0x80|byte(unit&0x3f))
		default:
			out = append(out, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
		}
	}
	return string(binary.BigEndian.AppendUint16(nil, uint16(len(out)))) + string(out)
}

func fromJavaText(encoded []byte) (string, error) {
	var units []uint16
	for len(encoded) > 0 {
		ones := bits.LeadingZeros8(^encoded[0])
		count := max(ones, 1)
		if ones == 1 || count > min(3, len(encoded)) {
			return "", errors.New("a name is malformed")
		}
		unit := uint16(encoded[0] & (0x7f >> ones))
		for _, next := range encoded[1:count] {
			unit = unit<<6 | uint16(next&0x3f)
		}
		units, encoded = append(units, unit), encoded[count:]
	}
	return string(utf16.Decode(units)), nil
}

// fields decodes a stream. After the first error, which it keeps, all is zero.
type fields struct {
	in  *bufio.Reader
	err error
}

func fieldsOf(in io.Reader) *fields { return &fields{in: bufio.NewReader(in)} }

func (f *fields) bytes(count int64) []byte {
	if f.err == nil && (count < 0 || count > maxTextBytes) {
		f.err = errors.Newf("a field has %d bytes", count)
	}
	if f.err != nil {
		return nil
	}
	data := make([]byte, count)
	if _, err := io.ReadFull(f.in, data); err != nil {
		f.err = noEOF(err)
		return nil
	}
	return data
}

// shiftIn appends count big-endian bytes to n.
func (f *fields) shiftIn(n, count int64) int64 {
	for _, next := range f.bytes(count) {
		n = n<<8 | int64(next)
	}
	return n
}

func (f *fields) signedByte() int64 { return int64(int8(f.shiftIn(0, 1))) }

func (f *fields) number() int64 {
	first := f.signedByte()
	if first >= lowestOneByte {
		return first
	}
	for i, form := range shortForms {
		if top := first - form.bias; top >= -form.span {
			return f.shiftIn(top, int64(i+1))
		}
	}
	return f.shiftIn(f.signedByte(), first-longFormBias-1)
}

func (f *fields) sized() string { return string(f.bytes(f.number())) }

func (f *fields) javaText() (text string) {
	if encoded := f.bytes(f.shiftIn(0, 2)); f.err == nil {
		text, f.err = fromJavaText(encoded)
	}
	return text
}

// more reports whether another field follows.
func (f *fields) more() bool {
	if f.err != nil {
		return false
	}
	_, err := f.in.Peek(1)
	if err != io.EOF {
		f.err = err
	}
	return err == nil
}

// noEOF is for where more must follow, so that no caller takes the error for a proper end.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
