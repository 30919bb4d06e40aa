// Package hdfstest runs a real HDFS on the loopback interface, with or without Kerberos, or a mock of one with
// erasure coding.
//
// The real one needs BOBBIN_TEST_HDFS_PREFIX to name a conda prefix with conda-forge's
// pyspark 2.4.6, which bundles Hadoop 2.7.3, and openjdk 8.
package hdfstest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	library "github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/internal/kerberos/realm"
	"github.com/bobbin-rm/bobbin/internal/pdeathsig"
	"github.com/bobbin-rm/bobbin/internal/remotefs"
)

const (
	envPrefix = "BOBBIN_TEST_HDFS_PREFIX"
	patience  = 4 * time.Minute
	anyPort   = "127.0.0.1:0"
)

// Cluster is a real NameNode with its DataNodes. Every user may write in its /tmp and its /user.
type Cluster struct {
	// URL is hdfs://HOST:PORT.
	URL string
	// Settings are a client's, as KEY=VALUE. They leave out fs.defaultFS.
	Settings []string

	t                 testing.TB
	prefix, jars, dir string
	// sets are the daemons' settings beyond the clients'.
	sets []string
	// realm is nil without Kerberos.
	realm     *realm.Realm
	superuser hdfs.Identity
}

// Start returns the URL of a one-node HDFS without Kerberos, once files can be written.
func Start(t testing.TB) (url string) { return StartCluster(t).URL }

// StartCluster takes more settings for the daemons, as KEY=VALUE.
func StartCluster(t testing.TB, sets ...string) *Cluster {
	c := newCluster(t)
	c.superuser.User = account(t)
	c.start(sets)
	return c
}

func newCluster(t testing.TB) *Cluster {
	prefix := os.Getenv(envPrefix)
	jars, _ := filepath.Glob(filepath.Join(prefix, "lib/python3*/site-packages/pyspark/jars"))
	if prefix == "" || len(jars) == 0 {
		t.Skipf("needs a real HDFS: set %s to a conda prefix with pyspark 2.4.6 and openjdk 8", envPrefix)
	}
	ports, err := freeport.Take(1)
	require.NoError(t, err)
	return &Cluster{URL: fmt.Sprint("hdfs://127.0.0.1:", ports[0]), t: t, prefix: prefix, jars: jars[0], dir: t.TempDir()}
}

func (c *Cluster) start(sets []string) {
	c.sets = sets
	c.configure(sets)
	c.t.Cleanup(func() {
		if text := c.Log(); c.t.Failed() {
			c.t.Logf("the end of the HDFS log:\n%s", text[max(len(text)-4096, 0):])
		}
	})
	require.NoError(c.t, c.java("namenode.NameNode", "-format").Wait())
	c.daemon("namenode.NameNode")
	c.AddDataNode()
	c.awaitWritable()
}

// Log is what the daemons have printed.
func (c *Cluster) Log() string {
	text, _ := os.ReadFile(filepath.Join(c.dir, "log")) // None may have started.
	return string(text)
}

// Replicas returns the DataNodes' files that hold a block with this content.
func (c *Cluster) Replicas(content []byte) []string {
	const pattern = "blocks*/current/*/current/finalized/*/*/blk_*"
	files, _ := filepath.Glob(filepath.Join(c.dir, pattern)) // The pattern is sound.
	return slices.DeleteFunc(files, func(file string) bool {
		stored, err := os.ReadFile(file)
		return err != nil || !bytes.Equal(stored, content)
	})
}

// StartStandby returns the address of a NameNode that stays a standby, and so refuses every client.
func (c *Cluster) StartStandby() (address string) {
	ports, err := freeport.Take(3)
	require.NoError(c.t, err)
	address, standby := fmt.Sprint("127.0.0.1:", ports[0]), *c
	standby.dir = c.t.TempDir()
	standby.configure(slices.Concat(c.sets, []string{
		"fs.defaultFS=hdfs://pair", "dfs.nameservices=pair", "dfs.ha.namenodes.pair=a,b", "dfs.ha.namenode.id=a",
		"dfs.namenode.rpc-address.pair.a=" + address, fmt.Sprint("dfs.namenode.rpc-address.pair.b=127.0.0.1:", ports[1]),
		"dfs.namenode.http-address.pair.a=" + anyPort, fmt.Sprint("dfs.namenode.http-address.pair.b=127.0.0.1:", ports[2]),
		"dfs.namenode.shared.edits.dir=file://" + c.t.TempDir(), "dfs.ha.standby.checkpoints=false",
	}))
	require.NoError(c.t, standby.java("namenode.NameNode", "-format", "-force").Wait())
	standby.daemon("namenode.NameNode")
	require.EventuallyWithT(c.t, func(collect *assert.CollectT) {
		client, err := c.Config().Connect(c.t.Context(), address, c.superuser)
		require.NoError(collect, err)
		defer client.Close()
		_, err = client.Stat("/")
		require.ErrorContains(collect, err, "state standby", standby.Log())
	}, patience, 500*time.Millisecond)
	return address
}

