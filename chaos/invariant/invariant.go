// Package invariant says what must hold of the ResourceManager's state and events, whatever has happened.
// It works everything out afresh from the records, and trusts none of the state's own totals.
package invariant

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/core/scheduler"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// State shows that every total is the sum of the live containers or open asks, and that no device is shared.
func State(s *projections.State) (err error) {
	capacity := map[string]*events.Resource{"": nil}
	for n := range s.Nodes("") {
		capacity[n.Label] = capacity[n.Label].Plus(n.Used)
		if n.Usable() {
			capacity[n.Label] = capacity[n.Label].Plus(n.Capacity.Minus(n.Used))
		}
		err = cmp.Or(err, checkNode(s, n), checkDevices(s, n))
	}
	for partition := range s.LabelledPartitions() {
		capacity[partition.Label] = capacity[partition.Label].Plus(nil)
	}
	for asking := range s.AskingLabels() {
		capacity[asking.Label] = capacity[asking.Label].Plus(nil)
	}
	for _, label := range slices.Sorted(maps.Keys(capacity)) {
		err = cmp.Or(err, sameAmount("the partition "+label, s.Partition(label).Capacity, capacity[label]))
		for queue := range s.Queues() {
			err = cmp.Or(err, checkUsage(s, label, queue.Spec.Path))
		}
	}
	for app := range s.Apps("") {
		err = cmp.Or(err, checkApp(s, app))
	}
	return err
}

func checkNode(s *projections.State, n *projections.Node) error {
	switch r := s.ReservationOn(n.ID); {
	case !Counted(s.Settings, n.Used).FitsIn(n.Capacity) && !n.Resized:
		return errors.Newf("%s is over-allocated", n.ID)
	case n.VcoresIgnored != s.Settings.VcoresIgnored:
		return errors.Newf("%s does not count vcores as the cluster does", n.ID)
	case !n.Active() && n.Containers > 0:
		return errors.Newf("%s is gone but has containers", n.ID)
	case r != nil && s.Ask(r.Ask.Attempt, r.Ask.Priority, r.Ask.RequestID) == nil:
		return errors.Newf("%s is reserved for an ask that has closed", n.ID)
	}
	ams, _ := sum(s.ContainersOn(n.ID), (*projections.Container).StayingAM)
	return cmp.Or(checkSum(n.ID, n.Used, n.Containers, s.ContainersOn(n.ID), nil), sameAmount(n.ID, n.AMUsed, ams))
}

// Counted is the part of an amount that must fit in a node or a queue.
func Counted(settings *events.SettingsLoaded, amount *events.Resource) *events.Resource {
	if settings.VcoresIgnored {
		return &events.Resource{MemoryMib: amount.GetMemoryMib(), Named: amount.GetNamed()}
	}
	return amount
}

func checkDevices(s *projections.State, n *projections.Node) error {
	var taken []int32
	for c := range s.ContainersOn(n.ID) {
		if len(c.Gpus) != int(c.Resource.Named[events.GPU]) {
			return errors.Newf("%s is of %s, but has the GPUs %v", c.ID, c.Resource.Describe(), c.Gpus)
		}
		for _, gpu := range c.Gpus {
			if slices.Contains(taken, gpu) {
				return errors.Newf("GPU %d of %s is shared", gpu, n.ID)
			}
			taken = append(taken, gpu)
		}
	}
	return nil
}

// keepsItsSecrets allows an unmanaged application only the secret for its clients, as nothing is launched for it.
func keepsItsSecrets(app *projections.App) bool {
	switch {
	case app.Ended():
		return app.Launch == nil
	case app.Spec.Unmanaged:
		return app.Launch == nil || proto.Equal(app.Launch, &events.LaunchContext{ClientSecret: app.Launch.ClientSecret})
	}
	return app.Launch != nil
}

func checkApp(s *projections.State, app *projections.App) error {
	if !keepsItsSecrets(app) {
		return errors.Newf("%s must keep its secrets exactly while it lives", app.ID)
	}
	for c := range s.ContainersOf(app.ID) {
		if s.AppOver(app.ID) && c.State != projections.ContainerStopping {
			return errors.Newf("%s outlives its application", c.ID)
		}
		if !c.Size().FitsIn(c.Resource) || !c.Resizing && !c.Resource.FitsIn(c.Size()) {
			return errors.Newf("%s is of %s, but holds %s", c.ID, c.Size().Describe(), c.Resource.Describe())
		}
	}
	return checkSum(app.ID, app.Used, app.Containers, s.ContainersOf(app.ID), nil)
}

