// Package racks is YARN's RackResolver: it finds a host's rack with the operator's script or table.
//
// Unlike YARN, it never takes a mapping that fails to mean the default rack.
package racks

import (
	"context"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/program"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	scriptTimeout = 10 * time.Second
	dnsTimeout    = 5 * time.Second
	dnsLookups    = 16
)

// mapping returns a rack for each host.
type mapping func(ctx context.Context, hosts []string) ([]string, error)

// mappingOf is nil if the settings name none.
func mappingOf(v *settings.Values) mapping {
	switch {
	case settings.RacksByTable.Get(v):
		return func(ctx context.Context, hosts []string) ([]string, error) { return askTable(ctx, v, hosts) }
	case settings.RackScript.Get(v) != "":
		return func(ctx context.Context, hosts []string) ([]string, error) { return askScript(ctx, v, hosts) }
	}
	return nil
}

// addressesOf leaves a name that does not resolve as it is, as Hadoop does.
func addressesOf(ctx context.Context, hosts []string) []string {
	ctx, cancel := context.WithTimeout(ctx, dnsTimeout)
	defer cancel()
	addresses := slices.Clone(hosts)
	var lookups errgroup.Group
	lookups.SetLimit(dnsLookups)
	for i, host := range hosts {
		lookups.Go(func() error {
			if found, _ := net.DefaultResolver.LookupIP(ctx, "ip", host); len(found) > 0 {
				firstV4 := slices.IndexFunc(found, func(ip net.IP) bool { return ip.To4() != nil })
				addresses[i] = found[max(firstV4, 0)].String()
			}
			return nil
		})
	}
	_ = lookups.Wait() // None fails.
	return addresses
}

func scriptPath(v *settings.Values) string { return v.Path(settings.RackScript.Get(v)) }

func askScript(ctx context.Context, v *settings.Values, hosts []string) (racks []string, _ error) {
	path := scriptPath(v)
	for addresses := range slices.Chunk(addressesOf(ctx, hosts), int(settings.RackScriptArgs.Get(v))) {
		output, err := program.Output(ctx, scriptTimeout, path, addresses...)
		if err != nil {
			return nil, errors.Wrap(err, settings.RackScript.Name)
		}
		printed := strings.Fields(string(output))
		if len(printed) != len(addresses) {
			return nil, errors.Newf("%s: %s must print one rack for each of %.100q, and printed %.100q",
				settings.RackScript.Name, path, strings.Join(addresses, " "), output)
		}
		for _, word := range printed {
			rack, err := checkedRack(word)
			if err != nil {
				return nil, errors.Wrapf(err, "%s: %s", settings.RackScript.Name, path)
			}
			racks = append(racks, rack)
		}
	}
	return racks, nil
}

func checkedRack(word string) (string, error) {
	rack := events.RackName(word)
	if protocol.Clip(rack, protocol.MaxPlaceBytes) != rack {
		return "", errors.Newf("the rack %.100q is not text of at most %d bytes", rack, protocol.MaxPlaceBytes)
	}
	return rack, nil
}

func askTable(ctx context.Context, v *settings.Values, hosts []string) (racks []string, _ error) {
	table, _, err := readTable(v)
	if err != nil {
		return nil, err
	}
	for i, address := range addressesOf(ctx, hosts) {
		rack, listed := table[address]
		if !listed {
			rack = events.RackName(table[tableKey(hosts[i])])
		}
		racks = append(racks, rack)
	}
	return racks, nil
}

func tableKey(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.ToLower(host)
}

// readTable passes over a line that has not two columns, as Hadoop does, and returns the number of the first.
func readTable(v *settings.Values) (table map[string]string, badLine int, _ error) {
	if settings.RackTable.Get(v) == "" {
		return nil, 0, errors.Newf("%s asks for a table, and %s names none",
			settings.RacksByTable.Name, settings.RackTable.Name)
	}
	file, err := v.File(settings.RackTable)
	if err != nil {
		return nil, 0, errors.Wrap(err, settings.RackTable.Name)
	}
	table = map[string]string{}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(file.Text))
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		columns := strings.Fields(line)
		if len(columns) == 2 {
			if table[tableKey(columns[0])], err = checkedRack(columns[1]); err != nil {
				return nil, 0, errors.Wrapf(err, "%s:%d", file.Path, i+1)
			}
		} else if len(columns) > 0 && badLine == 0 {
			badLine = i + 1
		}
	}
	return table, badLine, nil
}

// Warnings says what would keep the mapping from working on this machine. It runs no script.
func Warnings(v *settings.Values) (warnings []settings.Finding) {
	warn := func(key, format string, args ...any) {
		warnings = append(warnings, settings.FindingOf(v.About(key, format, args...)))
	}
	if settings.RacksByTable.Get(v) {
		if _, badLine, err := readTable(v); err != nil {
			warn(settings.RacksByTable.Name, " will find no racks: %v", err)
		} else if badLine > 0 {
			warn(settings.RackTable.Name, ": line %d is ignored, as is any that is not a host and a rack", badLine)
		}
		return warnings
	}
	if settings.RackTable.Get(v) != "" {
		warn(settings.RackTable.Name, " is not read, as in YARN, until %s names TableMapping", settings.RacksByTable.Name)
	}
	if settings.RackScript.Get(v) != "" {
		if _, err := exec.LookPath(scriptPath(v)); err != nil {
			warn(settings.RackScript.Name, " cannot be run here, and every replica needs it: %v", err)
		}
	}
	return warnings
}
