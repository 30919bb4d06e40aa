package containermanager

import (
	"context"
	"slices"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/agent/image"
	"github.com/bobbin-rm/bobbin/agent/launcher"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/agent/localizer"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// imageOf is for a launch that has passed its checks.
func imageOf(launch *events.LaunchContext) string {
	wanted, _ := protocol.ImageOf(launch)
	return wanted.Reference
}

func needsLocalizing(launch *events.LaunchContext) bool {
	return len(launch.Files) > 0 || imageOf(launch) != ""
}

func (m *Manager) localize(ctx context.Context, c *container, job launcher.Container) {
	workspace, err := m.config.Localizer.Localize(ctx, localizer.Container{
		Claims: job.Claims, Files: job.Start.Launch.Files, Token: job.Start.Token, HadoopTokens: job.Start.Launch.Tokens,
		Env:      job.Start.Launch.Env,
		Image:    imageOf(job.Start.Launch),
		Progress: func(progress *events.Localization) { m.post(func() { m.noteProgress(c, progress) }) },
	})
	if err != nil {
		result := m.failure(c, err)
		if errors.Is(err, image.ErrRefused) {
			result.refusedImage = imageOf(job.Start.Launch)
		}
		m.end(c, lifecycle.ResourceFailed, result)
		return
	}
	m.post(func() {
		c.workspace = workspace
		m.fire(c, lifecycle.Localized)
	})
}

// noteProgress asks for no heartbeat: the next one carries the progress.
func (m *Manager) noteProgress(c *container, progress *events.Localization) {
	if c.phase == lifecycle.Localizing {
		c.status = proto.CloneOf(c.status)
		c.status.Localization = progress
		m.changed[c.id()] = c.status
	}
}

// FilesOf names the files of a container that has not completed, and says whether they are all in place.
func (m *Manager) FilesOf(caller protocol.Principal, id events.ContainerID) (names []string, inPlace bool, err error) {
	err = m.call(func() error {
		c, err := m.find(id)
		if err != nil {
			return err
		}
		if err := checkOwner(caller, c.claims); err != nil {
			return err
		}
		for _, file := range c.start.GetLaunch().GetFiles() {
			names = append(names, file.Name)
		}
		inPlace = slices.Contains(c.status.Phases, string(lifecycle.Scheduled))
		return nil
	})
	return names, inPlace, err
}
