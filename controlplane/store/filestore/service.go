package filestore

import (
	"context"
	"regexp"

	"github.com/cockroachdb/errors"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-rm/bobbin/controlplane/store/streams"
	"github.com/bobbin-rm/bobbin/internal/fairshare"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// These are enough for one user to keep the stream busy.
	writesPerUser = 8
	readsPerUser  = 16
)

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Service is the leader's side of staging, for one term.
type Service struct {
	*Store
	states        States
	ledger        *ledger
	writes, reads *fairshare.Limiter
}

// NewService returns the service of a new term.
func NewService(store *Store, states States) *Service {
	return &Service{
		Store: store, states: states, ledger: newLedger(),
		writes: fairshare.NewLimiter(writesPerUser), reads: fairshare.NewLimiter(readsPerUser),
	}
}

// ownerRule returns the user who may write under an ID, or "".
type ownerRule func(state *projections.State, app string) string

func holderOfUnused(state *projections.State, app string) string {
	if id := state.IssuedID(app); id != nil {
		return id.User
	}
	return ""
}

// openForOwner lets only the owner of an ID through.
func (s *Service) openForOwner(
	ctx context.Context, caller protocol.Principal, app string, owner ownerRule,
) (*streams.Stream, error) {
	owns := func(state *projections.State) bool { return caller.Name != "" && owner(state, app) == caller.Name }
	if !owns(s.states.Committed()) {
		// That state may be stale.
		state, err := s.states.Read(ctx)
		if err != nil {
			return nil, err
		}
		if !owns(state) {
			err := protocol.ErrForbidden.Errorf("%.100q is not an unused application ID of %s", app, caller.Name)
			return nil, errors.WithHint(err, "Take a new ID, stage its files, and then submit it.")
		}
	}
	return s.openLoaded(ctx)
}

// openLoaded returns the stream, whose claims the ledger then has.
func (s *Service) openLoaded(ctx context.Context) (*streams.Stream, error) {
	stream, err := s.Stream()
	if err == nil && !s.ledger.loaded.Load() {
		err = s.Unavailable(s.load(ctx, stream))
	}
	return stream, err
}

func (s *Service) limits(stream *streams.Stream) limits {
	// The rest of the stream is for subjects, and for chunks that are being replaced.
	size := stream.MaxBytes
	all := size - size/32
	return limits{user: min(settings.StagingUserMiB.Get(s.config.Settings)<<20, fairshare.Room(all, 0, 0)), all: all}
}

func (s *Service) checkSize(stream *streams.Stream, size int64) error {
	limit := min(settings.StagingFileMiB.Get(s.config.Settings)<<20, s.limits(stream).user)
	if size > limit {
		err := protocol.ErrOverLimit.Errorf("a file has %s; the limit for a staged file is %s",
			sizeText(size), sizeText(limit))
		return errors.WithHint(err, "Put it where the nodes can fetch it, and give its URL.")
	}
	return nil
}

func identify(file *protocol.StagedFile) (fileID, error) {
	id := fileID{file.GetSha256(), file.GetSize()}
	if !sha256Pattern.MatchString(id.sha256) || id.size < 0 {
		return id, protocol.ErrInvalid.Errorf("%.100q and %d are not a SHA-256 and a size", id.sha256, id.size)
	}
	return id, nil
}

// write runs work for the owner of an ID, in one of that user's turns at the stream.
func (s *Service) write(
	ctx context.Context, caller protocol.Principal, app string, owner ownerRule,
	work func(context.Context, *streams.Stream) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, streams.WriteTimeout)
	defer cancel()
	leave, err := s.writes.Acquire(ctx, caller.Name)
	if err != nil {
		return s.Unavailable(err)
	}
	defer leave()
	stream, err := s.openForOwner(ctx, caller, app, owner)
	if err == nil {
		err = work(ctx, stream)
	}
	return s.Unavailable(err)
}

// ReserveFiles takes room for an application's files, within the caller's share.
func (s *Service) ReserveFiles(
	ctx context.Context, caller protocol.Principal, request *protocol.ReserveFilesRequest,
) (*protocol.Empty, error) {
	if len(request.Files) > protocol.MaxStagedFiles {
		return nil, tooManyFiles(len(request.Files))
	}
	err := s.write(ctx, caller, request.App, holderOfUnused, func(ctx context.Context, stream *streams.Stream) error {
		var files []fileID
		for _, file := range request.Files {
			if err := s.checkSize(stream, file.Size); err != nil {
				return err
			}
			if file.Sha256 == "" {
				continue
			}
			id, err := identify(file)
			if err != nil {
				return err
			}
			files = append(files, id)
		}
		return s.claim(ctx, stream, request.App, caller.Name, files...)
	})
	return &protocol.Empty{}, err
}

// withRoom makes a claim in the ledger, and then the room for it in the stream.
func (s *Service) withRoom(ctx context.Context, stream *streams.Stream, claim func() error) error {
	err := claim()
	// The application that the user has just seen end may not have been swept yet, nor then the files that it reused.
	for sweeps := 0; sweeps < 2 && errors.Is(err, protocol.ErrOverLimit); sweeps++ {
		if err := s.retireFinished(ctx, stream); err != nil {
			return err
		}
		err = claim()
	}
	if err != nil {
		return err
	}
	return s.deleteKept(ctx, stream)
}

