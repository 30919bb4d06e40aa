package results

import (
	"context"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/client/staging"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// callTimeout covers an election of the leader, and then of the stream's.
const callTimeout = 30 * time.Second

// ErrNothingFailed is Rerun's answer if only failed tasks are to run, and there are none.
var ErrNothingFailed = errors.New("every task has succeeded, so there is nothing to run again")

// Save lets the job's owner rerun it. The ID may have been submitted, unless the job has staged
// files, which could by then be gone. The job's tokens are not saved: a rerun gets its own.
func Save(ctx context.Context, c *client.Client, app events.AppID, j job.Job) error {
	j.Tokens = nil
	submission, err := j.Submission()
	if err != nil {
		return err
	}
	submission.App = app
	saved := &protocol.SavedJob{Submission: submission}
	for _, file := range j.Files {
		if stagedFor, isStaged := staging.AppOf(file.Url); isStaged && stagedFor != app {
			saved.FilesOf = stagedFor
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = rpc.SaveJob.Call(ctx, c.Conn(), saved)
	return err
}

// Rerun submits a saved job of the caller's again, as a new application that waits for no other.
// With failedOnly the job must have ended, and only the tasks that did not succeed run.
func Rerun(ctx context.Context, c *client.Client, app events.AppID, failedOnly bool) (events.AppID, error) {
	report, err := c.App(ctx, app)
	if err != nil {
		return "", err
	}
	j, err := load(ctx, c, app)
	if err != nil {
		return "", err
	}
	j.After = nil
	if failedOnly {
		if j.Indexes, err = indexesToRerun(report); err != nil {
			return "", err
		}
	}
	var urls []string
	for _, file := range j.Files {
		urls = append(urls, file.Url)
	}
	if j.Tokens, err = c.FileTokens(ctx, urls...); err != nil {
		return "", err
	}
	return submit(ctx, c, j)
}

func load(ctx context.Context, c *client.Client, app events.AppID) (job.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	saved, err := rpc.GetSavedJob.Call(ctx, c.Conn(), &protocol.GetSavedJobRequest{App: app})
	if err != nil {
		return job.Job{}, err
	}
	return job.FromSubmission(saved.Submission)
}

func indexesToRerun(report *protocol.AppReport) (string, error) {
	switch {
	case report.Service != nil:
		err := protocol.ErrInvalid.Errorf("%s is a service, which itself restarts the tasks that fail", report.Id)
		return "", errors.WithHintf(err, "`bobbin app rerun %s` submits all of it again.", report.Id)
	case !events.AppEnded(report.State):
		err := protocol.ErrInvalid.Errorf("%s has not ended, so it is not known which tasks fail", report.Id)
		return "", errors.WithHintf(err, "Wait for it with `bobbin app wait %s`.", report.Id)
	case report.Tasks == nil:
		err := protocol.ErrInvalid.Errorf("the cluster has no record of which tasks of %s succeeded", report.Id)
		return "", errors.WithHint(err, "Rerun all of it.")
	}
	indexes, err := NotSucceeded(report)
	if err != nil {
		return "", err
	}
	if indexes.Len() == 0 {
		return "", errors.Wrapf(ErrNothingFailed, "%s", report.Id)
	}
	return indexes.Compact(), nil
}

// NotSucceeded returns the tasks that have failed for good, and once the job has ended also those that it left undone.
func NotSucceeded(report *protocol.AppReport) (*events.Indexes, error) {
	all := &events.Indexes{}
	for _, text := range []string{report.Tasks.GetFailedIndexes(), report.Tasks.GetUnfinishedIndexes()} {
		if text == "" {
			continue
		}
		some, err := events.ParseIndexes(text)
		if err != nil {
			return nil, err
		}
		for index := range some.All() {
			all.Add(index)
		}
	}
	return all, nil
}

func submit(ctx context.Context, c *client.Client, j job.Job) (id events.AppID, err error) {
	request, err := j.Submission()
	if err != nil {
		return "", err
	}
	if request.App, err = c.NewApp(ctx); err != nil {
		return "", err
	}
	// Saving is also what holds the staged files for the new application, and lets its nodes read them.
	err = Save(ctx, c, request.App, j)
	if err == nil {
		// A submit that was cut short could leave an application that nobody knows to kill.
		id, err = c.Submit(context.WithoutCancel(ctx), request)
	}
	if err != nil && id == "" {
		_ = staging.Discard(context.WithoutCancel(ctx), c.Conn(), request.App) // Or else they go when the ID expires.
	}
	return id, err
}
