package history

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"

	"github.com/cockroachdb/errors"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/bobbin-rm/bobbin/events"
)

// The index is derived, so a release that changes the schema or the fold takes a new name, and builds it afresh.
const databaseName = "index3"

var outdatedNames = []string{"index1", "index2"}

const schema = `
CREATE TABLE IF NOT EXISTS checkpoints (seq INTEGER PRIMARY KEY, last_app TEXT, fold BLOB);
CREATE TABLE IF NOT EXISTS postings (
	kind INTEGER, name TEXT, span INTEGER, seqs BLOB, PRIMARY KEY (kind, name, span)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS retired (
	place TEXT PRIMARY KEY, seq INTEGER, queue TEXT, view_acl TEXT, modify_acl TEXT, report BLOB);
CREATE TABLE IF NOT EXISTS app_meters (place TEXT PRIMARY KEY, seq INTEGER, user TEXT, name TEXT, meters BLOB);
CREATE TABLE IF NOT EXISTS registrations (number INTEGER PRIMARY KEY, node TEXT);
CREATE TABLE IF NOT EXISTS samples (
	second INTEGER PRIMARY KEY, at_ms INTEGER, mib INTEGER, mib_seconds REAL, vcores INTEGER, vcore_seconds REAL,
	total_mib INTEGER, total_vcores INTEGER);`

// database holds the spans that have closed. A row may be written twice, as a restart folds the open span again.
type database struct {
	*sql.DB
	// forwards and backwards find a term's next postings, which a query does once for each span.
	forwards, backwards *sql.Stmt
}

func openDatabase(dir string) (*database, error) {
	for _, name := range outdatedNames {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return nil, errors.WithStack(err)
		}
	}
	dir, err := filepath.Abs(filepath.Join(dir, databaseName))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, errors.WithStack(err)
	}
	options := url.Values{"_pragma": {"journal_mode(WAL)", "synchronous(NORMAL)", "busy_timeout(10000)"}}
	source := url.URL{Scheme: "file", Path: filepath.Join(dir, "index.db"), RawQuery: options.Encode()}
	handle, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, errors.WithStack(err)
	}
	db := &database{DB: handle}
	const next = `SELECT span, seqs FROM postings WHERE kind = ? AND name = ? AND span BETWEEN ? AND ? ORDER BY span `
	_, err = db.Exec(schema)
	if err == nil {
		db.forwards, err = db.Prepare(next + "LIMIT 1")
	}
	if err == nil {
		db.backwards, err = db.Prepare(next + "DESC LIMIT 1")
	}
	if err != nil {
		return nil, errors.CombineErrors(errors.Wrapf(err, "open the index in %s", dir), db.Close())
	}
	return db, nil
}

func removeDatabase(dir string) error {
	return errors.WithStack(os.RemoveAll(filepath.Join(dir, databaseName)))
}

func isDamage(err error) bool {
	var failure *sqlite.Error
	if errors.As(err, &failure) {
		primary := failure.Code() & 0xff
		return primary == codes.SQLITE_CORRUPT || primary == codes.SQLITE_NOTADB
	}
	return errors.Is(err, errDamaged)
}

// rows are the arguments with which to run one statement many times.
type rows struct {
	statement string
	args      [][]any
}

func (r *rows) add(args ...any) { r.args = append(r.args, args) }

func once(statement string, args ...any) *rows { return &rows{statement, [][]any{args}} }

// write makes all the changes or none, and empties the rows.
func (db *database) write(changes ...*rows) error {
	tx, err := db.Begin()
	if err != nil {
		return errors.Wrap(err, "write the index")
	}
	for _, change := range changes {
		if err := writeRows(tx, change); err != nil {
			return errors.CombineErrors(errors.Wrap(err, "write the index"), tx.Rollback())
		}
		change.args = nil
	}
	return errors.Wrap(tx.Commit(), "write the index")
}

func writeRows(tx *sql.Tx, change *rows) error {
	if len(change.args) == 0 {
		return nil
	}
	statement, err := tx.Prepare(change.statement)
	for i := 0; err == nil && i < len(change.args); i++ {
		_, err = statement.Exec(change.args[i]...)
	}
	return err
}

// each scans the rows of a query into the same places, until visit says to stop.
func (db *database) each(into []any, visit func() (more bool), query string, args ...any) error {
	found, err := db.Query(query, args...)
	if err != nil {
		return errors.Wrap(err, "read the index")
	}
	defer found.Close()
	for found.Next() {
		if err := found.Scan(into...); err != nil || !visit() {
			return errors.Wrap(err, "read the index")
		}
	}
	return errors.Wrap(found.Err(), "read the index")
}

// first leaves the places as they are if the query finds nothing.
func (db *database) first(into []any, query string, args ...any) error {
	return db.each(into, func() bool { return false }, query, args...)
}

func (db *database) nextPostings(t term, spans spanRange) (start int64, seqs []uint64, err error) {
	statement := db.forwards
	if spans.backwards {
		statement = db.backwards
	}
	var packed []byte
	err = statement.QueryRow(t.kind, t.name, spans.low, spans.high).Scan(&start, &packed)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil, nil
	}
	if err == nil {
		seqs, err = unpackSeqs(uint64(start), packed)
	}
	return start, seqs, errors.Wrap(err, "read the index")
}

// checkpointBefore returns the seq of the last checkpoint before an event, or 0.
func (db *database) checkpointBefore(seq uint64) (found int64, err error) {
	err = db.first([]any{&found}, `SELECT seq FROM checkpoints WHERE seq < ? ORDER BY seq DESC LIMIT 1`, seq)
	return found, err
}

// checkpointUpTo returns the last checkpoint at or before an event, or nil.
func (db *database) checkpointUpTo(seq uint64) (data []byte, err error) {
	err = db.first([]any{&data}, `SELECT fold FROM checkpoints WHERE seq <= ? ORDER BY seq DESC LIMIT 1`, seq)
	return data, err
}

func (db *database) base() (seq uint64, lastApp events.AppID, err error) {
	err = db.first([]any{&seq, &lastApp}, `SELECT seq, last_app FROM checkpoints ORDER BY seq LIMIT 1`)
	return seq, lastApp, err
}

func (db *database) registrations() (map[uint64]events.NodeID, error) {
	var number uint64
	var node events.NodeID
	all := map[uint64]events.NodeID{}
	return all, db.each([]any{&number, &node}, func() bool {
		all[number] = node
		return true
	}, `SELECT number, node FROM registrations`)
}
