package protocol

// Add counts more usage towards this.
func (u *Usage) Add(more *Usage) {
	u.MemorySeconds += more.MemorySeconds
	u.VcoreSeconds += more.VcoreSeconds
	u.MeasuredMemorySeconds += more.MeasuredMemorySeconds
	u.MeasuredVcoreSeconds += more.MeasuredVcoreSeconds
	u.UnusedMemorySeconds += more.UnusedMemorySeconds
	u.UnusedVcoreSeconds += more.UnusedVcoreSeconds
	for name, seconds := range more.ResourceSeconds {
		if u.ResourceSeconds == nil {
			u.ResourceSeconds = map[string]int64{}
		}
		u.ResourceSeconds[name] += seconds
	}
}
