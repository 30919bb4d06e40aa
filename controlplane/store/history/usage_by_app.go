package history

import (
	"encoding/json"
	"slices"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// appsPerPage is about as many as a reply has room for.
const appsPerPage = 5000

const insertAppMeters = `INSERT OR REPLACE INTO app_meters VALUES (?, ?, ?, ?, ?)`

// keepMeters stores the last reading of an application that leaves memory, so that checkpoints need not carry it.
func (x *indexer) keepMeters(app *projections.App, seq uint64) error {
	held := x.fold.meters.apps[app.ID]
	if len(held) == 0 {
		return nil
	}
	data, err := json.Marshal(held)
	x.appMeters.add(sortKey(app.ID), seq, app.User, app.Spec.Name, data)
	return errors.WithStack(err)
}

// meteredApp is an application's meters at the end of a period.
type meteredApp struct {
	id     events.AppID
	name   string
	meters []meter
}

// fillByApp adds one page of rows.
func (v view) fillByApp(response *protocol.UsageResponse, q usageQuery) error {
	apps, err := v.retiredDuring(q)
	if err != nil {
		return err
	}
	// Those in memory that follow a full page of retired ones wait for the next.
	var last events.AppID
	if len(apps) == appsPerPage {
		last = apps[len(apps)-1].id
	}
	for id, held := range q.closing.meters.apps {
		if events.CompareIDs(id, q.request.After) > 0 && (last == "" || events.CompareIDs(id, last) < 0) {
			apps = append(apps, meteredApp{id, q.closing.appOf(&events.Event{App: id}).Spec.Name, held})
		}
	}
	slices.SortFunc(apps, func(a, b meteredApp) int { return events.CompareIDs(a.id, b.id) })
	size := 0
	for _, app := range apps {
		for _, row := range q.rows(q.opening.meters.apps[app.id], app.meters) {
			row.App, row.Name = app.id, app.name
			response.Rows = append(response.Rows, row)
			size += proto.Size(row)
		}
		if size >= protocol.PageBytes {
			last = app.id
			break
		}
	}
	response.Cursor = last
	return nil
}

// retiredDuring returns a page of those that left memory within the period.
func (v view) retiredDuring(q usageQuery) (apps []meteredApp, err error) {
	const query = `SELECT substr(place, 4), name, meters FROM app_meters
		WHERE place > ?1 AND seq > ?2 AND seq <= ?3 AND ?4 IN ('', user) ORDER BY place LIMIT ?5`
	var id, name string
	var data []byte
	var damage error
	err = v.db.each([]any{&id, &name, &data}, func() bool {
		app := meteredApp{id: id, name: name}
		damage = json.Unmarshal(data, &app.meters)
		apps = append(apps, app)
		return damage == nil
	}, query, sortKey(q.request.After), q.opening.seq, q.closing.seq, q.user, appsPerPage)
	return apps, errors.CombineErrors(err, damage)
}
