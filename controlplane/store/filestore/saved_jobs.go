package filestore

import (
	"context"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/store/streams"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

func (s *Service) retention() time.Duration { return settings.RerunRetention.Get(s.config.Settings) }

// ownerOf returns whose an ID is, submitted or not, if the state has it.
func ownerOf(state *projections.State, app string) string {
	if submitted := state.App(app); submitted != nil {
		return submitted.User
	}
	return holderOfUnused(state, app)
}

// SaveJob stores what a rerun needs, and has the application's files kept after its end.
// It may come after the submit, which so need not wait for the stream.
func (s *Service) SaveJob(
	ctx context.Context, caller protocol.Principal, request *protocol.SavedJob,
) (*protocol.Empty, error) {
	if request.FilesOf != "" && !events.IsAppID(request.FilesOf) {
		return nil, protocol.ErrInvalid.Errorf("%.100q is not an application ID", request.FilesOf)
	}
	data, err := proto.Marshal(request)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	app := request.Submission.GetApp()
	job := savedJob{filesOf: app, size: int64(len(data))}
	if request.FilesOf != "" {
		job.filesOf = request.FilesOf
	}
	err = s.write(ctx, caller, app, ownerOf, func(ctx context.Context, stream *streams.Stream) error {
		if s.retention() == 0 && job.filesOf == app {
			return nil
		}
		err := s.withRoom(ctx, stream, func() error { return s.ledger.claimJob(app, caller.Name, job, s.limits(stream)) })
		if err != nil {
			return err
		}
		_, err = stream.Publish(ctx, &nats.Msg{Subject: jobSubject(app, caller.Name, job), Data: data}, streams.Always())
		return err
	})
	return &protocol.Empty{}, err
}

// GetSavedJob gives a job back to its owner. It holds launch secrets, so no ACL and no role lets anyone else have it.
func (s *Service) GetSavedJob(
	ctx context.Context, caller protocol.Principal, request *protocol.GetSavedJobRequest,
) (*protocol.SavedJob, error) {
	ctx, cancel := context.WithTimeout(ctx, streams.WriteTimeout)
	defer cancel()
	// The ledger of a deposed leader would lack its successor's jobs.
	state, err := s.states.Read(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := s.openLoaded(ctx)
	if err != nil {
		return nil, err
	}
	owner, job := s.ledger.jobOf(request.App)
	if job == nil {
		owner = ownerOf(state, request.App)
	}
	if owner != "" && owner != caller.Name {
		return nil, protocol.ErrForbidden.Errorf("only its owner may rerun %s", request.App)
	}
	if job == nil {
		return nil, s.notSaved(request.App)
	}
	data, err := readChunk(ctx, stream, jobSubject(request.App, owner, *job))
	if errors.Is(err, protocol.ErrNotFound) {
		return nil, s.notSaved(request.App)
	}
	if err != nil {
		return nil, s.Unavailable(err)
	}
	saved := &protocol.SavedJob{}
	return saved, errors.WithStack(proto.Unmarshal(data, saved))
}

func (s *Service) notSaved(app string) error {
	err := protocol.ErrNotFound.Errorf("the cluster does not have what it takes to rerun %.100s", app)
	return errors.WithHintf(err, "It keeps the jobs of `bobbin run` for %v after their end (%s), "+
		"unless newer jobs need the room.", s.retention(), settings.RerunRetention.Name)
}
