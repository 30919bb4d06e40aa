package trust

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/bobbin-rm/bobbin/internal/oidc/oidctest"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

const consoleSessionPath = "/cluster/api/oidc-session"

// step posts a flow, and decodes the answer to one that is taken.
func (w *world) step(t *testing.T, path string, flow protocol.OIDCFlow, answer any) (in bool, text string) {
	body, err := json.Marshal(flow)
	require.NoError(t, err)
	status, text := fetch(t, "POST", w.http+path, "", string(body))
	require.Contains(t, []int{http.StatusOK, http.StatusUnauthorized, http.StatusForbidden}, status, text)
	require.NoError(t, json.Unmarshal([]byte(text), answer))
	return status == http.StatusOK, text
}

// inBrowser and onDevice return a flow that the user has approved at the provider.
func (w *world) inBrowser(t *testing.T) (flow protocol.OIDCFlow) {
	w.step(t, protocol.OIDCBeginPath, protocol.OIDCFlow{RedirectURI: w.http + protocol.ConsoleCallbackPath}, &flow)
	flow.Code = oidctest.Visit(t, flow.URL).Get("code")
	return flow
}

func (w *world) onDevice(t *testing.T) protocol.OIDCFlow {
	var device protocol.OIDCDevice
	w.step(t, protocol.OIDCDevicePath, protocol.OIDCFlow{}, &device)
	oidctest.Visit(t, device.URL)
	return protocol.OIDCFlow{DeviceCode: device.DeviceCode}
}

// finish returns the token or the session that a flow buys, or else the refusal.
func (w *world) finish(t *testing.T, path string, flow protocol.OIDCFlow) (token, refusal string) {
	var granted struct{ Token string }
	if in, text := w.step(t, path, flow, &granted); !in {
		refusal = text
	}
	return granted.Token, refusal
}

func (c *company) signInAs(t *testing.T, user oidctest.Behaviour, path string) string {
	c.provider.Behave(user)
	token, refusal := c.finish(t, path, c.inBrowser(t))
	require.Empty(t, refusal)
	return token
}

func (c *company) login(t *testing.T, user oidctest.Behaviour) caller {
	return callerOf(t, c.Keys(), c.signInAs(t, user, protocol.OIDCTokenPath))
}

// briefLogin is an admin's, as a replica with a short bobbin.oidc.sign-in-ttl-seconds would ask for it.
// It has bought a session, however slow the machine.
func (c *company) briefLogin(t *testing.T) caller {
	replica := c.Connect(protocol.Principal{Role: protocol.RoleReplica, Name: "test"})
	for life := 2 * time.Second; ; life *= 2 {
		require.Less(t, life, patience)
		proof := protocol.Proof{Method: protocol.OIDC, Name: "late", ID: rand.Text(), Ends: time.Now().Add(life)}
		response, err := rpc.SignIn.Call(patient(t), replica, proof.Request())
		if err != nil {
			continue
		}
		who := proof.Principal()
		who.Role = protocol.Role(response.Role)
		token, err := c.Keys().Credential(who)
		require.NoError(t, err)
		if holder := callerOf(t, c.Keys(), token); c.signIn(t, &holder) {
			return holder
		}
	}
}

func (c *company) consoleSession(t *testing.T, user oidctest.Behaviour) caller {
	newSession := func(t *testing.T) string { return c.signInAs(t, user, consoleSessionPath) }
	holder := asText(newSession(t))
	holder.newSession = newSession
	return holder
}

// idToken is a good one, got from the provider as the cluster would.
func (c *company) idToken(t *testing.T, user oidctest.Behaviour) caller {
	c.provider.Behave(user)
	config := oauth2.Config{ClientID: oidctest.ClientID, ClientSecret: oidctest.ClientSecret, RedirectURL: c.http}
	config.Endpoint = oauth2.Endpoint{AuthURL: c.provider.URL + "/authorize", TokenURL: c.provider.URL + "/token"}
	verifier := oauth2.GenerateVerifier()
	code := oidctest.Visit(t, config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))).Get("code")
	tokens, err := config.Exchange(patient(t), code, oauth2.VerifierOption(verifier))
	require.NoError(t, err)
	return asText(tokens.Extra("id_token").(string))
}

// annWith has the provider send an ID token with these claims. It differs from any other unless they name its jti.
func annWith(claims oidctest.Claims) oidctest.Behaviour {
	user := oidctest.User("ann@example.com")
	user.IDToken["jti"] = rand.Text()
	maps.Copy(user.IDToken, claims)
	return user
}

func (c *company) checkIDTokens(t *testing.T) {
	type claims = oidctest.Claims
	forged, past := annWith(nil), time.Now().Add(-time.Hour).Unix()
	forged.WrongKey = true
	for name, door := range map[string]struct {
		path  string
		begin func(*testing.T) protocol.OIDCFlow
	}{
		"the console":           {consoleSessionPath, c.inBrowser},
		"bobbin login":          {protocol.OIDCTokenPath, c.inBrowser},
		"bobbin login --device": {protocol.OIDCTokenPath, c.onDevice},
	} {
		for cause, sent := range map[string]oidctest.Behaviour{
			"the ID token expired":  annWith(claims{"exp": past}),
			"was issued 1h":         annWith(claims{"iat": past}),
			"expected audience":     annWith(claims{"aud": "wiki"}),
			"to the client wiki":    annWith(claims{"aud": []string{oidctest.ClientID, "wiki"}, "azp": "wiki"}),
			"a different provider":  annWith(claims{"iss": c.provider.URL + "/other"}),
			"signature":             forged,
			"elsewhere.example.org": annWith(claims{"email": "ann@elsewhere.example.org"}),
			"name of a proxy user":  annWith(claims{"email": "gateway@example.com"}),
			"verified":              annWith(claims{"email_verified": false}),
		} {
			c.provider.Behave(sent)
			token, refusal := c.finish(t, door.path, door.begin(t))
			assert.Empty(t, token, "%s: %s", name, cause)
			assert.Contains(t, refusal, cause, name)
		}

		// With these fixed, the provider sends the same bytes for every flow.
		good := annWith(claims{"iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()})
		c.provider.Behave(good)
		flow := door.begin(t)
		token, refusal := c.finish(t, door.path, flow)
		assert.NotEmpty(t, token, "%s: %s", name, refusal)
		token, _ = c.finish(t, door.path, flow)
		assert.Empty(t, token, "%s: a replayed code", name)
		good = annWith(good.IDToken)
		good.IDToken["nonce"] = nonceOf(t, flow)
		c.provider.Behave(good)
		_, refusal = c.finish(t, door.path, door.begin(t))
		assert.Regexp(t, "nonce of another sign-in|has been used", refusal, "%s: a replayed ID token", name)
	}
}

func nonceOf(t *testing.T, flow protocol.OIDCFlow) string {
	page, err := url.Parse(flow.URL)
	require.NoError(t, err)
	return page.Query().Get("nonce")
}
