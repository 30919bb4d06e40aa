package conf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// capacitySets takes keys of capacity-scheduler.xml without their prefix, with ; or a line break between them.
func capacitySets(text string) (sets []string) {
	for set := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		sets = append(sets, settings.CapacityPrefix+strings.TrimLeft(set, " \t"))
	}
	return sets
}

// load must succeed however bad the queues are, or they would keep a replica with state from starting.
func load(t *testing.T, dir string, sets ...string) *settings.Values {
	t.Helper()
	values, err := settings.Load(dir, sets...)
	require.NoError(t, err)
	return values
}

func byPath(t *testing.T, values *settings.Values) map[string]*events.QueueSpec {
	t.Helper()
	loaded, err := conf.Queues(values)
	require.NoError(t, err)
	specs := map[string]*events.QueueSpec{}
	for _, spec := range loaded.Queues {
		specs[spec.Path] = spec
	}
	return specs
}

func queues(t *testing.T, text string) map[string]*events.QueueSpec {
	t.Helper()
	return byPath(t, load(t, "", capacitySets(text)...))
}

const (
	one    = "root.queues=a;"
	two    = "root.queues=a,b;"
	halves = two + "root.a.capacity=50; root.b.capacity=50;"
)

func TestWithoutSettingsThereIsOneOpenQueue(t *testing.T) {
	specs := byPath(t, nil)
	require.Len(t, specs, 2)
	require.Equal(t, "*", specs["root"].SubmitAcl)
	require.Empty(t, specs["root"].AdminAcl)
	require.Equal(t, 1.0, specs["root.default"].Share.Fraction)
	require.Empty(t, conf.Warnings(nil))
}

func TestEachMistakeInTheQueuesIsOneErrorThatNamesItsKey(t *testing.T) {
	deep, path := "", "root"
	for range 17 {
		deep, path = deep+path+".queues=q;", path+".q"
	}
	var many, labels []string
	for i := range 2001 {
		many, labels = append(many, fmt.Sprint("q", i)), append(labels, fmt.Sprintf("root.a.accessible-node-labels.l%d.capacity=100", i))
	}
	for _, c := range [][2]string{
		{"root.queues=a b", `root.queues: "a b" cannot name a queue`},
		{"root.queues=a.b", `root.queues: "a.b" cannot name a queue`},
		{"root.queues=root", `root.queues: "root" cannot name a queue`},
		{"root.queues=a,a", "root.queues: a is listed twice"},
		{deep, "q.queues: the limits are 2000 queues and 16 levels"},
		{"root.queues=" + strings.Join(many, ","), "root.queues: the limits are"},
		{"root.queues=" + strings.Join(many[:2000], ","), "root.queues: the limits are"},
		{one + strings.Join(labels[:101], ";"), "over 100 labels have shares"},
		{one + "root.a.accessible-node-labels=" + strings.Join(many, ","), "it lists 2001 labels"},
		{two + "root.a.capacity=70; root.b.capacity=20", "root.queues: the capacities of these queues add up to 90, not 100"},
		{two + "root.a.capacity=70", "add up to 70, not 100; yarn.scheduler.capacity.root.b.capacity is not set"},
		{two + "root.a.capacity=70; root.b.capacity=1w", "root.b.capacity: it is a weight, but a sibling's is a percentage"},
		{two + "root.a.capacity=70; root.b.capacity=thirty", `root.b.capacity is "thirty": want a percentage`},
		{one + "root.a.capacity=101", `root.a.capacity is "101"`},
		{one + "root.a.capacity=NaN", `root.a.capacity is "NaN"`},
		{one + "root.a.capacity=[vcores=1]", "must give its memory"},
		{one + "root.a.capacity=[memory=150%]", "is not a percentage from 0 to 100"},
		{one + "root.a.capacity=[memory=-1%]", "is not a percentage from 0 to 100"},
		{one + "root.a.capacity=[memory=50%,memory-mb=1]", "memory is given twice"},
		{one + "root.a.capacity=[vcores=2w]", "must give its memory"},
		{one + "root.a.maximum-capacity=[memory=2w,vcores=1w]", "a maximum is a percentage or an amount"},
		{one + "root.a.capacity=[memory=1x]", "unknown unit"},
		{one + "root.a.capacity=[memory=1,gpu=1,yarn.io/gpu=2]", "gpu is given twice"},
		{one + "root.a.maximum-capacity=2w", "root.a.maximum-capacity: a maximum is a percentage or an amount"},
		{one + "root.a.capacity=[memory=2Gi]; root.a.maximum-capacity=[memory=1024]", "is less than the queue's capacity"},
		{halves + "root.a.accessible-node-labels.x.capacity=60", "capacities on the label x of these queues add up to 60"},
		{one + "root.a.accessible-node-labels.-x.capacity=100", `"-x" is not a node label`},
		{one + "root.a.state=paused", "want one of RUNNING, STOPPED"},
		{one + "root.a.ordering-policy=drf", "want one of fifo, fair"},
		{one + "root.a.user-limit-factor=0", "want a number above 0"},
		{one + "root.a.minimum-user-limit-percent=101", "want a number from 0 to 100"},
		{one + "root.a.maximum-am-resource-percent=20", "it is a fraction"},
		{one + "root.a.maximum-applications=1e3", "want a whole number"},
		{one + "root.a.disable_preemption=yes", "want true or false"},
		{one + "root.a.maximum-allocation=4096", "want NAME=NUMBER"},
		{one + "root.maximum-application-lifetime=5; root.a.default-application-lifetime=6", "6 s is above the maximum lifetime, 5 s"},
		{one + "root.a.accessible-node-labels=x y", "put commas between labels"},
		{one + "root.a.default-node-label-expression=x&&y", "is not a node label"},
		{one + "root.a.accessible-node-labels=x; root.a.default-node-label-expression=y", "y is not among the queue's"},
		{one + "root.a.accessible-node-labels=x; root.a.queues=b; root.a.b.accessible-node-labels=y", "y is not among the accessible-node-labels of its parent"},
		{"queue-mappings=ann:default", "is not u:USER:QUEUE"},
		{"queue-mappings=u:ann:absent", "must name exactly one leaf"},
		{"queue-mappings=u:ann:root", "must name exactly one leaf"},
		{halves + "root.a.queues=x; root.b.queues=x; queue-mappings=u:ann:x", "must name exactly one leaf"},
		{"queue-mappings=u:%user:%group", "unknown variable"},
		{"queue-mappings=g:%staff:default", "unknown variable"},
		{one + "root.a.user-settings.ann.lee.weight=-2", "want a number from 0"},
		{one + "root.a.acl_application_max_priority=user=ann max_priority=3", "want *, or brackets"},
		{one + "root.a.acl_application_max_priority=[user=ann]", "in [user=ann]: max_priority"},
		{one + "root.a.acl_application_max_priority=[max_priority=3]", "want a user or a group"},
		{one + "root.a.acl_application_max_priority=[user=ann, bob max_priority=3]", "want one of user, group"},
		{one + "root.a.acl_application_max_priority=[user=ann max_priority=3 default_priority=4]", "default_priority"},
		{one + "root.a.accessible-node-labels.x.maximum-am-resource-percent=20", "it is a fraction"},
		{"user.ann.max-parallel-apps=two", "want a whole number"},
	} {
		sets, want := capacitySets(c[0]), c[1]
		_, err := conf.Founding(load(t, "", sets...))
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "--set: "+settings.CapacityPrefix)
		require.Len(t, conf.Check("", sets...).Errors, 1, want)
	}
}

