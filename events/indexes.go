package events

import (
	"encoding/base64"
	"iter"
	"math/bits"
	"strconv"
	"strings"
	"unicode"

	"github.com/cockroachdb/errors"
)

const (
	// MaxTasks bounds the tasks of an array, whose indexes are all below it.
	MaxTasks = 1_000_000
	// maxListed bounds the work of reading a list whose ranges overlap.
	maxListed = 10 * MaxTasks
	// maxRangesBytes is the longest list that Compact leaves as it is.
	maxRangesBytes = 32 << 10
	bitmapPrefix   = "bitmap:"
)

// Indexes is a set of an array's tasks. The zero value is empty.
type Indexes struct{ bitmap []byte }

// ParseIndexes reads a list such as "3,7,10-20", in which "0-30:10" is 0, 10, 20 and 30. White space
// separates as a comma does. It also reads all that Compact writes.
func ParseIndexes(text string) (Indexes, error) {
	if encoded, found := strings.CutPrefix(text, bitmapPrefix); found {
		return parseBitmap(encoded)
	}
	var set Indexes
	listed := 0
	isSeparator := func(r rune) bool { return r == ',' || r == '\uFEFF' || unicode.IsSpace(r) }
	for part := range strings.FieldsFuncSeq(text, isSeparator) {
		first, last, step, err := parseRange(part)
		if err != nil {
			return Indexes{}, err
		}
		listed += (last-first)/step + 1
		if listed > maxListed {
			return Indexes{}, errors.Newf("the ranges overlap, and name more than %d indexes in all", maxListed)
		}
		for index := first; index <= last; index += step {
			set.Add(index)
		}
	}
	return set, nil
}

func parseBitmap(encoded string) (Indexes, error) {
	bitmap, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(bitmap) > MaxTasks/8 {
		return Indexes{}, errors.Newf("a bitmap of indexes is base64, with at most %d bits", MaxTasks)
	}
	return Indexes{bitmap}, nil
}

func parseRange(part string) (first, last, step int, _ error) {
	span, stepText, hasStep := strings.Cut(part, ":")
	firstText, lastText, hasLast := strings.Cut(span, "-")
	if !hasLast {
		lastText = firstText
	}
	if !hasStep {
		stepText = "1"
	}
	var numbers [3]int
	for i, text := range []string{firstText, lastText, stepText} {
		number, err := strconv.ParseUint(text, 10, 31)
		if errors.Is(err, strconv.ErrSyntax) {
			return 0, 0, 0, errors.Newf("%.40q is not an index such as 7, or a range such as 10-20", part)
		}
		if err != nil || number >= MaxTasks {
			return 0, 0, 0, errors.Newf("%.40q goes beyond the highest index, %d", part, MaxTasks-1)
		}
		numbers[i] = int(number)
	}
	first, last, step = numbers[0], numbers[1], numbers[2]
	switch {
	case last < first:
		return 0, 0, 0, errors.Newf("the range %.40q runs backwards", part)
	case step == 0:
		return 0, 0, 0, errors.Newf("the range %.40q has a step of 0", part)
	}
	return first, last, step, nil
}

// IndexOfTag returns the task that a container's tag names, if it names one.
func IndexOfTag(tag string) (index int, ok bool) {
	index, err := strconv.Atoi(tag)
	return index, err == nil && index >= 0 && index < MaxTasks && strconv.Itoa(index) == tag
}

// Add takes an index from 0 to MaxTasks-1.
func (s *Indexes) Add(index int) {
	for len(s.bitmap) <= index/8 {
		s.bitmap = append(s.bitmap, 0)
	}
	s.bitmap[index/8] |= 1 << (index % 8)
}

// Has reports whether an index is in the set.
func (s *Indexes) Has(index int) bool {
	return index >= 0 && index/8 < len(s.bitmap) && s.bitmap[index/8]&(1<<(index%8)) != 0
}

// Len counts the indexes.
func (s *Indexes) Len() (n int) {
	for _, eight := range s.bitmap {
		n += bits.OnesCount8(eight)
	}
	return n
}

// All yields the indexes, lowest first.
func (s *Indexes) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, eight := range s.bitmap {
			for ; eight != 0; eight &= eight - 1 {
				if !yield(8*i + bits.TrailingZeros8(eight)) {
					return
				}
			}
		}
	}
}

// String lists the indexes as ranges, such as "3,7,10-20".
func (s *Indexes) String() string {
	var text []byte
	for index := range s.All() {
		switch {
		case !s.Has(index - 1):
			text = strconv.AppendInt(append(text, ','), int64(index), 10)
		case !s.Has(index + 1):
			text = strconv.AppendInt(append(text, '-'), int64(index), 10)
		}
	}
	return strings.TrimPrefix(string(text), ",")
}

// Compact is String for a message. A scattered set's ranges can take megabytes, so it writes
// a long list as "bitmap:" and base64 if that is shorter. The result is below 164 KiB.
func (s *Indexes) Compact() string {
	ranges := s.String()
	if len(ranges) <= max(maxRangesBytes, base64.StdEncoding.EncodedLen(len(s.bitmap))) {
		return ranges
	}
	return bitmapPrefix + base64.StdEncoding.EncodeToString(s.bitmap)
}
