package loghandler

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// maxGone bounds the sources that are remembered though their files cannot be found.
	maxGone = 16
	// maxListings bounds one scan of a directory that never stands still.
	maxListings = 5
	// packPatience is how long a gzip file may lie unchanged while its end, or its log, is waited for.
	packPatience = 10 * time.Second

	rewrittenNotice = "the file was truncated or replaced: its new contents follow the old, and some may be missing"
)

var (
	// backupSuffix is what loggers put after a stem, as in app.log.1, app-2024-05-01.log.gz and app.log.old.
	backupSuffix = regexp.MustCompile(`^(\.[a-zA-Z]+)?([-._]\d.*|\.(old|bak)(\.gz)?)$`)
	// opaque are the files that are packed and uploaded as they are.
	opaque = regexp.MustCompile(`\.(gz|zip|bz2|xz|zst|lz4)$`)
)

// source is a run of bytes that a container wrote to one file. It is uploaded once, under the
// name that it was first seen with, wherever rotation then moves, copies or packs it.
type source struct {
	// Name is the name that it is uploaded under, and Path the one that its file has now.
	Name, Path string
	identity
	// Head is its first bytes, and Size its length when it was last seen.
	Head []byte
	Size int64
	// Position is how much is acknowledged, and Fingerprint the checksum of the bytes just before that.
	Position    int64
	Fingerprint uint32
	// Refused is how much more was in the upload that the leader refused.
	Refused int64 `json:",omitzero"`
	// Trailer is set if its file is a gzip of it.
	Trailer uint64 `json:",omitzero"`
	// Notice goes with its first chunk.
	Notice string `json:",omitzero"`
	// Gone means that its file was not found, and Missed that some of the log went unread with it.
	Gone, Missed bool `json:",omitzero"`
}

func (s *source) moved() bool { return s.Path != s.Name }

// isIn reports whether the file has what has been seen of the source.
func (s *source) isIn(f *logFile) bool {
	if s.Trailer != 0 {
		return s.Trailer == f.trailer
	}
	seen := f.before(s.Position, fingerprintBytes)
	return bytes.HasPrefix(f.head, s.Head) && seen != nil && crc32.ChecksumIEEE(seen) == s.Fingerprint
}

// isBackupOf reports whether a logger might give a name to an older part of the log.
func isBackupOf(name, log string) bool {
	base, logBase := filepath.Base(name), filepath.Base(log)
	if name == log || strings.HasSuffix(log, gzipSuffix) {
		return false
	}
	stem := logBase
	if extension := filepath.Ext(logBase); !strings.ContainsAny(extension, "0123456789") {
		stem = strings.TrimSuffix(logBase, extension)
	}
	rest, sameStem := strings.CutPrefix(base, stem)
	return base == logBase || base == logBase+gzipSuffix || sameStem && backupSuffix.MatchString(rest)
}

// matching is one attempt to tell which source each of a container's files holds.
type matching struct {
	record  *containerRecord
	stopped bool
	files   logFiles
	found   map[*source]*logFile
	added   []*source
	// problem is why some file is left out.
	problem error
	// changed means that the sources must be saved before more is uploaded, and rotated that one has moved.
	changed, rotated bool
}

// matchSources opens a container's files and brings its sources up to date. The caller closes the files.
func matchSources(dir *logDir, record *containerRecord, stopped bool) *matching {
	v := &matching{record: record, stopped: stopped}
	// A listing may miss a file that is renamed meanwhile, so a source is missing only if two in a row agree.
	var earlier []identity
	for listing := range maxListings {
		v.files.close()
		v.files, v.problem = dir.openAll()
		v.recognize()
		if stopped || !slices.ContainsFunc(record.Sources, v.vanished) {
			break
		}
		listed := v.files.identities()
		if listing > 0 && slices.Equal(listed, earlier) {
			break
		}
		earlier = listed
	}
	// A log comes before its backups, which may be copies of it, and those come oldest first.
	unknown := slices.DeleteFunc(slices.Clone(v.files), func(f *logFile) bool { return f.source != nil })
	backups := map[*logFile]bool{}
	for _, f := range unknown {
		backups[f] = v.isBackup(f.name)
	}
	slices.SortStableFunc(unknown, func(a, b *logFile) int { return a.modified.Compare(b.modified) })
	for _, f := range unknown {
		if !backups[f] && !v.mayBecomeBackup(f) {
			v.add(f)
		}
	}
	for _, f := range unknown {
		if backups[f] {
			v.placeBackup(f)
		}
	}
	v.noteGone()
	return v
}

