package history

import (
	"context"

	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	maxSteps     = 1000
	insertSample = `INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?)`
)

// sample notes the whole cluster's meter, as the last word on the second of the latest event.
func (x *indexer) sample() {
	if !x.unsampled {
		return
	}
	m := x.fold.meters.accounts[account{}].at(x.lastMs)
	total := x.nodesThen.Capacity()
	x.samples.add(m.AtMs/1000, m.AtMs, m.MiB.Held, m.MiB.seconds(), m.Vcores.Held, m.Vcores.seconds(),
		total.GetMemoryMib(), total.GetVcores())
	x.unsampled = false
}

// reading is the cluster's meter and capacity at the start of a second.
type reading struct {
	mibSeconds, vcoreSeconds float64
	totalMiB, totalVcores    int64
}

func (v view) readingAt(second int64) (r reading, err error) {
	var atMs, mib, vcores int64
	err = v.db.first([]any{&atMs, &mib, &r.mibSeconds, &vcores, &r.vcoreSeconds, &r.totalMiB, &r.totalVcores},
		`SELECT at_ms, mib, mib_seconds, vcores, vcore_seconds, total_mib, total_vcores
		FROM samples WHERE second < ? ORDER BY second DESC LIMIT 1`, second)
	elapsed := float64(second*1000-atMs) / 1000
	r.mibSeconds += float64(mib) * elapsed
	r.vcoreSeconds += float64(vcores) * elapsed
	return r, err
}

// Utilization divides a period into steps of whole seconds, and so may return fewer than were asked for.
func (ix *Index) Utilization(
	ctx context.Context, s *projections.State, request *protocol.UtilizationRequest,
) (*protocol.UtilizationResponse, error) {
	if request.Steps < 1 || request.Steps > maxSteps {
		return nil, protocol.ErrInvalid.Errorf("a period has from 1 to %d steps, not %d", maxSteps, request.Steps)
	}
	fromMs, toMs, err := period(s, request.SinceMs, request.UntilMs)
	if err != nil {
		return nil, err
	}
	from, to := (fromMs+999)/1000, toMs/1000
	steps := min(int64(request.Steps), to-from)
	response := &protocol.UtilizationResponse{Last: &protocol.Moment{Seq: s.Seq, TimeMs: s.Now.WallMs}}
	return response, ix.query(ctx, s, func(v view) error {
		first, err := v.find(s, &protocol.Moment{TimeMs: firstMs(s)})
		if err != nil {
			return err
		}
		response.First = &protocol.Moment{Seq: first.seq, TimeMs: firstMs(s)}
		start := from
		opening, err := v.readingAt(start)
		for step := int64(1); err == nil && step <= steps; step++ {
			end := from + (to-from)*step/steps
			var closing reading
			closing, err = v.readingAt(end)
			response.Steps = append(response.Steps, &protocol.Utilization{
				TimeMs: end * 1000, TotalMb: closing.totalMiB, TotalVcores: closing.totalVcores,
				AllocatedMb:     max(closing.mibSeconds-opening.mibSeconds, 0) / float64(end-start),
				AllocatedVcores: max(closing.vcoreSeconds-opening.vcoreSeconds, 0) / float64(end-start),
			})
			start, opening = end, closing
		}
		return err
	})
}
