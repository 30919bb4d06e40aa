package projections

import (
	"iter"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections/memdb"
)

// State is everything that the log says, up to one event. Any number of
// goroutines may read a clone that none applies events to or clones again.
type State struct {
	Cluster

	issuedIDs     memdb.Table[IssuedID]
	apps          memdb.Table[App]
	succeededTags memdb.Table[SucceededTag]
	nodeLogs      memdb.Table[NodeLogs]
	attempts      memdb.Table[Attempt]
	asks          memdb.Table[Ask]
	updates       memdb.Table[ContainerUpdate]
	launcherWork  memdb.Table[LauncherWork]
	containers    memdb.Table[Container]
	nodes         memdb.Table[Node]
	registrations memdb.Table[Registration]
	nodeMonitor   memdb.Table[Liveness]
	amMonitor     memdb.Table[Liveness]
	blacklists    memdb.Table[Blacklisted]
	queues        memdb.Table[Queue]
	usages        memdb.Table[Usage]
	needs         memdb.Table[Need]
	partitions    memdb.Table[Partition]
	reservations  memdb.Table[Reservation]
	listEntries   memdb.Table[ListEntry]
	tokens        memdb.Table[Token]
	hosts         memdb.Table[Host]
	appTokens     memdb.Table[AppToken]
	failedTags    memdb.Table[FailedTag]
	dependencies  memdb.Table[Dependency]
}

// Cluster is the part of the state that is not in a table.
type Cluster struct {
	// Seq is the last event's sequence number, and Now the last batch's time.
	Seq uint64
	Now events.Time
	// Timestamp is part of every ID. It is 0 until the cluster has formed.
	Timestamp int64
	Settings  *events.SettingsLoaded
	// Restored is the latest restore or recovery, if there has been one.
	Restored Restoration
	// RaisedVersion is 0 until the first raise. Read it through ClusterVersion.
	RaisedVersion uint32
	// Term is the latest leader's, and TakeoverAt the cluster time at which it began.
	Term       uint64
	TakeoverAt int64

	// Members is nil until the first leader has recorded the founders.
	Members *Members

	LastAppNumber    int64
	LastRegistration uint64
	// TokensSeq is the last event that changed a token.
	TokensSeq uint64
	// Submitted counts the applications of the cluster's whole life, and the others those that ended so.
	Submitted, Finished, Failed, Killed int64

	// Pruned is how far history has been deleted, or nil.
	Pruned *events.HistoryPruned
	// Reports are the latest exports and reports of refusals, by which a repeat is known.
	Reports []Report

	// These are those of the last QueuesLoaded.
	Mappings         []*events.QueueMapping
	MappingsOverride bool
	Placement        *events.Placement

	Rotation KeyRotation
	// Config is nil until a leader of cluster version 2 has recorded it.
	Config *events.ConfigChanged
}

// New returns the state before the first event.
func New() *State {
	nodes := memdb.NewTable(nodeIndexes...)
	return &State{
		issuedIDs:     memdb.NewTable(issuedIDIndexes...),
		registrations: memdb.NewTable(registrationIndexes...),
		apps:          memdb.NewTable(appIndexes...),
		succeededTags: memdb.NewTable(succeededTagIndexes...),
		nodeLogs:      memdb.NewTable(nodeLogsIndexes...).Direct(unsettledLogsByNode),
		attempts:      memdb.NewTable(attemptIndexes...),
		asks:          memdb.NewTable(askIndexes...),
		updates:       memdb.NewTable(updateIndexes...),
		launcherWork:  memdb.NewTable(launcherWorkIndexes...),
		containers:    memdb.NewTable(containerIndexes...),
		nodes:         nodes.Direct(nodesByFreeMemory, nodesByFreeVCores, nodesByFreeNamed, nodesByRack),
		nodeMonitor:   memdb.NewTable(livenessIndexes...),
		amMonitor:     memdb.NewTable(livenessIndexes...),
		blacklists:    memdb.NewTable(blacklistIndexes...),
		queues:        newQueueTable(),
		usages:        memdb.NewTable(usageIndexes...),
		needs:         memdb.NewTable(needIndexes...),
		partitions:    memdb.NewTable(partitionIndexes...),
		reservations:  memdb.NewTable(reservationIndexes...).Direct(reservationsByAsk, reservationsByLabel),
		listEntries:   memdb.NewTable(listEntryIndexes...),
		tokens:        memdb.NewTable(tokenIndexes...),
		hosts:         memdb.NewTable(hostIndexes...),
		appTokens:     memdb.NewTable(appTokenIndexes...),
		failedTags:    memdb.NewTable(failedTagIndexes...),
		dependencies:  memdb.NewTable(dependencyIndexes...),
	}
}

