package groups

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/go-ldap/ldap/v3"

	"github.com/bobbin-rm/bobbin/internal/settings"
)

// failoverTimeout stands in for Hadoop's minute when there is another server to try.
const failoverTimeout = 3 * time.Second

// servers connects to LDAP. A lookup has a connection of its own, as the cache makes them rare.
type servers struct {
	urls     []*url.URL
	accounts []*bindAccount
	tls      *tls.Config
	attempts int

	connectTimeout, readTimeout time.Duration
	// server and account count the failures of each, and so say which is next.
	server, account atomic.Uint32
	// binding has a lock for each server's address, so that many lookups at once try a wrong password only once.
	binding map[*url.URL]*sync.Mutex
}

type bindAccount struct {
	dn, password, passwordFile string
	refused                    atomic.Pointer[refusedBind]
}

// refusedBind is a password that is not sent again, as the directory would lock the account.
type refusedBind struct {
	password string
	err      error
}

func serversOf(v *settings.Values) (s *servers, err error) {
	s = &servers{binding: map[*url.URL]*sync.Mutex{}}
	for _, text := range settings.LDAPURLs.Get(v) {
		address, err := url.Parse(text)
		if err != nil || address.Hostname() == "" || address.Scheme != "ldap" && address.Scheme != "ldaps" {
			return nil, v.BadValue(settings.LDAPURLs.Name, errors.New("want ldap://HOST[:PORT] or ldaps://HOST[:PORT]"))
		}
		if settings.LDAPSSL.Get(v) {
			address.Scheme = "ldaps"
		}
		s.urls = append(s.urls, address)
		s.binding[address] = &sync.Mutex{}
	}
	if len(s.urls) == 0 {
		return nil, v.About(settings.GroupMapping.Name, " asks for LDAP, but %s is not set", settings.LDAPURLs.Name)
	}
	if s.accounts, err = bindAccountsOf(v); err != nil {
		return nil, err
	}
	s.attempts = max(int(settings.LDAPAttempts.Get(v)), len(s.urls)+len(s.accounts)-1)
	s.connectTimeout = s.timeout(v, settings.LDAPConnectTimeout)
	s.readTimeout = s.timeout(v, settings.LDAPReadTimeout)
	s.tls, err = tlsOf(v)
	return s, err
}

func (s *servers) timeout(v *settings.Values, key settings.Key[time.Duration]) time.Duration {
	if _, set := v.Lookup(key.Name); !set && len(s.urls) > 1 {
		return failoverTimeout
	}
	return max(key.Get(v), 0)
}

func bindAccountsOf(v *settings.Values) (accounts []*bindAccount, err error) {
	const ldapPrefix = settings.GroupMappingName + ".ldap"
	var prefixes []string
	for _, alias := range settings.LDAPBindUsers.Get(v) {
		prefixes = append(prefixes, settings.LDAPBindUsers.Name+"."+alias)
	}
	if len(prefixes) == 0 {
		prefixes = []string{ldapPrefix}
	}
	for _, prefix := range prefixes {
		value := func(suffix string) string {
			text, _ := v.Lookup(prefix + suffix)
			return strings.TrimSpace(text)
		}
		account := &bindAccount{dn: value(".bind.user"), password: value(".bind.password")}
		if file := value(".bind.password.file"); file != "" && account.password == "" {
			account.passwordFile = v.Path(file)
		}
		if _, err := account.secret(); err != nil {
			return nil, errors.WithHintf(v.About(prefix+".bind.user", " cannot bind: %v", err),
				"Put the password in a file that the replica can read, and name it in %s.bind.password.file. "+
					"Bobbin does not read Hadoop's credential providers.", prefix)
		}
		accounts = append(accounts, account)
	}
	return accounts, nil
}

// secret refuses an empty password, with which LDAP would bind anonymously and say that all is well.
func (a *bindAccount) secret() (string, error) {
	password := a.password
	if a.passwordFile != "" {
		content, err := os.ReadFile(a.passwordFile)
		if err != nil {
			return "", errors.WithStack(err)
		}
		password = strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	}
	if password == "" && a.dn != "" {
		return "", errors.New("it has no password")
	}
	return password, nil
}

func tlsOf(v *settings.Values) (*tls.Config, error) {
	const notPEM = "it is not a PEM file; export a Java key store with `keytool -list -rfc`, or openssl pkcs12"
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := settings.LDAPTrust.Get(v); path != "" {
		content, err := os.ReadFile(v.Path(path))
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(content) {
			return nil, v.BadValue(settings.LDAPTrust.Name, cmp.Or(err, errors.New(notPEM)))
		}
	}
	if path := settings.LDAPKeyStore.Get(v); path != "" {
		pair, err := tls.LoadX509KeyPair(v.Path(path), v.Path(path))
		if err != nil {
			return nil, v.BadValue(settings.LDAPKeyStore.Name, errors.Wrap(err, "want a certificate and its key in PEM"))
		}
		config.Certificates = append(config.Certificates, pair)
	}
	return config, nil
}

// use runs a lookup, and goes on to the next server or account if it fails.
func (s *servers) use(ctx context.Context, lookup func(*ldap.Conn, *url.URL) error) (err error) {
	server, account := s.server.Load(), s.account.Load()
	for range s.attempts {
		address := s.urls[int(server)%len(s.urls)]
		err = s.try(ctx, address, s.accounts[int(account)%len(s.accounts)], lookup)
		refused := ldap.IsErrorWithCode(err, ldap.LDAPResultInvalidCredentials)
		err = errors.Wrapf(err, "%s://%s", address.Scheme, address.Host)
		switch {
		case err == nil, ctx.Err() != nil, refused && len(s.accounts) == 1:
			return err
		case refused:
			account++
			s.account.Store(account)
		default:
			server++
			s.server.Store(server)
		}
	}
	return err
}

func (s *servers) try(
	ctx context.Context, address *url.URL, account *bindAccount, lookup func(*ldap.Conn, *url.URL) error,
) error {
	password, err := account.secret()
	if err != nil {
		return err
	}
	if err := account.earlierRefusal(password); err != nil {
		return err
	}
	dialer := &net.Dialer{Timeout: s.connectTimeout}
	dialer.Deadline, _ = ctx.Deadline() // The library dials with no context, and the timeout may be turned off.
	conn, err := ldap.DialURL(address.String(), ldap.DialWithDialer(dialer), ldap.DialWithTLSConfig(s.tls))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	conn.SetTimeout(s.readTimeout)
	if account.dn != "" {
		if err := account.bind(conn, password, s.binding[address]); err != nil {
			return err
		}
	}
	return lookup(conn, address)
}

func (a *bindAccount) earlierRefusal(password string) error {
	if refused := a.refused.Load(); refused != nil && refused.password == password {
		return refused.err
	}
	return nil
}

func (a *bindAccount) bind(conn *ldap.Conn, password string, turn *sync.Mutex) error {
	turn.Lock()
	defer turn.Unlock()
	if err := a.earlierRefusal(password); err != nil {
		return err
	}
	err := conn.Bind(a.dn, password)
	if !ldap.IsErrorWithCode(err, ldap.LDAPResultInvalidCredentials) {
		return errors.Wrapf(err, "bind as %s", a.dn)
	}
	err = errors.Wrapf(err, "bind as %s, which is not tried again until its password changes "+
		"or `bobbin admin refresh-users` is run", a.dn)
	a.refused.Store(&refusedBind{password, err})
	return err
}
