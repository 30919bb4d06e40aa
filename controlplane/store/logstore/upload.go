package logstore

import (
	"context"
	"slices"
	"time"

	"github.com/cockroachdb/errors"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/controlplane/store/streams"
	"github.com/bobbin-rm/bobbin/internal/crashpoint"
	"github.com/bobbin-rm/bobbin/protocol"
)

// part is one container's part of an upload.
type part struct {
	app, user string
	// entries[i] lists chunks[i].
	entries []*protocol.LogEntry
	chunks  []*protocol.LogChunk
	refusal error
	// bytesLeft is, for outputs, how much the container has yet to send.
	bytesLeft int64
}

// UploadLogs stores a node's chunks, and acknowledges them once the index lists them.
func (s *Service) UploadLogs(
	ctx context.Context, caller protocol.Principal, request *protocol.UploadLogsRequest,
) (*protocol.UploadLogsResponse, error) {
	if err := checkUpload(request.Containers); err != nil {
		return nil, err
	}
	var parts []*part
	for _, logs := range request.Containers {
		parts = append(parts, s.unpack(caller, logs))
	}
	return s.upload(ctx, request, parts)
}

// upload stores the parts of a request, unless the leader is busy.
func (s *Service) upload(
	ctx context.Context, request proto.Message, parts []*part,
) (*protocol.UploadLogsResponse, error) {
	stream, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	var users []string
	for _, p := range parts {
		if !slices.Contains(users, p.user) {
			users = append(users, p.user)
		}
	}
	size := proto.Size(request)
	if pause := s.intake.enter(size, users, time.Now()); pause > 0 {
		return &protocol.UploadLogsResponse{RetryAfterMs: pause.Milliseconds()}, nil
	}
	defer s.intake.leave(size, users)
	return s.storeUpload(ctx, stream, parts)
}

func (s *Service) storeUpload(
	ctx context.Context, stream *stream, parts []*part,
) (*protocol.UploadLogsResponse, error) {
	byApp := map[string][]*part{}
	for _, p := range parts {
		if p.refusal == nil {
			byApp[p.app] = append(byApp[p.app], p)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, streams.WriteTimeout)
	defer cancel()
	var group errgroup.Group
	for app, parts := range byApp {
		group.Go(func() error {
			index, release := s.hold(stream, app)
			defer release()
			return s.storeParts(ctx, index, parts)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, s.store.Unavailable(err)
	}
	crashpoint.Reach(crashpoint.BeforeUploadAck)
	response := &protocol.UploadLogsResponse{Refusals: map[int32]*protocol.Failure{}}
	for i, p := range parts {
		if p.refusal != nil {
			response.Refusals[int32(i)] = protocol.FailureOf(p.refusal)
		}
	}
	return response, nil
}

func checkUpload(containers []*protocol.ContainerLogs) error {
	count := 0
	for _, logs := range containers {
		if len(logs.GetChunks()) == 0 {
			return protocol.ErrInvalid.Errorf("a container in the upload has no chunks")
		}
		count += len(logs.Chunks)
	}
	if count > protocol.MaxLogChunks {
		return protocol.ErrOverLimit.Errorf("the upload has %d chunks; the limit is %d", count, protocol.MaxLogChunks)
	}
	return nil
}

// unpack takes the container's identity from its token alone.
func (s *Service) unpack(caller protocol.Principal, logs *protocol.ContainerLogs) *part {
	claims, err := s.keys.VerifyGrant(caller.Name, logs.Token)
	if err != nil {
		return &part{refusal: err}
	}
	p := &part{app: claims.App, user: claims.User, chunks: logs.Chunks}
	for _, chunk := range logs.Chunks {
		p.refusal = errors.CombineErrors(p.refusal, checkChunk(chunk))
		p.entries = append(p.entries, &protocol.LogEntry{
			Container: claims.Container, Node: caller.Name, Master: claims.Master,
			File: chunk.File, Offset: chunk.Offset, Size: chunk.Size,
			Tag:    protocol.Clip(logs.Tag, protocol.MaxTagBytes),
			Notice: protocol.Clip(chunk.Notice, protocol.MaxLogNoticeBytes),
		})
	}
	return p
}

func checkChunk(c *protocol.LogChunk) error {
	invalid := protocol.ErrInvalid.Errorf
	inRange := c.Size >= 0 && c.Offset >= 0 && c.Offset <= 1<<62
	hasData := c.Size > 0
	switch {
	case len(c.File) > protocol.MaxLogNameBytes:
		return invalid("a log file's name has %d bytes; the limit is %d", len(c.File), protocol.MaxLogNameBytes)
	case c.Size > protocol.MaxLogChunkBytes || len(c.Data) > protocol.MaxLogFrameBytes:
		return invalid("a log chunk has %d bytes, %d compressed; the limit is %d",
			c.Size, len(c.Data), protocol.MaxLogChunkBytes)
	case !inRange, hasData != (len(c.Data) > 0), hasData && c.File == "":
		return invalid("the chunk of %q with offset %d and size %d is malformed", c.File, c.Offset, c.Size)
	}
	return nil
}

// isNotice reports whether it was refused, and so has only its notice left.
func (p *part) isNotice() bool { return p.refusal != nil }

// cost is what the part will take in the stream.
func (p *part) cost() int64 {
	cost := messageOverhead
	for i, entry := range p.entries {
		cost += proto.Size(entry)
		if entry.Size > 0 {
			cost += messageOverhead + len(p.chunks[i].Data)
		}
	}
	return int64(cost)
}

// cut refuses the part, and leaves a notice for readers in its place.
func (p *part) cut(reason error) {
	p.refusal = reason
	first := p.entries[0]
	p.entries = []*protocol.LogEntry{{
		Container: first.Container, Node: first.Node, Tag: first.Tag, Master: first.Master, Notice: reason.Error(),
	}}
}

// storeParts publishes the chunks in parallel, so that they share syncs, and then lists them in order.
func (s *Service) storeParts(ctx context.Context, x *index, parts []*part) error {
	if err := x.load(ctx); err != nil {
		return err
	}
	var (
		entries []*protocol.LogEntry
		cost    int64
		group   errgroup.Group
	)
	defer func() { s.ledger.release(x.app, cost) }()
	for _, p := range parts {
		admitted, err := s.admit(ctx, x, p)
		if err != nil {
			return errors.CombineErrors(err, group.Wait())
		}
		if !admitted {
			continue
		}
		entries = append(entries, p.entries...)
		cost += p.cost()
		for i, entry := range p.entries {
			if entry.Size > 0 {
				group.Go(func() (err error) {
					entry.Seq, err = x.stream.putChunk(ctx, x.app, entry, p.chunks[i].Data)
					return err
				})
			}
		}
	}
	if err := group.Wait(); err != nil || len(entries) == 0 {
		return err
	}
	return x.add(ctx, parts[0].user, entries, cost)
}
