package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/cockroachdb/errors"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/client/when"
	"github.com/bobbin-rm/bobbin/internal/plainjson"
)

func withJSONFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json") // It is false without the flag.
	return wanted
}

func printLine(cmd *cobra.Command, line string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), line)
	return errors.WithStack(err)
}

func printf(cmd *cobra.Command, format string, args ...any) error {
	return printLine(cmd, fmt.Sprintf(format, args...))
}

func plural[N int | int32 | int64](count N, noun string) string {
	return english.Plural(int(count), noun, "")
}

// printNote tells the user something beside the result.
func printNote(cmd *cobra.Command, text string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "bobbin:", printable(when.Localize(text, time.Local)))
}

// printChange prints what a command has left: its report as JSON, or one line.
func printChange(cmd *cobra.Command, report proto.Message, line string) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, plainjson.Of(report))
	}
	return printLine(cmd, printable(line))
}

// newEncoder leaves <, > and & as they are.
func newEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

func printJSON(cmd *cobra.Command, value any) error {
	encoder := newEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return errors.WithStack(encoder.Encode(value))
}

// printList prints reports as a JSON array, or as a table with a row for each.
func printList[M proto.Message](cmd *cobra.Command, reports []M, header []any, row func(M) []any) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, objectsOf(reports))
	}
	rows := [][]any{header}
	for _, report := range reports {
		rows = append(rows, row(report))
	}
	return printTable(cmd, rows)
}

func objectsOf[M proto.Message](reports []M) []plainjson.Object {
	objects := make([]plainjson.Object, len(reports))
	for i, report := range reports {
		objects[i] = plainjson.Of(report)
	}
	return objects
}

// printReport prints one report as JSON, or as those of the labelled rows that have a value.
func printReport(cmd *cobra.Command, report proto.Message, rows [][]any) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, plainjson.Of(report))
	}
	return printTable(cmd, slices.DeleteFunc(rows, func(row []any) bool { return row[1] == "" }))
}

func printTable(cmd *cobra.Command, rows [][]any) error { return writeTable(cmd.OutOrStdout(), rows) }

func writeTable(to io.Writer, rows [][]any) error {
	out := bufio.NewWriter(to)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(fmt.Sprint(cell))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return errors.WithStack(errors.CombineErrors(table.Flush(), out.Flush()))
}

// printable spells out the characters with which text could drive a terminal or break a row.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// localTime writes Unix milliseconds for people, and nothing for 0.
func localTime(ms int64) string {
	if ms == 0 {
		return ""
	}
	return time.UnixMilli(ms).Format("2006-01-02 15:04:05 -07:00")
}
