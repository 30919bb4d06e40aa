package users

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/lookup"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// hostLife is how long a host name's addresses are remembered, and hostPatience how long they are waited for.
	hostLife     = 30 * time.Second
	hostPatience = 2 * time.Second
	// hostGrace is how much longer they stand while DNS is down.
	hostGrace = 5 * time.Minute
	// maxDescribed keeps the event of a refresh well inside one entry of the log.
	maxDescribed = 200
)

// proxy says as whom one user may act, and from where.
type proxy struct{ users, groups, hosts []string }

func readProxies(v *settings.Values) (map[string]*proxy, error) {
	proxies := map[string]*proxy{}
	for _, prefix := range []string{settings.HadoopProxyPrefix, settings.YARNProxyPrefix} {
		for _, key := range v.Names() {
			rest, ok := strings.CutPrefix(key, prefix)
			dot := strings.LastIndexByte(rest, '.')
			if !ok || dot <= 0 {
				continue
			}
			name := rest[:dot]
			if proxies[name] == nil {
				proxies[name] = &proxy{}
			}
			text, _ := v.Lookup(key)
			if err := proxies[name].set(rest[dot+1:], text); err != nil {
				return nil, v.BadValue(key, err)
			}
		}
	}
	return proxies, nil
}

func (p *proxy) set(field, text string) (err error) {
	switch field {
	case "users":
		p.users = settings.List(text)
	case "groups":
		p.groups = settings.List(text)
	case "hosts":
		p.hosts, err = settings.ProxyHosts(text)
	}
	return err
}

// isWildcard is Hadoop's rule: beside other entries, * is only a name.
func isWildcard(list []string) bool { return len(list) == 1 && list[0] == "*" }

// proxyWarnings lists the rules that allow less than they seem to.
func proxyWarnings(v *settings.Values) (warnings []settings.Finding) {
	proxies, _ := readProxies(v) // Read reports the error.
	for _, name := range slices.Sorted(maps.Keys(proxies)) {
		p, prefix := proxies[name], settings.HadoopProxyPrefix+name
		if len(p.users)+len(p.groups) > 0 && len(p.hosts) == 0 {
			warnings = append(warnings, v.About(prefix+".hosts", " is not set, so %.100s may act as others from nowhere", name))
		}
		for _, list := range [][]string{p.users, p.groups, p.hosts} {
			if slices.Contains(list, "*") && !isWildcard(list) {
				warnings = append(warnings, v.About(prefix, " lists * beside other entries, where it matches nothing"))
			}
		}
	}
	return warnings
}

func describeProxies(proxies map[string]*proxy) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(proxies)) {
		p := proxies[name]
		line := fmt.Sprintf("%s: users=%s groups=%s hosts=%s",
			name, strings.Join(p.users, ","), strings.Join(p.groups, ","), strings.Join(p.hosts, ","))
		lines = append(lines, protocol.Clip(line, protocol.MaxNameBytes))
	}
	return lines[:min(len(lines), maxDescribed)]
}

// IsProxyUser reports whether a rule lets this user act as others from some host.
func (r *Rules) IsProxyUser(name string) bool {
	p := r.proxies[name]
	return p != nil && len(p.hosts) > 0
}

// CheckProxy refuses a principal whose real user may not act as it. The first words are those of Hadoop's refusal.
func (r *Rules) CheckProxy(ctx context.Context, who protocol.Principal) error {
	if p := r.proxies[who.RealUser]; p != nil {
		if isWildcard(p.users) || isWildcard(p.groups) || slices.Contains(p.users, who.Name) {
			return nil
		}
		if len(p.groups) > 0 {
			groups, err := r.Groups.Of(ctx, who.Name)
			if err != nil || slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(p.groups, group) }) {
				return err
			}
		}
	}
	err := protocol.ErrForbidden.Errorf("User: %s is not allowed to impersonate %s", who.RealUser, who.Name)
	return errors.WithHintf(err, "List the user in %s%s.users, or a group of theirs in .groups, "+
		"and run `bobbin admin refresh-users`.", settings.HadoopProxyPrefix, who.RealUser)
}

// CheckProxyHost refuses a principal whose real user may not act as others from its address.
func (r *Rules) CheckProxyHost(ctx context.Context, who protocol.Principal) error {
	if p := r.proxies[who.RealUser]; p != nil && r.hosts.include(ctx, p.hosts, who.Address) {
		return nil
	}
	err := protocol.ErrForbidden.Errorf("Unauthorized connection for super-user: %s from IP %s, to act as %s",
		who.RealUser, who.Address, who.Name)
	return errors.WithHintf(err, "List the host in %s%s.hosts, and run `bobbin admin refresh-users`.",
		settings.HadoopProxyPrefix, who.RealUser)
}

// resolver looks names up forwards only: whoever owns an address decides what it is called in reverse.
type resolver struct{ lookup.Cache[[]netip.Addr] }

func newResolver() *resolver {
	return &resolver{lookup.Cache[[]netip.Addr]{Load: resolve, Patience: hostPatience, Grace: hostGrace}}
}

func resolve(ctx context.Context, host string) ([]netip.Addr, time.Duration, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	var failure *net.DNSError
	if errors.As(err, &failure) && failure.IsNotFound {
		return nil, hostLife, nil
	}
	return addresses, hostLife, errors.WithStack(err)
}

// include reports whether an address is among hosts. It asks for names only if no address or range settles it.
func (r *resolver) include(ctx context.Context, hosts []string, address string) bool {
	if isWildcard(hosts) {
		return true
	}
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return false
	}
	isIP := func(other netip.Addr) bool { return other.Unmap() == ip }
	var names []string
	for _, host := range hosts {
		network, networkErr := netip.ParsePrefix(host)
		listed, listedErr := netip.ParseAddr(strings.Trim(host, "[]"))
		if network.Contains(ip) || isIP(listed) {
			return true
		}
		if networkErr != nil && listedErr != nil && host != "*" {
			names = append(names, host)
		}
	}
	return slices.ContainsFunc(names, func(name string) bool {
		addresses, _ := r.Get(ctx, name) // A name that cannot be resolved lets nobody in.
		return slices.ContainsFunc(addresses, isIP)
	})
}
