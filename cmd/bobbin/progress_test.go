package main

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/protocol"
)

// screenOf is the lines that a terminal is left with, given the few controls that the console uses.
func screenOf(output string) (lines []string) {
	output = strings.NewReplacer(wrapOff, "", wrapOn, "").Replace(output)
	for row := range strings.SplitSeq(output, "\r\n") {
		line := ""
		for part := range strings.SplitSeq(row, "\r") {
			if rest, erased := strings.CutPrefix(part, "\x1b[K"); erased {
				line, part = "", rest
			}
			line = part + line[min(len(part), len(line)):]
		}
		lines = append(lines, line)
	}
	return lines
}

func TestTheBarShowsOnATerminalAndLeavesOnlyTheOutput(t *testing.T) {
	run := bobbinCommand(t, configOf(startLocalCluster(t, 1)), "run", "-n", "3", "--max-parallel", "1", "--", "echo", "hello")
	run.Env = append(run.Env, "TERM=xterm")
	terminal, err := pty.Start(run)
	require.NoError(t, err)
	defer terminal.Close()
	output, _ := io.ReadAll(terminal) // Its end is an error, EIO.
	require.NoError(t, run.Wait(), "%q", output)
	require.Contains(t, string(output), "[==============================] 3/3 done")
	require.ElementsMatch(t, []string{"[0] hello", "[1] hello", "[2] hello", ""}, screenOf(string(output)))
}

func TestTheBarGivesWayToAProgramThatReadsStdout(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	var screen bytes.Buffer
	c := newConsole(writer, &screen)
	c.terminal[stderr] = true
	c.setStatus("early")
	c.write(stdout, []byte("a line\n"))
	c.setStatus("late")
	require.Equal(t, wrapOff+"early"+wrapOn+"\r"+eraseLine, screen.String())
}

func TestProgressLine(t *testing.T) {
	report := &protocol.AppReport{Id: "app", ElapsedTime: 61_500, Tasks: &protocol.TasksReport{Total: 2000, Succeeded: 993, Failed: 7, Running: 16}}
	require.Equal(t, "[===============               ] 1000/2000 done, 16 running, 7 failed  1m1s  app", progressLine(report))
}

func TestOnlyTheNotesOfAnApplicationMasterAreShown(t *testing.T) {
	var log, shown bytes.Buffer
	_, err := noteWriter{&log}.Write([]byte("task 1 failed:\nwhy\n"))
	require.NoError(t, err)
	log.WriteString("bobbin: allocate: no\nA hint.\npanic: no\n")
	(&attachment{console: newConsole(io.Discard, &shown)}).showNotes(stderr, log.Bytes())
	require.Equal(t, "bobbin: task 1 failed:\nbobbin: why\n", shown.String())
}

func TestACLFlag(t *testing.T) {
	for text, want := range map[string]string{
		"ann": "ann", "ann , bob": "ann,bob", "@team": " team", "@a,ann,@b": "ann a,b", "ann,bob a,b": "ann,bob a,b", " team": " team", "*": "*",
	} {
		var acl, again string
		require.NoError(t, aclFlag(&acl).Set(text))
		require.Equal(t, want, acl)
		require.NoError(t, aclFlag(&again).Set(describeACL(acl)))
		require.Equal(t, want, again)
	}
	for _, text := range []string{"", " ", ",", "@", "ann bob cat"} {
		require.Error(t, aclFlag(new("")).Set(text), text)
	}
}
