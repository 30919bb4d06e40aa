package results

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/protocol"
)

func tarOf(t *testing.T, header tar.Header, content string) *bytes.Buffer {
	var out bytes.Buffer
	header.Size = int64(len(content))
	archive := tar.NewWriter(&out)
	require.NoError(t, archive.WriteHeader(&header))
	_, err := archive.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return &out
}

func TestNothingIsWrittenOutsideTheDirectoryOrInPart(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	root, err := openDir(dir)
	require.NoError(t, err)
	defer root.Close()
	task := &Task{Tag: "0", Succeeded: true}
	for _, header := range []tar.Header{{Name: "../1/f"}, {Name: outside + "/f"}, {Name: "."}, {Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside}} {
		require.ErrorContains(t, task.unpack(root, tarOf(t, header, "")), "is not a file inside")
	}
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "1")))
	for _, tag := range []string{"1", "..", ".", "a/b", outside} {
		require.Error(t, (&Task{Tag: tag}).unpack(root, tarOf(t, tar.Header{Name: "f"}, "x")), tag)
	}
	short := tarOf(t, tar.Header{Name: "f"}, "whole")
	short.Truncate(512 + 2)
	require.Error(t, task.unpack(root, short))
	for _, empty := range []string{outside, filepath.Join(dir, "0")} {
		entries, err := os.ReadDir(empty)
		require.NoError(t, err)
		require.Empty(t, entries)
	}
}

func TestAFailedRunNeverReplacesAFile(t *testing.T) {
	root, err := openDir(t.TempDir())
	require.NoError(t, err)
	defer root.Close()
	for _, step := range []struct{ content, want string }{{"bad", "bad"}, {"good", "good"}, {"bad", "good"}, {"good", "good"}} {
		task := &Task{Tag: "0", Succeeded: step.content == "good"}
		require.NoError(t, task.unpack(root, tarOf(t, tar.Header{Name: "out/f"}, step.content)))
		got, err := root.ReadFile("0/out/f")
		require.NoError(t, err)
		require.Equal(t, step.want, string(got))
	}
}

func TestTheRunThatCountsSucceededOrIsTheLast(t *testing.T) {
	ended := func(id, tag string, code int32) *protocol.ContainerReport {
		return &protocol.ContainerReport{Id: id, Tag: tag, State: "COMPLETE", ExitCode: code}
	}
	require.Equal(t, map[string]*Task{
		"0": {Tag: "0", Container: "b", Succeeded: true}, "1": {Tag: "1", Container: "e"}, "2": {Tag: "2", Container: "g", Running: true},
	}, runsThatCount([]*protocol.ContainerReport{
		ended("a", "0", 1), ended("b", "0", 0), ended("c", "0", -100), ended("d", "1", 1), ended("e", "1", 2),
		ended("f", "2", 1), {Id: "g", Tag: "2", State: "RUNNING"}, ended("h", "", 0),
	}))
}
