package history

import (
	"iter"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/raftstore/archive"
)

// errDamaged marks a fault that building the index again will cure.
var errDamaged = errors.New("the index of history is damaged")

// fold is all that the events up to one say. Its state may trail: noting an event applies
// it only to the records that terms and meters need, at a small part of the cost.
type fold struct {
	state  *projections.State
	meters meters
	// apps and grants are ahead of the state.
	apps   map[events.AppID]*notedApp
	grants map[events.ContainerID]notedContainer
}

type notedApp struct {
	projections.App
	lastSeq uint64
}

// notedContainer has the room that a container holds since an event.
type notedContainer struct {
	*projections.Container
	seq uint64
}

func newFold(state *projections.State, all meters) *fold {
	return &fold{state, all, map[events.AppID]*notedApp{}, map[events.ContainerID]notedContainer{}}
}

// appOf returns the fold's own copy of an event's application, or nil.
func (f *fold) appOf(event *events.Event) *notedApp {
	app := f.apps[event.App]
	if app != nil || event.App == "" {
		return app
	}
	if known := f.state.App(event.App); known != nil {
		app = &notedApp{App: *known}
	} else if event.GetAppSubmitted() != nil {
		app = &notedApp{}
	} else {
		return nil
	}
	f.apps[event.App] = app
	return app
}

// note takes in the next event. It returns its application, or nil, and the queue that this has just left, if any.
func (f *fold) note(record archive.Record, event *events.Event) (_ *projections.App, left string, err error) {
	noted := f.appOf(event)
	if noted == nil {
		return nil, "", nil
	}
	noted.lastSeq = record.Seq
	app, now := &noted.App, timeOf(record)
	before := accountOf(app)
	err = app.Apply(event, record.Seq, now)
	switch event.Body.(type) {
	case *events.Event_ContainerAllocated:
		container := &projections.Container{}
		err = container.Apply(event, record.Seq, now)
		f.grants[container.ID] = notedContainer{container, record.Seq}
		f.hold(app, container, +1, now)
	case *events.Event_ContainerCompleted:
		if container := f.container(event.Container); container != nil {
			delete(f.grants, container.ID)
			f.hold(app, container, -1, now)
			ended := *container
			ended.Exit, ended.FinishedMs = event.GetContainerCompleted(), now.WallMs
			f.meters.countUse(app, &ended, now.WallMs)
		}
	case *events.Event_ContainerResizeGranted, *events.Event_ContainerResized:
		if old := f.container(event.Container); old != nil {
			resized := *old
			err = resized.Apply(event, record.Seq, now)
			f.grants[old.ID] = notedContainer{&resized, record.Seq}
			f.hold(app, old, -1, now)
			f.hold(app, &resized, +1, now)
		}
	case *events.Event_AppMoved:
		left = before.Queue
		f.meters.add(app.ID, before, app.Used, -1, now.WallMs)
		f.meters.add(app.ID, accountOf(app), app.Used, +1, now.WallMs)
	case *events.Event_AppRetired:
		delete(f.apps, app.ID)
		delete(f.meters.apps, app.ID)
	}
	return app, left, errors.Mark(err, errDamaged)
}

// container returns a live container with the room that it holds by now, or nil.
func (f *fold) container(id events.ContainerID) *projections.Container {
	if noted, ok := f.grants[id]; ok {
		return noted.Container
	}
	return f.state.Container(id)
}

func (f *fold) hold(app *projections.App, container *projections.Container, n int, now events.Time) {
	app.Hold(container.Resource, n, now)
	f.meters.add(app.ID, accountOf(app), container.Resource, int64(n), now.WallMs)
}

// apply moves the state on by the event that follows it, which has been noted.
func (f *fold) apply(record archive.Record, event *events.Event) error {
	if f.grants[event.Container].seq == record.Seq {
		delete(f.grants, event.Container)
	}
	return errors.Mark(f.state.Replay(record.Seq, timeOf(record), event), errDamaged)
}

// knowsAllOf reports whether the state has the last word on an application.
func (f *fold) knowsAllOf(id events.AppID) bool {
	app, noted := f.state.App(id), f.apps[id]
	return app != nil && f.state.Settled(app) && (noted == nil || noted.lastSeq <= f.state.Seq)
}

func timeOf(record archive.Record) events.Time {
	return events.Time{WallMs: record.WallMs, ClusterMs: record.ClusterMs}
}

type recordSeq = iter.Seq2[archive.Record, error]

// eachEvent visits the events of some records, up to a seq.
func eachEvent(records recordSeq, last uint64, visit func(archive.Record, *events.Event) error) error {
	for record, err := range records {
		if err != nil || record.Seq > last {
			return err
		}
		event, err := events.Decode(record.Data, nil)
		if err == nil {
			err = visit(record, event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
