package groups

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-ldap/ldap/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/users/ldaptest"
	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/internal/sysuser/nsstest"
	"github.com/bobbin-rm/bobbin/protocol"
)

// open takes ~ for the start of the mapping's keys, and its classes without their package.
func open(t *testing.T, sets ...string) (*Mapping, error) {
	sets = slices.Clone(sets)
	for i, set := range sets {
		sets[i] = strings.Replace(set, "~", settings.GroupMappingName, 1)
	}
	values, err := settings.Load("", sets...)
	require.NoError(t, err)
	require.Empty(t, values.Warnings())
	return New(values, slog.New(slog.DiscardHandler))
}

// find has no patience to run out of, however slow the machine.
func find(t *testing.T, user string, sets ...string) ([]string, error) {
	mapping, err := open(t, sets...)
	require.NoError(t, err)
	found, _, err := mapping.cache.Load(t.Context(), user)
	return found, err
}

func TestLDAP(t *testing.T) {
	server := ldaptest.Start(t)
	const long = "Data Platform (EMEA), on-call rota for the shared clusters & their gateways$"
	ada, odd := server.AddUser("ada", 2001, 3000), server.AddUser("o(dd)*", 2002, 3000)
	etl := server.AddGroup("etl", ada)
	server.AddGroup(long, ada, odd)
	data := server.AddGroup("data (all)", etl, "cn=company,"+ldaptest.Base)
	server.AddGroup("company", data)
	server.Add("cn=ops,"+ldaptest.Base, "objectClass=posixGroup", "gidNumber=3001", "memberUid=ada")
	server.Add("cn=staff,"+ldaptest.Base, "objectClass=posixGroup", "gidNumber=3000")
	busy, many := server.AddUser("busy", 2003, 3000), []string{}
	for i := range pageSize + 20 {
		many = append(many, fmt.Sprint("team ", i))
		server.AddGroup(many[i], busy)
	}
	passwordFile := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(passwordFile, []byte("\uFEFF"+ldaptest.Password+"\r\n"), 0o600))
	ports, err := freeport.Take(1)
	require.NoError(t, err)

	direct := []string{"etl", long}
	posix := []string{
		"~.ldap.search.filter.user=(&(objectClass=posixAccount)(uid={0}))", "~.ldap.search.filter.group=(objectClass=posixGroup)",
		"~.ldap.search.attr.member=memberUid", "~.ldap.posix.attr.uid.name=uid",
	}
	for name, c := range map[string]struct {
		user       string
		sets, want []string
	}{
		"members":             {"ada", nil, direct},
		"an unknown user":     {"carol", nil, nil},
		"a name with signs":   {"o(dd)*", nil, []string{long}},
		"a wildcard is text":  {"a*", nil, nil},
		"a filter is text":    {"ada)(uid=*", nil, nil},
		"several pages":       {"busy", []string{"~.ldap.search.group.hierarchy.levels=1"}, many},
		"memberOf":            {"ada", []string{"~.ldap.search.attr.memberof=memberof", "~.ldap.search.filter.group=(cn=none)"}, direct},
		"one level":           {"ada", []string{"~.ldap.search.group.hierarchy.levels=1"}, append(direct, "data (all)")},
		"a circle of groups":  {"ada", []string{"~.ldap.search.group.hierarchy.levels=99"}, append(direct, "data (all)", "company")},
		"POSIX":               {"ada", posix, []string{"staff", "ops"}},
		"a pattern":           {"ada", []string{"~.ldap.search.filter.group=(|(memberUid={0})(member={1}))", "~.ldap.group.search.filter.pattern=uid,userDN"}, append(direct, "ops")},
		"a password file":     {"ada", []string{"~.ldap.bind.password=", "~.ldap.bind.password.file=" + passwordFile}, direct},
		"TLS":                 {"ada", []string{"~.ldap.url=" + server.SecureURL, "~.ldap.ssl.truststore=" + server.CAFile}, direct},
		"a base in the URL":   {"ada", []string{"~.ldap.url=" + server.URL + "/dc=example%2Cdc=test", "~.ldap.base="}, direct},
		"a server that's out": {"ada", []string{fmt.Sprintf("~.ldap.url=ldap://127.0.0.1:%d,%s", ports[0], server.URL), "~.ldap.num.attempts=1"}, direct},
		"a second account": {"ada", []string{
			"~.ldap.bind.users=old,new", "~.ldap.bind.users.old.bind.user=" + ldaptest.Manager, "~.ldap.bind.users.old.bind.password=stale",
			"~.ldap.bind.users.new.bind.user=" + ldaptest.Manager, "~.ldap.bind.users.new.bind.password.file=" + passwordFile,
		}, direct},
		"two sources": {"ada", []string{
			"~=CompositeGroupsMapping", "~.providers=a,b", "~.provider.a=LdapGroupsMapping", "~.provider.b=LdapGroupsMapping",
			"~.provider.b.ldap.search.filter.group=(memberUid={0})", "~.provider.b.ldap.group.search.filter.pattern=uid",
		}, append(direct, "ops")},
		"the first source that knows": {"ada", []string{
			"~=CompositeGroupsMapping", "~.providers=none,a,b", "~.providers.combined=false", "~.provider.none=NullGroupsMapping",
			"~.provider.a=LdapGroupsMapping", "~.provider.b=LdapGroupsMapping", "~.provider.b.ldap.bind.password=wrong",
		}, direct},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := find(t, c.user, append(server.Settings(), c.sets...)...)
			require.NoError(t, err)
			require.ElementsMatch(t, c.want, found)
			if name == "POSIX" {
				require.Equal(t, c.want, found, "the primary group comes first")
			}
		})
	}
	testFailures(t, server, ports[0])
}

