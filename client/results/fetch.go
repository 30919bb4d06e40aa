package results

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/logs"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Task is what Fetch did for one task that has run.
type Task struct {
	// Tag is the task's index, and names its directory.
	Tag string
	// Container is the run that counts: the one that succeeded, or else the last.
	Container events.ContainerID
	// Succeeded and Running are both false for a run that ended badly.
	Succeeded, Running bool
	// Stored is false if the cluster has no outputs of the run.
	Stored bool
	// Files and Bytes count what was written.
	Files int
	Bytes int64
	// Notice tells people of globs that matched nothing, and of files that the node left out.
	Notice string
	// Err is why stored outputs were not all written.
	Err error
}

// Fetch writes each task's outputs to dir/TAG/PATH, and returns the tasks in the order of their indexes.
// A file appears whole or not at all. One from a run that did not succeed never replaces a file that
// is there, so a job and its reruns can be fetched into one directory, in any order and any number of times.
func Fetch(ctx context.Context, c *client.Client, app events.AppID, dir string) ([]*Task, error) {
	// The containers come first: the outputs of one that has succeeded are then in the list.
	containers, err := c.AllContainers(ctx, app, "")
	if err != nil {
		return nil, err
	}
	outputs, err := logs.ListOutputs(ctx, c.Conn(), app)
	if err != nil {
		return nil, err
	}
	if outputs.Expiry != "" {
		return nil, protocol.ErrNotFound.Errorf("%s: %s", app, outputs.Expiry)
	}
	byTag := runsThatCount(containers)
	tasks := slices.SortedFunc(maps.Values(byTag), func(a, b *Task) int {
		return cmp.Or(cmp.Compare(len(a.Tag), len(b.Tag)), cmp.Compare(a.Tag, b.Tag))
	})
	var wanted []*logs.Output
	byOutput := map[*logs.Output]*Task{}
	for _, task := range tasks {
		if output := outputs.Whole[task.Container]; output != nil && !task.Running {
			task.Stored, task.Notice = true, output.Notice
			wanted = append(wanted, output)
			byOutput[output] = task
		}
	}
	if len(wanted) == 0 {
		return tasks, nil
	}
	root, err := openDir(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return tasks, outputs.Read(ctx, wanted, func(output *logs.Output, archive io.Reader) error {
		task := byOutput[output]
		task.Err = task.unpack(root, archive)
		return errors.WithStack(ctx.Err())
	})
}

func openDir(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, errors.WithStack(err)
	}
	root, err := os.OpenRoot(dir)
	return root, errors.WithStack(err)
}

// runsThatCount takes the containers in the order of their grants.
func runsThatCount(containers []*protocol.ContainerReport) map[string]*Task {
	byTag := map[string]*Task{}
	for _, container := range containers {
		if container.Master || container.Tag == "" {
			continue
		}
		running := container.State != "COMPLETE"
		run := &Task{
			Tag: container.Tag, Container: container.Id, Running: running, Succeeded: !running && container.ExitCode == 0,
		}
		if earlier := byTag[run.Tag]; earlier == nil || run.Succeeded || !earlier.Succeeded {
			byTag[run.Tag] = run
		}
	}
	return byTag
}
