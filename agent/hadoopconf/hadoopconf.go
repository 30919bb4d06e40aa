// Package hadoopconf writes the HADOOP_CONF_DIR in which a node's containers find the cluster.
//
// It holds the operator's own Hadoop files, and names every replica. There are two copies. Containers that run as
// the agent could read all of its files, so theirs has every setting but the node's S3 secrets. Other accounts get no
// more than everyone on the machine could read, and the addresses of the file systems.
package hadoopconf

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/client/hadoopenv"
	"github.com/bobbin-rm/bobbin/internal/hadoop/confdir"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const note = "Written by the node's agent. Edit the node's own files, and restart it."

// Config says where the directories go, and what they are made from.
type Config struct {
	// Parents are the agent's own directories. The first that every account can enter is used, or else the first.
	Parents []string
	// ClusterFile has the node's credential, and may lie among the settings.
	ClusterFile string
	Settings    *settings.Values
	Logger      *slog.Logger
}

// Dirs is the two copies.
type Dirs struct {
	config Config
	root   string
	// operator is the files as they were when the agent started.
	operator *confdir.Dir
	// readable is the part that everyone could read then. A file's later rights say nothing of what it held.
	readable *confdir.Dir
}

// Open reads the operator's files, and writes nothing.
func Open(config Config) *Dirs {
	parent := config.Parents[max(0, slices.IndexFunc(config.Parents, anyoneEnters))]
	d := &Dirs{config: config, root: filepath.Join(parent, "hadoop"), operator: confdir.New(), readable: confdir.New()}
	// The node's own settings win over those of an installation that its environment names.
	for _, read := range []func() (*confdir.Dir, error){readEnvironment, d.readSettings} {
		files, err := read()
		if err != nil {
			config.Logger.Warn("containers go without some of the node's Hadoop files", "error", err)
			continue
		}
		d.operator.Merge(files)
	}
	d.operator.Omit(config.ClusterFile)
	dropS3Secrets(d.operator)
	for _, name := range config.Settings.Names() {
		value, _ := config.Settings.Lookup(name)
		if p := (settings.Property{Name: name, Value: value}); config.Settings.IsFlag(name) && isNeeded(p) {
			d.operator.Set(confdir.CoreSite, p)
		}
	}
	d.readable.Merge(d.operator)
	keepPublic(d.readable)
	return d
}

func readEnvironment() (*confdir.Dir, error) {
	dirs, err := hadoopenv.OwnDirs(os.Getenv)
	if err != nil {
		return nil, err
	}
	return confdir.Read(dirs...)
}

func (d *Dirs) readSettings() (*confdir.Dir, error) {
	dir := d.config.Settings.Path("")
	if dir == "" {
		return confdir.New(), nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	return confdir.Read(dir)
}

// For returns the directory of an account's containers.
func (d *Dirs) For(owner *account.Account) string {
	if owner == nil {
		return d.private()
	}
	return d.public()
}

func (d *Dirs) private() string { return filepath.Join(d.root, "private") }
func (d *Dirs) public() string  { return filepath.Join(d.root, "public") }

// Write brings both copies up to date with the cluster's replicas.
func (d *Dirs) Write(cluster protocol.Config) error {
	access, err := d.hadoopAccess(cluster)
	if err != nil {
		return err
	}
	private, public := confdir.New(), confdir.New()
	private.Merge(d.operator)
	public.Merge(d.readable)
	if err := d.trustShuffle(cluster.CAPEM, private, public); err != nil {
		return err
	}
	if len(access.Replicas) > 0 {
		private.PointAt(cluster, access)
		public.PointAt(cluster, access)
	}
	err = errors.CombineErrors(account.MakeOpenDir(d.public(), 0o755), account.MakeOpenDir(d.private(), 0o700))
	if err != nil {
		return err
	}
	return errors.Join(private.Write(d.private(), 0o400, note), public.Write(d.public(), 0o444, note), d.writeDefaults())
}

// hadoopAccess takes the ports from the node's settings, as the leader takes them from its own.
func (d *Dirs) hadoopAccess(cluster protocol.Config) (*protocol.HadoopAccess, error) {
	levels := ipc.ProtectionForClients(settings.HadoopProtection.Get(d.config.Settings))
	access, seen := &protocol.HadoopAccess{Protection: levels.String()}, map[string]bool{}
	if settings.Kerberos.Get(d.config.Settings) {
		access.KerberosPrincipal = settings.ResourceManagerPrincipal.Get(d.config.Settings)
	}
	for _, replica := range cluster.Replicas {
		address, err := settings.HadoopAddress(d.config.Settings, replica.ID)
		if err != nil {
			return nil, err
		}
		// A second entry is the client file's own way to that replica's NATS server.
		if address == "" || seen[replica.ID] {
			continue
		}
		seen[replica.ID] = true
		host, _, _ := net.SplitHostPort(replica.NATS)
		_, port, _ := net.SplitHostPort(address)
		address = net.JoinHostPort(host, port)
		access.Replicas = append(access.Replicas, &protocol.HadoopAccess_Replica{Id: replica.ID, Address: address})
	}
	return access, nil
}