func testFailures(t *testing.T, server *ldaptest.Server, closedPort int) {
	for set, cause := range map[string]string{
		"~.ldap.bind.password=wrong":                                "Invalid Credentials",
		"~.ldap.url=" + server.SecureURL:                            "unknown authority",
		"~.ldap.search.filter.user=(|(uid={0})(uid=busy))":          "2 entries match ada",
		"~.ldap.base=dc=elsewhere":                                  "No Such Object",
		fmt.Sprint("~.ldap.url=ldap://127.0.0.1:", closedPort, "/"): "connection refused",
	} {
		_, err := find(t, "ada", append(server.Settings(), set)...)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), ldaptest.Password)
	}
	require.NoError(t, server.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(server.Process.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	_, err = find(t, "ada", append(server.Settings(), "~.ldap.read.timeout.ms=20")...)
	require.ErrorContains(t, err, "timed out")
}

// countingRelay forwards connections to a server, and counts the binds with a password.
func countingRelay(t *testing.T, serverURL, password string) (url string, binds *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	binds = &atomic.Int32{}
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", strings.TrimPrefix(serverURL, "ldap://"))
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		buffer := make([]byte, 4096)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			binds.Add(int32(strings.Count(string(buffer[:n]), password)))
			_, _ = server.Write(buffer[:n]) // The client sees a failure.
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go relay(conn)
		}
	}()
	return "ldap://" + listener.Addr().String(), binds
}

func TestAWrongPasswordIsTriedOnceForAllUsers(t *testing.T) {
	server := ldaptest.Start(t)
	server.AddGroup("etl", server.AddUser("ada", 2001, 3000))
	url, binds := countingRelay(t, server.URL, "stale password")
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte("stale password"), 0o600))
	sets := append(server.Settings(), "~.ldap.url="+url, "~.ldap.bind.password=", "~.ldap.bind.password.file="+file)
	mapping, err := open(t, sets...)
	require.NoError(t, err)

	var lookups sync.WaitGroup
	for i := range 20 {
		lookups.Go(func() {
			_, _, err := mapping.cache.Load(t.Context(), fmt.Sprint("user", i))
			assert.ErrorContains(t, err, "Invalid Credentials")
		})
	}
	lookups.Wait()
	_, _, err = mapping.cache.Load(t.Context(), "ada")
	require.ErrorContains(t, err, "refresh-users")
	require.EqualValues(t, 1, binds.Load())

	_, err = find(t, "ada", sets...)
	require.Error(t, err)
	require.EqualValues(t, 2, binds.Load(), "a refresh makes a new mapping, which tries again")

	require.NoError(t, os.WriteFile(file, []byte(ldaptest.Password), 0o600))
	found, _, err := mapping.cache.Load(t.Context(), "ada")
	require.NoError(t, err)
	require.Equal(t, []string{"etl"}, found)
}

