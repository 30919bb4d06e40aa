package filestore

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin-rm/bobbin/controlplane/store/streams"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
)

const (
	// subjectRoot carries the version of the stored format.
	subjectRoot  = "files.v1"
	proofSubject = subjectRoot + ".proof"
)

func appSubjects(app string) string { return subjectRoot + "." + app + ".>" }

func claimSubject(app, user string, file fileID) string {
	return fmt.Sprintf("%s.%s.claim.%s.%s.%d", subjectRoot, app, rpc.SubjectToken(user), file.sha256, file.size)
}

func chunkSubject(app string, file fileID, index int64) string {
	return fmt.Sprintf("%s.%s.chunk.%s.%d.%d", subjectRoot, app, file.sha256, file.size, index)
}

func jobSubject(app, user string, job savedJob) string {
	return fmt.Sprintf("%s.%s.job.%s.%s.%d", subjectRoot, app, rpc.SubjectToken(user), job.filesOf, job.size)
}

func endedSubject(app string, at time.Time) string {
	return fmt.Sprintf("%s.%s.ended.%d", subjectRoot, app, at.UnixMilli())
}

// States is the leader's view of the cluster.
type States interface {
	// Committed costs nothing, and is stale if this leader has been deposed.
	Committed() *projections.State
	// Read is never stale.
	Read(context.Context) (*projections.State, error)
}

// Store is one replica's handle on the stream of staged files.
type Store struct {
	*streams.Opening
	config streams.Config
}

// Open returns at once, and finds or makes the stream in the background until ctx ends.
func Open(ctx context.Context, config streams.Config) *Store {
	return &Store{config: config, Opening: streams.Open(ctx, config, streams.Spec{
		Title: "staging stream", Remedy: "wait for applications to end", SizeMiB: settings.StagingStreamMiB, DiskShare: 0.25,
		Stream: jetstream.StreamConfig{Name: "FILES", Subjects: []string{subjectRoot + ".>"}, MaxMsgsPerSubject: 1},
	})}
}
