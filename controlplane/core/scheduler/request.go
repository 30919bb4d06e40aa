package scheduler

import (
	"iter"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// request is an ask in search of a node.
type request struct {
	*partition
	app *projections.App
	ask *projections.Ask
	// reach is how far it may stray from its hosts by now, and racks are those that it prefers.
	reach   string
	racks   []string
	avoided map[events.NodeID]bool
}

// slot is room for some containers on one node.
type slot struct {
	node  *projections.Node
	count int64
}

func (p *partition) request(app *projections.App, ask *projections.Ask) *request {
	r := &request{partition: p, app: app, ask: ask, avoided: p.nodesToAvoid(app, ask)}
	r.locate()
	return r
}

// findRoom returns where the ask's next container, or its whole gang, fits now. It returns nil if it does not.
func (r *request) findRoom() (slots []slot) {
	left := r.ask.Batch()
	var seen map[events.NodeID]bool // The first candidate nearly always does.
	anyRoom := false
	for node := range r.candidates() {
		if seen[node.ID] {
			continue
		}
		count := min(left, r.holds(node))
		anyRoom = anyRoom || count > 0
		if count > 0 && r.mayUse(node) {
			if r.spreads() {
				node = r.spread(node)
			}
			slots = append(slots, slot{node, count})
			left -= count
			if left == 0 {
				return slots
			}
		}
		if seen == nil {
			seen = map[events.NodeID]bool{}
		}
		seen[node.ID] = true
	}
	if !anyRoom && r.reach == events.RelaxToAny {
		r.noteNoRoom()
	}
	return nil
}

// holds returns how many of the ask's containers the node has room for now.
func (r *request) holds(node *projections.Node) int64 {
	return min(r.room(node).Holds(r.ask.Resource), int64(MaxContainersPerNode-node.Containers))
}

// candidates yields nodes, best first, perhaps more than once.
func (r *request) candidates() iter.Seq[*projections.Node] {
	return func(yield func(*projections.Node) bool) {
		for node := range r.preferred() {
			if !yield(node) {
				return
			}
		}
		if r.reach == events.RelaxToAny && !r.knownToHaveNoRoom() {
			r.s.NodesWithRoomFor(r.label, r.ask.Resource)(yield)
		}
	}
}

// preferred yields the nodes that the ask has reserved, then those of its hosts, then those of its racks.
func (r *request) preferred() iter.Seq[*projections.Node] {
	return func(yield func(*projections.Node) bool) {
		for reservation := range r.s.ReservationsFor(r.ask) {
			if !yield(r.s.Node(reservation.Node)) {
				return
			}
		}
		for _, nodes := range r.nearby() {
			for node := range nodes {
				if !yield(node) {
					return
				}
			}
		}
	}
}

// room is what the node has free, less what is reserved against this ask.
func (r *request) room(node *projections.Node) *events.Resource {
	if reservation := r.s.ReservationOn(node.ID); r.boundBy(reservation) {
		return node.Free().Minus(reservation.Room())
	}
	if container := r.increaseAhead(node.ID); container != nil {
		return node.Free().Minus(container.Growth())
	}
	return node.Free()
}

func (r *request) boundBy(reservation *projections.Reservation) bool {
	if reservation == nil || reservation.For(r.ask) {
		return false
	}
	if r.ask.Label != r.label || !r.completesGang() && !r.displaces(reservation) {
		return true
	}
	return lacksPartOfGang(r.app, r.ask) && r.priorityOf(reservation.Ask) != nil
}

// displaces reports whether a reservation is a borrower's, which gives way to this ask.
func (r *request) displaces(reservation *projections.Reservation) bool {
	return r.mayTakeFrom(r.app.Queue, r.size(), r.s.App(reservation.Ask.App).Queue, nil, reservation.Room())
}

// completesGang reports whether the ask is for the lost tasks of a gang whose others still run. Those
// may never end without them, so whoever waits for their room must let this ask go first.
func (r *request) completesGang() bool {
	if !lacksPartOfGang(r.app, r.ask) {
		return false
	}
	for container := range r.s.ContainersOf(r.app.ID) {
		if !container.Master && container.Stop == nil {
			return true
		}
	}
	return false
}

// lacksPartOfGang reports whether the ask is for less than the whole of a gang. That includes a new
// ApplicationMaster, without which a gang that was kept cannot get its lost tasks back.
func lacksPartOfGang(app *projections.App, ask *projections.Ask) bool {
	return (ask.Gang || ask.AM) && ask.Count < app.Gang
}

func (r *request) hasReservation() bool { return projections.First(r.s.ReservationsFor(r.ask)) != nil }

// size is all that is granted at once.
func (r *request) size() *events.Resource { return times(r.ask.Resource, r.ask.Batch()) }

// exclusion is why an ask may not have a node, whatever its room. The text follows "is" or "are".
type exclusion struct{ code, text string }

var (
	notExcluded    exclusion
	nodeUnhealthy  = exclusion{"NODE_UNHEALTHY", "unhealthy"}
	neededForTasks = exclusion{"ROOM_FOR_TASKS", "needed for the tasks of this or another application"}
)

func (r *request) mayUse(node *projections.Node) bool { return r.excludes(node) == notExcluded }

func (r *request) excludes(node *projections.Node) exclusion {
	switch {
	case !node.Active():
		return exclusion{"NODE_INACTIVE", node.State}
	case node.Label != r.label && node.Label == "":
		return exclusion{"NODE_LABEL", "without the label " + r.label}
	case node.Label != r.label:
		return exclusion{"NODE_LABEL", "labelled " + node.Label}
	}
	if excluded := r.unavailable(node); excluded != notExcluded {
		return excluded
	}
	switch {
	case !node.Declared.Runs(r.image()):
		return lacksImage(node)
	case r.s.BlacklistsNode(r.ask.Attempt, node):
		return exclusion{"NODE_BLACKLISTED", "on the application's blacklist"}
	case r.avoided[node.ID]:
		return exclusion{"NODE_FAILED_BEFORE", "where an earlier attempt failed"}
	case !r.reaches(node) && !r.s.ReservationOn(node.ID).For(r.ask):
		return exclusion{"LOCALITY", "not among the hosts or racks that it asks for"}
	case r.ask.AM && r.needBrokenOn(node, r.app, r.ask.Resource) != nil:
		return neededForTasks
	}
	return notExcluded
}

// image is the one in which the ask's containers will run, as far as that is known.
func (r *request) image() string {
	if r.ask.AM {
		return r.app.Spec.MasterImage
	}
	return r.app.Image
}

func lacksImage(node *projections.Node) exclusion {
	if node.Declared.ImageRuntime == "" {
		return exclusion{"NODE_NO_RUNTIME", "without a runtime for its image (crun or runc)"}
	}
	return exclusion{"NODE_REGISTRY", "not allowed its image's registry (bobbin.nodemanager.images.allowed-registries)"}
}

// unavailable is why an active node takes no more work from anyone.
func (p *partition) unavailable(node *projections.Node) exclusion {
	switch {
	case node.State == events.NodeStateDecommissioning:
		return exclusion{"NODE_DRAINING", "draining"}
	case node.Cordoned:
		return exclusion{"NODE_CORDONED", "cordoned"}
	case node.Unhealthy:
		return nodeUnhealthy
	case p.s.NodeQuiet(node.ID):
		return exclusion{"NODE_LATE", "late with heartbeats"}
	}
	return notExcluded
}

// couldHold returns how many of the ask's containers the node could take once its tasks have ended.
func (r *request) couldHold(node *projections.Node) int64 {
	if count := node.TaskRoom().Holds(r.ask.Resource); count > 0 && r.mayUse(node) {
		return count
	}
	return 0
}

// couldEverFit reports whether the ask, a whole gang if it is one, would fit once all tasks had ended.
func (r *request) couldEverFit() bool {
	left := r.ask.Batch()
	return r.anyNode(func(node *projections.Node) bool {
		left -= r.couldHold(node)
		return left <= 0
	})
}

func wants(places []*events.Place, names ...string) bool {
	return slices.ContainsFunc(places, func(p *events.Place) bool { return p.Count > 0 && slices.Contains(names, p.Name) })
}