func (v *matching) vanished(s *source) bool { return v.found[s] == nil && !s.Gone }

func (v *matching) isBackup(name string) bool {
	return slices.ContainsFunc(v.record.Sources, func(s *source) bool { return isBackupOf(name, s.Name) }) ||
		slices.ContainsFunc(v.files, func(f *logFile) bool { return isBackupOf(name, f.name) })
}

// mayBecomeBackup is true of a new gzip file, as a logger may pack its log before it opens the next.
func (v *matching) mayBecomeBackup(f *logFile) bool {
	return strings.HasSuffix(f.path, gzipSuffix) && !v.stopped && time.Since(f.modified).Abs() <= packPatience
}

// recognize finds sources by their inodes, and then by their paths, as not every file system keeps inodes.
func (v *matching) recognize() {
	v.found = map[*source]*logFile{}
	byIdentity, byName := map[identity]*logFile{}, map[string]*logFile{}
	for _, f := range v.files {
		byIdentity[f.identity], byName[f.name] = f, f
	}
	for _, s := range slices.Backward(v.record.Sources) {
		if f := byIdentity[s.identity]; f != nil && f.source == nil && s.isIn(f) {
			v.bind(s, f)
		}
	}
	for _, s := range v.record.Sources {
		if f := byName[s.Path]; v.vanished(s) && f != nil && f.source == nil && s.isIn(f) {
			v.bind(s, f)
		}
	}
}

func (v *matching) bind(s *source, f *logFile) {
	if s.Trailer != 0 {
		f.readUnpacked(s.Size)
	} else {
		s.Head, s.Size = f.head, f.size
	}
	if f.packed {
		s.Trailer = f.trailer
	}
	if s.Path != f.name {
		v.changed, v.rotated, v.record.Rotated = true, true, true
	}
	s.Path, s.identity = f.name, f.identity
	s.Gone, s.Missed = false, false
	f.source = s
	v.found[s] = f
}

// add makes a new source of a file.
func (v *matching) add(f *logFile) {
	s := &source{Name: f.name, Path: f.name}
	if f.packed {
		s.Name = uploadName(strings.TrimSuffix(f.path, gzipSuffix))
		v.record.Rotated = true
	}
	if err := v.record.admit(s.Name); err != nil {
		v.problem = cmp.Or(v.problem, errors.Wrapf(err, "%.100q", f.path))
		return
	}
	v.bind(s, f)
	v.record.Sources = append(v.record.Sources, s)
	v.added = append(v.added, s)
	v.changed = v.changed || !slices.Contains(standardFiles, s.Name)
}

// admit counts a name against the limits.
func (r *containerRecord) admit(name string) error {
	others := len(r.Files)
	for _, standard := range standardFiles {
		if _, known := r.Files[standard]; known {
			others--
		}
	}
	switch _, known := r.Files[name]; {
	case known:
		r.Rotated = true
		return nil
	case len(name) > protocol.MaxLogNameBytes:
		return errors.Newf("the name is over the limit of %d bytes", protocol.MaxLogNameBytes)
	case !slices.Contains(standardFiles, name) && others >= maxFiles:
		return errors.Newf("the container has more than %d log files", maxFiles)
	case r.Files == nil:
		r.Files = map[string]progress{}
	}
	r.Files[name] = progress{}
	return nil
}

// placeBackup deals with a new file that is named like a backup. It may be a copy or a gzip
// of a source, finished or not, or a part of the log that was rotated before it was seen.
func (v *matching) placeBackup(f *logFile) {
	if strings.HasSuffix(f.path, gzipSuffix) && !v.unpack(f) {
		return
	}
	if f.size == 0 {
		return // The gzip of an empty log has a trailer of zero, so the next scan would take it for a plain file.
	}
	for _, fits := range []func(*source, *logFile) bool{v.hasMovedTo, v.wasCutTo} {
		for _, s := range v.record.Sources {
			if v.found[s] == nil && s.Trailer == 0 && isBackupOf(f.name, s.Name) && fits(s, f) {
				v.bind(s, f)
				return
			}
		}
	}
	// The original will soon be truncated or deleted. At the end, two plain files that are alike are two logs.
	f.copied = (f.packed || !v.stopped) && slices.ContainsFunc(v.files, f.isCopyOf)
	if !f.copied {
		v.add(f)
	}
}

