package history

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// term is something that events are looked up by.
type term struct {
	kind kind
	name string
}

type kind int

// These are stored, so their order is fixed.
const (
	anyEvent kind = iota
	byType
	byActor
	byOwner
	byApp
	byQueue
	byHost
	byContainers
	// shared is for the events of applications whose ACLs name others.
	shared
	byAddress
)

// hostTerm stands for all the nodes of a host.
func hostTerm(node string) term {
	if events.IsNodeID(node) {
		node = events.HostOf(node)
	}
	return term{byHost, strings.ToLower(node)}
}

// containersTerm stands for a hundred containers with consecutive IDs, which keeps the terms few.
func containersTerm(id events.ContainerID) term { return term{byContainers, id[:max(len(id)-2, 0)]} }

// appendTerms adds an event's terms, some more than once. App and left are as fold.note returns them.
func appendTerms(terms []term, event *events.Event, app *projections.App, left string) []term {
	terms = append(terms, term{kind: anyEvent})
	host := term{byHost, strings.ToLower(events.HostOf(event.Node))}
	for _, t := range [...]term{
		{byType, event.Type()}, {byActor, event.Actor}, {byOwner, event.User}, {byApp, event.App},
		host, containersTerm(event.Container), {byActor, event.RealUser},
	} {
		// An ApplicationMaster is found by its application.
		if t.name != "" && t != (term{byActor, event.Attempt}) {
			terms = append(terms, t)
		}
	}
	if event.Address != "" {
		for address := range strings.SplitSeq(event.Address, ",") {
			terms = append(terms, term{byAddress, address})
		}
	}
	created := cmp.Or(event.GetQueueCreated().GetQueue(), event.GetQueueDeleted().GetQueue())
	for queue := range projections.Lineage(created) {
		terms = append(terms, term{byQueue, queue})
	}
	if app == nil {
		return terms
	}
	for _, path := range [...]string{app.Queue, left} {
		for queue := range projections.Lineage(path) {
			terms = append(terms, term{byQueue, queue})
		}
	}
	if strings.TrimSpace(app.Spec.ViewAcl) != "" || strings.TrimSpace(app.Spec.ModifyAcl) != "" {
		terms = append(terms, term{kind: shared})
	}
	return terms
}

// span is a run of events that follows a checkpoint.
type span struct {
	// start is the checkpoint's seq.
	start uint64

	mu       sync.RWMutex
	postings map[term]*[]uint64
}

func newSpan(start uint64) *span { return &span{start: start, postings: map[term]*[]uint64{}} }

func (s *span) add(seq uint64, terms []term) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range terms {
		if seqs := s.postings[t]; seqs == nil {
			s.postings[t] = &[]uint64{seq}
		} else if (*seqs)[len(*seqs)-1] != seq {
			*seqs = append(*seqs, seq)
		}
	}
}

func (s *span) seqs(t term) []uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if seqs := s.postings[t]; seqs != nil {
		return slices.Clip(*seqs)
	}
	return nil
}

// cut returns the rows of the events up to a seq, and a span of the others. Queries may go on reading this one.
func (s *span) cut(last uint64) (stored *rows, rest *span) {
	stored = &rows{statement: `INSERT OR REPLACE INTO postings VALUES (?, ?, ?, ?)`}
	rest = newSpan(last)
	for t, seqs := range s.postings {
		n, _ := slices.BinarySearch(*seqs, last+1)
		if n > 0 {
			stored.add(t.kind, t.name, s.start, packSeqs(s.start, (*seqs)[:n]))
		}
		if later := slices.Clone((*seqs)[n:]); len(later) > 0 {
			rest.postings[t] = &later
		}
	}
	return stored, rest
}

func packSeqs(start uint64, seqs []uint64) (packed []byte) {
	for _, seq := range seqs {
		packed = binary.AppendUvarint(packed, seq-start)
		start = seq
	}
	return packed
}

func unpackSeqs(start uint64, packed []byte) ([]uint64, error) {
	seqs := make([]uint64, 0, len(packed))
	for len(packed) > 0 {
		step, size := binary.Uvarint(packed)
		if size <= 0 {
			return nil, errDamaged
		}
		start += step
		packed = packed[size:]
		seqs = append(seqs, start)
	}
	return seqs, nil
}
