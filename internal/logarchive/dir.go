package logarchive

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/internal/remotefs"
	"github.com/bobbin-rm/bobbin/internal/s3"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// Without this key, Hadoop 3 adds "-tfile" to the suffix, and so looks elsewhere than Hadoop 2.
const keyTFileSuffix = "yarn.log-aggregation.TFile.remote-app-log-dir-suffix"

// Dir is the remote log directory. It reaches HDFS as each application's owner.
type Dir struct {
	// Kerberos is the ResourceManager's, which acts for the owners. A node has none.
	Kerberos *kerberos.Initiator

	url, suffix string
	hadoop      hdfs.Config
	// bucket is set if it is in an object store, which each daemon reaches as itself.
	bucket *s3.Bucket
	// rules are nil without Kerberos.
	rules *kerberos.Rules
	// expires means that the leader deletes old archives, and so must be able to.
	expires bool
}

// App names an application's part of the directory.
type App struct {
	User, ID string
	// Tokens is a Hadoop token file of the owner's, or nil.
	Tokens []byte
}

// as returns the file system with the rights of an application's owner, or the daemon's own if there is none.
func (d *Dir) as(app App) *remotefs.FS {
	identity := hdfs.Identity{
		User: cmp.Or(app.User, lister), Tokens: app.Tokens, Kerberos: d.Kerberos, Proxy: app.User != "",
	}
	remote := remotefs.New(d.hadoop, identity)
	remote.GroupDeletes, remote.Bucket = d.expires, d.bucket
	return remote
}

// TokensFor cuts a launch's token file down to what Write may need. It leaves out the tokens of other users,
// as an archive written with one would be theirs, in a directory that is then closed to the application's owner.
func (d *Dir) TokensFor(user string, file []byte) []byte {
	if d == nil || !remotefs.OnHDFS(d.url) {
		return nil
	}
	return hdfs.KeepTokens(file, func(token *yarn.Token) bool { return !d.isAnothers(token, user) })
}

// isAnothers is false where that cannot be told.
func (d *Dir) isAnothers(token *yarn.Token, user string) bool {
	fields, err := token.Delegation()
	if err != nil || d.rules == nil {
		return false
	}
	owner, err := d.rules.User(fields.Owner)
	return err == nil && owner != user
}

func (d *Dir) pathOf(app App, name string) string { return path.Join(app.User, d.suffix, app.ID, name) }

// archiveName captures the container, and in it the numbers that it shares with its application.
var archiveName = regexp.MustCompile(`^[^/]+_(container_(?:e\d+_)?(\d+_\d+)_\d+_\d+)$`)

// ContainerOf returns the container that an archive is named for, or false if it is not the application's.
func ContainerOf(app, name string) (string, bool) {
	if match := archiveName.FindStringSubmatch(name); match != nil && "application_"+match[2] == app {
		return match[1], true
	}
	return "", false
}

// OpenDir returns nil if there is to be none. It connects to nothing.
func OpenDir(values *settings.Values) (_ *Dir, err error) {
	d := &Dir{
		url: settings.RemoteLogDir.Get(values), suffix: settings.RemoteLogSuffix.Get(values),
		hadoop: hdfs.ConfigOf(values),
	}
	d.expires = settings.AggregatedLogRetention.Get(values) != settings.Forever
	if d.url == "" {
		return nil, nil
	}
	misnamed := settings.CheckDirectory(d.url)
	d.url, err = d.as(App{}).Qualify(d.url)
	err = cmp.Or(misnamed, err)
	if err == nil {
		err = d.openBucket(values)
	}
	if err != nil {
		if !settings.NeedsRemoteLogDir(values) {
			return nil, nil
		}
		err = errors.Wrapf(err, "%s: %s", values.Origin(settings.RemoteLogDir.Name), settings.RemoteLogDir.Name)
		return nil, errors.WithHintf(err, "To do without it, add --set %s=", settings.RemoteLogDir.Name)
	}
	if settings.Kerberos.Get(values) {
		if d.rules, err = kerberos.RulesOf(values); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *Dir) openBucket(values *settings.Values) error {
	name := remotefs.BucketOf(d.url)
	if name == "" {
		return nil
	}
	config, err := s3.ForDaemon(values, name)
	if err == nil {
		d.bucket, err = s3.New(config)
	}
	return err
}

// InBucket is true if the directory is in an object store.
func (d *Dir) InBucket() bool { return d.bucket != nil }

// LacksCredentials is true if it is, and this daemon has no credentials for that.
func (d *Dir) LacksCredentials() bool { return d.InBucket() && d.bucket.Anonymous() }

// ClientSettings are what `yarn logs` needs to find the archives.
func (d *Dir) ClientSettings() map[string]string {
	u, _ := url.Parse(d.url) // OpenDir has checked it.
	if u.Scheme == "file" {
		u.Host = ""
	}
	if d.InBucket() {
		u.Scheme = "s3a" // Hadoop has no file system for s3://.
	}
	return map[string]string{
		settings.LogAggregation.Name:  "true",
		settings.RemoteLogDir.Name:    u.Scheme + "://" + u.Host + u.Path, // Hadoop's paths have no escapes.
		settings.RemoteLogSuffix.Name: d.suffix,
		keyTFileSuffix:                d.suffix,
	}
}

func (d *Dir) urlOf(name string) string {
	return strings.TrimSuffix(d.url, "/") + (&url.URL{Path: "/" + name}).EscapedPath()
}

// Write stores a container's archive, whole or not at all.
func (d *Dir) Write(ctx context.Context, app App, container string, label Label, fill func(*Writer) error) error {
	return d.Store(ctx, app, label.Node, container, func(out io.Writer) error {
		return Encode(out, app.User, container, label, fill)
	})
}

// Store is Write for an archive that is encoded already.
func (d *Dir) Store(ctx context.Context, app App, node, container string, fill func(io.Writer) error) error {
	name := strings.ReplaceAll(node, ":", "_") + "_" + container
	return d.as(app).Write(ctx, d.url, d.pathOf(app, name), fill)
}

// List returns the names of the application's archives: all, or those of one container.
func (d *Dir) List(ctx context.Context, app App, container string) (names []string, _ error) {
	entries, err := d.as(app).List(ctx, d.urlOf(d.pathOf(app, "")))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		id, ok := ContainerOf(app.ID, entry.Name())
		if ok && entry.Mode().IsRegular() && (container == "" || container == id) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// ReadAt returns up to limit bytes of an archive as it is stored, and its size.
func (d *Dir) ReadAt(ctx context.Context, app App, name string, offset, limit int64) ([]byte, int64, error) {
	data, info, err := d.as(app).ReadAt(ctx, d.urlOf(d.pathOf(app, name)), offset, limit)
	return data, info.Size, err
}
