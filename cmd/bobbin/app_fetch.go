package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/cockroachdb/errors"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/client/results"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// maxTaskNotes bounds the lines about single tasks, each of which could have a note of its own.
const maxTaskNotes = 20

func addOutputFlag(cmd *cobra.Command, j *job.Job) {
	cmd.Flags().StringArrayVar(&j.Outputs, "output", nil,
		"keep each task's files that match this `GLOB`, for 'app fetch'; may be repeated")
}

func newAppFetchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "fetch ID DIR",
		Short: "Write the files that 'run --output' kept to DIR/INDEX/PATH",
		Long: `Write the files that 'run --output' kept to DIR/INDEX/PATH.

They come from each task's run that succeeded, or else from its last, whose files replace none
that are there. So a job and its reruns can be fetched into one directory. The exit code is 0
if all files of the tasks that succeeded were written. Other tasks are named on stderr.`,
		Args: cobra.ExactArgs(2),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			app, err := c.App(ctx, args[0])
			if err != nil {
				return err
			}
			tasks, err := results.Fetch(ctx, c, app.Id, args[1])
			if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			return printFetched(cmd, app, tasks, args[1])
		}),
	}
}

func printFetched(cmd *cobra.Command, app *protocol.AppReport, tasks []*results.Task, dir string) error {
	var files, stored, succeeded, incomplete int
	var bytes int64
	for _, task := range tasks {
		files += task.Files
		bytes += task.Bytes
		if task.Stored {
			stored++
		}
		if task.Succeeded {
			succeeded++
		}
		if task.Succeeded && (task.Err != nil || !task.Stored) {
			incomplete++
		}
	}
	if stored == 0 && succeeded > 0 {
		return errors.WithHint(errors.Newf("%s kept no outputs", app.Id), "Name them with `bobbin run --output GLOB`.")
	}
	err := printf(cmd, "fetched %s (%s) of %s into %s",
		plural(files, "file"), byteSize(bytes), plural(stored, "task"), printable(dir))
	for _, note := range fetchNotes(app, tasks) {
		printNote(cmd, note)
	}
	// History may have been pruned of runs that the application still counts.
	incomplete += max(int(app.Tasks.GetSucceeded())-succeeded, 0)
	if incomplete > 0 {
		return errors.Newf("outputs are missing of %s that succeeded", plural(incomplete, "task"))
	}
	return err
}

// fetchNotes says what is missing. Tasks with the same cause share a line.
func fetchNotes(app *protocol.AppReport, tasks []*results.Task) (lines []string) {
	notes := taskNotes{indexes: map[string]*events.Indexes{}}
	undone, err := results.NotSucceeded(app)
	if err != nil {
		return []string{err.Error()}
	}
	ran := map[string]bool{}
	for _, task := range tasks {
		ran[task.Tag] = true
		notes.add(task.Tag, fetchNote(task))
	}
	for index := range undone.All() {
		if tag := strconv.Itoa(index); !ran[tag] {
			notes.add(tag, "never ran")
		}
	}
	lines = notes.lines()
	if !events.AppEnded(app.State) {
		lines = append(lines, app.Id+" has not ended, so more may come")
	}
	return lines
}

func fetchNote(task *results.Task) string {
	switch {
	case task.Err != nil:
		return task.Err.Error()
	case task.Running:
		return "still running"
	case task.Succeeded && task.Stored:
		return task.Notice
	case task.Succeeded:
		return "succeeded, but no outputs are stored"
	case task.Files > 0:
		return "did not succeed; the files are those of the last run"
	}
	return "did not succeed; nothing was written"
}

// taskNotes groups tasks by what is said of them.
type taskNotes struct {
	texts   []string
	indexes map[string]*events.Indexes
	omitted int
}

func (n *taskNotes) add(tag, text string) {
	if text == "" {
		return
	}
	index, isIndex := events.IndexOfTag(tag)
	if !isIndex {
		text = "task " + tag + ": " + text
	}
	if n.indexes[text] == nil {
		if len(n.texts) == maxTaskNotes {
			n.omitted++
			return
		}
		n.texts = append(n.texts, text)
		n.indexes[text] = &events.Indexes{}
	}
	if isIndex {
		n.indexes[text].Add(index)
	}
}

func (n *taskNotes) lines() (lines []string) {
	for _, text := range n.texts {
		if indexes := n.indexes[text]; indexes.Len() > 0 {
			noun := english.PluralWord(indexes.Len(), "task", "")
			text = fmt.Sprintf("%s %s: %s", noun, protocol.Clip(indexes.String(), protocol.MaxNameBytes), text)
		}
		lines = append(lines, text)
	}
	if n.omitted > 0 {
		lines = append(lines, "there are more such notes, of "+plural(n.omitted, "task"))
	}
	return lines
}
