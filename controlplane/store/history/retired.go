package history

import (
	"context"
	"fmt"
	"strings"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Retired is an application that has left memory.
type Retired struct {
	Report *protocol.AppReport
	// App has only what ACLs and filters look at.
	App *projections.App
}

const insertRetired = `INSERT OR REPLACE INTO retired VALUES (?, ?, ?, ?, ?, ?)`

// sortKey sorts as events.CompareIDs does.
func sortKey(id events.AppID) string { return fmt.Sprintf("%03d%s", len(id), id) }

// retire keeps the last report of an application that the event with this seq takes out of memory.
func (x *indexer) retire(id events.AppID, seq uint64) error {
	if !x.fold.knowsAllOf(id) {
		if err := x.replay(x.fold, seq-1); err != nil {
			return err
		}
	}
	s := x.fold.state
	app := s.App(id)
	if app == nil {
		return errors.Wrapf(errDamaged, "event %d retires %s, which it does not know", seq, id)
	}
	data, err := proto.Marshal(report.App(s, app))
	x.retired.add(sortKey(id), seq, app.Queue, app.Spec.ViewAcl, app.Spec.ModifyAcl, data)
	return errors.CombineErrors(errors.WithStack(err), x.keepMeters(app, seq))
}

// RetiredApp returns one that had left memory by a seq, or nil. It fails for one that may have been pruned.
func (ix *Index) RetiredApp(
	ctx context.Context, s *projections.State, id events.AppID, by uint64,
) (found *Retired, err error) {
	if !s.Issued(id) || s.IssuedID(id) != nil {
		return nil, nil
	}
	v, err := ix.viewOf(ctx, s)
	if err != nil {
		return nil, err
	}
	err = v.eachRetired(v.floor(s), by, func(app *Retired) bool {
		found = app
		return false
	}, `place = ?`, sortKey(id))
	if err == nil && found == nil && v.floor(s) > 0 && !v.wholeAfter(id, v.floor(s)) {
		err = protocol.ErrNotFound.Errorf("nothing is left of %s: %s", id, prunedNotice(s))
	}
	return found, err
}

// RetiredApps visits, by ID, those that had left memory by a seq: all, or those that follow one ID.
func (ix *Index) RetiredApps(
	ctx context.Context, s *projections.State, after events.AppID, newestFirst bool, by uint64, visit func(*Retired) bool,
) error {
	return ix.query(ctx, s, func(v view) error {
		switch {
		case !newestFirst:
			return v.eachRetired(v.floor(s), by, visit, `place > ? ORDER BY place`, sortKey(after))
		case after == "":
			return v.eachRetired(v.floor(s), by, visit, `true ORDER BY place DESC`)
		}
		return v.eachRetired(v.floor(s), by, visit, `place < ? ORDER BY place DESC`, sortKey(after))
	})
}

func (v view) eachRetired(floor, by uint64, visit func(*Retired) bool, condition string, args ...any) error {
	var queue, viewACL, modifyACL string
	var data []byte
	var damage error
	query := `SELECT queue, view_acl, modify_acl, report FROM retired WHERE seq > ? AND seq <= ? AND ` + condition
	err := v.db.each([]any{&queue, &viewACL, &modifyACL, &data}, func() bool {
		r := &protocol.AppReport{}
		damage = proto.Unmarshal(data, r)
		if damage != nil {
			return false
		}
		return visit(&Retired{r, &projections.App{
			ID: r.Id, User: r.User, Queue: queue, State: r.State, FinalStatus: r.FinalStatus,
			SubmittedMs: r.StartedTime, FinishedMs: r.FinishedTime,
			Spec: &events.AppSubmitted{
				Name: r.Name, ApplicationType: r.ApplicationType, Tags: strings.Split(r.ApplicationTags, ","),
				ViewAcl: viewACL, ModifyAcl: modifyACL,
			},
		}})
	}, query, append([]any{floor, by}, args...)...)
	return errors.CombineErrors(err, damage)
}
