package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/client/logs"
)

func TestTextInAnyEncodingIsNotBinary(t *testing.T) {
	for _, text := range []string{"", "caf\xe9\r\n", "\x1b[31mred\x1b[0m\b\b\a\t\f", "a\x01b\x01c\x01d\x01e\n", "日本語"} {
		require.False(t, isBinary([]byte(text)), "%q", text)
	}
	for _, data := range []string{"\x7fELF\x02\x01\x01\x00", "\x1f\x8b\x08\x10\x9c\x03\x04\xff"} {
		require.True(t, isBinary([]byte(data)), "%q", data)
	}
}

func TestABinaryFileIsNamedOnceUnlessAskedFor(t *testing.T) {
	pieces := []logs.Piece{
		{Container: "a", File: "core", Data: []byte("\x00")}, {Container: "a", File: "core", Offset: 1, Data: []byte("strings")},
		logPiece("a", "\x00piped"),
	}
	out, errOut := printPieces(t, logs.Query{}, false, pieces...)
	require.Equal(t, "\x00piped", out)
	require.Equal(t, 1, strings.Count(errOut, "a core: binary data is not shown"))
	out, _ = printPieces(t, logs.Query{File: "core"}, false, pieces[:2]...)
	require.Equal(t, "\x00strings", out)

	terminal := binaryFilter{stdoutShown: true}
	named, _ := terminal.filter(logPiece("a", "\x00"))
	require.Empty(t, named.Data)
	text, shown := terminal.filter(logPiece("a", "text goes on"))
	require.True(t, shown)
	require.Equal(t, "text goes on", string(text.Data))
}
