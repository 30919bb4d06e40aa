package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// freshFor bounds the work that requests for status can cause.
const freshFor = 200 * time.Millisecond

// Container is a running container and what it was granted.
type Container struct {
	ID      events.ContainerID
	Limit   *events.Resource
	Process executor.Process
	// Kill stops the container, which then ends with this exit status. It may be repeated.
	Kill func(exitStatus int32, diagnostics string)
}

// Usage is what a container has used. Zero means not measured.
type Usage struct {
	PeakMemoryBytes int64
	CPU             time.Duration
	// MemoryBytes is what it uses now, and VCores how many CPUs it has kept busy in the last few seconds.
	MemoryBytes int64
	VCores      float64
	// RefusedForks counts the times that it hit the limit on processes and threads.
	RefusedForks int64
}

// Overrun is why a container must fail, whatever it exited with.
type Overrun struct {
	ExitStatus  int32
	Diagnostics string
}

// Monitor is safe for concurrent use.
type Monitor struct {
	rules rules
	stop  func()

	mu      sync.Mutex
	watched map[events.ContainerID]*meter
}

// Start returns a monitor that watches nothing yet, and must be closed.
func Start(values *settings.Values) *Monitor {
	m := &Monitor{watched: map[events.ContainerID]*meter{}, rules: rules{physical: settings.MemoryCheck.Get(values)}}
	if settings.VirtualMemoryCheck.Get(values) {
		m.rules.virtualRatio = settings.VirtualMemoryRatio.Get(values)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	m.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		for interval := settings.MonitorInterval.Get(values); ctxtime.Sleep(ctx, interval); {
			m.poll()
		}
	})
	return m
}

// Close ends the measuring.
func (m *Monitor) Close() {
	m.stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, meter := range m.watched {
		meter.close()
	}
}

func (m *Monitor) poll() {
	m.mu.Lock()
	meters := slices.Collect(maps.Values(m.watched))
	m.mu.Unlock()
	scan := sync.OnceValues(executor.ScanProcesses)
	for _, meter := range meters {
		if overrun := meter.judge(scan); overrun != nil {
			meter.Kill(overrun.ExitStatus, overrun.Diagnostics)
		}
	}
}

// Watch begins with a container that was just launched, or found after a restart.
func (m *Monitor) Watch(c Container) {
	meter := newMeter(c, m.rules)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watched[c.ID] = meter
}

// Measure returns what the watched ones among the containers have used so far.
func (m *Monitor) Measure(ids []events.ContainerID) map[events.ContainerID]Usage {
	usages := map[events.ContainerID]Usage{}
	scan := sync.OnceValues(executor.ScanProcesses)
	for _, id := range ids {
		m.mu.Lock()
		meter := m.watched[id]
		m.mu.Unlock()
		if meter != nil {
			usages[id] = meter.current(scan)
		}
	}
	return usages
}

// Resize holds a watched container to a new size. If it already uses more memory than that, it keeps the old one,
// and the overrun is returned: it must be killed.
func (m *Monitor) Resize(id events.ContainerID, size *events.Resource) (*Overrun, error) {
	m.mu.Lock()
	meter := m.watched[id]
	m.mu.Unlock()
	if meter == nil {
		return nil, nil
	}
	return meter.resize(size)
}

// Finish ends the watch on a container whose processes are gone.
func (m *Monitor) Finish(id events.ContainerID) (Usage, *Overrun) {
	m.mu.Lock()
	meter := m.watched[id]
	delete(m.watched, id)
	m.mu.Unlock()
	if meter == nil {
		return Usage{}, nil
	}
	defer meter.close()
	return meter.final()
}
