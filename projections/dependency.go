package projections

import (
	"iter"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
)

// Dependency keeps an application from asking for its ApplicationMaster until another has succeeded.
type Dependency struct {
	App, After events.AppID
	// FinalStatus and EndedSeq are those of After, once it has ended.
	FinalStatus string
	EndedSeq    uint64
}

const (
	dependenciesByAfter = iota + 1
	dueDependencies
)

var dependencyIndexes = indexes[Dependency]{
	primary:             func(d *Dependency) (key, bool) { return key{Group: d.App, ID: d.After}, true },
	dependenciesByAfter: func(d *Dependency) (key, bool) { return key{Group: d.After, ID: d.App}, true },
	dueDependencies: func(d *Dependency) (key, bool) {
		return key{Rank: int64(d.EndedSeq), ID: d.App}, d.EndedSeq != 0
	},
}

// DependenciesOf yields what an application still waits for.
func (s *State) DependenciesOf(app events.AppID) iter.Seq[*Dependency] {
	return s.dependencies.Scan(primary, app)
}

// DueDependencies yields those on applications that have ended, in the order of their ends.
func (s *State) DueDependencies() iter.Seq[*Dependency] {
	return s.dependencies.Scan(dueDependencies, "")
}

// addDependencies leaves out the applications that have ended, which the rule for a submission has judged.
func (s *State) addDependencies(app *App) {
	for _, id := range app.Spec.After {
		if after := s.App(id); after != nil && !after.Ended() {
			s.dependencies.Put(&Dependency{App: app.ID, After: id})
		}
	}
}

func (s *State) meetDependency(id, after events.AppID) {
	s.dependencies.Remove(s.dependencies.Get(key{Group: id, ID: after}))
	if s.PendingAppToken(id) == nil {
		s.askForAM(s.apps.Must(id))
	}
}

// endDependencies drops those of an application that has ended, and makes those on it due.
func (s *State) endDependencies(app *App) {
	s.dependencies.RemoveGroup(app.ID)
	for _, waiting := range slices.Collect(s.dependencies.Scan(dependenciesByAfter, app.ID)) {
		s.dependencies.Put(&Dependency{waiting.App, app.ID, app.FinalStatus, app.EndedSeq})
	}
}
