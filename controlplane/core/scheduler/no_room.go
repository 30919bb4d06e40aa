package scheduler

// On a full cluster, what is free is on reserved nodes, and every waiting ask would look at each of those.
// The asks of one queue and size find the same room, so only the first looks.

// search is all that the room for an ask depends on, apart from the ask's own reservations.
type search struct {
	seq               uint64
	queue             string
	memoryMiB, vcores int64
}

// search is not shared by an ask whose room depends on more.
func (r *request) search() (_ search, shared bool) {
	size := r.ask.Resource
	shared = len(size.Named) == 0 && !r.ask.Gang && !lacksPartOfGang(r.app, r.ask) && len(r.increaseReservations()) == 0
	return search{r.s.Seq, r.app.Queue, size.MemoryMib, size.Vcores}, shared
}

func (r *request) noteNoRoom() {
	failed, shared := r.search()
	if !shared {
		return
	}
	if r.noRoom == nil {
		r.noRoom = map[search]bool{}
	}
	r.noRoom[failed] = true
}

func (r *request) knownToHaveNoRoom() bool {
	if r.noRoom == nil {
		return false
	}
	next, shared := r.search()
	return shared && r.noRoom[next]
}
