package projections

import (
	"iter"
	"slices"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections/memdb"
)

// Ask is a number of identical containers that an attempt waits for. It is one
// record, however large the number.
type Ask struct {
	Attempt events.AttemptID
	App     events.AppID
	// AM marks the ask for the ApplicationMaster's own container.
	AM        bool
	Priority  int32
	RequestID int64
	Count     int64
	Resource  *events.Resource
	Label     string
	Gang      bool

	Hosts, Racks []*events.Place
	RelaxTo      string
	// Since is the cluster time at which it opened, or last got one of its hosts.
	Since int64
	// Seq is that of the event which last set it.
	Seq uint64
}

// Batch is how many of its containers are granted at once.
func (a *Ask) Batch() int64 {
	if a.Gang {
		return a.Count
	}
	return 1
}

func (a *Ask) key() key { return askKey(a.Attempt, a.Priority, a.RequestID) }

func askKey(attempt events.AttemptID, priority int32, requestID int64) key {
	return key{Group: attempt, Rank: int64(priority), Subrank: requestID}
}

const asksByMemory = 1

var askIndexes = indexes[Ask]{
	primary: func(a *Ask) (key, bool) { return a.key(), true },
	asksByMemory: func(a *Ask) (key, bool) {
		rank := a.Resource.MemoryMib<<32 | int64(uint32(a.Priority))
		return key{Group: a.Label, Rank: rank, Subrank: a.RequestID, ID: a.Attempt}, true
	},
}

// Ask returns an open ask, or nil.
func (s *State) Ask(attempt events.AttemptID, priority int32, requestID int64) *Ask {
	return s.asks.Get(askKey(attempt, priority, requestID))
}

// AsksOf yields an attempt's open asks, most urgent first.
func (s *State) AsksOf(attempt events.AttemptID) iter.Seq[*Ask] { return s.asks.Scan(primary, attempt) }

// SmallestAsk returns the open ask for the least memory on a label, or nil.
func (s *State) SmallestAsk(label string) *Ask {
	return s.asks.Next(asksByMemory, memdb.StartOf(label))
}

// Backlog counts the open asks and the reservations, which are what a walk of the scheduler has to look at.
func (s *State) Backlog() int { return s.asks.Count(primary) + s.reservations.Count(primary) }

// Blacklisted is a host, node or rack on which an attempt wants nothing.
type Blacklisted struct {
	Attempt events.AttemptID
	Name    string
}

var blacklistIndexes = indexes[Blacklisted]{
	primary: func(b *Blacklisted) (key, bool) { return key{Group: b.Attempt, ID: b.Name}, true },
}

// Blacklist yields an attempt's blacklist.
func (s *State) Blacklist(attempt events.AttemptID) iter.Seq[*Blacklisted] {
	return s.blacklists.Scan(primary, attempt)
}

// Blacklists reports whether an attempt's blacklist has any of the names.
func (s *State) Blacklists(attempt events.AttemptID, names ...string) bool {
	listed := func(name string) bool { return s.blacklists.Get(key{Group: attempt, ID: name}) != nil }
	return slices.ContainsFunc(names, listed)
}

// BlacklistsNode reports whether an attempt's blacklist has a node, its host or its rack.
func (s *State) BlacklistsNode(attempt events.AttemptID, node *Node) bool {
	hasBlacklist := s.blacklists.Next(primary, memdb.StartOf(attempt)) != nil
	return hasBlacklist && s.Blacklists(attempt, append(node.Names(), node.Declared.Rack)...)
}

func (s *State) updateAsks(id events.AttemptID, fact *events.AsksUpdated) {
	attempt := s.attempts.Update(id, func(a *Attempt) { a.Call = fact.Call })
	for _, name := range fact.BlacklistAdditions {
		s.blacklists.Put(&Blacklisted{id, name})
	}
	for _, name := range fact.BlacklistRemovals {
		s.blacklists.Remove(s.blacklists.Get(key{Group: id, ID: name}))
	}
	for _, wanted := range fact.Asks {
		ask := Ask{
			Attempt: id, App: attempt.App, Priority: wanted.Priority, RequestID: wanted.RequestId, Count: wanted.Count,
			Resource: wanted.Resource, Label: wanted.Label, Gang: wanted.Gang,
			Hosts: wanted.Hosts, Racks: wanted.Racks, RelaxTo: wanted.RelaxTo, Since: s.Now.ClusterMs, Seq: s.Seq,
		}
		if old := s.asks.Get(ask.key()); old != nil {
			ask.Since = old.Since
			if old.Label != ask.Label || old.Gang != ask.Gang || !proto.Equal(old.Resource, ask.Resource) {
				s.trimReservations(old, 0)
			}
		}
		s.setAsk(ask)
		s.trimReservations(&ask, ask.Count)
		s.learnNeed(&ask)
	}
}

// learnNeed takes an application's largest ask as its need, if it declared none, and a gang that it asks for anew.
func (s *State) learnNeed(ask *Ask) {
	app := s.apps.Must(ask.App)
	if ask.Count <= 0 {
		return
	}
	learns := (app.Spec.TaskResource == nil || ask.Gang) && ask.Label == app.Spec.Label
	if learns && (app.Task == nil || app.Task.FitsIn(ask.Resource) && app.Gang <= ask.Batch()) {
		s.recountApp(app.ID, func(app *App) { app.Task, app.Gang = ask.Resource, ask.Batch() })
	}
	// A task that was given back, or whose grant expired, left the gang. It counts again if it is asked for again.
	whole := min(int64(app.Containers-app.AMs)+ask.Count, app.Spec.Gang)
	if ask.Gang && whole > s.apps.Must(app.ID).Gang {
		s.recountApp(app.ID, func(app *App) { app.Gang = whole })
	}
}

// fillAsk takes one container, granted on a node, off a copy of an ask. The caller stores it.
func (s *State) fillAsk(ask *Ask, node *Node, nonExclusive bool) {
	if ask.Count <= 0 || ask.Label != node.Label && !nonExclusive {
		panic(errors.AssertionFailedf("an ask for %d, labelled %q, got a container on %s", ask.Count, ask.Label, node.ID))
	}
	ask.Racks, _ = events.TakePlace(ask.Racks, node.Declared.Rack)
	if len(ask.Hosts) > 0 {
		hosts, hostLocal := events.TakePlace(ask.Hosts, node.Names()...)
		ask.Hosts = hosts
		if hostLocal {
			ask.Since = s.Now.ClusterMs
		}
	}
	ask.Count--
	s.useReservation(ask, node.ID)
	if !ask.Gang || ask.Count == 0 {
		s.trimReservations(ask, ask.Count)
	}
}

// setAsk stores an ask, or drops it if its count is 0.
func (s *State) setAsk(ask Ask) {
	old := s.asks.Get(ask.key())
	s.countAsk(old, -1)
	s.asks.Remove(old)
	if ask.Count > 0 {
		s.asks.Put(&ask)
		s.countAsk(&ask, +1)
	}
}

func (s *State) countAsk(ask *Ask, sign int) {
	if ask != nil {
		wanted := int64(sign) * ask.Count
		app := s.apps.Update(ask.App, func(app *App) {
			app.Asks += sign
			app.Wanted += wanted
		})
		s.updateUsage(ask.Label, app.Queue, app.User, func(u *Usage) { u.Wanted += wanted })
	}
}

func (s *State) dropAsks(attempt events.AttemptID) {
	for ask := range s.AsksOf(attempt) {
		s.countAsk(ask, -1)
		s.asks.Remove(ask)
		s.trimReservations(ask, 0)
	}
	s.blacklists.RemoveGroup(attempt)
}
