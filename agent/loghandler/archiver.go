package loghandler

import (
	"cmp"
	"context"
	"io/fs"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/dustin/go-humanize"

	"github.com/bobbin-rm/bobbin/internal/logarchive"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	archivers    = 4
	archivePause = 3 * time.Second
	// A try gets this long, and a second more for each MiB.
	archivePatience = 2 * time.Minute
	// maxArchiveBytes bounds one container's files before compression.
	maxArchiveBytes = 16 << 30
)

// backlog is an application's stopped containers that the remote directory does not have yet.
type backlog struct {
	waiting []*container
	// stall is why the last try failed, and the next is not before retryAt.
	stall   string
	retryAt time.Time
}

// passOn takes a stopped container from the uploader, which has done all that it can, to the next step.
func (h *Handler) passOn(c *container, uploaded bool) {
	h.watcher.forget(c.ID)
	h.mu.Lock()
	c.released = true
	h.mu.Unlock()
	if h.archives == nil || !h.aggregate || c.uploaded {
		if c.Cut != "" && !c.uploaded { // The remote directory was unset at a restart.
			h.fail(c, c.Cut)
		}
		h.release(c, uploaded)
		return
	}
	c.streamed = uploaded || c.Cut != ""
	if len(c.Files) > 0 || c.Refused { // Otherwise the record is as it was at the start.
		h.saveContainer(c)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	c.app.backlog.waiting = append(c.app.backlog.waiting, c)
	signal(h.toArchive)
}

// archive copies logs to the remote directory, until the uploader has ended and none is due.
func (h *Handler) archive(ctx context.Context) {
	for last := false; ctx.Err() == nil; {
		if c := h.nextToArchive(); c != nil {
			signal(h.toArchive)
			h.tryArchive(ctx, c)
			continue
		}
		if last {
			return
		}
		select {
		case <-h.toArchive:
		case <-time.After(sweepInterval):
		case <-h.drained:
			last = true
		}
	}
}

// nextToArchive takes applications in the map's random order, so that none starves the others.
func (h *Handler) nextToArchive() (c *container) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, a := range h.apps {
		if b := &a.backlog; len(b.waiting) > 0 && time.Until(b.retryAt) <= 0 {
			c, b.waiting = b.waiting[0], b.waiting[1:]
			break
		}
	}
	return c
}

func (h *Handler) tryArchive(ctx context.Context, c *container) {
	problem, err := h.writeArchive(ctx, c)
	h.mu.Lock()
	b := &c.app.backlog
	first := b.stall == ""
	b.stall = ""
	if err != nil {
		b.stall = errors.Wrap(err, "writes to the remote log directory are being retried").Error()
		b.waiting = append(b.waiting, c)
		b.retryAt = time.Now().Add(archivePause)
	}
	h.mu.Unlock()
	if err != nil {
		if first && ctx.Err() == nil {
			h.config.Logger.Warn("logs are kept on the node for now", "app", c.App, "reason", err)
		}
		return
	}
	if problem != nil {
		h.fail(c, problem.Error())
	}
	h.release(c, c.streamed && problem == nil)
}

// writeArchive returns why some files were left out for good, and an error that is worth another try.
func (h *Handler) writeArchive(ctx context.Context, c *container) (problem, _ error) {
	dir, problem := openLogDir(c.Dir)
	if problem != nil {
		return problem, nil
	}
	defer dir.root.Close()
	found := &matching{record: &c.containerRecord}
	if c.Rotated || c.Refused { // After a refusal, no scan has followed the files.
		found = matchSources(dir, &c.containerRecord, true)
		found.files.close()
	}
	files, size, problem := archivable(dir)
	defer files.close()
	if lost := c.loss(); lost != "" {
		problem = cmp.Or(problem, errors.Newf("%s", lost))
	}
	if len(files) == 0 {
		return problem, nil
	}
	label := logarchive.Label{Node: h.config.Conn.Self().Name, Tag: c.Tag, Master: c.Master}
	if c.Rotated {
		label.Rotation = rotationOf(found, files)
	}
	if problem != nil {
		label.Problem = protocol.Clip(problem.Error(), protocol.MaxLogNoticeBytes)
	}
	ctx, cancel := context.WithTimeout(ctx, archivePatience+time.Duration(size>>20)*time.Second)
	defer cancel()
	return problem, h.storeArchive(ctx, c, label, func(w *logarchive.Writer) error {
		for _, f := range files {
			if err := w.Add(f.name, interruptible{f.file, ctx}); err != nil {
				return err
			}
		}
		return nil
	})
}

// archivable opens the files that can be archived, and returns their size. The stream's limits on names do not apply.
func archivable(dir *logDir) (files logFiles, size int64, problem error) {
	all, problem := dir.openAll()
	for _, f := range all {
		if size+f.size > maxArchiveBytes {
			problem = cmp.Or(problem, errors.Newf("%.100q: the container's logs are over the remote directory's limit of %s",
				f.path, humanize.IBytes(maxArchiveBytes)))
			f.file.Close()
			continue
		}
		files = append(files, f)
		size += f.size
	}
	return files, size, problem
}

// rotationOf tells readers how much of each archived file the stream has, under whatever name.
func rotationOf(found *matching, archived logFiles) *logarchive.Rotation {
	rotation := &logarchive.Rotation{Refused: found.record.RefusedBytes}
	for _, at := range found.record.Files {
		rotation.Streamed += at.Offset
	}
	parts := map[string]logarchive.Part{}
	for _, f := range found.files {
		part := logarchive.Part{Packed: f.packed, Copy: f.copied}
		if f.source != nil {
			part.Streamed, part.Refused = f.source.Position, f.source.Refused
		}
		parts[f.path] = part
	}
	for _, f := range archived {
		rotation.Parts = append(rotation.Parts, parts[f.path])
	}
	return rotation
}

type interruptible struct {
	fs.File
	ctx context.Context
}

func (f interruptible) Read(buffer []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	return f.File.Read(buffer)
}
