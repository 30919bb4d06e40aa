package main

import (
	"bytes"
	"fmt"

	"github.com/bobbin-rm/bobbin/client/logs"
)

// binaryFilter puts a notice in the place of logs that are not text. A nil one lets all through.
type binaryFilter struct {
	// stdoutShown and stderrShown say whether a container's file of that name goes to a terminal.
	// If not, a program may want its bytes.
	stdoutShown, stderrShown bool
	// hidden has the files that were named, and is true for those that are binary from their start.
	hidden map[containerFile]bool
}

type containerFile struct{ container, file string }

func (c *console) binaryFilter() *binaryFilter {
	return &binaryFilter{stdoutShown: isTerminal(c.writers[stdout]), stderrShown: isTerminal(c.writers[stderr])}
}

// filter returns the piece or a notice, and reports false if there is nothing to print.
func (f *binaryFilter) filter(piece logs.Piece) (logs.Piece, bool) {
	if f == nil || piece.Notice != "" || f.isPiped(piece.File) {
		return piece, true
	}
	key := containerFile{piece.Container, piece.File}
	wholly, named := f.hidden[key]
	if !wholly && !isBinary(piece.Data) {
		return piece, true
	}
	if named {
		return piece, false
	}
	if f.hidden == nil {
		f.hidden = map[containerFile]bool{}
	}
	f.hidden[key] = piece.Offset == 0 && piece.File != "stdout" && piece.File != "stderr"
	piece.Data = nil
	piece.Notice = fmt.Sprintf("binary data is not shown; `bobbin logs %s --file %q > FILE` saves it",
		piece.Container, piece.File)
	return piece, true
}

func (f *binaryFilter) isPiped(file string) bool {
	return file == "stdout" && !f.stdoutShown || file == "stderr" && !f.stderrShown
}

// isBinary takes text in any 8-bit encoding for text, and so the control characters of colours and progress bars.
func isBinary(data []byte) bool {
	const escape, leastControls = 0x1b, 4
	controls := 0
	for _, b := range data {
		if b < ' ' && (b < '\a' || b > '\r') && b != escape {
			controls++
		}
	}
	// Random bytes have one in eleven. Hive's fields are split by \x01, so it alone does not count.
	controls -= bytes.Count(data, []byte{1})
	return bytes.IndexByte(data, 0) >= 0 || controls >= leastControls && controls > len(data)/20
}
