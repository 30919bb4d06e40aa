package sim

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/users"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// The cluster's timers are short, so that a few seconds of faults reach them.
const (
	expiry      = 4 * second
	grantExpiry = 6 * second
)

// plan is one seed's mix. Each has only some kinds of fault, as all at once would hide each other's effects.
type plan struct {
	layout   layout
	founding decide.Founding
	nodes    int
	// Jobs arrive, and faults come, within the window.
	window      time.Duration
	jobs, tasks int
	// These are the odds that a job is a gang, and that it keeps its containers.
	gangs, keeps float64
	// These are the longest that each takes.
	taskTime, latency, commitTime, diskTime time.Duration
	// backlog is how long the work that still waits when faults stop may take, beyond the usual patience.
	backlog   time.Duration
	tickEvery time.Duration

	odds       [len(hazards)]float64
	faults     []*fault
	injections int
}

// layout is a tree of queues, under several sets of shares and limits.
type layout struct {
	leaves   []string
	variants []decide.Founding
	users    *users.Directory
}

const (
	intraQueue = "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption."
	fairQueues = `<allocations>
		<queue name="p"><weight>%d</weight><queue name="a"/><queue name="b"><schedulingPolicy>fifo</schedulingPolicy></queue>
		</queue>
		<queue name="c"><minResources>2048 mb, 2 vcores</minResources></queue>
		<defaultQueueSchedulingPolicy>%s</defaultQueueSchedulingPolicy>
		<defaultMinSharePreemptionTimeout>1</defaultMinSharePreemptionTimeout>
		<defaultFairSharePreemptionTimeout>%d</defaultFairSharePreemptionTimeout>
		<defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>
	</allocations>`
)

var layouts = sync.OnceValues(func() ([]layout, error) {
	const tree = "root.queues=p,c root.p.queues=a,b root.p.capacity=2w root.p.a.capacity=1w "
	single, err := loadLayout([]string{"default"}, capacityValues,
		"root.default.ordering-policy=fifo",
		"root.default.ordering-policy=fair root.default.minimum-user-limit-percent=50",
		"root.default.max-parallel-apps=2",
		"resource-calculator=DefaultResourceCalculator user.max-parallel-apps=2",
		"root.default.minimum-user-limit-percent=50 bobbin.node-labels.non-exclusive=x "+
			intraQueue+"enabled=true "+intraQueue+"preemption-order-policy=priority_first")
	shared, sharedErr := loadLayout([]string{"a", "b", "c"}, capacityValues,
		tree+"root.c.capacity=1w root.p.b.capacity=1w",
		tree+"root.c.capacity=6w root.p.b.capacity=3w root.p.maximum-capacity=75 root.p.a.ordering-policy=fair",
		tree+"root.c.capacity=2w root.p.b.capacity=1w root.c.maximum-capacity=75 root.p.a.maximum-am-resource-percent=0.1",
		tree+"resource-calculator=DefaultResourceCalculator legacy-queue-mode.enabled=false "+
			"root.c.capacity=[memory=2048,vcores=25%] root.p.b.capacity=50 root.c.maximum-capacity=[memory=75%]")
	const creating = "root.queues=p,c root.p.capacity=2w root.c.capacity=1w root.p.auto-queue-creation-v2.enabled=true " +
		"auto-queue-creation-v2.queue-expiration-time=1 "
	created, createdErr := loadLayout([]string{"root.p.a", "root.p.team.b", "c"}, capacityValues,
		creating+"bobbin.node-labels.non-exclusive=x",
		creating+"root.p.auto-queue-creation-v2.leaf-template.ordering-policy=fair "+intraQueue+"enabled=true",
		creating+"resource-calculator=DefaultResourceCalculator root.p.auto-queue-creation-v2.template.capacity=3w")
	fair, fairErr := loadLayout([]string{"root.p.a", "root.p.b", "root.c", "root.p.created"}, fairValues,
		fmt.Sprintf(fairQueues, 1, "fair", 0), fmt.Sprintf(fairQueues, 3, "drf", 1))
	return []layout{single, shared, created, fair}, cmp.Or(err, sharedErr, createdErr, fairErr)
})

// capacityValues takes the keys of capacity-scheduler.xml without their prefix.
func capacityValues(variant string) (*settings.Values, error) {
	sets := strings.Fields(variant)
	for i, set := range sets {
		if !strings.HasPrefix(set, "yarn.") && !strings.HasPrefix(set, "bobbin.") {
			sets[i] = settings.CapacityPrefix + set
		}
	}
	return settings.Load("", sets...)
}

// fairValues takes the text of fair-scheduler.xml.
func fairValues(allocations string) (*settings.Values, error) {
	return settings.Received([]*events.Setting{
		{Key: settings.SchedulerClass.Name, Value: "FairScheduler"},
		{Key: settings.AllocationFile.Name, Value: "fair-scheduler.xml", File: []byte(allocations)},
		{Key: settings.FairPreemption.Name, Value: "true"},
		{Key: settings.FairPreemptionUtilization.Name, Value: "0"},
		{Key: settings.IncrementMiB.Name, Value: "256"},
	})
}

