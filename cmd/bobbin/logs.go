package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/logs"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

func newLogsCommand() *cobra.Command {
	var query logs.Query
	cmd := &cobra.Command{
		Use:   "logs [-f] ID",
		Short: "Print the logs of an application or a container",
		Long: "Print the logs of an application or a container.\n\n" +
			"The logs' bytes go to stdout, grouped by container and file. Headers and notices go to stderr.\n" +
			"A binary file is only named, unless --file asks for it.",
		Args: cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			query, err = logsQuery(query, args[0])
			return err
		},
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error { return printLogs(cmd, c, query) }),
	}
	cmd.Flags().BoolVarP(&query.Follow, "follow", "f", false, "keep printing until the application has ended")
	cmd.Flags().StringVar(&query.Container, "container", "", "only the container with this `ID`")
	cmd.Flags().StringVar(&query.File, "file", "", "only the files of this `name`, such as stdout")
	cmd.Flags().Var(taskFlag(&query.Tag), "task", "only the runs of the task with this index")
	return withJSONFlag(cmd)
}

func taskFlag(tag *string) funcFlag {
	return funcFlag{"N", func(text string) error {
		index, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || index < 0 {
			return errors.New("write a task's index, from 0")
		}
		*tag = strconv.Itoa(index)
		return nil
	}}
}

// logsQuery completes the flags' query with an application's or a container's ID.
func logsQuery(query logs.Query, id string) (logs.Query, error) {
	app, isContainer := events.AppOfContainer(id)
	switch {
	case events.IsAppID(id):
		query.App = id
	case !isContainer:
		return query, errors.WithHint(errors.Newf("%q is not the ID of an application or a container", id),
			"`bobbin app list` shows the applications.")
	case query.Container != "" && query.Container != id:
		return query, errors.Newf("%s and --container %s name different containers", id, query.Container)
	default:
		query.App, query.Container = app, id
	}
	return query, nil
}

func printLogs(cmd *cobra.Command, c *client.Client, query logs.Query) error {
	printer := newLogPrinter(cmd.OutOrStdout(), cmd.ErrOrStderr(), query, wantsJSON(cmd))
	found := false
	for piece, err := range logs.Read(cmd.Context(), c.Conn(), query) {
		found = true
		if err == nil {
			err = printer.print(piece)
		}
		if err != nil {
			return errors.CombineErrors(err, printer.flush())
		}
	}
	if found {
		return printer.flush()
	}
	if err := checkTaskHasRun(cmd.Context(), c, query); err != nil {
		return err
	}
	printNote(cmd, "no logs match; an empty file is not kept")
	return nil
}

// checkTaskHasRun tells a mistyped index from a task that printed nothing.
func checkTaskHasRun(ctx context.Context, c *client.Client, query logs.Query) error {
	if query.Tag == "" {
		return nil
	}
	containers, err := c.AllContainers(ctx, query.App, "")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(containers, func(run *protocol.ContainerReport) bool { return run.Tag == query.Tag }) {
		return nil
	}
	return errors.WithHintf(errors.Newf("%s has no run of task %s", query.App, query.Tag),
		"`bobbin container list %s --all` shows the tasks that have started.", query.App)
}

// logFile is the file that a piece comes from.
type logFile struct {
	Container string `json:"container"`
	Node      string `json:"node"`
	Tag       string `json:"tag"`
	Master    bool   `json:"master"`
	Name      string `json:"file"`
}

// logLine is one object of --json. It has one of its three own fields.
type logLine struct {
	logFile
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty"`
	Notice string `json:"notice,omitempty"`
}

// logPrinter writes pieces for people or as JSON. A failed write shows when out is flushed.
type logPrinter struct {
	out    *bufio.Writer
	errOut io.Writer
	json   *json.Encoder
	// interleaved means that the pieces of several files may alternate.
	interleaved bool
	// binary is nil if every byte is wanted.
	binary *binaryFilter

	// held has the unfinished lines, unless bytes can pass straight through.
	held      map[logFile][]byte
	heldBytes int
	// current is the file that was written last, and midLine is set if that stopped within a line.
	current logFile
	midLine bool
}

