package logstore

import (
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/dustin/go-humanize"

	"github.com/bobbin-rm/bobbin/controlplane/store/streams"
	"github.com/bobbin-rm/bobbin/internal/fairshare"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// smallLogBytes is what each application may store even when its user's share is used up.
const smallLogBytes = 16 << 10

// errNotLoaded means that the answer depends on what the user holds, which the leader has yet to learn.
var errNotLoaded = errors.New("the leader is counting each user's logs")

// ledger is what the leader knows of who holds how much of the stream.
type ledger struct {
	// loaded closes once every application in the stream has an account.
	loaded chan struct{}

	mu       sync.Mutex
	accounts map[string]*account
	byUser   map[string]int64
	// lateNotices is what each user's notices have taken of the stream's last sixteenth.
	lateNotices map[string]int64
	// The stream holds about offset+stored bytes: stored only grows, and each measurement corrects offset.
	offset, stored int64
	reserved       int64
}

// account counts an application's bytes in the stream.
type account struct {
	user string
	// charged is the total in the last record, and expired that in the oldest one left.
	charged, expired int64
	// reserved is for uploads in progress.
	reserved int64
	// written is the time of the last upload, and ended that of the application's end, once it has been looked up.
	written, ended time.Time
}

func (a *account) held() int64 { return a.charged - a.expired + a.reserved }

// limits are in bytes.
type limits struct{ app, outputs, all int64 }

func newLedger() *ledger {
	return &ledger{
		loaded: make(chan struct{}), accounts: map[string]*account{},
		byUser: map[string]int64{}, lateNotices: map[string]int64{},
	}
}

func (l *ledger) isLoaded() bool {
	select {
	case <-l.loaded:
		return true
	default:
		return false
	}
}

// get returns a copy of the account, which is empty if there is none.
func (l *ledger) get(app string) (_ account, exists bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.accounts[app]; a != nil {
		return *a, true
	}
	return account{}, false
}

// update opens the account if need be.
func (l *ledger) update(app string, change func(*account)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.updateLocked(app, change)
}

func (l *ledger) updateLocked(app string, change func(*account)) {
	if l.accounts[app] == nil {
		l.accounts[app] = &account{}
	}
	a := l.accounts[app]
	l.charge(shareOf(app, a.user), -a.held())
	change(a)
	l.charge(shareOf(app, a.user), a.held())
}

func (l *ledger) charge(user string, bytes int64) {
	l.byUser[user] += bytes
	if l.byUser[user] == 0 {
		delete(l.byUser, user)
	}
}

// learn merges what a record shows. Totals only grow, so it does not matter in which order records are seen.
func (a *account) learn(record *protocol.LogIndexRecord) {
	a.charged = max(a.charged, record.Charged)
	if record.User != "" {
		a.user = record.User
	}
}

// follow takes a record as the end of its application's chain. An empty one means that there is no chain.
func (l *ledger) follow(app string, record *protocol.LogIndexRecord) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts[app] == nil && record.Charged == 0 {
		return
	}
	l.updateLocked(app, func(a *account) {
		if record.Previous == 0 {
			a.charged, a.expired = 0, 0 // An earlier chain may have expired.
		}
		a.learn(record)
	})
}

// learnFirst is learn for the oldest record that is left.
func (a *account) learnFirst(record *protocol.LogIndexRecord) {
	a.learn(record)
	if record.Previous != 0 {
		a.expired = max(a.expired, record.Charged)
	}
}

// reserve sets room aside for a part, or fails with protocol.ErrOverLimit and a reason for the user.
func (l *ledger) reserve(p *part, within limits) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	cost := p.cost()
	var held int64
	if a := l.accounts[p.app]; a != nil {
		held = a.held()
	}
	if err := checkQuota(p, held, within); err != nil {
		return err
	}
	if err := l.checkShare(p, cost, within.all, held+cost <= smallLogBytes); err != nil {
		return err
	}
	l.reserved += cost
	l.updateLocked(p.app, func(a *account) {
		a.user, a.written = p.user, time.Now()
		a.reserved += cost
	})
	return nil
}

func checkQuota(p *part, held int64, within limits) error {
	if holdsOutputs(p.app) {
		return checkOutputsQuota(p, held, within)
	}
	quota := within.app
	if p.isNotice() {
		quota += quota / 16
	}
	if held+p.cost() > quota {
		return protocol.ErrOverLimit.Errorf("logs were cut: the application has used its quota of %s (%s)",
			sizeText(within.app), settings.LogQuotaMiB.Name)
	}
	return nil
}

func (l *ledger) checkShare(p *part, cost, capacity int64, small bool) error {
	user := shareOf(p.app, p.user)
	used := l.offset + l.stored + l.reserved
	switch {
	case used >= capacity:
		// No share leads here: the limit has shrunk, perhaps only for a moment. Nodes keep their logs and retry.
		return streams.ErrFull
	case (small || p.isNotice()) && used+cost <= capacity-capacity/16:
		delete(l.lateNotices, user)
		return nil
	case p.isNotice() && cost <= fairshare.Room(capacity, used, l.lateNotices[user]):
		// Other users' shares can fill the stream this far, so notices have a share apart from their user's logs.
		l.lateNotices[user] += cost
		return nil
	case cost <= fairshare.Room(capacity, used, used): // It fits even if all in the stream is this user's.
		return nil
	case !l.isLoaded():
		return errNotLoaded
	case cost <= fairshare.Room(capacity, used, l.byUser[user]):
		return nil
	}
	who := "logs were cut: " + p.user + " has"
	if holdsOutputs(p.app) {
		who = "the outputs of " + p.user + " have"
	}
	return protocol.ErrOverLimit.Errorf(
		"%s used their share of the log stream: they hold %s, and the %s that is free is kept for other users (%s)",
		who, sizeText(l.byUser[user]), sizeText(capacity-used), settings.LogStreamMiB.Name)
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// release ends a reservation. The bytes count as stored, as even a failed upload may have left them.
func (l *ledger) release(app string, cost int64) {
	if cost == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserved -= cost
	l.stored += cost
	l.updateLocked(app, func(a *account) { a.reserved -= cost })
}

// storedSoFar is the mark to take before the stream is measured.
func (l *ledger) storedSoFar() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stored
}

func (l *ledger) measured(bytes, mark int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offset = bytes - mark
}

// idle returns the applications that have neither uploaded nor, as far as is known, run for longer than the retention.
func (l *ledger) idle(retention time.Duration) (apps []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for app, a := range l.accounts {
		if a.idle(retention) {
			apps = append(apps, app)
		}
	}
	return apps
}

func (a *account) idle(retention time.Duration) bool {
	return a.reserved == 0 && time.Since(a.written) > retention && time.Since(a.ended) > retention
}

// close forgets an application whose logs were deleted, unless an upload has come since.
func (l *ledger) close(app string, retention time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.accounts[app]; a != nil && a.idle(retention) {
		l.charge(shareOf(app, a.user), -a.held())
		delete(l.accounts, app)
	}
}