func TestSiblingsWithoutCapacitiesAreAnError(t *testing.T) {
	_, err := conf.Queues(load(t, "", capacitySets("root.queues=a,b")...))
	require.ErrorContains(t, err, "root.a.capacity is not set")
}

func TestShares(t *testing.T) {
	specs := queues(t, `root.queues=p,w,n,spare; root.p.capacity=33.33; root.w.capacity=33.33 %; root.n.capacity=33.33
		root.p.maximum-capacity=80; root.p.accessible-node-labels.x.capacity=100; root.w.accessible-node-labels.y.maximum-capacity=50
		root.w.queues=a,b; root.w.a.capacity=3W; root.w.b.capacity=1w
		root.n.queues=a; root.n.a.capacity=[ Memory-MB = 2Gi, vcores=2, GPU=1, ]; root.n.a.maximum-capacity=[memory=4096]`)
	require.InDelta(t, 1.0/3, specs["root.p"].Share.Fraction, 1e-9)
	require.Equal(t, 0.8, specs["root.p"].Share.MaxFraction)
	require.Zero(t, specs["root.spare"].Share.Fraction)
	require.Equal(t, 0.75, specs["root.w.a"].Share.Fraction)
	require.Equal(t, 1.0, specs["root.p"].LabelShares["x"].Fraction)
	require.Zero(t, specs["root.w"].LabelShares["x"].Fraction)
	require.Equal(t, specs["root.w"].Share.Fraction, specs["root.w"].LabelShares["y"].Fraction)
	require.Equal(t, 0.5, specs["root.w"].LabelShares["y"].MaxFraction)
	amount := specs["root.n.a"].Share.Amount
	require.Equal(t, []int64{2048, 2, 1}, []int64{amount.MemoryMib, amount.Vcores, amount.Named[events.GPU]})
	require.EqualValues(t, 4096, specs["root.n.a"].Share.MaxAmount.MemoryMib)
}

