// Package realm runs a throwaway Kerberos realm on loopback, with the MIT KDC that is installed.
// It needs no root, and touches nothing outside its directory.
package realm

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/internal/pdeathsig"
)

// Realm is a running KDC. Its methods are not for concurrent use.
type Realm struct {
	Name string
	// Conf is the krb5.conf of its clients and services.
	Conf string

	dir     string
	address string
	// peers are the realms that trust it, or that it trusts.
	peers  []*Realm
	kdc    *exec.Cmd
	exited chan struct{}
}

// ErrNotInstalled marks the error for a missing program.
var ErrNotInstalled = errors.New("MIT Kerberos is not installed")

const startTimeout = 30 * time.Second

// Start starts the realm that is in dir, and first makes it if there is none.
func Start(dir, name string) (*Realm, error) {
	if err := Installed(); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	ports, err := freeport.Take(1)
	if err != nil {
		return nil, err
	}
	r := &Realm{Name: name, Conf: filepath.Join(dir, "krb5.conf"), dir: dir}
	r.address = fmt.Sprintf("127.0.0.1:%d", ports[0])
	for _, step := range []func() error{r.makeDirs, r.writeConf, r.writeKDCConf, r.createDatabase, r.startKDC} {
		if err := step(); err != nil {
			return nil, errors.Wrapf(err, "start the Kerberos realm %s", name)
		}
	}
	return r, nil
}

// Installed says what to install if a program is missing.
func Installed() error {
	for _, name := range []string{"krb5kdc", "kdb5_util", "kadmin.local", "kinit"} {
		if program(name) == "" {
			return errors.WithHint(errors.Wrapf(ErrNotInstalled, "%s was not found", name),
				"On Debian or Ubuntu: apt install krb5-kdc krb5-admin-server krb5-user. "+
					"On RHEL or Fedora: dnf install krb5-server krb5-workstation.")
		}
	}
	return nil
}

// program also looks in the sbin beside each bin of PATH, which an ordinary user's lacks.
func program(name string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, path := range []string{filepath.Join(dir, name), filepath.Join(dir, "..", "sbin", name)} {
			if _, err := exec.LookPath(path); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return ""
}

// private returns the path of a file that only the realm's owner may read.
func (r *Realm) private(name string) string { return filepath.Join(r.dir, "kdc", name) }

func (r *Realm) makeDirs() error {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(os.MkdirAll(r.private(""), 0o700))
}

// writeConf turns off every use of DNS.
func (r *Realm) writeConf() error {
	text := fmt.Appendf(nil, `[libdefaults]
  default_realm = %s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
  forwardable = true

[realms]
`, r.Name)
	for _, realm := range append([]*Realm{r}, r.peers...) {
		text = fmt.Appendf(text, "  %s = {\n    kdc = %s\n  }\n", realm.Name, realm.address)
	}
	return errors.WithStack(os.WriteFile(r.Conf, text, 0o644))
}

func (r *Realm) writeKDCConf() error {
	text := fmt.Appendf(nil, `[kdcdefaults]
  kdc_listen = %[2]s
  kdc_tcp_listen = %[2]s

[realms]
  %[1]s = {
    database_name = %[3]s
    key_stash_file = %[4]s
    supported_enctypes = aes256-cts-hmac-sha1-96:normal aes128-cts-hmac-sha1-96:normal
    default_principal_flags = +preauth
    max_life = 24h
    max_renewable_life = 7d
  }

[dbmodules]
  %[1]s = {
    db_library = db2
    disable_last_success = true
    disable_lockout = true
  }

[logging]
  default = FILE:%[5]s
`, r.Name, r.address, r.private("principal"), r.private("stash"), r.private("kdc.log"))
	return errors.WithStack(os.WriteFile(r.KDCConf(), text, 0o600))
}

func (r *Realm) createDatabase() error {
	if _, err := os.Stat(r.private("stash")); !errors.Is(err, fs.ErrNotExist) {
		return errors.WithStack(err)
	}
	// The stash comes last, so these are from a start that was cut short.
	for _, suffix := range []string{"", ".ok", ".kadm5", ".kadm5.lock"} {
		_ = os.Remove(r.private("principal" + suffix))
	}
	create := r.command("kdb5_util", "-r", r.Name, "create", "-s")
	create.Stdin = strings.NewReader(strings.Repeat(rand.Text()+"\n", 2))
	_, err := run(create)
	return err
}

func (r *Realm) startKDC() error {
	var output bytes.Buffer
	r.kdc = r.command("krb5kdc", "-n", "-r", r.Name)
	r.kdc.Stdout, r.kdc.Stderr = &output, &output
	r.kdc.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := r.spawnKDC(); err != nil {
		return err
	}
	deadline := time.After(startTimeout)
	for {
		if conn, err := net.Dial("tcp", r.address); err == nil {
			return errors.WithStack(conn.Close())
		}
		select {
		case <-r.exited:
			return errors.Newf("krb5kdc exited: %s; see %s", bytes.TrimSpace(output.Bytes()), r.private("kdc.log"))
		case <-deadline:
			r.Stop()
			return errors.Newf("krb5kdc did not listen within %s; see %s", startTimeout, r.private("kdc.log"))
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (r *Realm) spawnKDC() error {
	release, err := pdeathsig.Start(r.kdc)
	if err != nil {
		return err
	}
	r.exited = make(chan struct{})
	go func() {
		defer close(r.exited)
		defer release()
		_ = r.kdc.Wait() // Its output says why.
	}()
	return nil
}

// Stop ends the KDC, which has nothing to save.
func (r *Realm) Stop() {
	_ = r.kdc.Process.Kill() // It may have exited.
	<-r.exited
}

// Env is what a client needs in its environment.
func (r *Realm) Env() []string { return []string{"KRB5_CONFIG=" + r.Conf} }

// KDCConf is the file that kadmin.local needs in KRB5_KDC_PROFILE.
func (r *Realm) KDCConf() string { return r.private("kdc.conf") }

func (r *Realm) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(program(name), args...)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+r.Conf, "KRB5_KDC_PROFILE="+r.KDCConf())
	return cmd
}

func run(cmd *exec.Cmd) (string, error) {
	output, err := cmd.CombinedOutput()
	return string(output), errors.Wrapf(err, "%s: %s", filepath.Base(cmd.Path), bytes.TrimSpace(output))
}
