package filestore

import (
	"encoding/base64"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/dustin/go-humanize"

	"github.com/bobbin-rm/bobbin/internal/fairshare"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// leastCharge bounds the number of small files, for each of which JetStream keeps subjects in memory.
const leastCharge = 64 << 10

type fileID struct {
	sha256 string
	size   int64
}

func (f fileID) charge() int64 { return max(f.size, leastCharge) }

// limits are in bytes.
type limits struct{ user, all int64 }

// ledger is what the leader knows of the claims.
type ledger struct {
	loaded atomic.Bool

	mu   sync.Mutex
	apps map[string]*claims
	// byUser and total are what is in use. The rest is in kept, by user.
	byUser map[string]int64
	total  int64
	kept   map[string]*keptJobs
}

// claims are those of one application.
type claims struct {
	app, user string
	// files are true once their claim is in the stream.
	files     map[fileID]bool
	job       *savedJob
	charged   int64
	discarded bool
	// reruns are the applications in progress that use these files.
	reruns map[string]bool
	// keptSince is when the application and its reruns had all ended, if they have.
	keptSince time.Time
}

func (c *claims) filesCharge() (bytes int64) {
	for file := range c.files {
		bytes += file.charge()
	}
	return bytes
}

func newLedger() *ledger {
	return &ledger{apps: map[string]*claims{}, byUser: map[string]int64{}, kept: map[string]*keptJobs{}}
}

func (l *ledger) of(app string) *claims {
	if l.apps[app] == nil {
		l.apps[app] = &claims{app: app, files: map[fileID]bool{}, reruns: map[string]bool{}}
	}
	return l.apps[app]
}

func (l *ledger) charge(c *claims, bytes int64) {
	c.charged += bytes
	if c.isKept() {
		l.kept[c.user].bytes += bytes
		return
	}
	l.total += bytes
	l.byUser[c.user] += bytes
	if l.byUser[c.user] == 0 {
		delete(l.byUser, c.user)
	}
}

func (l *ledger) add(c *claims, user string, file fileID) {
	if _, known := c.files[file]; !known {
		c.user = user
		c.files[file] = false
		l.charge(c, file.charge())
	}
}

// load adds what the stream's subjects show. An application with chunks and no claim is noted too, to be swept.
func (l *ledger) load(subjects map[string]uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Ends are read once: after that the ledger knows better which have been taken back into use.
	first := !l.loaded.Swap(true)
	ends := map[*claims]int64{}
	for subject := range subjects {
		tokens := strings.Split(strings.TrimPrefix(subject, subjectRoot+"."), ".")
		switch len(tokens) {
		case 3:
			c := l.of(tokens[0])
			ms, _ := strconv.ParseInt(tokens[2], 10, 64) // Only leaders write these.
			ends[c] = max(ends[c], ms)
		case 5:
			l.loadClaim(l.of(tokens[0]), tokens[1:])
		}
	}
	for c, ms := range ends {
		if first && c.job != nil {
			l.setKept(c, time.UnixMilli(ms))
		}
	}
	for _, c := range l.apps {
		if !c.isKept() {
			l.useFiles(c)
		}
	}
}

// loadClaim takes the tokens of a subject that follow the application's.
func (l *ledger) loadClaim(c *claims, tokens []string) {
	if c.discarded || tokens[0] == "chunk" {
		return
	}
	user, _ := base64.RawURLEncoding.DecodeString(tokens[1])
	size, _ := strconv.ParseInt(tokens[3], 10, 64)
	if tokens[0] == "job" {
		l.addJob(c, string(user), savedJob{tokens[2], size})
		return
	}
	file := fileID{tokens[2], size}
	l.add(c, string(user), file)
	c.files[file] = true
}

// claim charges for all the files or none, and returns those whose claims are yet to be stored.
func (l *ledger) claim(app, user string, files []fileID, within limits) (unstored []fileID, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.of(app)
	if c.discarded {
		return nil, protocol.ErrInvalid.Errorf("the files of %s were discarded; take a new ID", app)
	}
	fresh := map[fileID]bool{}
	var more int64
	for _, file := range files {
		if _, known := c.files[file]; !known && !fresh[file] {
			fresh[file] = true
			more += file.charge()
		}
	}
	if len(fresh) > 0 {
		if err := l.check(user, len(c.files)+len(fresh), more, within); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		l.add(c, user, file)
		if !c.files[file] {
			unstored = append(unstored, file)
		}
	}
	return unstored, nil
}

func (l *ledger) check(user string, files int, more int64, within limits) error {
	used := l.byUser[user]
	room := fairshare.Room(within.all, l.total, used)
	switch {
	case files > protocol.MaxStagedFiles:
		return tooManyFiles(files)
	case used+more > within.user:
		err := protocol.ErrOverLimit.Errorf(
			"the files take %s, and %s has %s staged already; the limit for one user is %s",
			sizeText(more), user, sizeText(used), sizeText(within.user))
		return errors.WithHint(err, "Files stop counting when their application ends. Give a large one by URL.")
	case more > room:
		err := protocol.ErrOverLimit.Errorf(
			"the files take %s, and %s has room for %s: all users have %s staged already, of which %s has %s",
			sizeText(more), user, sizeText(room), sizeText(l.total), user, sizeText(used))
		return errors.WithHintf(err, "Wait for applications to end, give the files by URL, or raise %s.",
			settings.StagingStreamMiB.Name)
	}
	return nil
}

func tooManyFiles(count int) error {
	err := protocol.ErrOverLimit.Errorf("%d files are more than the limit of %d for one application",
		count, protocol.MaxStagedFiles)
	return errors.WithHint(err, "Pack them into an archive.")
}

func sizeText(bytes int64) string {
	return humanize.IBytes(uint64(bytes)) + " (" + humanize.Comma(bytes) + " bytes)"
}

func (l *ledger) markStored(app string, file fileID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.apps[app]; c != nil {
		if _, claimed := c.files[file]; claimed {
			c.files[file] = true
		}
	}
}

// applications returns those that hold room, but for those whose files a rerun uses.
func (l *ledger) applications() (apps []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for app, c := range l.apps {
		if !c.isKept() && len(c.reruns) == 0 {
			apps = append(apps, app)
		}
	}
	return apps
}

// release frees the application's room. While its ID lives it is
// remembered, so that a chunk that was still on its way claims nothing.
func (l *ledger) release(app string, idLives bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.of(app)
	l.stopUsingFiles(c)
	l.setKept(c, time.Time{})
	l.charge(c, -c.charged)
	clear(c.files)
	c.job, c.discarded = nil, true
	if !idLives {
		delete(l.apps, app)
	}
}
