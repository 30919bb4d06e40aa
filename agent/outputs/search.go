package outputs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/launcher"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// openFlags keep a pipe or a terminal that was put in a file's place from holding up the agent.
const openFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// entriesPerRead bounds the memory that a huge directory takes.
const entriesPerRead = 1024

// search finds the outputs in a container's directory, whose contents are not to be trusted.
type search struct {
	root   *os.Root
	texts  []string
	globs  globs
	inputs map[string]*events.LocalResource

	files   []file
	matched map[int]bool
	// leftOut is the first match that is not a regular file in the directory.
	leftOut string
}

type file struct {
	path string
	size int64
}

func newSearch(root *os.Root, launch *events.LaunchContext) *search {
	s := &search{
		root: root, texts: launch.Outputs, globs: parseGlobs(launch.Outputs),
		inputs: map[string]*events.LocalResource{}, matched: map[int]bool{},
	}
	for _, input := range launch.Files {
		s.inputs[path.Clean(input.Name)] = input
	}
	return s
}

func (s *search) run(ctx context.Context) error { return s.visitDir(ctx, ".", s.globs.start()) }

func (s *search) visitDir(ctx context.Context, name string, at positions) error {
	dir, err := s.root.OpenFile(name, openFlags|syscall.O_DIRECTORY, 0)
	if err != nil {
		return errors.WithStack(err)
	}
	defer dir.Close()
	for ctx.Err() == nil {
		entries, err := dir.ReadDir(entriesPerRead)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return errors.WithStack(err)
		}
		for _, entry := range entries {
			if err := s.visit(ctx, path.Join(name, entry.Name()), entry, s.globs.step(at, entry.Name())); err != nil {
				return err
			}
		}
	}
	return errors.WithStack(ctx.Err())
}

func (s *search) visit(ctx context.Context, name string, entry fs.DirEntry, at positions) error {
	switch {
	case len(at) == 0, s.isInput(name, entry):
		return nil
	case launcher.IsOwnFile(name): // They hold the launch's secrets, which those who may fetch must not see.
		return nil
	case len(name) > protocol.MaxFilePathBytes:
		return errors.Newf("the path %.40q... is over the limit of %d bytes", name, protocol.MaxFilePathBytes)
	case entry.IsDir():
		return s.visitDir(ctx, name, at)
	}
	matching := s.globs.matching(at)
	if len(matching) == 0 {
		return nil
	}
	for _, glob := range matching {
		s.matched[glob] = true
	}
	return s.add(name, entry.Type() == fs.ModeSymlink)
}

// isInput is true of the link to a localized file, and of a file that came in the launch and has not been changed.
func (s *search) isInput(name string, entry fs.DirEntry) bool {
	input := s.inputs[name]
	if input == nil {
		return false
	}
	if input.Url != "" || !entry.Type().IsRegular() {
		return entry.Type() == fs.ModeSymlink
	}
	opened, err := s.root.OpenFile(name, openFlags, 0)
	if err != nil {
		return false
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
		return false
	}
	content, err := io.ReadAll(io.LimitReader(opened, int64(len(input.Content))+1))
	return err == nil && bytes.Equal(content, input.Content)
}

// add takes a link for its target, which the root looks for only within the directory.
func (s *search) add(name string, isLink bool) error {
	info, err := s.root.Stat(name)
	switch {
	case err != nil && !isLink:
		return errors.WithStack(err)
	case err != nil || !info.Mode().IsRegular():
		if s.leftOut == "" {
			s.leftOut = name
		}
	case len(s.files) == protocol.MaxOutputFiles:
		return errors.Newf("they are more than the limit of %d files for one task", protocol.MaxOutputFiles)
	default:
		s.files = append(s.files, file{name, info.Size()})
	}
	return nil
}

// notice tells people of what they asked for and will not get.
func (s *search) notice() string {
	var sentences []string
	for i, text := range s.texts {
		if !s.matched[i] {
			sentences = append(sentences, fmt.Sprintf("The output %.100q matched no file.", text))
		}
	}
	if s.leftOut != "" {
		sentences = append(sentences,
			fmt.Sprintf("Outputs such as %.100q were left out: they are not regular files in the task's directory.", s.leftOut))
	}
	return protocol.Clip(strings.Join(sentences, " "), protocol.MaxLogNoticeBytes)
}
