package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/bobbin-rm/bobbin/chaos/observed"
)

func startsOnce(e *evidence, v *Verdict) {
	for container, r := range e.runs {
		v.Checked++
		if r.starts > 1 {
			v.fail("%s started %d times", container, r.starts)
		}
	}
}

// withinNodes adds up the processes that were provably alive at once. A node that was
// lost is no exception: it must end its old containers before it starts new ones.
func withinNodes(e *evidence, v *Verdict) {
	type change struct{ micros, memoryMiB, vcores int64 }
	changes := map[string][]change{}
	for _, r := range e.runs {
		// The two ends of a container that ran twice need not be of one process.
		if began := r.first; r.starts == 1 {
			changes[began.Node] = append(changes[began.Node],
				change{began.Micros, began.MemoryMiB, began.VCores}, change{r.last.Micros + 1, -began.MemoryMiB, -began.VCores})
		}
	}
	// Containers outlast a change of the setting, so vcores are not judged in a run that ever had it.
	vcoresIgnored := slices.ContainsFunc(e.Events, func(event observed.Event) bool { return event.VcoresIgnored })
	for _, node := range e.Nodes {
		slices.SortFunc(changes[node.ID], func(a, b change) int {
			return cmp.Or(cmp.Compare(a.micros, b.micros), cmp.Compare(a.vcores, b.vcores))
		})
		v.Checked += len(changes[node.ID]) / 2
		var memoryMiB, vcores int64
		for _, c := range changes[node.ID] {
			memoryMiB += c.memoryMiB
			vcores += c.vcores
			if memoryMiB > node.MemoryMiB || vcores > node.VCores && !vcoresIgnored {
				v.fail("%s ran %d MiB and %d vcores at %s, and has %d MiB and %d vcores",
					node.ID, memoryMiB, vcores, clock(time.UnixMicro(c.micros)), node.MemoryMiB, node.VCores)
				break
			}
		}
	}
}
