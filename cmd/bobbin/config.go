package main

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// installedConfDir is what the packaged daemons read.
const installedConfDir = "/etc/bobbin"

func newConfigCommand() *cobra.Command {
	return newGroup("config", "Check configuration files, and show or change what the cluster runs on",
		newConfigCheckCommand(), newConfigShowCommand(), newConfigDiffCommand(), newConfigApplyCommand(),
		newConfigRollbackCommand())
}

func newConfigCheckCommand() *cobra.Command {
	var f settingsFlags
	check := withJSONFlag(&cobra.Command{
		Use:   "check",
		Short: "Say which settings are honoured, ignored, misspelt or wrong",
		Long: "Read the site files, the queues and the node lists as the daemons would. No cluster is needed.\n" +
			"Without --conf it reads " + installedConfDir + ", if that exists.\n" +
			"The exit status is 1 if there is an error; warnings leave it 0.",
		Example: "  bobbin config check --conf /etc/hadoop/conf",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := os.Stat(installedConfDir); !cmd.Flag("conf").Changed && !errors.Is(err, fs.ErrNotExist) {
				f.confDir = installedConfDir
			}
			report := conf.Check(f.confDir, f.sets...)
			if err := printConfigReport(cmd, report); err != nil || len(report.Errors) == 0 {
				return err
			}
			return errors.Newf("the configuration has %s", plural(len(report.Errors), "error"))
		},
	})
	f.register(check)
	return check
}

// printConfigReport puts the most pressing last, where a terminal leaves it in view.
func printConfigReport(cmd *cobra.Command, report conf.Report) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, report)
	}
	var lines []string
	add := func(title string, body []string) {
		if len(body) > 0 {
			lines = append(lines, title+":")
			for _, line := range body {
				lines = append(lines, "  "+printable(line))
			}
			lines = append(lines, "")
		}
	}
	add("Files", report.Files)
	add("Honoured", entryLines(report, settings.Honoured, func(e settings.Entry) string {
		return " = " + quoteIfSpaced(e.Value)
	}))
	add("Ignored", entryLines(report, settings.Ignored, func(e settings.Entry) string { return ": " + e.Reason }))
	add("Queues", report.Queues)
	add("Misspelt, and ignored", entryLines(report, settings.Misspelt, func(e settings.Entry) string {
		return strings.TrimSpace(": did you mean " + e.Nearest + "? " + e.Reason)
	}))
	section("Defaults that differ from YARN's", findingLines(report.Differences))
	warnings := withoutMisspelt(report)
	add("Warnings", findingLines(warnings))
	add("Errors", findingLines(report.Errors))
	counts := map[string]int{}
	for _, entry := range report.Settings {
		counts[entry.Status]++
	}
	lines = append(lines, fmt.Sprintf("%d honoured, %d ignored, %d misspelt; %s included, %d excluded; %s, %s",
		counts[settings.Honoured], counts[settings.Ignored], counts[settings.Misspelt],
		plural(len(report.Include), "host"), len(report.Exclude),
		plural(len(warnings), "warning"), plural(len(report.Errors), "error")))
	return printLine(cmd, strings.Join(lines, "\n"))
}

func entryLines(report conf.Report, status string, detail func(settings.Entry) string) (lines []string) {
	for _, entry := range report.Settings {
		if entry.Status == status {
			lines = append(lines, fmt.Sprintf("%s%s  (%s)", entry.Key, detail(entry), entry.Origin))
		}
	}
	return lines
}

// withoutMisspelt leaves out the warnings that have a section of their own.
func withoutMisspelt(report conf.Report) []settings.Finding {
	misspelt := map[string]bool{}
	for _, entry := range report.Settings {
		misspelt[entry.Key] = entry.Status == settings.Misspelt
	}
	return slices.DeleteFunc(slices.Clone(report.Warnings), func(f settings.Finding) bool { return misspelt[f.Key] })
}

func findingLines(findings []settings.Finding) (lines []string) {
	for _, finding := range findings {
		lines = append(lines, finding.Error())
		if finding.Hint != "" {
			lines = append(lines, "  "+finding.Hint)
		}
	}
	return lines
}

// quoteIfSpaced shows the spaces around a value, which in an ACL have a meaning.
func quoteIfSpaced(value string) string {
	if value == "" || value != strings.TrimSpace(value) {
		return strconv.Quote(value)
	}
	return value
}
