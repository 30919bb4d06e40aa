package protocol

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/errors"
)

// Limits on the outputs of one container.
const (
	MaxOutputGlobs = 64
	MaxOutputFiles = 100_000
)

func checkOutputs(globs []string) error {
	if len(globs) > MaxOutputGlobs {
		return ErrOverLimit.Errorf("there are %d globs of outputs; the limit is %d", len(globs), MaxOutputGlobs)
	}
	for _, glob := range globs {
		if err := checkGlob(glob); err != nil {
			return err
		}
	}
	return nil
}

func checkGlob(glob string) error {
	parts := strings.Split(glob, "/")
	switch {
	case len(glob) > MaxFilePathBytes:
		return ErrInvalid.Errorf("the output %.40q... has %d bytes; the limit is %d", glob, len(glob), MaxFilePathBytes)
	case !utf8.ValidString(glob) || strings.ContainsRune(glob, 0):
		return ErrInvalid.Errorf("the output %.100q is not UTF-8, or holds a NUL byte", glob)
	case !filepath.IsLocal(glob) || slices.Contains(parts, ".."):
		err := ErrInvalid.Errorf("the output %.100q is not inside the container's directory", glob)
		return errors.WithHint(err, "Give a relative path without .., such as 'out/*.csv'.")
	}
	for _, part := range parts {
		if _, err := path.Match(part, ""); err != nil {
			err := ErrInvalid.Errorf("the output %.100q is not a well-formed glob", glob)
			return errors.WithHint(err, `Close each [, or write \[ for the character itself.`)
		}
	}
	return nil
}
