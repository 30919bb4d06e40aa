package filestore

import (
	"slices"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// MaxKeptJobs bounds the ended jobs that one user can rerun, for each of which JetStream keeps subjects in memory.
	MaxKeptJobs    = 1000
	leastJobCharge = 4 << 10
)

// savedJob stands for the message from which an application can be run again.
type savedJob struct {
	// filesOf is the application whose staged files it uses: itself, unless it is a rerun.
	filesOf string
	size    int64
}

func (j savedJob) charge() int64 { return max(j.size, leastJobCharge) }

// keptJobs are one user's that have ended. They count against no quota, and give way to new files.
type keptJobs struct {
	// oldestFirst is in the order of their ends.
	oldestFirst []*claims
	bytes       int64
}

func (c *claims) isKept() bool { return !c.keptSince.IsZero() }

// claimJob charges for a saved job, and for the files of an earlier application that it takes back into use.
func (l *ledger) claimJob(app, user string, job savedJob, within limits) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.of(app)
	source := l.apps[job.filesOf]
	switch {
	case c.job != nil && *c.job == job:
		return nil
	case c.job != nil || c.discarded:
		return protocol.ErrInvalid.Errorf("%s has another saved job, or was discarded; take a new ID", app)
	case source != c && (source == nil || source.job == nil || source.discarded || source.user != user):
		err := protocol.ErrNotFound.Errorf("the cluster no longer has the files that were staged for %s", job.filesOf)
		return errors.WithHint(err, "Submit the job anew with `bobbin run`.")
	}
	if source.isKept() {
		if err := l.check(user, len(source.files), source.filesCharge(), within); err != nil {
			return err
		}
	}
	// A user whose files take all of the quota may still save their job.
	within.user = within.all
	if err := l.check(user, 0, job.charge(), within); err != nil {
		return err
	}
	l.addJob(c, user, job)
	l.useFiles(c)
	return nil
}

func (l *ledger) addJob(c *claims, user string, job savedJob) {
	if c.job == nil {
		c.user, c.job = user, &job
		l.charge(c, job.charge())
	}
}

// useFiles holds the files that a rerun uses, until stopUsingFiles.
func (l *ledger) useFiles(c *claims) {
	if source := l.sourceOf(c); source != nil {
		source.reruns[c.app] = true
		l.setKept(source, time.Time{})
	}
}

func (l *ledger) stopUsingFiles(c *claims) {
	if source := l.sourceOf(c); source != nil {
		delete(source.reruns, c.app)
	}
}

// sourceOf returns the earlier application whose files a rerun uses, or nil.
func (l *ledger) sourceOf(c *claims) *claims {
	if c.job == nil || c.job.filesOf == c.app {
		return nil
	}
	return l.apps[c.job.filesOf]
}

// jobOf returns no job unless the application has one that can be rerun.
func (l *ledger) jobOf(app string) (user string, _ *savedJob) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.apps[app]; c != nil && !c.discarded {
		return c.user, c.job
	}
	return "", nil
}

// keep frees the room of an application that has ended, unless a rerun has just taken up its files.
func (l *ledger) keep(app string, since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.apps[app]; c != nil && len(c.reruns) == 0 {
		l.setKept(c, since)
		l.stopUsingFiles(c)
	}
}

// setKept moves an application's charge to the kept jobs, or with the zero time back to its user's quota.
func (l *ledger) setKept(c *claims, since time.Time) {
	if c.keptSince.Equal(since) {
		return
	}
	if l.kept[c.user] == nil {
		l.kept[c.user] = &keptJobs{}
	}
	kept, bytes := l.kept[c.user], c.charged
	l.charge(c, -bytes)
	kept.oldestFirst = slices.DeleteFunc(kept.oldestFirst, func(other *claims) bool { return other == c })
	c.keptSince = since
	l.charge(c, bytes)
	if c.isKept() {
		at, _ := slices.BinarySearchFunc(kept.oldestFirst, since, func(other *claims, since time.Time) int {
			return other.keptSince.Compare(since)
		})
		kept.oldestFirst = slices.Insert(kept.oldestFirst, at, c)
	}
	if len(kept.oldestFirst) == 0 {
		delete(l.kept, c.user)
	}
}

// nextToDelete returns a kept job that has expired or must give way, or "".
func (l *ledger) nextToDelete(expiredBefore time.Time, capacity int64) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	largest, used := &keptJobs{}, l.total
	for _, kept := range l.kept {
		if oldest := kept.oldestFirst[0]; len(kept.oldestFirst) > MaxKeptJobs || oldest.keptSince.Before(expiredBefore) {
			return oldest.app
		}
		if kept.bytes > largest.bytes {
			largest = kept
		}
		used += kept.bytes
	}
	if used <= capacity || largest.bytes == 0 {
		return ""
	}
	// Jobs without files free next to nothing.
	withFiles := slices.IndexFunc(largest.oldestFirst, func(c *claims) bool { return len(c.files) > 0 })
	return largest.oldestFirst[max(withFiles, 0)].app
}

// discardKept keeps reruns away from a job that is about to be deleted. It reports false if one came first.
func (l *ledger) discardKept(app string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.apps[app]
	if c == nil || !c.isKept() {
		return false
	}
	c.discarded = true
	return true
}
