package projections

import (
	"cmp"
	"iter"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
)

// AnyName stands in a template's path for every name that has no template of its own.
const AnyName = "*"

// Creation is what only a queue that was created on demand has.
type Creation struct {
	// Template is the key of the template that its settings come from.
	Template string
	Seq      uint64
	// BusySeq is the event since which a leaf has had applications, or 0 while it has none.
	BusySeq uint64
	// IdleAt is when it was created, or lost its last application or a child.
	IdleAt int64
	// ExpiryMs later it is deleted, unless that is 0.
	ExpiryMs int64
}

// Created reports whether the queue was created on demand, and not declared.
func (q *Queue) Created() bool { return q.Creation.Seq != 0 }

// TemplatePath is how the keys of its children's templates start.
func (q *Queue) TemplatePath() string { return cmp.Or(q.Creation.Template, q.Spec.Path) }

// idleRank puts a parent's idle leaves behind its busy ones.
const idleRank = math.MaxInt64

func createdQueueKey(q *Queue) (key, bool) {
	k := key{Group: ParentQueue(q.Spec.Path), Rank: int64(q.Creation.BusySeq), ID: q.Spec.Path}
	if q.Creation.BusySeq == 0 {
		k.Rank, k.Subrank = idleRank, q.Creation.IdleAt
	}
	return k, q.Created()
}

func queueExpiryKey(q *Queue) (key, bool) {
	idle := q.Creation.BusySeq == 0 && q.CreatedChildren == 0
	return key{Rank: q.Creation.IdleAt + q.Creation.ExpiryMs, ID: q.Spec.Path}, idle && q.Creation.ExpiryMs > 0
}

// ordinary is true of the created leaves that have the same share as all other such children of their parent.
// A fair share is not, as it depends on whether the queue is busy.
func (q *Queue) ordinary() bool {
	return LastName(q.Creation.Template) == AnyName && !q.Spec.Parent && !q.Spec.Share.GetFairShare()
}

// distinctionKey puts a parent's ordinary leaves behind its other children.
func distinctionKey(q *Queue) (key, bool) {
	k := q.keyIn(ParentQueue(q.Spec.Path))
	if q.ordinary() {
		k.Rank, k.Subrank = math.MaxInt64, k.Rank
	}
	return k, true
}

// DistinctChildQueues is ChildQueues with the number that each stands for: one ordinary leaf stands for them all.
func (s *State) DistinctChildQueues(parent string) iter.Seq2[*Queue, int] {
	return func(yield func(*Queue, int) bool) {
		created := s.queues.Must(parent).CreatedChildren
		for child := range s.queues.Scan(queuesByDistinction, parent) {
			if child.ordinary() {
				yield(child, created)
				return
			}
			if child.Created() {
				created--
			}
			if !yield(child, 1) {
				return
			}
		}
	}
}

// QueueRecord returns the queue with a full path, or nil.
func (s *State) QueueRecord(path string) *Queue { return s.queues.ByID(path) }

// IsDeclared reports whether the configuration lists a queue.
func (s *State) IsDeclared(path string) bool {
	queue := s.queues.ByID(path)
	return queue != nil && !queue.Created()
}

// CountCreatedQueues counts the queues that were created on demand.
func (s *State) CountCreatedQueues() int { return s.queues.Count(createdQueuesByUse) }

// CountChildQueues counts the queues directly beneath one. It visits only those that are declared.
func (s *State) CountChildQueues(path string) int {
	count := s.queues.Must(path).CreatedChildren
	for child := range s.ChildQueues(path) {
		if child.Created() {
			break
		}
		count++
	}
	return count
}

// BusyCreatedQueues yields a parent's created leaves that have applications, in the order in which they got them.
func (s *State) BusyCreatedQueues(parent string) iter.Seq[*Queue] {
	return func(yield func(*Queue) bool) {
		for queue := range s.queues.Scan(createdQueuesByUse, parent) {
			if queue.Creation.BusySeq == 0 || !yield(queue) {
				return
			}
		}
	}
}

