package conf

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// localityStepMs is what one of YARN's missed scheduling opportunities counts as:
// its default of 40 is about one round of heartbeats.
const localityStepMs = 25

// Founding reads all that a new cluster starts with.
func Founding(v *settings.Values) (decide.Founding, error) {
	loaded, settingsErr := Settings(v)
	queues, queuesErr := Queues(v)
	lists, listsErr := NodeLists(v)
	return decide.Founding{Settings: loaded, Queues: queues, NodeLists: lists}, cmp.Or(settingsErr, queuesErr, listsErr)
}

// Settings picks out the settings that go into the log.
func Settings(v *settings.Values) (*events.SettingsLoaded, error) {
	nodeExpiry, attempts := settings.NodeExpiry.Get(v), settings.DefaultMaxAttempts.Get(v)
	hostSteps, rackSteps := max(settings.NodeLocalityDelay.Get(v), 0), settings.RackLocalityDelay.Get(v)
	if rackSteps < 0 {
		rackSteps = hostSteps
	}
	named, err := settings.NamedMaximums(v)
	maximum := &events.Resource{
		MemoryMib: settings.MaximumAllocationMiB.Get(v), Vcores: settings.MaximumAllocationVCores.Get(v),
	}
	for name, most := range named {
		maximum = maximum.Plus(&events.Resource{Named: map[string]int64{events.ResourceName(name): most}})
	}
	masterLabel := settings.DefaultMasterLabel(v)
	err = cmp.Or(err, v.BadValue(masterLabel.Name, protocol.CheckLabel(masterLabel.Get(v))))
	lenders := slices.Compact(slices.Sorted(slices.Values(settings.NonExclusiveLabelsOf(v))))
	err = cmp.Or(err, v.BadValue(settings.NonExclusiveLabels.Name, checkLabels(lenders)))
	loaded := &events.SettingsLoaded{
		NodeExpiryMs:        nodeExpiry.Milliseconds(),
		MasterExpiryMs:      settings.AMExpiry.Get(v).Milliseconds(),
		MasterRegisterMs:    settings.AMRegisterTimeout.Get(v).Milliseconds(),
		MasterExitMs:        settings.AMExitTimeout.Get(v).Milliseconds(),
		GrantExpiryMs:       settings.GrantExpiry.Get(v).Milliseconds(),
		HeartbeatIntervalMs: min(settings.HeartbeatInterval.Get(v), nodeExpiry/3).Milliseconds(),
		MinimumAllocation: &events.Resource{
			MemoryMib: settings.MinimumAllocationMiB.Get(v), Vcores: settings.MinimumAllocationVCores.Get(v),
		},
		MaximumAllocation:  maximum,
		DefaultMaxAttempts: int32(attempts),
		GlobalMaxAttempts:  int32(cmp.Or(settings.GlobalMaxAttempts.Get(v), attempts)),
		MaxApps:            int32(settings.MaxApps.Get(v)),
		MaxFinishedApps:    int32(settings.MaxFinishedApps.Get(v)),
		MaxPriority:        int32(settings.MaxPriority.Get(v)),
		HostWaitMs:         hostSteps * localityStepMs,
		RackWaitMs:         rackSteps * localityStepMs,
		Preemption:         settings.Preemption.Get(v),
		PreemptionNoticeMs: settings.PreemptionNotice.Get(v).Milliseconds(),
		SiteFiles:          siteFiles(v),
		DrainTimeoutMs:     settings.DrainTimeout.Get(v).Milliseconds(),
		VcoresIgnored:      settings.ResourceCalculator.Get(v) == settings.DefaultResourceCalculator,

		HeartbeatRetentionMs: settings.HeartbeatRetention.Get(v).Milliseconds(),
		EventRetentionMs:     settings.EventRetention.Get(v).Milliseconds(),
		TokenDefaultLifeMs:   settings.TokenDefaultLife.Get(v).Milliseconds(),
		TokenMaxLifeMs:       settings.TokenMaxLife.Get(v).Milliseconds(),

		DefaultMasterLabel: masterLabel.Get(v),
		AclsDisabled:       !settings.ACLsEnabled.Get(v),
		SubmitAclsDisabled: !settings.SubmitACLsEnabled(v),

		NonExclusiveLabels:  lenders,
		NonExclusiveMasters: settings.NonExclusiveMasters.Get(v),
	}
	if v.UsesFairScheduler() {
		useFairSettings(v, loaded)
	}
	return loaded, err
}

func checkLabels(labels []string) error {
	if len(labels) > maxLabels {
		return errors.Newf("it lists %d labels; the limit is %d", len(labels), maxLabels)
	}
	for _, label := range labels {
		if err := protocol.CheckLabel(label); err != nil {
			return err
		}
	}
	return nil
}

// siteFiles names the files in which cluster-wide settings are usually kept, of those that were read.
func siteFiles(v *settings.Values) (names []string) {
	for _, path := range v.Files() {
		if name := filepath.Base(path); name == "yarn-site.xml" || name == "capacity-scheduler.xml" {
			names = append(names, name)
		}
	}
	return names
}
