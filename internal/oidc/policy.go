package oidc

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	emailClaim    = "email"
	verifiedClaim = "email_verified"
	anyDomain     = "*"
)

// claims are what the provider states of someone.
type claims map[string]any

// at finds a claim by its whole name, which may be a URL, or else by a path with dots.
func (c claims) at(name string) any {
	if value, found := c[name]; found {
		return value
	}
	outer, inner, nested := strings.Cut(name, ".")
	if object, isObject := c[outer].(map[string]any); nested && isObject {
		return claims(object).at(inner)
	}
	return nil
}

// values reads a claim that is one value or a list. One string is one value, whatever is in it:
// to split it would let the maker of a group "x admins" into "admins".
func (c claims) values(name string) (values []string) {
	list, isList := c.at(name).([]any)
	if !isList {
		list = []any{c.at(name)}
	}
	for _, value := range list {
		switch value.(type) {
		case string, bool:
			values = append(values, fmt.Sprint(value))
		}
	}
	return values
}

// add takes the claims that are missing, but never lets one address's verification stand for another's.
func (c claims) add(more claims) {
	if c[emailClaim] == nil {
		delete(c, verifiedClaim)
	} else if own, _ := c[emailClaim].(string); more[emailClaim] != own {
		delete(more, verifiedClaim)
	}
	for name, value := range more {
		if c[name] == nil {
			c[name] = value
		}
	}
}

// policy says who may sign in, and under which name.
type policy struct {
	userClaim, groupsClaim, accountDomain string
	trustUserClaim                        bool
	domains, groups, banned               []string
	required                              map[string]string
	groupsPattern                         *regexp.Regexp
}

func policyOf(v *settings.Values) (policy, error) {
	p := policy{
		userClaim: settings.OIDCUserClaim.Get(v), trustUserClaim: settings.OIDCTrustUserClaim.Get(v),
		groupsClaim: settings.OIDCGroupsClaim.Get(v), groupsPattern: settings.OIDCGroupsPattern.Get(v),
		accountDomain: settings.OIDCAccountDomain.Get(v), domains: settings.OIDCAllowedDomains.Get(v),
		groups: settings.OIDCAllowedGroups.Get(v), required: settings.OIDCRequiredClaims.Get(v),
		banned: settings.OIDCBannedUsers.Get(v),
	}
	if p.accountDomain != "" {
		p.domains = append(p.domains, p.accountDomain)
	}
	if len(p.domains)+len(p.groups)+len(p.required) == 0 {
		return p, errors.WithHintf(errors.New("no setting says which of the provider's users may sign in"),
			"Set %s or %s. To let in everyone whom the provider knows, set %s to *.",
			settings.OIDCAccountDomain.Name, settings.OIDCAllowedGroups.Name, settings.OIDCAllowedDomains.Name)
	}
	if p.userClaim != emailClaim && p.userClaim != "sub" && !p.trustUserClaim {
		return p, errors.WithHintf(
			errors.Newf("%s is %q, which some providers let users choose", settings.OIDCUserClaim.Name, p.userClaim),
			"If only its admins can set that claim at yours, set %s to true.", settings.OIDCTrustUserClaim.Name)
	}
	return p, nil
}

func (p policy) limitsDomains() bool {
	return len(p.domains) > 0 && !slices.Contains(p.domains, anyDomain)
}

func (p policy) lacksClaims(c claims) bool {
	needed := append(slices.Collect(maps.Keys(p.required)), p.userClaim)
	if p.groupsClaim != "" {
		needed = append(needed, p.groupsClaim)
	}
	if !p.trustUserClaim {
		needed = append(needed, emailClaim, verifiedClaim)
	}
	return slices.ContainsFunc(needed, func(name string) bool { return c.at(name) == nil })
}

// admit returns the name too with a refusal, if there is one that can be believed.
func (p policy) admit(c claims) (protocol.Proof, error) {
	name, domain, err := p.nameIn(c)
	if err != nil {
		return protocol.Proof{}, err
	}
	proof := protocol.Proof{Name: name}
	if err := p.checkDomain(c, name, domain); err != nil {
		return proof, err
	}
	if err := p.checkNotAService(name); err != nil {
		return proof, err
	}
	for _, claim := range slices.Sorted(maps.Keys(p.required)) {
		if !slices.Contains(c.values(claim), p.required[claim]) {
			return proof, notAllowed(name, settings.OIDCRequiredClaims.Name, "their claim %s has another value", claim)
		}
	}
	proof.Groups, err = p.groupsIn(c, name)
	return proof, err
}