// AddDataNode does not wait for it to register.
func (c *Cluster) AddDataNode() (kill func()) {
	dir, err := os.MkdirTemp(c.dir, "blocks")
	require.NoError(c.t, err)
	return c.daemon("datanode.DataNode", "-Ddfs.datanode.data.dir="+dir)
}

func (c *Cluster) daemon(class string, args ...string) (kill func()) {
	cmd := c.java(class, args...)
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() } // Wait reports the kill.
	c.t.Cleanup(kill)
	return kill
}

func (c *Cluster) java(class string, args ...string) *exec.Cmd {
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(c.t, err)
	defer log.Close()
	options := []string{
		"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + c.dir, "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1",
		"-XX:+UseSerialGC", "-Xmx256m", "-cp", c.dir + ":" + c.jars + "/*",
	}
	if c.realm != nil {
		options = append(options, "-Djava.security.krb5.conf="+c.realm.Conf)
	}
	options = append(options, "org.apache.hadoop.hdfs.server."+class)
	cmd := exec.Command(filepath.Join(c.prefix, "bin/java"), append(options, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	release, err := pdeathsig.Start(cmd)
	require.NoError(c.t, err)
	c.t.Cleanup(release)
	return cmd
}

func (c *Cluster) configure(sets []string) {
	// The jars lack the web pages and Jersey, so the folders stay empty and WebHDFS is off.
	for _, name := range []string{"hdfs", "datanode", "static"} {
		require.NoError(c.t, os.MkdirAll(filepath.Join(c.dir, "webapps", name), 0o700))
	}
	const logging = `log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
`
	require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, "log4j.properties"), []byte(logging), 0o600))
	site := "<configuration>"
	for name, value := range configOf(slices.Concat([]string{
		"fs.defaultFS=" + c.URL, "hadoop.tmp.dir=" + filepath.Join(c.dir, "data"), "dfs.replication=1",
		"dfs.blocksize=1048576", "dfs.webhdfs.enabled=false", "dfs.datanode.hostname=localhost",
		"dfs.namenode.http-address=" + anyPort, "dfs.datanode.address=" + anyPort,
		"dfs.datanode.ipc.address=" + anyPort, "dfs.datanode.http.address=" + anyPort,
	}, c.Settings, sets)) {
		site += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
	}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
		require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(site+"</configuration>"), 0o600))
	}
}

// configOf lets the last of a key's values stand.
func configOf(sets []string) hdfs.Config {
	config := hdfs.Config{}
	for _, set := range sets {
		name, value, _ := strings.Cut(set, "=")
		config[name] = value
	}
	return config
}

// Config is a client's, with some settings changed.
func (c *Cluster) Config(sets ...string) hdfs.Config {
	return configOf(slices.Concat(c.Settings, sets))
}

// Address is the NameNode's HOST:PORT.
func (c *Cluster) Address() string { return strings.TrimPrefix(c.URL, "hdfs://") }

// Connect returns Bobbin's own client, until the test ends.
func (c *Cluster) Connect(identity hdfs.Identity) *hdfs.Client {
	client, err := c.Config().Connect(c.t.Context(), c.Address(), identity)
	require.NoError(c.t, err)
	return client
}

// Superuser may do anything.
func (c *Cluster) Superuser() *hdfs.Client { return c.Connect(c.superuser) }

// Chmod takes a mode as chmod does, such as 0o1777.
func (c *Cluster) Chmod(name string, mode uint32) {
	request := &SetPermissionRequest{Path: name, Permission: &hdfs.Permission{Mode: &mode}}
	require.NoError(c.t, c.Superuser().Call("setPermission", request, &emptypb.Empty{}))
}

func (c *Cluster) awaitWritable() {
	files := remotefs.New(c.Config(), c.superuser)
	require.EventuallyWithT(c.t, func(collect *assert.CollectT) {
		require.NoError(collect, files.Write(c.t.Context(), c.URL+"/", "tmp/.ready", func(w io.Writer) error {
			_, err := io.WriteString(w, "ready")
			return err
		}))
	}, patience, 500*time.Millisecond)
	c.Chmod("/tmp", 0o1777)
	require.NoError(c.t, c.Superuser().MkdirAll("/user", 0o777))
}

// Client is a client that shares no code with Bobbin's. It is the superuser of an HDFS without Kerberos.
func Client(t testing.TB, url string) *library.Client {
	nameNode := strings.TrimPrefix(url, "hdfs://")
	client, err := library.NewClient(library.ClientOptions{Addresses: []string{nameNode}, User: account(t)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func account(t testing.TB) string {
	self, err := user.Current()
	require.NoError(t, err)
	return self.Username
}
