package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/internal/kerberos/realmtest"
	"github.com/bobbin-rm/bobbin/internal/oidc/oidctest"
	"github.com/bobbin-rm/bobbin/protocol"
)

// asPerson runs a command with the public client file and a home. If it prints a link, visit is given that.
func (s *site) asPerson(visit func(link string), args ...string) (output string, _ error) {
	cmd := bobbinCommand(s.t, protocol.EnvConfig+"="+s.path(protocol.PublicFileName), args...)
	cmd.Env = append(cmd.Env, "HOME="+s.path("home"), "DISPLAY=", "WAYLAND_DISPLAY=", "BROWSER=")
	cmd.Env = append(cmd.Env, s.personEnv...)
	out, err := cmd.StdoutPipe()
	require.NoError(s.t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(s.t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		output += lines.Text() + "\n"
		if _, link, found := strings.Cut(lines.Text(), ", at "); found {
			visit(link)
		}
	}
	return output, cmd.Wait()
}

func pageAt(t *testing.T, link string) string {
	response, err := http.Get(link)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(page)
}

func TestLogin(t *testing.T) {
	t.Parallel()
	provider := oidctest.Start(t)
	provider.Behave(oidctest.Behaviour{Down: true})
	s := newSite(t, append(provider.Settings(), "yarn.admin.acl=nobody operators")...)
	s.found("rm1", "cluster", "init")
	s.joinReplicas("rm2", "rm3")
	s.publishClientFile()
	var page string
	browse := func(link string) { page = pageAt(t, link) }
	works := func(visit func(string), args ...string) string {
		output, err := s.asPerson(visit, args...)
		require.NoError(t, err, output)
		return output
	}
	fails := func(cause string, args ...string) {
		output, err := s.asPerson(browse, args...)
		require.Error(t, err, output)
		require.Contains(t, output, cause)
	}

	fails("503 Service Unavailable", "login")
	provider.Behave(oidctest.Behaviour{Deny: true})
	fails("access_denied", "login", "--browser")
	provider.Behave(oidctest.User("eve@elsewhere.test"))
	fails("is not allowed", "login", "--browser")
	require.Contains(t, page, "not signed in")
	provider.Behave(oidctest.User("hdfs@example.com"))
	fails("kept for a service", "login", "--browser")
	fails("bobbin login", "whoami")

	provider.Behave(oidctest.User("ada@example.com", "analysts"))
	require.Contains(t, works(func(link string) {
		address, err := url.Parse(link)
		require.NoError(t, err)
		require.Contains(t, pageAt(t, address.Query().Get("redirect_uri")+"?code=x&state=y"), "not the sign-in")
		browse(link)
	}, "login", "--browser"), "Signed in as ada, with the role user")
	require.Contains(t, page, "You are signed in")
	require.Regexp(t, `(?s)Groups +analysts.*From +bobbin login`, works(nil, "whoami"))
	fails("sign-in", "token", "renew")

	saved, err := filepath.Glob(s.path("home", ".bobbin", "logins", "*"))
	require.NoError(t, err)
	require.Len(t, saved, 1)
	info, err := os.Stat(saved[0])
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
	login, err := os.ReadFile(saved[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(saved[0], regexp.MustCompile(`\d{4}(-\d\d-\d\dT)`).ReplaceAll(login, []byte("2000$1")), 0o600))
	fails("your login expired at 2000-", "whoami")
	require.Contains(t, works(nil, "logout"), "Signed out")
	require.NoFileExists(t, saved[0])
	require.Contains(t, s.do("token", "list", "--user", "ada"), "REVOKED")

	provider.Behave(oidctest.User("bo@example.com", "operators"))
	require.Contains(t, works(func(link string) {
		s.stop("rm1", syscall.SIGKILL) // It began the flow, and leads.
		browse(link)
	}, "login"), "Signed in as bo, with the role admin")
}

func TestASecondLoginEndsTheFirst(t *testing.T) {
	t.Parallel()
	s := newSignInSite(t)
	for _, step := range []struct {
		flag    string
		revoked int
	}{{"--browser", 0}, {"--browser", 1}, {"--kerberos", 2}, {"--kerberos", 2}} {
		s.works("login", step.flag)
		require.Contains(t, s.works("whoami"), "bobbin login")
		require.Equal(t, step.revoked, strings.Count(s.do("token", "list", "--user", "ada"), "REVOKED"))
	}
}

// signInSite has one replica, at which ada signs in with a provider or with her ticket.
type signInSite struct {
	*site
	ticket *kerberos.Initiator
	hadoop string
}

func newSignInSite(t *testing.T) signInSite {
	realm, provider := realmtest.Start(t, "EXAMPLE.TEST"), oidctest.Start(t)
	provider.Behave(oidctest.User("ada@example.com"))
	cache := realmtest.Kinit(t, realm, "ada")
	ticket, err := kerberos.FromCache(cache, realm.Conf)
	require.NoError(t, err)
	ports, err := freeport.Take(1)
	require.NoError(t, err)
	hadoop := fmt.Sprint("127.0.0.1:", ports[0])
	sets := append(realmtest.Settings(t, realm), "yarn.resourcemanager.address="+hadoop)
	s := signInSite{newSite(t, append(sets, provider.Settings()...)...), ticket, hadoop}
	s.personEnv = []string{"KRB5_CONFIG=" + realm.Conf, "KRB5CCNAME=FILE:" + cache}
	s.found("rm1", "cluster", "init")
	s.publishClientFile()
	return s
}

func (s *site) publishClientFile() {
	require.NoError(s.t, os.WriteFile(s.path(protocol.PublicFileName), []byte(s.do("cluster", "client-file")), 0o600))
}

func (s signInSite) works(args ...string) string {
	s.t.Helper()
	output, err := s.asPerson(func(link string) { pageAt(s.t, link) }, args...)
	require.NoError(s.t, err, output)
	return output
}
