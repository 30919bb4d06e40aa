package main

import (
	"context"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/client/results"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

func newAppRerunCommand() *cobra.Command {
	var failedOnly bool
	cmd := &cobra.Command{
		Use:   "rerun ID [--failed]",
		Short: "Submit a job of yours again, and print the new application's ID",
		Long: "Submit a job of yours again, and print the new application's ID.\n\n" +
			"It has the same command, environment, flags and staged files, and waits for no other application.",
		Example: "  bobbin app wait \"$(bobbin app rerun \"$id\" --failed)\"",
		Args:    cobra.ExactArgs(1),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			id, err := results.Rerun(cmd.Context(), c, args[0], failedOnly)
			if err != nil {
				return err
			}
			return printLine(cmd, id)
		}),
	}
	cmd.Flags().BoolVar(&failedOnly, "failed", false, "run only the tasks that did not succeed")
	return cmd
}

// saveTimeout covers an election of the staging stream's leader. The job runs meanwhile.
const saveTimeout = 10 * time.Second

// saving keeps a job for a rerun, beside its submit, so that an outage of the stream holds up no job.
type saving struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func startSaving(ctx context.Context, c *client.Client, app events.AppID, j job.Job) *saving {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	s := &saving{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.err = results.Save(ctx, c, app, j)
	}()
	return s
}

func (s *saving) finish(submitted bool, console *console) {
	defer s.cancel()
	if !submitted {
		s.cancel()
	}
	<-s.done
	// A leader of the first release does not have the call, and so finds it invalid.
	if submitted && s.err != nil && !errors.IsAny(s.err, protocol.ErrInvalid, context.Canceled) {
		console.note("`bobbin app rerun` may not work for this job: " + s.err.Error())
	}
}
