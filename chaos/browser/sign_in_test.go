package browser_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/internal/kerberos/realmtest"
	"github.com/bobbin-rm/bobbin/internal/oidc/oidctest"
)

func startWith(t *testing.T, sets []string, args ...string) *harness.Cluster {
	for _, set := range sets {
		args = append(args, "--set", set)
	}
	return harness.Start(t, args...)
}

// balance sends each request to the next replica that is up.
func balance(t *testing.T, c *harness.Cluster, down *atomic.Value) string {
	var turn atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			replica := c.Replicas[turn.Add(1)%3]
			for replica.ID == down.Load() {
				replica = c.Replicas[turn.Add(1)%3]
			}
			target, _ := url.Parse(replica.HTTP)
			r.SetURL(target)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(balancer.Close)
	return balancer.URL
}

func TestSignInAtAProviderThroughALoadBalancer(t *testing.T) {
	chromium, provider := findChromium(t), oidctest.Start(t)
	c := startWith(t, append(provider.Settings(), "bobbin.oidc.provider-name=Example SSO"))
	var down atomic.Value
	home := balance(t, c, &down)
	b := openTab(t, chromium, []string{home, provider.URL, c.Replicas[0].HTTP, c.Replicas[1].HTTP, c.Replicas[2].HTTP})
	page := home + "/cluster/history?type=TOKEN_CREATED"
	signOut := func() {
		b.click("#sign-out")
		b.await("$('#provider') && !$('[role=alert]')")
	}

	b.step("a refusal is named", true, func(t *testing.T) {
		b.open(page)
		b.awaitText("#provider", "Sign in with Example SSO")
		refused := func(behaviour oidctest.Behaviour, cause string) {
			provider.Behave(behaviour)
			b.click("#provider")
			b.awaitText("[role=alert]", cause)
			require.Equal(t, page, b.eval("location.href"))
		}
		// This comes first: a replica that has once reached the provider sends the browser there without asking.
		refused(oidctest.Behaviour{Down: true}, "cannot be used")
		refused(oidctest.Behaviour{Deny: true}, "<b>not</b> today")
		refused(oidctest.User("eve@elsewhere.test"), "is not allowed")
	})
	b.step("it returns to the page that was asked for", false, func(t *testing.T) {
		provider.Behave(oidctest.User("ada@example.com"))
		b.click("#provider")
		b.awaitText(".who", "ada")
		require.Equal(t, page, b.eval("location.href"))
		require.Empty(t, b.eval("document.cookie"))
		require.Equal(t, "bobbin.session", b.eval("Object.keys(sessionStorage).join()"))
		signOut()
	})
	b.step("an answer that the tab did not ask for leads nowhere", false, func(t *testing.T) {
		b.open(home + "/cluster/callback?code=x&state=y&error=call+us&page=" + url.QueryEscape(provider.URL))
		b.awaitText("[role=alert]", "not begun in this tab")
		require.Equal(t, home+"/cluster", b.eval("location.href"))
	})
	b.step("a pasted token works too", false, func(*testing.T) {
		b.tabTo("[name=token]")
		b.write(c.Run("token", "create", "--user", "bo"))
		b.press("Enter")
		b.awaitText(".who", "bo")
		signOut()
	})
	b.step("it waits out a failover", true, func(*testing.T) {
		leader := c.Leader()
		down.Store(leader)
		c.Kill(leader)
		b.click("#provider")
		b.awaitText(".who", "ada")
	})
}

func TestSignInWithKerberos(t *testing.T) {
	chromium, realm := findChromium(t), realmtest.Start(t, "EXAMPLE.TEST")
	c := startWith(t, realmtest.Settings(t, realm), "--replicas", "1")
	cache := filepath.Join(t.TempDir(), "cache")
	t.Setenv("KRB5_CONFIG", realm.Conf)
	t.Setenv("KRB5CCNAME", "FILE:"+cache)
	home := strings.Replace(c.Replicas[0].HTTP, "127.0.0.1", "localhost", 1)
	b := openTab(t, chromium, []string{home}, "--auth-server-allowlist=localhost")
	b.step("with no ticket", true, func(*testing.T) {
		b.open(home + "/cluster/nodes")
		b.click("#kerberos")
		b.awaitText("[role=alert]", "sent no Kerberos ticket")
	})
	b.step("after kinit", true, func(t *testing.T) {
		require.NoError(t, os.Rename(realmtest.Kinit(t, realm, "ada"), cache))
		b.click("#kerberos")
		b.awaitText(".who", "ada")
		b.awaitText("h1", "Nodes")
	})
}
