package oidc

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/oidc/oidctest"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const callback = "http://127.0.0.1:1/callback"

// open takes further settings without their common prefix.
func open(base []string, sets ...string) (*Provider, error) {
	for _, set := range sets {
		base = append(base, "bobbin.oidc."+set)
	}
	values, err := settings.Load("", base...)
	if err != nil {
		return nil, err
	}
	return New(values)
}

func mustOpen(t testing.TB, base []string, sets ...string) *Provider {
	p, err := open(base, sets...)
	require.NoError(t, err)
	return p
}

func visited(t *testing.T, p *Provider) protocol.OIDCFlow {
	flow, err := p.Begin(t.Context(), callback)
	require.NoError(t, err)
	require.NotContains(t, flow.URL, flow.Secret)
	answer := oidctest.Visit(t, flow.URL)
	flow.Code, flow.State = answer.Get("code"), answer.Get("state")
	return flow
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

type claimsCase struct {
	idToken, userInfo oidctest.Claims
	sets              string
	// want is the name and groups, or part of the refusal.
	want string
}

func claimsCases() map[string]claimsCase {
	type c = oidctest.Claims
	var many []string
	for i := range protocol.MaxGroups + 1 {
		many = append(many, fmt.Sprint("g", i))
	}
	return map[string]claimsCase{
		"the account domain":     {c{"email": "Ada@Example.COM"}, nil, "", "=ada []"},
		"a second domain":        {c{"email": "ada@b.org"}, nil, "allowed-domains=@B.org", "=ada@b.org []"},
		"any domain":             {c{"email": "ada@b.org"}, nil, "allowed-domains=*", "=ada@b.org []"},
		"another domain":         {c{"email": "ada@b.org"}, nil, "", `the domain "b.org" is not allowed`},
		"a subdomain":            {c{"email": "ada@x.example.com"}, nil, "", "is not allowed"},
		"two at signs":           {c{"email": "ada@b.org@example.com"}, nil, "", "not an e-mail address"},
		"a bare name":            {c{"email": "ada"}, nil, "allowed-domains=*", "not an e-mail address"},
		"the Kelvin sign":        {c{"email": "\u212aim@example.com"}, nil, "", "=\u212aim []"},
		"a name that cannot be":  {c{"email": "a b@example.com"}, nil, "", "cannot name a user"},
		"unverified":             {c{"email_verified": false}, nil, "trust-user-claim=true", "has not verified"},
		"verified in quotes":     {c{"email_verified": "true"}, nil, "", "=ada []"},
		"not said to be":         {c{"email_verified": nil}, nil, "", "does not say that it has verified"},
		"not said, but trusted":  {c{"email_verified": nil}, nil, "trust-user-claim=true", "=ada []"},
		"no address":             {c{"email": nil}, nil, "", `no claim "email"`},
		"the subject":            {c{"sub": "subject"}, nil, "user-claim=sub", "=subject []"},
		"the subject, elsewhere": {c{"email": "ada@b.org"}, nil, "user-claim=sub", "is not allowed"},
		"a trusted name":         {c{"upn": "Bo@example.com"}, nil, "user-claim=upn trust-user-claim=true", "=bo []"},

		"a service's address": {c{"email": "HDFS@example.com"}, nil, "", "kept for a service"},
		"a service elsewhere": {c{"email": "root@b.org"}, nil, "allowed-domains=*", "kept for a service"},
		"a service's name":    {c{"upn": "Yarn"}, nil, "user-claim=upn trust-user-claim=true", "kept for a service"},
		"a person called Hue": {c{"email": "hue@example.com"}, nil, "banned-users=root,hdfs", "=hue []"},

		"a list of groups":   {c{"groups": []any{"/b", "a", "a", "Domain Users", 7}}, nil, "", "=ada [a b]"},
		"one group":          {c{"groups": "a"}, nil, "", "=ada [a]"},
		"one odd group":      {c{"groups": "x,admins"}, nil, "allowed-groups=admins", "none of the allowed groups"},
		"nested groups":      {c{"realm": c{"roles": []any{"a"}}}, nil, "groups-claim=realm.roles", "=ada [a]"},
		"a URL for a claim":  {c{"https://a.b/g": "a"}, nil, "groups-claim=https://a.b/g", "=ada [a]"},
		"an allowed group":   {c{"groups": []any{"/x/y"}}, nil, "allowed-groups=/x/y", "=ada []"},
		"no groups to check": {nil, nil, "allowed-groups=a", `no claim "groups"`},
		"some of many":       {c{"groups": many}, nil, "groups-pattern=g1|g2", "=ada [g1 g2]"},
		"a required claim":   {c{"hd": "example.com"}, nil, "required-claims=hd=example.com", "=ada []"},
		"without it":         {nil, nil, "required-claims=hd=example.com", "claim hd has another value"},

		"from user info": {
			c{"email": nil, "email_verified": nil}, c{"email": "bo@example.com", "email_verified": true, "groups": "a"},
			"", "=bo [a]",
		},
		"another address is verified": {
			c{"email_verified": nil}, c{"email": "bo@example.com", "email_verified": true}, "", "does not say",
		},
		"another subject's info": {nil, c{"sub": "other", "groups": "admins"}, "", "another subject"},

		"another audience": {c{"aud": "wiki"}, nil, "", "expected audience"},
		"another party":    {c{"aud": []any{"wiki", "bobbin"}, "azp": "wiki"}, nil, "", "issued to the client wiki"},
		"another issuer":   {c{"iss": "https://other.test"}, nil, "", "different provider"},
		"expired":          {c{"exp": time.Now().Add(-time.Hour).Unix()}, nil, "", "expired 1h"},
		"old":              {c{"iat": time.Now().Add(-time.Hour).Unix()}, nil, "", "was issued 1h"},
		"replayed":         {c{"nonce": "earlier"}, nil, "", "nonce of another sign-in"},
		"no nonce":         {c{"nonce": nil}, nil, "", "nonce of another sign-in"},
	}
}

func TestWhoTheClaimsName(t *testing.T) {
	provider := oidctest.Start(t)
	for name, test := range claimsCases() {
		t.Run(name, func(t *testing.T) {
			behaviour := oidctest.User("ada@example.com")
			for claim, value := range test.idToken {
				behaviour.IDToken[claim] = value
			}
			behaviour.UserInfo = test.userInfo
			provider.Behave(behaviour)
			p := mustOpen(t, provider.Settings(), strings.Fields(test.sets)...)
			person, err := p.Finish(t.Context(), visited(t, p))
			if want, admitted := strings.CutPrefix(test.want, "="); admitted {
				require.NoError(t, err)
				require.Equal(t, want, fmt.Sprint(person.Name, " ", person.Groups))
			} else {
				require.ErrorContains(t, err, want)
			}
		})
	}
}

func TestACodeWorksOnceAndOnlyInItsOwnFlow(t *testing.T) {
	provider := oidctest.Start(t)
	first, second := mustOpen(t, provider.Settings()), mustOpen(t, provider.Settings())
	flow, other := visited(t, first), visited(t, first)
	_, err := second.Finish(t.Context(), flow)
	require.NoError(t, err, "any replica can finish it")
	_, err = first.Finish(t.Context(), flow)
	require.ErrorContains(t, err, "invalid_grant")

	flow.Code = other.Code
	_, err = first.Finish(t.Context(), flow)
	require.ErrorContains(t, err, "invalid_grant", "the verifier is another")
	flow.State = other.State
	_, err = first.Finish(t.Context(), flow)
	require.ErrorContains(t, err, "belongs to another sign-in")

	provider.Behave(oidctest.Behaviour{WrongKey: true})
	_, err = first.Finish(t.Context(), visited(t, first))
	require.ErrorContains(t, err, "signature")

	for _, uri := range []string{
		"", "http://a.test/cluster/callback", "https://a.test/callback", "https://a.test/cluster/callback?next=x",
		"https://u@a.test/cluster/callback", "javascript:/cluster/callback",
	} {
		_, err := first.Begin(t.Context(), uri)
		require.ErrorIs(t, err, protocol.ErrInvalid, uri)
	}
}

func TestTheDeviceFlow(t *testing.T) {
	provider := oidctest.Start(t)
	p := mustOpen(t, provider.Settings())
	for _, inForm := range []bool{false, true} {
		behaviour := oidctest.User("ada@example.com")
		behaviour.SecretInForm = inForm
		provider.Behave(behaviour)
		device, err := p.BeginOnDevice(t.Context())
		require.NoError(t, err)
		flow := protocol.OIDCFlow{DeviceCode: device.DeviceCode}
		_, err = p.Finish(t.Context(), flow)
		require.ErrorIs(t, err, ErrPending)
		oidctest.Visit(t, device.URL)
		person, err := p.Finish(t.Context(), flow)
		require.NoError(t, err)
		require.Equal(t, "ada", person.Name)
		_, err = p.Finish(t.Context(), flow)
		require.ErrorContains(t, err, "invalid_grant")
	}
}

func TestAProviderThatWasWrittenElsewhere(t *testing.T) {
	mock, err := mockoidc.Run()
	require.NoError(t, err)
	defer func() { require.NoError(t, mock.Shutdown()) }()
	p := mustOpen(t, nil, "issuer="+mock.Issuer(), "client-id="+mock.ClientID, "scopes=openid email groups",
		"client-secret-file="+fileWith(t, mock.ClientSecret), "account-domain=example.com")
	person, err := p.Finish(t.Context(), visited(t, p))
	require.NoError(t, err)
	require.Equal(t, "jane.doe [design engineering]", fmt.Sprint(person.Name, " ", person.Groups))
	_, err = p.BeginOnDevice(t.Context())
	require.ErrorContains(t, err, "has no device flow")
}

func TestMistakesInSettingsAreNamed(t *testing.T) {
	provider := oidctest.Start(t)
	for set, cause := range map[string]string{
		"issuer=http://login.test":                                   "only for loopback",
		"issuer=https://login.test/.well-known/openid-configuration": "the issuer alone",
		"client-id=":                              "client-id is not",
		"client-secret-file=/nonexistent":         "no such file",
		"client-secret-file=" + fileWith(t, "\n"): "the secret alone",
		"ca-file=" + fileWith(t, "text"):          "no PEM certificate",
		"account-domain=":                         "which of the provider's users",
		"allowed-domains=*.example.com":           "want one domain",
		"required-claims=hd":                      "NAME=VALUE",
		"user-claim=preferred_username":           "let users choose",
	} {
		_, err := open(provider.Settings(), set)
		require.ErrorContains(t, err, cause, set)
	}
}

func TestAProviderThatCannotBeUsedIsNamed(t *testing.T) {
	provider := oidctest.Start(t)
	begin := func(p *Provider) error {
		_, err := p.Begin(t.Context(), callback)
		return err
	}
	require.ErrorContains(t, begin(mustOpen(t, provider.Settings(), "issuer="+provider.URL+"/")), "calls itself")

	wrong := mustOpen(t, provider.Settings(), "client-secret-file="+fileWith(t, "wrong"))
	_, err := wrong.Finish(t.Context(), visited(t, wrong))
	require.Contains(t, errors.FlattenHints(err), "client-secret-file")

	provider.Behave(oidctest.Behaviour{Down: true})
	p := mustOpen(t, provider.Settings())
	require.ErrorIs(t, begin(p), protocol.ErrUnavailable)
	provider.Behave(oidctest.Behaviour{})
	require.NoError(t, begin(p), "a failure is not remembered")

	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer": "https://%s", "authorization_endpoint": "javascript:alert(1)"}`, r.Host)
	}))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	require.ErrorContains(t, begin(mustOpen(t, provider.Settings(), "issuer="+secure.URL)), "is not trusted")
	ca := fileWith(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	require.ErrorContains(t, begin(mustOpen(t, provider.Settings(), "issuer="+secure.URL, "ca-file="+ca)),
		"page is not at an HTTPS address")
}

