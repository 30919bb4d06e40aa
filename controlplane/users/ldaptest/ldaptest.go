// Package ldaptest runs OpenLDAP's slapd on loopback for a test.
package ldaptest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/pdeathsig"
)

// The directory's root, and the account that may read and change it. Nobody else may read it.
const (
	Base     = "dc=example,dc=test"
	Manager  = "cn=manager," + Base
	Password = "open sesame"
)

const (
	slapd  = "/usr/sbin/slapd"
	config = `include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
moduleload back_mdb
moduleload memberof
sasl-host localhost
TLSCertificateFile DIR/cert.pem
TLSCertificateKeyFile DIR/key.pem
database mdb
dbnosync
directory DIR
suffix "` + Base + `"
rootdn "` + Manager + `"
rootpw "` + Password + `"
access to * by * none
overlay memberof
`
)

// Server is a directory that ends with its test.
type Server struct {
	// URL is in clear. SecureURL's certificate is signed by the CA in CAFile.
	URL, SecureURL, CAFile string
	Process                *os.Process

	t    testing.TB
	conn *ldap.Conn
}

// Start skips the test if slapd is not installed.
func Start(t testing.TB) *Server {
	t.Helper()
	if _, err := os.Stat(slapd); err != nil {
		t.Skip("needs OpenLDAP: apt install slapd")
	}
	ports, err := freeport.Take(2)
	require.NoError(t, err)
	dir := writeFiles(t)
	s := &Server{
		URL: fmt.Sprint("ldap://127.0.0.1:", ports[0]), SecureURL: fmt.Sprint("ldaps://127.0.0.1:", ports[1]),
		CAFile: filepath.Join(dir, "ca.pem"), t: t,
	}
	command := exec.Command(slapd, "-d", "0", "-f", filepath.Join(dir, "slapd.conf"), "-h", s.URL+" "+s.SecureURL)
	command.Stderr, command.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	release, err := pdeathsig.Start(command)
	require.NoError(t, err)
	t.Cleanup(release)
	s.Process = command.Process
	t.Cleanup(func() {
		_ = command.Process.Kill() // The test may have done so.
		_ = command.Wait()
	})
	require.Eventually(t, func() bool {
		s.conn, err = ldap.DialURL(s.URL, ldap.DialWithDialer(&net.Dialer{Timeout: time.Minute}))
		return err == nil
	}, time.Minute, 10*time.Millisecond, "slapd did not listen")
	t.Cleanup(func() { s.conn.Close() })
	require.NoError(t, s.conn.Bind(Manager, Password))
	s.Add(Base, "objectClass=domain")
	return s
}

func writeFiles(t testing.TB) (dir string) {
	authority, err := identity.NewAuthority()
	require.NoError(t, err)
	certificate, err := authority.IssueNode("127.0.0.1")
	require.NoError(t, err)
	dir = t.TempDir()
	for name, content := range map[string]string{
		"slapd.conf": strings.ReplaceAll(config, "DIR", dir),
		"ca.pem":     authority.CertPEM, "cert.pem": certificate.CertPEM, "key.pem": certificate.KeyPEM,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// Add makes an entry. Each attribute is NAME=VALUE, and a name may be repeated.
func (s *Server) Add(dn string, attributes ...string) {
	values := map[string][]string{}
	for _, attribute := range attributes {
		name, value, _ := strings.Cut(attribute, "=")
		values[name] = append(values[name], value)
	}
	request := ldap.NewAddRequest(dn, nil)
	for name, list := range values {
		request.Attribute(name, list)
	}
	require.NoError(s.t, s.conn.Add(request))
}

// AddUser makes a POSIX account, and returns its DN.
func (s *Server) AddUser(name string, uid, gid int) (dn string) {
	dn = "uid=" + ldap.EscapeDN(name) + "," + Base
	s.Add(dn, "objectClass=account", "objectClass=posixAccount", "cn="+name, "homeDirectory=/",
		fmt.Sprint("uidNumber=", uid), fmt.Sprint("gidNumber=", gid))
	return dn
}

// AddGroup makes a groupOfNames, and returns its DN.
func (s *Server) AddGroup(name string, members ...string) (dn string) {
	dn = "cn=" + ldap.EscapeDN(name) + "," + Base
	attributes := []string{"objectClass=groupOfNames"}
	for _, member := range members {
		attributes = append(attributes, "member="+member)
	}
	s.Add(dn, attributes...)
	return dn
}

// Delete removes an entry.
func (s *Server) Delete(dn string) { require.NoError(s.t, s.conn.Del(ldap.NewDelRequest(dn, nil))) }

// Settings returns the KEY=VALUE with which a cluster finds the groups of AddGroup.
func (s *Server) Settings() []string {
	const prefix = "hadoop.security.group.mapping"
	return []string{
		prefix + "=org.apache.hadoop.security.LdapGroupsMapping",
		prefix + ".ldap.url=" + s.URL,
		prefix + ".ldap.base=" + Base,
		prefix + ".ldap.bind.user=" + Manager,
		prefix + ".ldap.bind.password=" + Password,
		prefix + ".ldap.search.filter.user=(&(objectClass=account)(uid={0}))",
		prefix + ".ldap.search.filter.group=(objectClass=groupOfNames)",
	}
}