func newLogPrinter(out, errOut io.Writer, query logs.Query, asJSON bool) *logPrinter {
	p := &logPrinter{out: bufio.NewWriter(out), errOut: errOut, held: map[logFile][]byte{}}
	p.interleaved = query.Follow && (query.Container == "" || query.File == "")
	if asJSON {
		p.json = newEncoder(p.out)
	} else if query.File == "" {
		p.binary = &binaryFilter{stdoutShown: isTerminal(out), stderrShown: isTerminal(out)}
	}
	return p
}

func (p *logPrinter) print(piece logs.Piece) error {
	piece, wanted := p.binary.filter(piece)
	if !wanted {
		return nil
	}
	file := logFile{piece.Container, piece.Node, piece.Tag, piece.Master, piece.File}
	if _, same := p.held[file]; !p.interleaved && !same {
		p.writeHeld()
	}
	switch {
	case piece.Notice != "" && p.json != nil:
		_ = p.json.Encode(logLine{logFile: file, Notice: piece.Notice})
	case piece.Notice != "":
		whose := strings.TrimPrefix(strings.TrimSpace(file.Container+" "+file.Name)+": ", ": ")
		fmt.Fprintln(p.errOut, "bobbin:", printable(whose+piece.Notice))
	case p.interleaved || p.json != nil:
		p.writeLines(file, piece.Data)
	default:
		p.write(file, piece.Data)
	}
	return errors.WithStack(p.out.Flush())
}

// writeLines writes the lines that the data completes, and holds the rest.
func (p *logPrinter) writeLines(file logFile, data []byte) {
	if end := bytes.LastIndexByte(data, '\n') + 1; end > 0 {
		p.write(file, append(p.held[file], data[:end]...))
		p.heldBytes -= len(p.held[file])
		delete(p.held, file)
		data = data[end:]
	}
	if len(data) > 0 {
		p.held[file] = append(p.held[file], data...)
		p.heldBytes += len(data)
	}
	if p.heldBytes > maxHeldBytes {
		p.writeHeld()
	}
}

func (p *logPrinter) writeHeld() {
	for _, file := range slices.SortedFunc(maps.Keys(p.held), func(a, b logFile) int {
		return cmp.Or(events.CompareIDs(a.Container, b.Container), cmp.Compare(a.Name, b.Name))
	}) {
		p.write(file, p.held[file])
	}
	clear(p.held)
	p.heldBytes = 0
}

func (p *logPrinter) write(file logFile, data []byte) {
	if p.json != nil {
		for line := range bytes.Lines(data) {
			if utf8.Valid(line) {
				_ = p.json.Encode(logLine{logFile: file, Text: string(line)})
			} else {
				_ = p.json.Encode(logLine{logFile: file, Base64: line})
			}
		}
		return
	}
	if file != p.current {
		p.header(file)
	}
	_, _ = p.out.Write(data)
	p.current, p.midLine = file, !bytes.HasSuffix(data, []byte("\n"))
}

func (p *logPrinter) header(file logFile) {
	if p.midLine && p.interleaved {
		_ = p.out.WriteByte('\n')
	} else if p.midLine {
		fmt.Fprintln(p.errOut)
	}
	_ = p.out.Flush()
	about := file.Node
	if file.Master {
		about = "ApplicationMaster, " + about
	} else if file.Tag != "" {
		about = "task " + file.Tag + ", " + about
	}
	fmt.Fprintln(p.errOut, printable(fmt.Sprintf("==> %s %s (%s) <==", file.Container, file.Name, about)))
}

func (p *logPrinter) flush() error {
	p.writeHeld()
	return errors.WithStack(p.out.Flush())
}
