package localizer

import (
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/agent/localizer/fetch"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Container is what to localize.
type Container struct {
	Claims *protocol.ContainerClaims
	Files  []*events.LocalResource
	// Image is the full reference of the image that it runs in, if any.
	Image string
	// Token gives the right to read staged files.
	Token []byte
	// HadoopTokens is the launch's token file, which gives the right to read a kerberized HDFS or a bucket.
	HadoopTokens []byte
	// Env may have credentials for a bucket too.
	Env map[string][]byte
	// Progress is called about once a second, while there is something new to say.
	Progress func(*events.Localization)
}

// Workspace is where a container runs.
type Workspace struct {
	Dir string
	// AppDirs and UserDirs have an entry on each disk. What is in AppDirs outlasts the container.
	AppDirs, UserDirs []string
	// Copies are the files and directories to which its links lead.
	Copies []string
	// Image is nil for a process of the host.
	Image *Image
	// What was fetched for the container, what it shares with an earlier one, and how long that took.
	FetchedBytes, FetchedFiles, CachedBytes, CachedFiles int64
	Elapsed                                              time.Duration
}

// InitApp makes the application's directory on every disk.
func (s *Service) InitApp(app events.AppID, user string) error {
	owner, err := s.config.Account(user)
	if err != nil {
		return err
	}
	_, err = s.makeAppDirs(app, user, owner)
	return err
}

// Roots returns the directories that hold this agent's usercache, those that are bad included.
func (s *Service) Roots() (roots []string) {
	disks, _ := s.disks(s.config.CleanupDirs()) // A directory that cannot be read has nothing to offer.
	for _, d := range disks {
		roots = append(roots, string(d))
	}
	return roots
}

// makeAppDirs returns the directories that it could make, even with an error.
func (s *Service) makeAppDirs(app events.AppID, user string, owner *account.Account) (Workspace, error) {
	var workspace Workspace
	if err := s.do(func() { s.apps[app] = time.Time{} }); err != nil {
		return workspace, err
	}
	disks, failures := s.disks(s.config.LocalDirs())
	for _, d := range disks {
		err := d.makeUserDirs(user, owner, d.appDir(user, app))
		failures = errors.CombineErrors(failures, err)
		if err == nil {
			workspace.UserDirs = append(workspace.UserDirs, d.userDir(user))
			workspace.AppDirs = append(workspace.AppDirs, d.appDir(user, app))
		}
	}
	return workspace, failures
}

// Localize makes a new working directory that holds the files. It gives up when ctx ends.
// After a success, the files stay in the cache until CleanupContainer.
func (s *Service) Localize(ctx context.Context, c Container) (workspace Workspace, err error) {
	began := time.Now()
	requests, err := s.plan(c)
	if err != nil {
		return workspace, err
	}
	image, layers, err := s.planImage(ctx, c)
	if err != nil {
		return workspace, err
	}
	requests = append(requests, layers...)
	owner, err := s.config.Account(c.Claims.User)
	if err != nil {
		return workspace, err
	}
	if workspace, err = s.makeWorkspace(c.Claims, owner); err != nil {
		return workspace, errors.Mark(errors.Wrap(err, "make the container's directory"), ErrNoWorkspace)
	}
	workspace.Image = image
	var links []*link
	if len(requests) > 0 {
		links, err = s.obtain(ctx, c, owner, requests)
	}
	if err == nil && len(c.Files)+len(links) > 0 {
		err = owner.Do(func() error { return workspace.fill(c.Files, links) })
	}
	if err != nil {
		s.warn(s.endLease(c.Claims.Container), "a container's files stay in the cache")
	}
	workspace.Elapsed = time.Since(began)
	return workspace, err
}

func (s *Service) makeWorkspace(claims *protocol.ContainerClaims, owner *account.Account) (Workspace, error) {
	// An agent that died may have got part of the way.
	s.warn(s.removeWorkspace(claims), "an earlier directory of a container is left behind")
	workspace, err := s.makeAppDirs(claims.App, claims.User, owner)
	if err != nil && len(workspace.AppDirs) == 0 {
		return workspace, diskFault(err, ErrNoDisk.Error())
	}
	s.warn(err, "a container goes without one of the local directories")
	err = s.onNextDisk(&s.workspaceTurn, func(d disk) error {
		workspace.Dir = d.containerDir(claims)
		return owner.Do(func() error { return os.Mkdir(workspace.Dir, 0o700) })
	})
	return workspace, err
}

func (w *Workspace) fill(files []*events.LocalResource, links []*link) error {
	root, err := os.OpenRoot(w.Dir)
	if err != nil {
		return errors.Mark(err, ErrNoDisk)
	}
	defer root.Close()
	for _, file := range files {
		err := root.MkdirAll(filepath.Dir(filepath.Clean(file.Name)), 0o700)
		if err == nil && direct(file) {
			w.count(int64(len(file.Content)), false)
			err = writeInline(root, file)
		}
		if err != nil {
			return failed(file, fetch.Local(err))
		}
	}
	for _, l := range links {
		w.count(l.resource.Bytes, l.joined || l.resource.reused)
		if isLayer(l) {
			w.Image.Layers = append(w.Image.Layers, l.resource.path())
			continue
		}
		w.Copies = append(w.Copies, l.resource.path())
		if err := root.Symlink(l.resource.path(), filepath.Clean(l.file.Name)); err != nil {
			return failed(l.file, fetch.Local(err))
		}
	}
	return nil
}

func (w *Workspace) count(bytes int64, cached bool) {
	if cached {
		w.CachedBytes += bytes
		w.CachedFiles++
	} else {
		w.FetchedBytes += bytes
		w.FetchedFiles++
	}
}

func writeInline(root *os.Root, file *events.LocalResource) error {
	if file.Sha256 != "" {
		digest := sha256.Sum256(file.Content)
		if err := fetch.CheckDigest(digest[:], file.Sha256); err != nil {
			return err
		}
	}
	const mode = 0o500
	target, err := root.OpenFile(filepath.Clean(file.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = target.Write(file.Content)
	return errors.CombineErrors(err, fetch.CloseExecutable(target, mode))
}
