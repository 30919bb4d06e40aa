package logstore

import (
	"context"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// outputsSuffix makes, of an application's ID, the name under which its outputs are
// stored. So they have an index, an account and a quota apart from those of its logs.
const outputsSuffix = "-outputs"

func holdsOutputs(name string) bool { return strings.HasSuffix(name, outputsSuffix) }

// shareOf gives a user's outputs a share of their own, which that user's logs cannot use up.
func shareOf(name, user string) string {
	if holdsOutputs(name) {
		return user + "\x00" + outputsSuffix
	}
	return user
}

// UploadOutputs stores a part of a container's outputs, and acknowledges it once the index lists it.
func (s *Service) UploadOutputs(
	ctx context.Context, caller protocol.Principal, request *protocol.UploadOutputsRequest,
) (*protocol.UploadLogsResponse, error) {
	if err := checkUpload([]*protocol.ContainerLogs{request.Part}); err != nil {
		return nil, err
	}
	p := s.unpack(caller, request.Part)
	p.app += outputsSuffix
	p.bytesLeft = request.BytesLeft
	return s.upload(ctx, request, []*part{p})
}

// admitOutputs drops nothing to make room, and leaves no notice: a refusal fails the container.
func (s *Service) admitOutputs(ctx context.Context, x *index, p *part) (bool, error) {
	err := s.reserve(ctx, x, p)
	if errors.Is(err, protocol.ErrOverLimit) {
		p.refusal = err
		return false, nil
	}
	return err == nil, err
}

// checkOutputsQuota looks ahead, so that outputs which cannot fit do not take the room of those that can.
func checkOutputsQuota(p *part, held int64, within limits) error {
	needed := max(p.bytesLeft, p.cost())
	if needed <= within.outputs-held {
		return nil
	}
	return protocol.ErrOverLimit.Errorf("they need %s, and the application has %s left of its quota of %s (%s)",
		sizeText(needed), sizeText(within.outputs-held), sizeText(within.outputs), settings.OutputQuotaMiB.Name)
}

// ListOutputs returns the next page of an application's index of outputs. It has all that were acknowledged.
func (s *Service) ListOutputs(
	ctx context.Context, caller protocol.Principal, request *protocol.ListLogsRequest,
) (*protocol.ListLogsResponse, error) {
	report, err := s.view(ctx, caller, request.App)
	if err != nil {
		return nil, err
	}
	response := &protocol.ListLogsResponse{Cursor: request.Cursor, More: true}
	stream, err := s.open(ctx)
	if err == nil {
		index, release := s.hold(stream, request.App+outputsSuffix)
		defer release()
		err = s.read(ctx, caller, func(ctx context.Context) error { return index.page(ctx, request, true, response) })
		response.Expiry = s.expiry(report, index, "outputs")
	}
	if err != nil {
		response.Outage = s.store.Unavailable(err).Error()
	}
	return response, nil
}

// FetchOutputs returns the chunks that ListOutputs has named.
func (s *Service) FetchOutputs(
	ctx context.Context, caller protocol.Principal, request *protocol.FetchLogsRequest,
) (*protocol.FetchLogsResponse, error) {
	return s.fetch(ctx, caller, request, request.App+outputsSuffix)
}
