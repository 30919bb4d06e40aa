package logstore

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/bobbin-rm/bobbin/controlplane/store/history"
	"github.com/bobbin-rm/bobbin/controlplane/store/streams"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
	"github.com/bobbin-rm/bobbin/internal/logarchive"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// repeatWindow is how long JetStream knows a chunk again, and does not store it twice.
const repeatWindow = time.Minute

// Apps is what the leader knows of applications.
type Apps struct {
	// Get reports on an application if the principal may read its logs, and can wait for a change.
	Get     func(context.Context, protocol.Principal, *protocol.GetAppRequest) (*protocol.AppReport, error)
	States  States
	History *history.Index
}

// States is the leader's view of the cluster.
type States interface {
	// Committed costs nothing, and is stale if this leader has been deposed.
	Committed() *projections.State
	// Read is never stale.
	Read(context.Context) (*projections.State, error)
}

// Store is one replica's handle on the log stream.
type Store struct {
	*streams.Opening
	config streams.Config
	// archives is nil if there is no remote log directory.
	archives     *logarchive.Dir
	archiveCalls *semaphore.Weighted
}

// Open returns at once, and finds or makes the stream in the background until ctx ends.
// The host is the replica's, for its Kerberos principal.
func Open(ctx context.Context, config streams.Config, host string) (*Store, error) {
	archives, err := openArchives(config.Settings, host)
	if err != nil {
		return nil, err
	}
	retention, isSet := settings.StreamRetention(config.Settings)
	opening := streams.Open(ctx, config, streams.Spec{
		Title: "log stream", Remedy: "wait for old logs to expire", SizeMiB: settings.LogStreamMiB, DiskShare: 0.5,
		Retention: retention, AgeIsDefault: !isSet,
		Stream: jetstream.StreamConfig{
			Name: "LOGS", Subjects: []string{subjectRoot + ".>"}, Duplicates: min(repeatWindow, retention),
		},
	})
	return &Store{opening, config, archives, semaphore.NewWeighted(maxArchiveCalls)}, nil
}

// openArchives returns nil if there is no remote log directory.
func openArchives(values *settings.Values, host string) (*logarchive.Dir, error) {
	archives, err := logarchive.OpenDir(values)
	if archives == nil || !settings.Kerberos.Get(values) {
		return archives, err
	}
	login, err := kerberos.ResourceManagerLogin(values, host)
	if err != nil {
		return nil, err
	}
	archives.Kerberos, err = kerberos.FromKeytab(login)
	return archives, err
}

func (s *Store) ready() (*stream, error) {
	opened, err := s.Stream()
	if err != nil {
		return nil, err
	}
	return &stream{opened, s.Opening}, nil
}

func (s *Store) limits(stream *stream) limits {
	// The rest of the stream is for proofs, and for what the ledger has not seen yet.
	size := stream.latest().MaxBytes
	return limits{
		app:     min(settings.LogQuotaMiB.Get(s.config.Settings)<<20, size/4),
		outputs: min(settings.OutputQuotaMiB.Get(s.config.Settings)<<20, size/4),
		all:     size - size/32,
	}
}
