package history

import (
	"maps"
	"slices"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// account is one user in one queue, with one primary group. The zero account is the whole cluster.
type account struct {
	User, Queue string
	Group       string `json:",omitempty"`
}

func accountOf(app *projections.App) account {
	holder := account{User: app.User, Queue: app.Queue}
	if groups := app.Spec.GetSubmission().GetGroups(); len(groups) > 0 {
		holder.Group = groups[0]
	}
	return holder
}

// meter adds up what an account's containers have held since the cluster began, in wall time.
// The usage of a period is the difference of two readings, so periods add up exactly.
type meter struct {
	account
	MiB, Vcores gauge
	// Named is never changed in place, as checkpoints share it.
	Named map[string]gauge `json:",omitempty"`
	AtMs  int64
	// Measured is what was held by containers whose use is known, and Unused the part of it that they never used.
	Measured, Unused amounts `json:",omitzero"`
}

// gauge keeps whole seconds apart from the rest, as a large cluster's MiB-milliseconds would overflow within weeks.
type gauge struct{ Held, Seconds, Millis int64 }

func (g gauge) after(ms int64) gauge {
	millis := g.Millis + g.Held*(ms%1000)
	return gauge{g.Held, g.Seconds + g.Held*(ms/1000) + millis/1000, millis % 1000}
}

func (g gauge) seconds() float64 { return float64(g.Seconds) + float64(g.Millis)/1000 }

// at is the reading at a later time, if nothing changes meanwhile.
func (m meter) at(wallMs int64) meter {
	elapsed := max(wallMs-m.AtMs, 0)
	later := m
	later.MiB, later.Vcores, later.AtMs = m.MiB.after(elapsed), m.Vcores.after(elapsed), wallMs
	later.Named = maps.Clone(m.Named)
	for name, g := range m.Named {
		later.Named[name] = g.after(elapsed)
	}
	return later
}

// since is the usage between an earlier reading and this one.
func (m meter) since(earlier meter) *protocol.Usage {
	used := &protocol.Usage{
		MemorySeconds:   m.MiB.Seconds - earlier.MiB.Seconds,
		VcoreSeconds:    m.Vcores.Seconds - earlier.Vcores.Seconds,
		ResourceSeconds: map[string]int64{},

		MeasuredMemorySeconds: m.Measured.MiB.Seconds - earlier.Measured.MiB.Seconds,
		MeasuredVcoreSeconds:  m.Measured.Vcores.Seconds - earlier.Measured.Vcores.Seconds,
		UnusedMemorySeconds:   m.Unused.MiB.Seconds - earlier.Unused.MiB.Seconds,
		UnusedVcoreSeconds:    m.Unused.Vcores.Seconds - earlier.Unused.Vcores.Seconds,
	}
	for name, g := range m.Named {
		if seconds := g.Seconds - earlier.Named[name].Seconds; seconds != 0 {
			used.ResourceSeconds[name] = seconds
		}
	}
	return used
}

type meters struct {
	accounts map[account]meter
	// apps has, for each application in memory, a meter for each queue that it has been in.
	// A slice is never changed in place, as checkpoints share it.
	apps map[events.AppID][]meter
}

func newMeters() meters { return meters{map[account]meter{}, map[events.AppID][]meter{}} }

func (all meters) clone() meters { return meters{maps.Clone(all.accounts), maps.Clone(all.apps)} }

// change acts on the meters of an account, of the whole cluster, and of an application if one is named.
func (all meters) change(app events.AppID, holder account, wallMs int64, act func(*meter)) {
	changed := func(m meter, name account) meter {
		m = m.at(wallMs)
		m.account = name
		act(&m)
		return m
	}
	for _, name := range [...]account{holder, {}} {
		all.accounts[name] = changed(all.accounts[name], name)
	}
	if app == "" {
		return
	}
	own := slices.Clone(all.apps[app])
	if i := slices.IndexFunc(own, func(m meter) bool { return m.account == holder }); i >= 0 {
		own[i] = changed(own[i], holder)
	} else {
		own = append(own, changed(meter{}, holder))
	}
	all.apps[app] = own
}

// add changes what an application holds on an account by sign times an amount.
func (all meters) add(app events.AppID, holder account, amount *events.Resource, sign, wallMs int64) {
	all.change(app, holder, wallMs, func(m *meter) {
		m.MiB.Held += sign * amount.GetMemoryMib()
		m.Vcores.Held += sign * amount.GetVcores()
		for resource, count := range amount.GetNamed() {
			if m.Named == nil {
				m.Named = map[string]gauge{}
			}
			g := m.Named[resource]
			g.Held += sign * count
			m.Named[resource] = g
		}
	})
}

// startApps meters what each application holds at a checkpoint of an earlier release. That knew no
// applications or groups, and in format 1 no named resources.
func (all meters) startApps(s *projections.State) {
	knowsNamed := all.accounts[account{}].Named != nil
	for app := range s.Apps("") {
		if app.Containers == 0 {
			continue
		}
		counted := app.Used
		if !knowsNamed {
			counted = &events.Resource{MemoryMib: counted.GetMemoryMib(), Vcores: counted.GetVcores()}
		}
		all.add("", account{User: app.User, Queue: app.Queue}, counted, -1, s.Now.WallMs)
		all.add(app.ID, accountOf(app), app.Used, +1, s.Now.WallMs)
	}
}