func checkUsage(s *projections.State, label, queue string) error {
	var wanted int64
	apps := 0
	for app := range s.Apps("") {
		if !projections.Within(app.Queue, queue) || app.Ended() {
			continue
		}
		apps++
		for ask := range s.AsksOf(app.AttemptID()) {
			if ask.Label == label {
				wanted += ask.Count
			}
		}
	}
	usage, counted := s.Usage(label, queue, ""), s.Usage("", queue, "").Apps
	if usage.Wanted != wanted || counted != apps {
		return errors.Newf("%s counts %d applications that want %d containers, but has %d that want %d",
			queue, counted, usage.Wanted, apps, wanted)
	}
	return checkSum(queue, usage.Used, usage.Containers, s.Containers(""), func(c *projections.Container) bool {
		return s.Node(c.Node).Label == label && projections.Within(s.App(c.App).Queue, queue)
	})
}

type (
	containers = iter.Seq[*projections.Container]
	filter     = func(*projections.Container) bool
)

func sum(all containers, counts filter) (total *events.Resource, count int) {
	for c := range all {
		if counts == nil || counts(c) {
			total = total.Plus(c.Resource)
			count++
		}
	}
	return total, count
}

func checkSum(of string, used *events.Resource, counted int, all containers, counts filter) error {
	total, count := sum(all, counts)
	if count != counted {
		return errors.Newf("%s counts %d containers, but has %d", of, counted, count)
	}
	return sameAmount(of, used, total)
}

func sameAmount(of string, total, parts *events.Resource) error {
	if !parts.FitsIn(total) || !total.FitsIn(parts) {
		return errors.Newf("%s has a total of %s, but its parts add up to %s", of, total.Describe(), parts.Describe())
	}
	return nil
}

// Causes shows that all that a leader does of its own accord follows from an earlier event.
func Causes(leader string, firstSeq uint64, decided []*events.Event) error {
	for i, event := range decided {
		unprompted := event.GetHeartbeat() != nil || event.GetClusterFormed() != nil ||
			event.GetLeaderElected() != nil || event.GetHistoryPruned() != nil
		if seq := firstSeq + uint64(i); event.Cause >= seq || event.Cause == 0 && event.Actor == leader && !unprompted {
			return errors.Newf("event %d, %s, has the cause %d", seq, event.Type(), event.Cause)
		}
	}
	return nil
}

// Room shows, of the state just before a grant, that it takes no node or queue past its maximum.
// No queue's maximum holds on the room that a non-exclusive label lends.
func Room(s *projections.State, app events.AppID, node events.NodeID, grant *events.ContainerAllocated) error {
	n, leaf, size := s.Node(node), s.App(app).Queue, grant.Resource
	if !n.Usable() || !Counted(s.Settings, n.Used.Plus(size)).FitsIn(n.Capacity) {
		return errors.Newf("%s had no room for a grant", node)
	}
	lends := slices.Contains(s.Settings.NonExclusiveLabels, n.Label) && (!grant.Master || s.Settings.NonExclusiveMasters)
	if grant.NonExclusive && !lends {
		return errors.Newf("%s lent room that is only for its label", node)
	}
	if !grant.NonExclusive && !FitsQueue(s, n.Label, leaf, size) {
		return errors.Newf("a grant took %s or an ancestor past its maximum", leaf)
	}
	return nil
}

// RoomToGrow is Room for the state just before a container is granted the size that it wants.
func RoomToGrow(s *projections.State, id events.ContainerID) error {
	c := s.Container(id)
	if c.Wanted.FitsIn(c.Resource) {
		return nil
	}
	return Room(s, c.App, c.Node, &events.ContainerAllocated{Resource: c.Wanted.Max(c.Resource).Minus(c.Resource)})
}

// FitsQueue reports whether a leaf and its ancestors have room beneath their maximums.
func FitsQueue(s *projections.State, label, leaf string, size *events.Resource) bool {
	for queue := range projections.Lineage(leaf) {
		share := s.Queue(queue).Share
		if share.MaxFraction >= 1 && len(share.MaxFractions)+len(share.MaxClusterFractions) == 0 {
			continue
		}
		_, maximum := scheduler.SharesOf(s, label).Amounts(queue)
		if !Counted(s.Settings, s.Usage(label, queue, "").Used.Plus(size)).FitsIn(maximum) {
			return false
		}
	}
	return true
}