// anyTable is a memdb.Table of any type of record.
type anyTable interface {
	Share()
	Count(index int) int
	Records() iter.Seq[any]
	Load(fill func(record any) error) error
}

// tables lists every table, in the order of SnapshotChunk's fields.
func (s *State) tables() []anyTable {
	return []anyTable{
		&s.issuedIDs, &s.registrations, &s.apps, &s.succeededTags, &s.nodeLogs, &s.attempts, &s.asks, &s.updates,
		&s.launcherWork, &s.containers, &s.nodes, &s.nodeMonitor, &s.amMonitor, &s.blacklists, &s.queues, &s.usages,
		&s.needs, &s.partitions, &s.reservations, &s.listEntries, &s.tokens, &s.hosts, &s.appTokens,
		&s.failedTags, &s.dependencies,
	}
}

// Records is the size of the state.
func (s *State) Records() (records int) {
	for _, table := range s.tables() {
		records += table.Count(primary)
	}
	return records
}

// Clone returns a state that no longer changes with this one.
func (s *State) Clone() *State {
	for _, table := range s.tables() {
		table.Share()
	}
	return new(*s)
}

// Apply folds in the next event, as of s.Now. An error means that the event
// cannot follow the earlier ones, and leaves the state unusable.
func (s *State) Apply(event *events.Event) error { return s.applyRun(event) }

// ApplyAll is Apply for each event of a batch, but faster.
func (s *State) ApplyAll(batch []*events.Event) error {
	for len(batch) > 0 {
		n := runLength(batch)
		if err := s.applyRun(batch[:n]...); err != nil {
			return err
		}
		batch = batch[n:]
	}
	return nil
}

// applyRun takes one event, or as many as runLength allows.
func (s *State) applyRun(run ...*events.Event) (err error) {
	event := run[0]
	// The folds assert what they rely on, which keeps each a plain list of changes.
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Newf("event %d, %s, does not fit the state: %v", s.Seq, event.Type(), cause)
		}
	}()
	s.Seq++
	if len(run) > 1 {
		s.grant(run...)
	} else if !s.applyKnown(event) {
		return errors.WithHint(errors.Newf("event %d is of a type that this release does not know", s.Seq), laterReleaseHint)
	}
	return CheckVersion(s.ClusterVersion())
}

func (s *State) applyKnown(event *events.Event) bool {
	return s.applyCluster(event) || s.applyContainer(event) || s.applyAttempt(event) ||
		s.applyLauncher(event) || s.applyApp(event) || s.applyNode(event) || s.applyQueue(event) ||
		s.applyReservation(event) || s.applyToken(event) || s.applyMembers(event) ||
		s.applyKeyRotation(event) || s.applyAppToken(event)
}

// Replay is Apply for a reader of history, who may skip heartbeats. No other event relies on them.
func (s *State) Replay(seq uint64, at events.Time, event *events.Event) error {
	s.Seq, s.Now = seq-1, at
	return s.Apply(event)
}

func (s *State) applyCluster(event *events.Event) bool {
	switch body := event.Body.(type) {
	case *events.Event_Heartbeat:
		s.applyHeartbeat(body.Heartbeat)
	case *events.Event_ClusterFormed:
		s.Timestamp = body.ClusterFormed.ClusterTimestamp
	case *events.Event_ClusterVersionRaised:
		s.RaisedVersion = body.ClusterVersionRaised.Version
	case *events.Event_SettingsLoaded:
		s.loadSettings(body.SettingsLoaded)
	case *events.Event_ConfigChanged:
		s.Config = body.ConfigChanged
	case *events.Event_QueuesLoaded:
		s.loadQueues(body.QueuesLoaded)
	case *events.Event_NodeListsLoaded:
		s.loadNodeLists(body.NodeListsLoaded)
	case *events.Event_LeaderElected:
		s.Term, s.TakeoverAt = body.LeaderElected.Term, s.Now.ClusterMs
	case *events.Event_HistoryPruned:
		s.Pruned = body.HistoryPruned
	case *events.Event_HistoryExported:
		s.noteReport(body.HistoryExported.Nonce)
	case *events.Event_BackupStarted:
		s.noteReport(body.BackupStarted.Nonce)
	case *events.Event_ClusterRestored:
		s.restore(body.ClusterRestored)
	case *events.Event_RequestRefused:
		s.noteReport(body.RequestRefused.Nonce)
	default:
		return false
	}
	return true
}