// IdleCreatedQueues yields a parent's other created queues, the longest idle first.
func (s *State) IdleCreatedQueues(parent string) iter.Seq[*Queue] {
	return s.queues.After(createdQueuesByUse, key{Group: parent, Rank: idleRank, Subrank: math.MinInt64})
}

// ExpiredQueues yields the created queues that have been idle for as long as their templates allow.
func (s *State) ExpiredQueues() iter.Seq[*Queue] {
	return s.queues.Due(queuesByExpiry, s.Now.ClusterMs)
}

// QueuesInUse returns the paths of those with an application, or a container that has yet to stop, on any label.
func (s *State) QueuesInUse() map[string]bool {
	inUse := map[string]bool{}
	for usage := range s.usages.All(primary) {
		inUse[usage.Queue] = true
	}
	return inUse
}

// TemplateFor returns the template for a name beneath a queue with some TemplatePath, and its key, or nil.
func (s *State) TemplateFor(above, name string) (string, *events.QueueTemplate) {
	templates := s.Placement.GetTemplates()
	for _, path := range []string{above + "." + name, above + "." + AnyName} {
		if template := templates[path]; template != nil {
			return path, template
		}
	}
	if templates[above].GetAnyDepth() {
		return above, templates[above]
	}
	return "", nil
}

// TemplateOf returns the template of a created queue, or nil for a declared one.
func (s *State) TemplateOf(queue *Queue) *events.QueueTemplate {
	return s.Placement.GetTemplates()[queue.Creation.Template]
}

func (s *State) applyQueue(event *events.Event) bool {
	switch body := event.Body.(type) {
	case *events.Event_QueueCreated:
		fact := body.QueueCreated
		s.addCreatedQueue(fact.Queue, fact.Parent, Creation{Template: fact.Template, Seq: s.Seq, IdleAt: s.Now.ClusterMs})
	case *events.Event_QueueDeleted:
		s.deleteQueue(body.QueueDeleted.Queue)
	default:
		return false
	}
	return true
}

func (s *State) addCreatedQueue(path string, parent bool, creation Creation) {
	template := s.Placement.Templates[creation.Template]
	spec := template.Leaf
	creation.ExpiryMs = template.LeafExpiryMs
	if parent {
		spec = template.Parent
		creation.ExpiryMs = template.ParentExpiryMs
	}
	spec = proto.CloneOf(spec)
	spec.Path, spec.Parent = path, parent
	s.queues.Put(&Queue{Spec: spec, Creation: creation})
	s.queues.Update(ParentQueue(path), func(q *Queue) { q.CreatedChildren++ })
}

func (s *State) deleteQueue(path string) {
	s.queues.Remove(s.queues.Must(path))
	s.queues.Update(ParentQueue(path), func(parent *Queue) {
		parent.CreatedChildren--
		if parent.Created() {
			parent.Creation.IdleAt = s.Now.ClusterMs
		}
	})
}

// keepCreatedQueue gives a created queue the settings that its template has now. It drops one that has none.
func (s *State) keepCreatedQueue(old *Queue) {
	path := old.Spec.Path
	parent := s.QueueRecord(ParentQueue(path))
	if parent == nil || s.IsDeclared(path) {
		return
	}
	creation := old.Creation
	name, template := s.TemplateFor(parent.TemplatePath(), LastName(path))
	if template != nil && (!old.Spec.Parent || template.Parent != nil) {
		creation.Template = name
		s.addCreatedQueue(path, old.Spec.Parent, creation)
	}
}

// noteQueueUse follows a change in a leaf's number of applications.
func (s *State) noteQueueUse(path string) {
	queue := s.queues.ByID(path)
	if queue == nil || !queue.Created() {
		return
	}
	switch busy, wasBusy := s.Usage("", path, "").Apps > 0, queue.Creation.BusySeq != 0; {
	case busy && !wasBusy:
		s.queues.Update(path, func(q *Queue) { q.Creation.BusySeq = s.Seq })
	case wasBusy && !busy:
		s.queues.Update(path, func(q *Queue) { q.Creation.BusySeq, q.Creation.IdleAt = 0, s.Now.ClusterMs })
	}
}
