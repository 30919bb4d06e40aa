package main

import (
	"bytes"
	"io"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/protocol"
)

// notePrefix marks the lines of the ApplicationMaster's stderr that are meant for the job's owner.
// The rest, such as a failed call or a panic, stays in its log.
const notePrefix = "note: "

func newApplicationMasterCommand() *cobra.Command {
	return &cobra.Command{
		Use:    job.MasterCommand + " -- COMMAND [ARG...]",
		Short:  "The ApplicationMaster of `bobbin run`, which a node starts",
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := job.Load(args)
			if err != nil {
				return err
			}
			config, err := protocol.ConfigFromEnv()
			if err != nil {
				return err
			}
			err = loaded.Run(cmd.Context(), config, noteWriter{cmd.ErrOrStderr()})
			if errors.Is(err, protocol.ErrAttemptEnded) {
				return errors.Mark(err, errLogged) // History says why, as when the job was killed.
			}
			return err
		},
	}
}

// noteWriter takes whole lines.
type noteWriter struct{ out io.Writer }

func (w noteWriter) Write(text []byte) (int, error) {
	var marked []byte
	for line := range bytes.Lines(text) {
		marked = append(append(marked, notePrefix...), line...)
	}
	_, err := w.out.Write(marked)
	return len(text), errors.WithStack(err)
}

// showNotes passes on the notes among whole lines of the ApplicationMaster's output.
func (a *attachment) showNotes(_ stream, lines []byte) {
	for line := range bytes.Lines(lines) {
		if note, found := bytes.CutPrefix(line, []byte(notePrefix)); found {
			a.console.note(string(bytes.TrimRight(note, "\n")))
		}
	}
}