func TestATokensNameGetsTheHostsGroupsOnlyIfAskedFor(t *testing.T) {
	nsstest.Use(t, "ada:*:41001:41000::/:/bin/sh\n", "wheel:*:41002:ada\ndomain users:*:41000:\n")
	const overrides = "hadoop.user.group.static.mapping.overrides= bob = a, b c ;dr.who=;"
	byDefault, err := open(t, overrides)
	require.NoError(t, err)
	chosen, err := open(t, "~=org.apache.hadoop.security.ShellBasedUnixGroupsMapping")
	require.NoError(t, err)
	byDefault.cache.Patience, chosen.cache.Patience = 100*patience, 100*patience
	requireGroups := func(want ...string) func([]string, error) {
		return func(found []string, err error) {
			require.NoError(t, err)
			require.Equal(t, want, found)
		}
	}
	requireGroups("domain users", "wheel")(byDefault.Of(t.Context(), "ada"))
	requireGroups()(byDefault.OfTokenHolder(t.Context(), "ada"))
	requireGroups("a", "b c")(byDefault.OfTokenHolder(t.Context(), "bob"))
	requireGroups("domain users", "wheel")(chosen.OfTokenHolder(t.Context(), "ada"))
	requireGroups()(chosen.Of(t.Context(), "carol"))
}

func TestMistakesNameTheirKey(t *testing.T) {
	const useLDAP, url = "~=LdapGroupsMapping", "~.ldap.url=ldap://127.0.0.1"
	for message, sets := range map[string][]string{
		"loads no Java classes":      {"~=com.example.Groups"},
		"ldap.url is not set":        {useLDAP},
		"want ldap://HOST":           {useLDAP, "~.ldap.url=127.0.0.1:389"},
		"it has no password":         {useLDAP, url, "~.ldap.bind.user=cn=a"},
		"no such file":               {useLDAP, url, "~.ldap.bind.user=cn=a", "~.ldap.bind.password.file=/no/such"},
		"not a PEM file":             {useLDAP, url, "~.ldap.ssl.truststore=/dev/null"},
		"without {0}":                {useLDAP, url, "~.ldap.search.filter.user=(uid=ada)"},
		"search.filter.group is":     {useLDAP, url, "~.ldap.search.filter.group=(cn=a"},
		"must name a single source":  {"~=CompositeGroupsMapping", "~.providers=a"},
		"want user=group,group;user": {"hadoop.user.group.static.mapping.overrides=a=b,c=d"},
		"want a time such as 10s":    {"hadoop.security.groups.shell.command.timeout=soon"},
	} {
		_, err := open(t, sets...)
		require.ErrorContains(t, err, message)
		require.ErrorContains(t, err, "hadoop.")
	}
}

func FuzzNames(f *testing.F) {
	f.Add("ada)(uid=*")
	f.Add("{0}\\2a\x00=a,b;c=\xff")
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := ldap.CompileFilter(fill("(uid=x{0})", text))
		require.NoError(t, err)
		require.EqualValues(t, ldap.FilterEqualityMatch, filter.Tag)
		require.Equal(t, "x"+text, filter.Children[1].Data.String())

		overrides, _ := parseOverrides(text)
		for _, groups := range overrides {
			require.Equal(t, groups, protocol.UsableGroups(groups))
		}
		search{schema: schema{memberOf: "memberOf", name: "cn"}}.namesInMemberOf(
			ldap.NewEntry("", map[string][]string{"memberOf": {text}}))
	})
}