func (s *Service) claim(ctx context.Context, stream *streams.Stream, app, user string, files ...fileID) error {
	var unstored []fileID
	err := s.withRoom(ctx, stream, func() (err error) {
		unstored, err = s.ledger.claim(app, user, files, s.limits(stream))
		return err
	})
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, file := range unstored {
		group.Go(func() error {
			_, err := stream.Publish(ctx, &nats.Msg{Subject: claimSubject(app, user, file)}, streams.Always())
			if err == nil {
				s.ledger.markStored(app, file)
			}
			return err
		})
	}
	return group.Wait()
}

func identifyChunk(file *protocol.StagedFile, index int64) (fileID, error) {
	id, err := identify(file)
	if err == nil && (index < 0 || index >= file.Chunks()) {
		err = protocol.ErrInvalid.Errorf("a file of %d bytes has no chunk %d", file.Size, index)
	}
	return id, err
}

// PutFileChunk stores one chunk of a reserved file.
func (s *Service) PutFileChunk(
	ctx context.Context, caller protocol.Principal, request *protocol.PutFileChunkRequest,
) (*protocol.Empty, error) {
	file, err := identifyChunk(request.File, request.Index)
	if err != nil {
		return nil, err
	}
	if want := request.File.ChunkSize(request.Index); len(request.Data) != want {
		return nil, protocol.ErrInvalid.Errorf("chunk %d has %d bytes, not %d", request.Index, len(request.Data), want)
	}
	err = s.write(ctx, caller, request.App, holderOfUnused, func(ctx context.Context, stream *streams.Stream) error {
		if err := s.checkSize(stream, file.size); err != nil {
			return err
		}
		if err := s.claim(ctx, stream, request.App, caller.Name, file); err != nil {
			return err
		}
		chunk := &nats.Msg{Subject: chunkSubject(request.App, file, request.Index), Data: request.Data}
		_, err := stream.Publish(ctx, chunk, streams.Always())
		return err
	})
	return &protocol.Empty{}, err
}

// DiscardFiles deletes the files of an application that will not be submitted.
func (s *Service) DiscardFiles(
	ctx context.Context, caller protocol.Principal, request *protocol.DiscardFilesRequest,
) (*protocol.Empty, error) {
	ctx, cancel := context.WithTimeout(ctx, streams.WriteTimeout)
	defer cancel()
	// A stale state could show the ID as unused when its application runs.
	_, err := s.states.Read(ctx)
	var stream *streams.Stream
	if err == nil {
		stream, err = s.openForOwner(ctx, caller, request.App, holderOfUnused)
	}
	if err == nil {
		err = stream.Purge(ctx, appSubjects(request.App))
	}
	if err == nil {
		s.ledger.release(request.App, true)
	}
	return &protocol.Empty{}, s.Unavailable(err)
}

// GetFileChunk gives a node one chunk of a file that its container needs.
func (s *Service) GetFileChunk(
	ctx context.Context, caller protocol.Principal, request *protocol.GetFileChunkRequest,
) (*protocol.GetFileChunkResponse, error) {
	claims, err := s.config.Keys.VerifyGrant(caller.Name, request.Token)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, streams.ReadTimeout)
	defer cancel()
	if err := s.checkReader(ctx, claims.App, request.App); err != nil {
		return nil, err
	}
	file, err := identifyChunk(request.File, request.Index)
	if err != nil {
		return nil, err
	}
	stream, err := s.Stream()
	if err != nil {
		return nil, err
	}
	leave, err := s.reads.Acquire(ctx, claims.User)
	if err != nil {
		return nil, s.Unavailable(err)
	}
	defer leave()
	data, err := readChunk(ctx, stream, chunkSubject(request.App, file, request.Index))
	return &protocol.GetFileChunkResponse{Data: data}, s.Unavailable(err)
}

// checkReader lets an application read its own files, and a rerun those of the application that it repeats.
func (s *Service) checkReader(ctx context.Context, reader, filesOf string) error {
	if reader == filesOf {
		return nil
	}
	if _, err := s.openLoaded(ctx); err != nil {
		return err
	}
	if _, job := s.ledger.jobOf(reader); job != nil && job.filesOf == filesOf {
		return nil
	}
	// The ledger of a deposed leader would lack its successor's reruns.
	if _, err := s.states.Read(ctx); err != nil {
		return err
	}
	return protocol.ErrForbidden.Errorf("a container of %s cannot read the staged files of %.100q", reader, filesOf)
}

// chunkSource is what readChunk needs of a stream.
type chunkSource interface {
	Last(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error)
	Prove(ctx context.Context, subject string, when streams.Condition) error
}

// readChunk believes that a chunk is missing only once a quorum agrees. A stream's
// deposed leader goes on answering reads for as long as its disk is stalled.
func readChunk(ctx context.Context, stream chunkSource, subject string) ([]byte, error) {
	message, err := stream.Last(ctx, subject)
	if message == nil && err == nil {
		err = stream.Prove(ctx, proofSubject, streams.Condition{Subject: subject})
	}
	if err != nil {
		return nil, err
	}
	if message == nil {
		return nil, protocol.ErrNotFound.Errorf("the file was not staged in full, or its application has ended")
	}
	return message.Data, nil
}
