package monitor

import "time"

// rateWindow is the least time over which CPU is averaged, once a container is that old.
const rateWindow = time.Second

type cpuReading struct {
	at  time.Time
	cpu time.Duration
}

// cpuRate turns readings of CPU time into the number of CPUs that are busy.
type cpuRate struct{ earlier, later cpuReading }

func (r *cpuRate) add(now cpuReading) (vcores float64) {
	if r.later.at.IsZero() {
		r.earlier, r.later = now, now
	}
	if now.at.Sub(r.later.at) >= rateWindow {
		r.earlier, r.later = r.later, now
	}
	elapsed := now.at.Sub(r.earlier.at)
	if elapsed <= 0 {
		return 0
	}
	return float64(max(now.cpu-r.earlier.cpu, 0)) / float64(elapsed)
}
