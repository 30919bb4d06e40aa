package loghandler

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/crashpoint"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// app is an application with logs on this node. The handler's mutex guards it.
type app struct {
	appRecord
	// open holds the containers that run, or whose logs are still to be dealt with.
	open map[string]*container
	// starting counts the containers whose directories are being made.
	starting int
	// kept are the containers whose logs stay for the retention time. Another
	// agent may share the application's directories, so nothing else there is deleted.
	kept    []string
	backlog backlog
	// refused means that the leader has refused one of its uploads.
	refused bool
	// saved is the record on disk. The mutex for saving guards it.
	saved appRecord
}

func (a *app) settled() bool { return !a.Finished.IsZero() && len(a.open)+a.starting == 0 }

// holdApp makes the application known, or known again. The caller saves it.
func (h *Handler) holdApp(id string) (*app, error) {
	if !events.IsAppID(id) {
		return nil, errors.Newf("%.100q is not an application ID", id)
	}
	a := h.apps[id]
	if a == nil {
		a = &app{appRecord: appRecord{Version: recordVersion, ID: id}, open: map[string]*container{}}
	}
	a.Forgotten = false
	h.apps[id] = a
	return a, nil
}

func (h *Handler) status(a *app) (status, diagnostics string) {
	switch {
	case a.settled() && a.Problem != "":
		return events.LogsFailed, a.Problem
	case a.settled() && (a.Keep || !h.aggregate):
		return events.LogsDisabled, ""
	case a.settled():
		return events.LogsSucceeded, ""
	case !h.aggregate:
		// DISABLED counts as settled, which would let the application be forgotten too soon.
		return events.LogsNotStarted, ""
	case a.Problem != "", len(a.open) > 0 && cmp.Or(h.stall, a.backlog.stall) != "":
		return events.LogsRunningWithFailure, cmp.Or(a.Problem, h.stall, a.backlog.stall)
	}
	return events.LogsRunning, ""
}

// fail records the first reason why the application's logs are not all uploaded.
func (h *Handler) fail(c *container, problem string) {
	h.config.Logger.Warn("logs not uploaded", "container", c.ID, "dir", c.Dir, "reason", problem)
	h.tally.failed.Add(1)
	h.mu.Lock()
	c.app.Problem = cmp.Or(c.app.Problem, c.ID+": "+problem)
	h.mu.Unlock()
	h.saveApp(c.app.ID)
}

// release ends the handler's work on a stopped container. This is the one place
// where acknowledged logs leave the node.
func (h *Handler) release(c *container, uploaded bool) {
	a := c.app
	switch {
	case !uploaded:
		h.keep(a, c.ID)
	case settings.LocalLogCleanup.Get(h.config.Settings):
		h.deleteUploaded(c)
	default:
		h.discard(c.ID)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.containers, c.ID)
	delete(a.open, c.ID)
	if a.settled() {
		signal(h.settled)
	}
}

func (h *Handler) keep(a *app, id string) {
	h.mu.Lock()
	a.Keep = true
	a.kept = append(a.kept, id)
	if !a.Finished.IsZero() {
		a.Finished = crashpoint.Now() // A late container gets the whole retention time too.
	}
	h.mu.Unlock()
	h.saveApp(a.ID)
	h.warn("state not saved", h.save(id, &containerRecord{Version: recordVersion, Kept: true}))
}

// deleteExpired deletes the logs that were kept, once the retention time has passed.
func (h *Handler) deleteExpired() {
	for a := h.takeExpired(); a != nil; a = h.takeExpired() {
		for _, id := range a.kept {
			for _, appDir := range a.Dirs {
				h.warn("logs not deleted", os.RemoveAll(filepath.Join(appDir, id)))
			}
			h.discard(id)
		}
		h.drop(a)
	}
}

func (h *Handler) takeExpired() *app {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := crashpoint.Now()
	for id, a := range h.apps {
		if a.Forgotten && now.Sub(a.Finished) >= h.retention {
			delete(h.apps, id)
			return a
		}
	}
	return nil
}

// drop clears up after an application that is no longer held. It removes only empty directories, so it loses no logs.
func (h *Handler) drop(a *app) {
	for _, dir := range a.Dirs {
		if err := os.Remove(dir); !errors.Is(err, syscall.ENOTEMPTY) {
			h.warn("log directory not deleted", err)
		}
	}
	h.saveApp(a.ID)
}

// makeDir takes the log directories in turn, and passes over one that fails.
func (h *Handler) makeDir(a *app, id string) (string, error) {
	logDirs := h.config.LogDirs()
	h.mu.Lock()
	used := slices.Clone(a.Dirs)
	h.nextDir++
	first := h.nextDir
	h.mu.Unlock()
	for _, appDir := range used {
		// One that is not usable may hang.
		if !slices.ContainsFunc(logDirs, func(dir string) bool { return filepath.Join(dir, a.ID) == appDir }) {
			continue
		}
		if info, err := os.Lstat(filepath.Join(appDir, id)); err == nil && info.IsDir() {
			return filepath.Join(appDir, id), nil
		}
	}
	err := errors.New("none is usable")
	for i := range logDirs {
		appDir := filepath.Join(logDirs[(first+i)%len(logDirs)], a.ID)
		h.noteDir(a, appDir)
		err = makeIn(appDir, id)
		if errors.Is(err, os.ErrNotExist) {
			err = makeIn(appDir, id) // An agent that shares the directory found it empty, and removed it.
		}
		if err == nil {
			return filepath.Join(appDir, id), nil
		}
	}
	return "", errors.WithHint(errors.Wrap(err, "make a log directory"), "Check the disks of yarn.nodemanager.log-dirs.")
}

func (h *Handler) noteDir(a *app, appDir string) {
	h.mu.Lock()
	if !slices.Contains(a.Dirs, appDir) {
		a.Dirs = append(a.Dirs, appDir)
	}
	h.mu.Unlock()
	h.saveApp(a.ID)
}

func makeIn(appDir, id string) error {
	if err := account.MakeOpenDir(appDir, 0o711); err != nil {
		return err
	}
	return errors.WithStack(os.Mkdir(filepath.Join(appDir, id), 0o700))
}

func (h *Handler) warn(what string, err error) {
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		h.config.Logger.Warn(what, "error", err)
	}
}