func FuzzFlow(f *testing.F) {
	secret := strings.Repeat("s", secretLength)
	f.Add(callback, secret, derive(secret, "state"))
	f.Add("https://rm.test:8090/cluster/callback", secret, derive(secret, "state"))
	f.Add("http://localhost@a.test/callback#", secret, "")
	f.Fuzz(func(t *testing.T, uri, secret, state string) {
		if checkFlow(protocol.OIDCFlow{RedirectURI: uri, Secret: secret, State: state, Code: "code"}) != nil {
			return
		}
		require.Equal(t, derive(secret, "state"), state)
		require.Regexp(t, `^(https://[^/?#@\\]+/cluster|http://(localhost|127\.[\d.]+|\[[^/]+\])(:\d*)?(/cluster)?)/callback$`, uri)
	})
}

func FuzzClaims(f *testing.F) {
	f.Add(`{"email": "Ada@example.com", "email_verified": true, "r": {"g": ["/a", 1]}}`, `{"email": [], "r": "x"}`)
	f.Add(`{"email": {}, "email_verified": []}`, `{"email": "a@example.com", "email_verified": "true"}`)
	p := mustOpen(f, nil, "issuer=https://login.test", "client-id=c", "account-domain=example.com", "groups-claim=r.g")
	f.Fuzz(func(t *testing.T, idToken, userInfo string) {
		var stated, more claims
		if json.Unmarshal([]byte(idToken), &stated) != nil || json.Unmarshal([]byte(userInfo), &more) != nil || stated == nil {
			return
		}
		stated.add(more)
		person, err := p.policy.admit(stated)
		if err != nil {
			return
		}
		require.NoError(t, protocol.Principal{Role: protocol.RoleUser, Name: person.Name}.Check())
		require.Equal(t, person.Name+"@example.com", lowerASCII(stated[emailClaim].(string)))
		require.Equal(t, "true", fmt.Sprint(stated[verifiedClaim]))
	})
}
