package monitor

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bobbin-rm/bobbin/agent/cgroup"
	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/events"
)

const (
	// exitKilled is a shell's status for SIGKILL, which YARN reports too.
	exitKilled      = 137
	nodeOutOfMemory = "The node ran out of memory, and the kernel killed a process of this container. " +
		"The cause is the machine or a parent cgroup, and not the container's own %s. " +
		"Free memory on the node, or lower its yarn.nodemanager.resource.memory-mb."
)

type rules struct {
	physical bool
	// virtualRatio is zero if address space is not checked.
	virtualRatio float64
}

// scanner reads /proc at most once, and only if a container needs it.
type scanner func() (executor.ProcessTable, error)

// meter keeps the account of one container.
type meter struct {
	Container
	rules rules

	mu       sync.Mutex
	usage    Usage
	overrun  *Overrun
	measured time.Time
	rate     cpuRate
	// mostCache is the largest page cache that its cgroup was seen with.
	mostCache int64
	// aged are the processes that the last poll saw: in YARN's words, those of an age above 1.
	aged map[processKey]bool
	// oom is nil if it has no cgroup.
	oom *cgroup.OOMWatch
}

func newMeter(c Container, rules rules) *meter {
	m := &meter{Container: c, rules: rules}
	if !c.Process.Reacquired() {
		m.rate.add(cpuReading{at: time.Now()})
	}
	if group := c.Process.Cgroup(); group != nil {
		m.oom = group.WatchOOM()
	}
	return m
}

func (m *meter) close() {
	if m.oom != nil {
		m.oom.Close()
	}
}

func (m *meter) limitBytes() int64 { return m.Limit.GetMemoryMib() << 20 }

func (m *meter) judge(scan scanner) *Overrun {
	m.mu.Lock()
	defer m.mu.Unlock()
	confined := m.readCgroup()
	if confined && m.rules.virtualRatio == 0 {
		return m.overrun
	}
	tree := m.readTree(scan, !confined)
	m.aged = tree.processes
	if limit := int64(float64(m.limitBytes()) * m.rules.virtualRatio); limit > 0 && tree.virtual.exceeds(limit) {
		m.noteOverrun(events.ExitOverVirtualMemory, "virtual memory", tree.virtual.all, limit, "")
	}
	if m.rules.physical && tree.physical.exceeds(m.limitBytes()) {
		m.noteOverrun(events.ExitOverMemory, "memory", tree.physical.all, m.limitBytes(), "")
	}
	return m.overrun
}

func (m *meter) current(scan scanner) Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.measured) > freshFor {
		if !m.readCgroup() {
			m.readTree(scan, true)
		}
		m.measured = time.Now()
	}
	return m.usage
}

func (m *meter) resize(size *events.Resource) (*Overrun, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	used, limit := m.memoryNow(), size.GetMemoryMib()<<20
	if m.rules.physical && used > limit {
		m.noteOverrun(events.ExitOverMemory, "memory", used, limit, ", to which it had just been resized")
		return m.overrun, nil
	}
	if err := m.Process.Resize(size); err != nil {
		return nil, err
	}
	m.Limit = size
	return nil, nil
}

// memoryNow is what the container could not give back.
func (m *meter) memoryNow() int64 {
	if group := m.Process.Cgroup(); group != nil {
		return group.Usage().MemoryBytes
	}
	return m.readTree(executor.ScanProcesses, true).physical.all
}

func (m *meter) final() (Usage, *Overrun) {
	m.mu.Lock()
	defer m.mu.Unlock()
	exit, _ := m.Process.Exit()
	if m.readCgroup() {
		exit.LargestBytes = 0 // It counts mapped files.
	}
	m.note(exit.LargestBytes, exit.CPU)
	return m.usage, m.overrun
}

func (m *meter) note(memoryBytes int64, cpu time.Duration) {
	m.usage.PeakMemoryBytes = max(m.usage.PeakMemoryBytes, memoryBytes)
	m.usage.CPU = max(m.usage.CPU, cpu)
}

func (m *meter) noteNow(memoryBytes int64, cpu time.Duration) {
	m.usage.MemoryBytes = memoryBytes
	m.usage.VCores = m.rate.add(cpuReading{time.Now(), cpu})
}

// readCgroup returns false if the container has none.
func (m *meter) readCgroup() bool {
	group := m.Process.Cgroup()
	if group == nil {
		return false
	}
	counted := group.Usage()
	// The kernel's peak catches what happens between two readings, but includes the page cache.
	m.mostCache = max(m.mostCache, counted.CacheBytes)
	m.note(max(counted.MemoryBytes, counted.PeakBytes-m.mostCache), counted.CPU)
	m.noteNow(counted.MemoryBytes, counted.CPU)
	m.usage.RefusedForks = counted.RefusedForks
	switch {
	case counted.OOMKills == 0:
	case m.oom.OwnLimit():
		// A kernel that keeps no peak kills at the limit.
		used := cmp.Or(counted.PeakBytes, m.limitBytes())
		m.noteOverrun(events.ExitOverMemory, "memory", used, m.limitBytes(), ", and the kernel killed a process")
	default:
		diagnostics := fmt.Sprintf(nodeOutOfMemory, humanize.IBytes(uint64(m.limitBytes())))
		m.overrun = cmp.Or(m.overrun, &Overrun{exitKilled, diagnostics})
	}
	return true
}

func (m *meter) readTree(scan scanner, withPhysical bool) treeUsage {
	table, err := scan()
	if err != nil {
		return treeUsage{processes: m.aged} // The next poll tries again.
	}
	tree := measureTree(m.Process.Members(table), m.aged, withPhysical)
	m.note(tree.physical.all, tree.cpu)
	if withPhysical {
		m.noteNow(tree.physical.all, tree.cpu)
	}
	return tree
}

// noteOverrun keeps the first overrun.
func (m *meter) noteOverrun(exitStatus int32, what string, used, limit int64, more string) {
	const text = "Container ran out of %s: it used %s with a limit of %s%s. Ask for more memory."
	diagnostics := fmt.Sprintf(text, what, humanize.IBytes(uint64(used)), humanize.IBytes(uint64(limit)), more)
	m.overrun = cmp.Or(m.overrun, &Overrun{exitStatus, diagnostics})
}