// unpack reports false for a gzip file that is still being made. One that never will be whole is left as it is.
func (v *matching) unpack(f *logFile) bool {
	original := strings.TrimSuffix(f.path, gzipSuffix)
	hasOriginal := slices.ContainsFunc(v.files, func(other *logFile) bool {
		return other.path == original && other.source != nil && (other.source.moved() || other.source.Position > 0)
	})
	if hasOriginal && !v.stopped {
		return false
	}
	if err := f.unpack(); !errors.IsAny(err, io.EOF, io.ErrUnexpectedEOF) {
		return true
	}
	f.copied = hasOriginal
	return !hasOriginal && (v.stopped || time.Since(f.modified).Abs() > packPatience)
}

// hasMovedTo does not take a plain file for a backup that was deleted, as a log may repeat itself.
func (v *matching) hasMovedTo(s *source, f *logFile) bool {
	overwritten := slices.ContainsFunc(v.files, func(other *logFile) bool { return other.identity == s.identity })
	return (f.packed || !s.moved() || overwritten) && s.isIn(f)
}

// wasCutTo knows a copy that lacks the last lines before a truncation, which the node has read.
func (v *matching) wasCutTo(s *source, f *logFile) bool {
	if s.Gone || s.moved() || f.size >= s.Position || f.Born < s.Born {
		return false
	}
	if !bytes.HasPrefix(s.Head, f.head) && !bytes.HasPrefix(f.head, s.Head) {
		return false
	}
	s.Position, s.Fingerprint = f.size, crc32.ChecksumIEEE(f.before(f.size, fingerprintBytes))
	return true
}

// isCopyOf reports whether the file is a copy, so far, of one that is being uploaded.
func (f *logFile) isCopyOf(original *logFile) bool {
	s := original.source
	if s == nil || original.packed || f.Born < original.Born || s.moved() && !f.packed {
		return false
	}
	if !bytes.HasPrefix(original.head, f.head) && !bytes.HasPrefix(f.head, original.head) {
		return false
	}
	sameEnd := bytes.Equal(f.before(f.size, fingerprintBytes), original.before(f.size, fingerprintBytes))
	truncatedSince := !bytes.Equal(original.before(int64(len(original.head)), headBytes), original.head)
	return sameEnd || truncatedSince
}

// noteGone marks the sources that were not found, and forgets the oldest of them.
func (v *matching) noteGone() {
	gone := 0
	for _, s := range v.record.Sources {
		// A file that could not be opened may be there.
		if v.vanished(s) && v.problem == nil {
			s.Gone, v.record.Rotated = true, true
			if s.moved() {
				s.Missed = s.Size > s.Position
			} else {
				s.Missed = v.record.Refused || v.hasOutrun(s)
			}
		}
		if v.found[s] == nil {
			gone++
		}
	}
	v.record.Sources = slices.DeleteFunc(v.record.Sources, func(s *source) bool {
		if v.found[s] != nil || !v.replace(s) && gone <= maxGone {
			return false
		}
		gone--
		v.record.Lost = cmp.Or(v.record.Lost, s.loss())
		return true
	})
}

// hasOutrun reports whether a log that is gone has backups that were never seen. It was then rotated past the oldest.
func (v *matching) hasOutrun(s *source) bool {
	return slices.ContainsFunc(v.added, func(added *source) bool {
		renamed := filepath.Base(added.Name) != filepath.Base(s.Name)
		return renamed && isBackupOf(added.Name, s.Name) && !opaque.MatchString(added.Name)
	})
}

// replace reports whether new contents have taken the place of a source that was not found, and has readers told.
func (v *matching) replace(s *source) bool {
	i := slices.IndexFunc(v.added, func(added *source) bool { return added.Name == s.Name })
	if i < 0 || s.moved() {
		return false
	}
	if v.added[i].identity == s.identity || !v.isBackup(s.Name) {
		v.added[i].Notice = rewrittenNotice
	}
	return true
}

func (s *source) loss() string {
	if !s.Missed {
		return ""
	}
	return fmt.Sprintf("%.100q was rotated away before the node had uploaded all of it", s.Name)
}

// loss says, at a container's end, why a part of its logs is gone that was not uploaded.
func (r *containerRecord) loss() string {
	lost := r.Lost
	for _, s := range r.Sources {
		lost = cmp.Or(lost, s.loss())
	}
	return lost
}