func (p policy) nameIn(c claims) (name, domain string, _ error) {
	name, _ = c.at(p.userClaim).(string)
	if name == "" {
		return "", "", errors.WithHintf(unproven("the provider sent no claim %q to name the user", p.userClaim),
			"An admin must check %s and %s.", settings.OIDCUserClaim.Name, settings.OIDCScopes.Name)
	}
	if p.userClaim == emailClaim {
		if err := p.checkVerified(c); err != nil {
			return "", "", err
		}
	}
	local, domain, isAddress := strings.Cut(lowerASCII(name), "@")
	switch {
	case strings.Contains(domain, "@") || !isAddress && p.userClaim == emailClaim:
		return "", "", unproven("%.100q is not an e-mail address", name)
	case p.userClaim == "sub": // It is opaque, and its case counts.
		domain = ""
	case isAddress && domain != "" && domain == p.accountDomain:
		name = local
	case isAddress:
		name = lowerASCII(name)
	}
	if err := (protocol.Principal{Role: protocol.RoleUser, Name: name}).Check(); err != nil {
		return "", "", errors.WithHintf(unproven("%v", err), "An admin can choose another %s.", settings.OIDCUserClaim.Name)
	}
	return name, domain, nil
}

// checkNotAService keeps whoever reads the mail of hdfs@example.com from being hdfs. It overlooks the domain, as
// Hadoop's auth_to_local rules often do.
func (p policy) checkNotAService(name string) error {
	local, _, _ := strings.Cut(name, "@")
	if slices.ContainsFunc(p.banned, func(banned string) bool { return strings.EqualFold(banned, local) }) {
		return notAllowed(name, settings.OIDCBannedUsers.Name, "that name is kept for a service")
	}
	return nil
}

// lowerASCII leaves other letters alone. Unicode would turn the Kelvin sign into the k of someone else's name.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// checkVerified takes "true" in quotes too, as some providers send it.
func (p policy) checkVerified(c claims) error {
	switch verified := c[verifiedClaim]; {
	case verified == true || verified == "true":
		return nil
	case verified != nil:
		return errors.WithHint(unproven("the provider has not verified the address %.100v", c[emailClaim]),
			"Verify it there, and sign in again.")
	case p.trustUserClaim && p.userClaim == emailClaim:
		return nil
	}
	return errors.WithHintf(unproven("the provider does not say that it has verified the user's e-mail address"),
		"If its users cannot choose their addresses, an admin can set %s.", settings.OIDCTrustUserClaim.Name)
}

// checkDomain goes by the verified e-mail address if the user's name has no domain.
func (p policy) checkDomain(c claims, name, domain string) error {
	if !p.limitsDomains() {
		return nil
	}
	if domain == "" {
		if err := p.checkVerified(c); err != nil {
			return err
		}
		address, _ := c[emailClaim].(string)
		_, domain, _ = strings.Cut(lowerASCII(address), "@")
	}
	if !slices.Contains(p.domains, domain) {
		return notAllowed(name, settings.OIDCAllowedDomains.Name, "the domain %.100q is not allowed", domain)
	}
	return nil
}

// groupsIn leaves out the groups that no ACL could name, such as those with spaces. They count for admission.
func (p policy) groupsIn(c claims, name string) (groups []string, _ error) {
	allowed := len(p.groups) == 0
	for _, stated := range c.values(p.groupsClaim) {
		group := strings.TrimPrefix(stated, "/") // Keycloak gives a group's path.
		allowed = allowed || slices.Contains(p.groups, stated) || slices.Contains(p.groups, group)
		nameable := protocol.Principal{Role: protocol.RoleUser, Name: group}.Check() == nil
		if nameable && p.groupsPattern.MatchString(group) {
			groups = append(groups, group)
		}
	}
	groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	switch {
	case !allowed && c.at(p.groupsClaim) == nil:
		return nil, notAllowed(name, settings.OIDCGroupsClaim.Name, "the provider sent no claim %q", p.groupsClaim)
	case !allowed:
		return nil, notAllowed(name, settings.OIDCAllowedGroups.Name, "they are in none of the allowed groups")
	}
	return groups, nil
}

func notAllowed(name, setting, format string, args ...any) error {
	err := protocol.ErrForbidden.Errorf("%s may not sign in: %s", name, fmt.Sprintf(format, args...))
	return errors.WithHintf(err, "An admin can change %s.", setting)
}
