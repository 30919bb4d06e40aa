package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/client/staging"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/remotefs"
)

// urlPattern takes file:/PATH too, which is how Hadoop prints a URL with no host.
var urlPattern = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]*://|(file|hdfs):/)`)

// taskFiles are the files and archives of `bobbin run`.
type taskFiles struct {
	// toStage are on this machine, and byURL are for the nodes to fetch.
	toStage []staging.File
	byURL   []*events.LocalResource
}

func parseTaskFiles(files, archives []string) (*taskFiles, error) {
	t := &taskFiles{}
	for _, text := range files {
		if err := t.add(text, events.TypeFile); err != nil {
			return nil, errors.Wrap(err, "--file")
		}
	}
	for _, text := range archives {
		if err := t.add(text, events.TypeArchive); err != nil {
			return nil, errors.Wrap(err, "--archive")
		}
	}
	return t, nil
}

func (t *taskFiles) add(text, kind string) error {
	if urlPattern.MatchString(text) {
		resource, err := resourceAt(text, kind)
		t.byURL = append(t.byURL, resource)
		return err
	}
	file := staging.File{Path: text, Type: kind}
	// A # starts the name, unless it is part of the path of something that exists.
	for cut := len(text); cut > 0; cut = strings.LastIndexByte(text[:cut], '#') {
		if _, err := os.Lstat(text[:cut]); err == nil {
			file.Path, file.Name = text[:cut], strings.TrimPrefix(text[cut:], "#")
			break
		}
	}
	t.toStage = append(t.toStage, file)
	_, err := file.Resource()
	return err
}

func resourceAt(text, kind string) (*events.LocalResource, error) {
	address, name, _ := strings.Cut(text, "#")
	if err := remotefs.Check(address); err != nil {
		return nil, err
	}
	u, _ := url.Parse(address) // Check has parsed it.
	name = cmp.Or(name, path.Base(u.Path))
	if name == "." || name == "/" {
		return nil, errors.WithHint(errors.New("the URL has no file name"), "Give it one with #NAME.")
	}
	return &events.LocalResource{Name: name, Url: address, Type: kind, Visibility: events.VisibilityApplication}, nil
}

func (t *taskFiles) urls() (urls []string) {
	for _, file := range t.byURL {
		urls = append(urls, file.Url)
	}
	return urls
}

// check finds what is wrong with the job, equal names included, before a cluster is asked.
func (t *taskFiles) check(j job.Job) error {
	j.Files = t.byURL
	for _, file := range t.toStage {
		resource, err := file.Resource()
		if err != nil {
			return err
		}
		j.Files = append(j.Files, resource)
	}
	_, err := j.Submission()
	return err
}

// submit stages the files, if there are any, saves the job for a rerun, and submits it. After a
// refusal or Ctrl-C it frees their room, which the user's next try needs.
func (t *taskFiles) submit(
	ctx context.Context, c *client.Client, j job.Job, console *console, save bool,
) (id events.AppID, err error) {
	if j.Tokens, err = c.FileTokens(ctx, t.urls()...); err != nil {
		return "", err
	}
	issued, err := c.NewApp(ctx)
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	defer func() {
		if err != nil && id == "" && (save || len(t.toStage) > 0) {
			// Failing that, they go when the ID expires.
			_ = staging.Discard(context.WithoutCancel(ctx), c.Conn(), issued)
		}
	}()
	if len(t.toStage) > 0 {
		showBar := func(done, total int64) { console.setStatus(stagingBar(done, total)) }
		j.Files, err = staging.Upload(ctx, c.Conn(), issued, t.toStage, showBar)
		console.setStatus("")
		if err != nil || ctx.Err() != nil {
			return "", cmp.Or(context.Cause(ctx), err)
		}
	}
	j.Files = append(j.Files, t.byURL...)
	request, err := j.Submission()
	if err != nil {
		return "", err
	}
	request.App = issued
	if save {
		saving := startSaving(ctx, c, issued, j)
		defer func() { saving.finish(err == nil, console) }()
		if len(t.toStage) > 0 {
			<-saving.done // Or a short job's files could be deleted before the cluster knows to keep them.
		}
	}
	// A submit that was cut short could leave an application that nobody knows to kill.
	return c.Submit(context.WithoutCancel(ctx), request)
}

func stagingBar(done, total int64) string {
	return fmt.Sprintf("staging %s %s of %s", bar(done, total), byteSize(done), byteSize(total))
}
