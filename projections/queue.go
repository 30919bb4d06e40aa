package projections

import (
	"iter"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections/memdb"
)

// RootQueue is the path of the queue that holds all others.
const RootQueue = "root"

// Queue is one queue of the tree.
type Queue struct {
	Spec *events.QueueSpec
	// Position is its place in the tree as loaded, from 1, or 0 for a queue that was created on demand.
	Position int
	Creation Creation
	// CreatedChildren counts the created queues directly beneath it.
	CreatedChildren int
}

// ParentQueue returns the path of a queue's parent, or "" for the root.
func ParentQueue(path string) string { return path[:max(strings.LastIndexByte(path, '.'), 0)] }

// LastName is a queue's name among its siblings.
func LastName(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }

// QueueName is how people name a queue: its path without "root.".
func QueueName(path string) string { return strings.TrimPrefix(path, RootQueue+".") }

// isNamed reports whether a name is a queue's full path, or an end of it such as its last name.
func isNamed(path, name string) bool { return path == name || strings.HasSuffix(path, "."+name) }

// WithinNamed reports whether a queue, which need not exist any more, or one above it goes by a name.
func WithinNamed(path, name string) bool {
	for queue := range Lineage(path) {
		if isNamed(queue, name) {
			return true
		}
	}
	return false
}

// Lineage yields a queue's path, then its ancestors' up to the root.
func Lineage(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for queue := path; queue != ""; queue = ParentQueue(queue) {
			if !yield(queue) {
				return
			}
		}
	}
}

// Within reports whether a queue is the ancestor, or lies beneath it.
func Within(path, ancestor string) bool {
	return path == ancestor || strings.HasPrefix(path, ancestor+".")
}

const (
	queuesByPosition = iota + 1
	queuesByParent
	queuesByLastName
	createdQueuesByUse
	queuesByExpiry
	queuesByDistinction
)

var queueIndexes = indexes[Queue]{
	primary:             func(q *Queue) (key, bool) { return key{ID: q.Spec.Path}, true },
	queuesByPosition:    func(q *Queue) (key, bool) { return key{Rank: int64(q.Position)}, !q.Created() },
	queuesByParent:      func(q *Queue) (key, bool) { return q.keyIn(ParentQueue(q.Spec.Path)), true },
	queuesByLastName:    func(q *Queue) (key, bool) { return q.keyIn(LastName(q.Spec.Path)), true },
	createdQueuesByUse:  createdQueueKey,
	queuesByExpiry:      queueExpiryKey,
	queuesByDistinction: distinctionKey,
}

func newQueueTable() memdb.Table[Queue] {
	return memdb.NewTable(queueIndexes...).Direct(queuesByParent)
}

// keyIn orders a group's declared queues as they were loaded, and then the created ones by age.
func (q *Queue) keyIn(group string) key {
	return key{Group: group, Rank: int64(q.Creation.Seq), Subrank: int64(q.Position)}
}

// Queue returns the queue with a full path, or nil.
func (s *State) Queue(path string) *events.QueueSpec {
	if queue := s.queues.ByID(path); queue != nil {
		return queue.Spec
	}
	return nil
}

// Queues yields every queue, parents before their children.
func (s *State) Queues() iter.Seq[*Queue] {
	return func(yield func(*Queue) bool) {
		for queue := range s.DeclaredQueues() {
			if !s.yieldWithCreated(queue, yield) {
				return
			}
		}
	}
}

// DeclaredQueues is Queues without those that were created on demand.
func (s *State) DeclaredQueues() iter.Seq[*Queue] { return s.queues.Scan(queuesByPosition, "") }

// yieldWithCreated yields a queue and the created ones beneath it, and reports whether to go on.
func (s *State) yieldWithCreated(queue *Queue, yield func(*Queue) bool) bool {
	if !yield(queue) {
		return false
	}
	if queue.CreatedChildren == 0 {
		return true
	}
	for child := range s.ChildQueues(queue.Spec.Path) {
		if child.Created() && !s.yieldWithCreated(child, yield) {
			return false
		}
	}
	return true
}

// ChildQueues yields the queues directly beneath one.
func (s *State) ChildQueues(path string) iter.Seq[*Queue] { return s.queues.Scan(queuesByParent, path) }

// IsLeaf reports whether a queue exists and is no parent, so that applications can be in it.
func (s *State) IsLeaf(path string) bool {
	spec := s.Queue(path)
	return spec != nil && !spec.Parent && s.queues.Next(queuesByParent, memdb.StartOf(path)) == nil
}

// QueuesNamed returns the paths of the queues that go by a name.
func (s *State) QueuesNamed(name string) (paths []string) {
	for queue := range s.queues.Scan(queuesByLastName, LastName(name)) {
		if isNamed(queue.Spec.Path, name) {
			paths = append(paths, queue.Spec.Path)
		}
	}
	return paths
}

// QueuesMeant returns those of some paths that a name can mean. A whole path, with or without the root, means one.
func QueuesMeant(name string, paths []string) []string {
	for _, whole := range []string{name, RootQueue + "." + name} {
		if slices.Contains(paths, whole) {
			return []string{whole}
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isNamed(path, name) })
}

func (s *State) loadQueues(fact *events.QueuesLoaded) {
	before := slices.Collect(s.Queues())
	s.queues = newQueueTable()
	for i, spec := range fact.Queues {
		s.queues.Put(&Queue{Spec: spec, Position: i + 1})
	}
	s.Mappings, s.MappingsOverride = fact.Mappings, fact.MappingsOverride
	s.Placement = fact.Placement
	for _, queue := range before {
		if queue.Created() {
			s.keepCreatedQueue(queue)
		}
	}
}
