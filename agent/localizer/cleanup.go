package localizer

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// CleanupContainer deletes a container's working directory, and releases its files.
func (s *Service) CleanupContainer(claims *protocol.ContainerClaims) error {
	err := s.endLease(claims.Container)
	return errors.CombineErrors(err, s.afterDebugDelay(func() error { return s.removeWorkspace(claims) }))
}

func (s *Service) endLease(container events.ContainerID) error {
	return errors.CombineErrors(s.do(func() { s.release(container) }), s.forget(container))
}

func (s *Service) removeWorkspace(claims *protocol.ContainerClaims) error {
	return s.removeEverywhere(claims.User, func(d disk) string { return d.containerDir(claims) })
}

// CleanupApp deletes all that an application has on the node's local disks.
func (s *Service) CleanupApp(app events.AppID, user string) error {
	s.config.Images.Forget(app)
	var containers []events.ContainerID
	var copies []*resource
	var borrowed []entry
	err := s.do(func() {
		borrowed = s.borrowedBy(app)
		containers, copies = s.finishApp(app)
	})
	if err != nil {
		return err
	}
	for _, kept := range borrowed {
		s.warn(s.dropIfGrown(kept), "a kept copy was not measured")
	}
	for _, container := range containers {
		s.warn(s.forget(container), "a container's record is left behind")
	}
	for _, r := range copies { // A download that is being cancelled could make the directory again.
		select {
		case <-r.gone:
		case <-s.ctx.Done():
			return errClosed
		}
	}
	return s.afterDebugDelay(func() error {
		if !s.expired(app) {
			return nil
		}
		return s.removeEverywhere(user, func(d disk) string { return d.appDir(user, app) })
	})
}

func (s *Service) finishApp(app events.AppID) (containers []events.ContainerID, copies []*resource) {
	s.apps[app] = time.Now().Add(settings.DeleteDelay.Get(s.config.Settings))
	for container, l := range s.leases {
		if l.app == app {
			containers = append(containers, container)
			s.release(container)
		}
	}
	for _, r := range s.resources {
		if r.Scope.App != app {
			continue
		}
		copies = append(copies, r)
		if r.phase == lifecycle.ResourceCached {
			s.fire(r, lifecycle.Evict)
		}
	}
	return containers, copies
}

// expired reports whether an application's directories may go, and if so forgets it.
func (s *Service) expired(app events.AppID) (expired bool) {
	err := s.do(func() {
		until, known := s.apps[app]
		expired = !known || !until.IsZero() && !time.Now().Before(until)
		if expired {
			delete(s.apps, app)
		}
	})
	return err == nil && expired
}

// afterDebugDelay leaves to the next agent's sweep what this one does not live to remove.
func (s *Service) afterDebugDelay(remove func() error) error {
	delay := settings.DeleteDelay.Get(s.config.Settings)
	switch delay {
	case 0:
		return remove()
	case settings.Forever:
		return nil
	}
	return s.do(func() {
		s.running.Go(func() {
			if ctxtime.Sleep(s.ctx, delay) {
				s.warn(remove(), "a directory is left behind")
			}
		})
	})
}

func (s *Service) removeEverywhere(user string, path func(disk) string) error {
	disks, failures := s.disks(s.config.CleanupDirs())
	return errors.CombineErrors(failures, s.asUser(user, func() (err error) {
		for _, d := range disks {
			err = errors.CombineErrors(err, removeTree(path(d)))
		}
		return err
	}))
}

// removeCopy drops the record first, so that a crash leaves remains for the sweep and not a damaged copy.
func (s *Service) removeCopy(r *resource) {
	defer close(r.gone)
	err := s.forget(r.ID)
	disks, _ := s.disks(s.config.CleanupDirs()) // The sweep sees to the others when they are back.
	remove := func() error { return removeTree(r.dir()) }
	switch {
	case err != nil, !slices.Contains(disks, r.Disk):
	case r.Scope.public():
		err = remove()
	case r.Scope.App == "" || settings.DeleteDelay.Get(s.config.Settings) == 0:
		err = s.asUser(r.Scope.User, remove)
	}
	s.warn(errors.CombineErrors(err, s.do(func() { delete(s.resources, r.ID) })), "a cached file is left behind")
}

// removeTree also removes the read-only directories that build tools leave.
func removeTree(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return errors.WithStack(err)
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return errors.WithStack(err)
	}
	defer parent.Close()
	err = fs.WalkDir(parent.FS(), filepath.Base(path), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return parent.Chmod(name, 0o700)
	})
	return errors.CombineErrors(os.RemoveAll(path), err)
}
