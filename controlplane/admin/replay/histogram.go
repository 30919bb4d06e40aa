package replay

import (
	"maps"
	"math"
	"slices"
)

// histogram counts durations to three digits, so that its size does not grow with their number.
type histogram struct {
	counts map[int64]int64
	total  int64
}

func (h *histogram) add(ms, count int64) {
	if h.counts == nil {
		h.counts = map[int64]int64{}
	}
	unit := int64(1)
	for ms >= 1000*unit {
		unit *= 10
	}
	h.counts[(ms+unit/2)/unit*unit] += count
	h.total += count
}

// quantile returns the least duration that this fraction of them do not exceed, or 0 if there are none.
func (h *histogram) quantile(fraction float64) int64 {
	left := int64(math.Ceil(fraction * float64(h.total)))
	for _, ms := range slices.Sorted(maps.Keys(h.counts)) {
		left -= h.counts[ms]
		if left <= 0 {
			return ms
		}
	}
	return 0
}
