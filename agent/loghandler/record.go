package loghandler

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
)

// The state directory has one <ID>.json for each application and each container that is open or kept.
const (
	recordVersion = 1
	recordSuffix  = ".json"
	draftSuffix   = ".draft"
	// uploadedSuffix replaces recordSuffix once the leader has all of a container's logs, as has any remote directory.
	uploadedSuffix = ".uploaded"
)

type appRecord struct {
	Version int
	ID      string
	// Dirs are its directories in the log directories.
	Dirs     []string
	Finished time.Time `json:",omitzero"`
	// Keep means that some logs stay on the node for the retention time.
	Keep      bool
	Problem   string
	Forgotten bool
}

type containerRecord struct {
	Version int
	Container
	Dir string
	// Boot is the boot of the machine in which the container started.
	Boot string `json:",omitzero"`
	// Files holds what has been acknowledged, by name.
	Files map[string]progress
	// Sources are in the order in which they were first seen.
	Sources []*source `json:",omitzero"`
	// Rotated means that the files in the directory are not those in the stream, name for name.
	Rotated bool `json:",omitzero"`
	// Lost is why some of the logs may be in no file, other than what Sources tell.
	Lost string `json:",omitzero"`
	// Refused means that the leader takes no more.
	Refused bool
	// RefusedBytes counts those of the upload that it refused.
	RefusedBytes int64 `json:",omitzero"`
	// Cut is a refusal that is no failure so far: readers know of it, and look in the remote directory.
	Cut string `json:",omitzero"`
	// Kept means that only the directory is left, until the retention time has passed. Nothing else is set then.
	Kept bool `json:",omitzero"`
}

// save replaces a record in one step. It does not sync, as the logs themselves
// are not synced: an older record only makes for repeats, which readers drop.
func (h *Handler) save(id string, record any) error {
	text, err := json.Marshal(record)
	if err != nil {
		return errors.WithStack(err)
	}
	path := filepath.Join(h.config.StateDir, id)
	err = os.WriteFile(path+draftSuffix, text, 0o600)
	if err == nil {
		err = os.Rename(path+draftSuffix, path+recordSuffix)
	}
	if err != nil {
		_ = os.Remove(path + draftSuffix) // A full disk leaves an empty one, which no later save may replace.
	}
	return errors.Wrapf(err, "record the logs of %s", id)
}

// saveApp brings the record up to date, or deletes it if the application is no longer held.
func (h *Handler) saveApp(id string) {
	h.saving.Lock()
	defer h.saving.Unlock()
	h.mu.Lock()
	a, held := h.apps[id]
	var record appRecord
	if held {
		record = a.appRecord
	}
	h.mu.Unlock()
	switch {
	case !held:
		h.discard(id)
	case !reflect.DeepEqual(record, a.saved):
		err := h.save(id, &record)
		h.warn("state not saved", err)
		if err == nil {
			a.saved = record
		}
	}
}

func (h *Handler) saveContainer(c *container) {
	h.warn("state not saved", h.save(c.ID, &c.containerRecord))
}

func (h *Handler) discard(id string) {
	h.warn("state not deleted", os.Remove(filepath.Join(h.config.StateDir, id+recordSuffix)))
}

// deleteUploaded renames the record first so that, after a crash, the missing directory is not taken for a loss.
func (h *Handler) deleteUploaded(c *container) {
	path := filepath.Join(h.config.StateDir, c.ID)
	err := os.Rename(path+recordSuffix, path+uploadedSuffix)
	h.warn("state not saved", err)
	h.warn("logs not deleted", os.RemoveAll(c.Dir))
	if err != nil {
		h.discard(c.ID) // A full disk may have no room even for a name.
	}
	h.warn("state not deleted", os.Remove(path+uploadedSuffix))
}

func (h *Handler) recoverRecords() error {
	if err := os.MkdirAll(h.config.StateDir, 0o700); err != nil {
		return errors.WithStack(err)
	}
	entries, err := os.ReadDir(h.config.StateDir)
	if err != nil {
		return errors.WithStack(err)
	}
	// Entries are sorted, so applications come before containers.
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		id := strings.TrimSuffix(entry.Name(), suffix)
		appID, isContainer := events.AppOfContainer(id)
		switch {
		case suffix == draftSuffix:
			h.warn("state not deleted", os.Remove(filepath.Join(h.config.StateDir, entry.Name())))
		case (suffix == recordSuffix || suffix == uploadedSuffix) && isContainer:
			err = h.recoverContainer(id, suffix, appID)
		case suffix == recordSuffix && events.IsAppID(id):
			err = h.recoverApp(id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *Handler) recoverApp(id string) error {
	a := &app{open: map[string]*container{}}
	whole, err := h.load(id+recordSuffix, &a.appRecord)
	if whole {
		h.apps[id] = a
	}
	return err
}

func (h *Handler) recoverContainer(id, suffix, appID string) (err error) {
	c := &container{recovered: true, uploaded: suffix == uploadedSuffix}
	whole, err := h.load(id+suffix, &c.containerRecord)
	if err != nil {
		return err
	}
	if a := h.apps[appID]; a != nil && c.Kept {
		a.kept = append(a.kept, id)
		return nil
	}
	if c.app, err = h.holdApp(appID); err != nil {
		return err
	}
	h.saveApp(appID)
	// Why a kept container was not uploaded is in its application's record, which is gone.
	if !whole || c.Kept && h.aggregate {
		c.ID = id
		h.fail(c, "the node lost its record of the upload")
	}
	if !whole || c.Kept {
		h.keep(c.app, id)
		return nil
	}
	c.stopped = c.uploaded
	c.cutShort = c.app.Problem != "" // Only the application's record tells of a loss, and only of the first.
	c.findSources()
	if c.Boot != "" && c.Boot != h.config.Boot {
		c.Lost = cmp.Or(c.Lost, "the node rebooted, perhaps before all of the logs were on its disk")
	}
	h.containers[id], c.app.open[id] = c, c
	return nil
}

// findSources gives a record of the first release a source for each name.
func (r *containerRecord) findSources() {
	for name, at := range r.Files {
		if at.Position > 0 {
			r.Sources = append(r.Sources, &source{Name: name, Path: name, Position: at.Position, Fingerprint: at.Fingerprint})
			r.Files[name] = progress{Offset: at.Offset}
			r.Rotated = r.Rotated || at.Position != at.Offset
		}
	}
}

// load reports false for a record that a power failure tore, and drops it.
func (h *Handler) load(name string, record any) (whole bool, err error) {
	path := filepath.Join(h.config.StateDir, name)
	text, err := os.ReadFile(path)
	if err != nil {
		return false, errors.WithStack(err)
	}
	var header struct{ Version int }
	if err := json.Unmarshal(text, &header); err != nil {
		h.config.Logger.Warn("damaged record dropped", "path", path, "error", err)
		h.warn("state not deleted", os.Remove(path))
		return false, nil
	}
	if header.Version != recordVersion {
		err := errors.Newf("%s has version %d, and this release reads %d", path, header.Version, recordVersion)
		return false, errors.WithHint(err, "Run the release that wrote it, or a later one.")
	}
	return true, errors.Wrap(json.Unmarshal(text, record), path)
}
