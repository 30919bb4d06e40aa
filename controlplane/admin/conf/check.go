package conf

import (
	"context"
	"log/slog"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/racks"
	"github.com/bobbin-rm/bobbin/controlplane/users"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/internal/logarchive"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Report is all that can be said of a configuration without a cluster.
type Report struct {
	Files    []string           `json:"files"`
	Settings []settings.Entry   `json:"settings"`
	Queues   []string           `json:"queues"`
	Include  []string           `json:"include"`
	Exclude  []string           `json:"exclude"`
	Warnings []settings.Finding `json:"warnings"`
	Errors   []settings.Finding `json:"errors"`
	// Differences are the keys that the files leave out, and whose default is not YARN's.
	Differences []settings.Finding `json:"differences"`
}

// Warnings lists what a replica would load, but is probably a mistake.
func Warnings(v *settings.Values) []settings.Finding {
	_, r := readQueues(v)
	return slices.Concat(v.Warnings(), r.warnings, users.Warnings(v), racks.Warnings(v))
}

// Check reads the files as a new replica and a node would, and goes on past mistakes. No list in the report is nil.
func Check(confDir string, sets ...string) Report {
	v := settings.Inspect(confDir, sets...)
	lists, listErrors := readNodeLists(v)
	report := Report{
		Files:    append([]string{}, slices.Concat(v.Files(), NodeListPaths(v))...),
		Settings: append([]settings.Entry{}, v.Entries()...),
		Queues:   []string{},
		Include:  append([]string{}, lists.Include...),
		Exclude:  append([]string{}, lists.Exclude...),
		Warnings: append([]settings.Finding{}, v.Warnings()...),
		Errors:   []settings.Finding{},

		Differences: []settings.Finding{},
	}
	_, settingsErr := Settings(v)
	_, usersErr := users.Read(v, slog.New(slog.DiscardHandler))
	kerberosErrors, kerberosWarnings := kerberos.Check(context.Background(), v)
	report.Warnings = append(report.Warnings, slices.Concat(kerberosWarnings, users.Warnings(v), racks.Warnings(v))...)
	mistakes := slices.Concat(v.Errors(), []error{settingsErr, usersErr}, nodeErrors(v), listErrors, kerberosErrors)
	// Half a file would give a tree with mistakes that nobody made.
	if !v.Partial() {
		queues, r := readQueues(v)
		for _, spec := range queues.Queues {
			report.Queues = append(report.Queues, spec.Path)
		}
		report.Differences = differences(v, queues.Queues)
		mistakes, report.Warnings = append(mistakes, r.errors...), append(report.Warnings, r.warnings...)
	}
	report.addErrors(mistakes)
	return report
}

// nodeErrors are those that a NodeManager finds in its settings, whatever its machine has.
func nodeErrors(v *settings.Values) []error {
	_, scriptsErr := settings.HealthScripts(v)
	_, resourcesErr := settings.NodeResources(v)
	mistakes := []error{scriptsErr, resourcesErr}
	if err := protocol.CheckLabel(settings.NodeLabel.Get(v)); err != nil {
		mistakes = append(mistakes, v.About(settings.NodeLabel.Name, ": %v", err))
	}
	if _, err := logarchive.OpenDir(v); err != nil {
		mistakes = append(mistakes, v.BadValue(settings.RemoteLogDir.Name, errors.UnwrapAll(err)))
	}
	return mistakes
}

// addErrors adds each once, though several readers may have met it.
func (r *Report) addErrors(mistakes []error) {
	seen, named := map[string]bool{}, map[string]bool{}
	for _, err := range mistakes {
		if err != nil && !seen[err.Error()] {
			finding := settings.FindingOf(err)
			seen[err.Error()], named[finding.Key] = true, true
			r.Errors = append(r.Errors, finding)
		}
	}
	for i, entry := range r.Settings {
		if named[entry.Key] {
			r.Settings[i] = settings.Entry{Key: entry.Key, Origin: entry.Origin, Status: settings.Refused}
		}
	}
}