func TestInheritance(t *testing.T) {
	specs := queues(t, `user-limit-factor=3; minimum-user-limit-percent=25; maximum-am-resource-percent=0.2; max-parallel-apps=7; global-queue-max-application=9
		root.queues=p; root.p.queues=heir,stock,own; root.p.heir.capacity=1w; root.p.stock.capacity=1w; root.p.own.capacity=1w
		root.p.maximum-application-lifetime=60; root.p.default-application-lifetime=30; root.p.disable_preemption=true
		root.p.maximum-allocation-vcores=2; root.p.maximum-allocation=memory=2Gi,gpu=1; root.p.user-limit-factor=5
		root.p.accessible-node-labels=x,y; root.p.default-node-label-expression=x; root.p.state=stopped; root.p.acl_administer_queue=`+"\u00A0"+`ops
		root.p.stock.maximum-application-lifetime=-1; root.p.stock.default-application-lifetime=-1; root.p.stock.maximum-allocation-mb=-1
		root.p.own.maximum-application-lifetime=0; root.p.own.default-application-lifetime=0; root.p.own.disable_preemption=false
		root.p.own.maximum-allocation-mb=512; root.p.own.accessible-node-labels= ; root.p.own.user-limit-factor=-1
		root.p.own.minimum-user-limit-percent=50; root.p.own.maximum-am-resource-percent=1; root.p.own.max-parallel-apps=-1; root.p.own.maximum-applications=1`)
	describe := func(q *events.QueueSpec) string {
		most := q.MaximumAllocation
		return fmt.Sprintf("life %d/%d spared %t most %d/%d/%d labels %v/%s users %g/%g masters %g apps %d/%d", q.DefaultLifetimeMs, q.MaxLifetimeMs,
			q.PreemptionDisabled, most.MemoryMib, most.Vcores, most.Named[events.GPU], q.Labels, q.DefaultLabel,
			q.UserLimitFactor, q.MinUserFraction, q.MasterFraction, q.MaxParallelApps, q.MaxApps)
	}
	const inherited = "life 30000/60000 spared true most 2048/2/1 labels [x y]/x users 3/0.25 masters 0.2 apps 7/9"
	require.Equal(t, inherited, describe(specs["root.p.heir"]))
	require.Equal(t, inherited, describe(specs["root.p.stock"]))
	require.Equal(t, "life 0/0 spared false most 512/2/1 labels []/ users 0/0.5 masters 1 apps -1/1", describe(specs["root.p.own"]))
	require.True(t, specs["root.p"].Stopped)
	require.Equal(t, " ops", specs["root.p"].AdminAcl)
}

func TestSurprisesAreWarnedOf(t *testing.T) {
	const closed = one + "root.acl_submit_applications= ;"
	for _, c := range [][2]string{
		{one + "root.a.acl_submit_applications=ann", "no effect, as root lets everyone submit"},
		{closed + "root.a.acl_submit_applications=*; root.a.queues=b; root.a.b.acl_submit_applications= ", "no effect, as root.a lets"},
		{closed + "root.a.acl_submit_applications=ann, bob", `"bob" is read as groups`},
		{closed + "root.a.acl_submit_applications=ann bob ops", `"bob ops" is read as one name`},
		{one + "root.a.acl_administer_queue=*", "lets every user view and kill"},
		{halves + "root.a.maximum-capacity=40", "40% is below the queue's capacity, 50%"},
		{two + "root.a.capacity=100", "guaranteed nothing"},
	} {
		report := conf.Check("", capacitySets(c[0])...)
		require.Empty(t, report.Errors)
		require.Len(t, report.Warnings, 1, c[1])
		require.Contains(t, report.Warnings[0].Message, c[1])
		require.Equal(t, report.Warnings, conf.Warnings(load(t, "", capacitySets(c[0])...)))
	}
	require.Empty(t, conf.Check("", capacitySets(closed+"root.a.acl_submit_applications=ann,bob ops, dev")...).Warnings)
}

func warnedKeys(report conf.Report) (keys []string) {
	for _, warning := range report.Warnings {
		keys = append(keys, strings.TrimPrefix(warning.Key, settings.CapacityPrefix))
	}
	return keys
}

func TestStockAndVendorFilesLoad(t *testing.T) {
	stock := conf.Check("testdata/stock")
	require.Empty(t, stock.Errors)
	require.Equal(t, []string{"root", "root.default"}, stock.Queues)
	require.Equal(t, []string{"root.default.acl_administer_queue"}, warnedKeys(stock))

	vendor := conf.Check("testdata/vendor")
	require.Empty(t, vendor.Errors)
	require.Equal(t, []string{"root.unfunded.capacity"}, warnedKeys(vendor))
	values := load(t, "testdata/vendor")
	founding, err := conf.Founding(values)
	require.NoError(t, err)
	require.Equal(t, 0.375, byPath(t, values)["root.llap"].Share.Fraction)
	require.Len(t, founding.Queues.Placement.Rules, 2)
	require.EqualValues(t, 16384, founding.Settings.MaximumAllocation.MemoryMib)
	require.EqualValues(t, 2, founding.Settings.MaximumAllocation.Named[events.GPU])
	require.EqualValues(t, 32, settings.NodeVCores.Get(values))
	require.EqualValues(t, 4, settings.NodeVCores.Get(load(t, "testdata/vendor", settings.NodeVCores.Name+"=4")))
}
