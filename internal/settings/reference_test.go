package settings

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the table in the reference page")

const (
	referencePage = "../../docs/settings.md"
	tableMarker   = "<!-- go generate ./internal/settings writes the rest of this page. -->\n"
)

func TestEveryDefaultParses(t *testing.T) {
	for name, definition := range table {
		require.NoError(t, definition.check(definition.Default), name)
		require.NotEmpty(t, definition.Doc, name)
	}
}

func TestReferencePageIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	require.NoError(t, err)
	prose, _, found := strings.Cut(string(page), tableMarker)
	require.True(t, found, "the page has lost its marker")
	want := prose + tableMarker + referenceTable() + errorTable() + harmlessTable()
	if *update {
		require.NoError(t, os.WriteFile(referencePage, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(page), "run: go generate ./internal/settings")
}

func referenceTable() string {
	var rows strings.Builder
	rows.WriteString("\n### Honoured\n\n| Key | Default | Meaning |\n|---|---|---|\n")
	for _, name := range slices.Sorted(maps.Keys(table)) {
		shown := "none"
		if text := table[name].Default; text != "" {
			shown = "`" + cell(text) + "`"
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s |\n", name, shown, cell(table[name].Doc))
	}
	fmt.Fprintf(&rows, "\nSo are %s.\n", quoted(readElsewhere))
	rows.WriteString("\n`fs.s3a.bucket.BUCKET.KEY` overrides `fs.s3a.KEY` for one bucket.\n")
	return rows.String()
}

var cell = strings.NewReplacer("|", `\|`, "\n", " ").Replace

func quoted(r row) string { return "`" + strings.Join(r.names(), "`, `") + "`" }

func sentence(why string) string {
	if strings.HasPrefix(why, "yarn.") {
		return why + "."
	}
	return strings.ToUpper(why[:1]) + why[1:] + "."
}

func errorTable() string {
	var page strings.Builder
	titles := []string{
		stopsDaemons: "every daemon", stopsQueues: "the queues from loading", stopsNodes: "a node", stopsS3: "the use of a bucket",
	}
	for _, stops := range []class{stopsDaemons, stopsQueues, stopsNodes, stopsS3} {
		fmt.Fprintf(&page, "\n### Errors that stop %s\n\n| Key | Accepted | Why, and what to do |\n|---|---|---|\n", titles[stops])
		for _, r := range rows {
			if r.class != stops || len(r.names()) == 0 {
				continue
			}
			accepts := cmp.Or(r.accepts.text, "No value")
			if r.when.text != "" {
				accepts += ", if " + r.when.text + "; otherwise any"
			}
			fmt.Fprintf(&page, "| %s | %s | %s |\n", quoted(r), accepts, strings.TrimSpace(sentence(r.why)+" "+r.advice))
		}
	}
	return page.String()
}

func harmlessTable() string {
	var page strings.Builder
	page.WriteString("\n### Harmless\n\nA `*` stands for any text, in a key that no table above has.\n\n| Key | Why |\n|---|---|\n")
	for _, r := range rows {
		if r.class == harmless && len(r.names()) > 0 {
			fmt.Fprintf(&page, "| %s | %s |\n", quoted(r), sentence(r.why))
		}
	}
	return page.String()
}