func loadLayout(leaves []string, read func(string) (*settings.Values, error), variants ...string) (layout, error) {
	loaded := layout{leaves: leaves}
	for _, variant := range variants {
		values, err := read(variant)
		if err != nil {
			return layout{}, err
		}
		founding, err := conf.Founding(values)
		if err != nil {
			return layout{}, err
		}
		loaded.variants = append(loaded.variants, founding)
		// No variant names a group mapping, so nothing is ever looked up.
		logger := slog.New(slog.DiscardHandler)
		loaded.users, err = users.Open(hostconf.Open(hostconf.Config{Own: values, Logger: logger}), logger)
		if err != nil {
			return layout{}, err
		}
	}
	return loaded, nil
}

// drawPlan makes many short seeds and a few long ones.
func (w *world) drawPlan(choices []layout) {
	p := plan{
		layout: oneOf(w, choices...), nodes: 2 + w.IntN(2), window: w.between(second/2, 2*second),
		jobs: 1 + w.IntN(2), tasks: 3, gangs: oneOf(w, 0, 0, 0.3, 1), keeps: 0.3, injections: 1 + w.IntN(4),
		taskTime: oneOf(w, 100*ms, second, 3*second), latency: oneOf(w, ms, 10*ms), commitTime: oneOf(w, 2*ms, 20*ms, 100*ms),
		diskTime: oneOf(w, ms, 10*ms, 50*ms), tickEvery: oneOf(w, 250*ms, second, second, second),
	}
	switch size := w.IntN(4000); {
	case size == 0: // Long enough for an unused ID to expire.
		p.window, p.jobs, p.tickEvery = 80*time.Minute, 8, second
		p.odds[abandonedID] = 0.5
	case size < 40:
		p.nodes, p.window, p.jobs, p.tasks, p.injections = 3+w.IntN(3), 20*second, 12, 8, 30
	case size < 600:
		p.window, p.jobs, p.tasks, p.injections, p.taskTime = 3*second, 3+w.IntN(3), 6, 2+w.IntN(6), 4*second
	}
	for h := range hazards {
		if p.window < time.Hour && w.chance(0.2) {
			p.odds[h] = w.Float64() * hazards[h].most
		}
	}
	for _, i := range w.Perm(len(faults))[:1+w.IntN(p.injections)%len(faults)] {
		p.faults = append(p.faults, &faults[i])
	}
	if p.window < time.Hour {
		w.addTheme(&p)
	}
	p.founding = oneOf(w, p.layout.variants...)
	p.founding.Settings = w.drawSettings(p.founding.Settings)
	w.plan = p
}

// addTheme gives some seeds faults that must meet to do harm, and seldom would by chance.
func (w *world) addTheme(p *plan) {
	switch theme := w.IntN(100); {
	case theme < 4:
		p.shrinkUnderGangs()
	case theme < 10:
		p.crashKeepingAMs()
	case theme < 16:
		p.crossStops()
	}
}

// shrinkUnderGangs takes a node from a cluster that gangs have filled.
func (p *plan) shrinkUnderGangs() {
	p.nodes, p.jobs, p.gangs, p.taskTime, p.window = 3, 4, 0.8, 4*second, second
	p.faults = slices.Insert(p.faults, 0, faultNamed("node retired"))
}

// crashKeepingAMs has ApplicationMasters die while the reports of their tasks are held up.
func (p *plan) crashKeepingAMs() {
	p.keeps, p.odds[amCrashPoint], p.odds[lostMessage], p.taskTime = 0.8, 0.4, 0.1, 4*second
}

// crossStops has stops meet starts, crashes and a full disk.
func (p *plan) crossStops() {
	p.odds[withdrawnTask], p.odds[agentCrashPoint], p.odds[repeatedMessage], p.diskTime = 0.5, 0.04, 0.2, 50*ms
	p.faults = slices.Insert(p.faults, 0, faultNamed("disk full"))
}

func faultNamed(name string) *fault {
	return &faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
}

func (w *world) drawSettings(defaults *events.SettingsLoaded) *events.SettingsLoaded {
	s := proto.CloneOf(defaults)
	s.NodeExpiryMs, s.MasterExpiryMs = expiry.Milliseconds(), expiry.Milliseconds()
	s.MasterRegisterMs = 2 * expiry.Milliseconds()
	s.GrantExpiryMs, s.MasterExitMs, s.DrainTimeoutMs = grantExpiry.Milliseconds(), 1000, 2000
	s.PreemptionNoticeMs, s.HostWaitMs, s.RackWaitMs = oneOf[int64](w, 1, 1500), 300, 300
	s.MaxFinishedApps, s.MaxPriority, s.GlobalMaxAttempts = w.Int32N(3), 2, 4
	return s
}

// kinds names the faults that the plan means to inflict.
func (p *plan) kinds() (names []string) {
	for h, odds := range p.odds {
		if odds > 0 {
			names = append(names, hazards[h].name)
		}
	}
	for _, f := range p.faults {
		names = append(names, f.name)
	}
	return names
}
