package history

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/raftstore/archive"
)

// amounts are MiB-seconds and vcore-seconds that are added in lumps.
type amounts struct{ MiB, Vcores gauge }

// plus adds an amount that was held for a time.
func (g gauge) plus(amount, ms int64) gauge {
	sum := gauge{amount, g.Seconds, g.Millis}.after(ms)
	sum.Held = g.Held
	return sum
}

// countUse meters what a container held and never used, from its grant up to a time. That is known only at its end,
// and is spread evenly over its life. One that changed its size or its queue has no such even rate, and is left out.
func (all meters) countUse(app *projections.App, ended *projections.Container, untilMs int64) {
	lifeMs, ms := ended.FinishedMs-ended.AllocatedMs, untilMs-ended.AllocatedMs
	peakBytes, cpuMs := ended.Exit.PeakMemoryBytes, max(ended.Exit.CpuMs, 0)
	if ms <= 0 || lifeMs <= 0 || ended.Resize != nil || app.QueueSeq > ended.Seq || peakBytes <= 0 && cpuMs == 0 {
		return
	}
	mib, vcores := ended.Resource.GetMemoryMib(), ended.Resource.GetVcores()
	idleMs := float64(max(vcores*lifeMs-cpuMs, 0)) * (float64(ms) / float64(lifeMs))
	all.change(app.ID, accountOf(app), untilMs, func(m *meter) {
		m.Measured.Vcores = m.Measured.Vcores.plus(vcores, ms)
		m.Unused.Vcores = m.Unused.Vcores.plus(1, int64(idleMs))
		if peakBytes > 0 {
			peakMiB := (peakBytes-1)>>20 + 1
			m.Measured.MiB = m.Measured.MiB.plus(mib, ms)
			m.Unused.MiB = m.Unused.MiB.plus(max(mib-peakMiB, 0), ms)
		}
	})
}

// countLaterEnds adds to a reading the part of each container that ran at its moment, and has ended since.
// So a period has its share of what was never used, and never more of that than was held.
func (v view) countLaterEnds(s *projections.State, r *metersThen, running []*projections.Container) error {
	groups := map[term]map[events.ContainerID]*projections.Container{}
	for _, container := range running {
		if s.Container(container.ID) != nil {
			continue
		}
		key := containersTerm(container.ID)
		if groups[key] == nil {
			groups[key] = map[events.ContainerID]*projections.Container{}
		}
		groups[key][container.ID] = new(*container)
	}
	if len(groups) == 0 {
		return nil
	}
	moved, err := v.firstMoves(r.seq, s.Seq)
	if err != nil {
		return err
	}
	types := clause{{byType, "CONTAINER_COMPLETED"}, {byType, "CONTAINER_RESIZE_GRANTED"}}
	for key, group := range groups {
		found := v.records(search{clauses: []clause{{key}, types}, after: r.seq, last: s.Seq})
		err := eachEvent(found, s.Seq, func(record archive.Record, event *events.Event) error {
			container := group[event.Container]
			delete(group, event.Container)
			movedFirst := moved[event.App] != 0 && moved[event.App] < record.Seq
			if container != nil && event.GetContainerCompleted() != nil && !movedFirst {
				container.Exit, container.FinishedMs = event.GetContainerCompleted(), record.WallMs
				r.meters.countUse(&r.appOf(event).App, container, r.wallMs)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// firstMoves finds the seq at which each application first changed its queue, between two others.
func (v view) firstMoves(after, last uint64) (map[events.AppID]uint64, error) {
	moved := map[events.AppID]uint64{}
	found := v.records(search{clauses: []clause{{{byType, "APP_MOVED"}}}, after: after, last: last})
	return moved, eachEvent(found, last, func(record archive.Record, event *events.Event) error {
		if moved[event.App] == 0 {
			moved[event.App] = record.Seq
		}
		return nil
	})
}
