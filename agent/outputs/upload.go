package outputs

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/klauspost/compress/zstd"

	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// A request takes no more chunks once it has this much after, or before, compression.
	requestBytes    = protocol.PageBytes
	requestRawBytes = 4 << 20
	// warnAfter is how often an outage is logged.
	warnAfter  = 30 * time.Second
	retryPause = time.Second
)

var encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2),
		zstd.WithWindowSize(protocol.MaxLogChunkBytes))
})

// upload is an io.Writer that sends one file to the leader.
type upload struct {
	ctx    context.Context
	config Config
	start  *protocol.ContainerStart
	// name tells this try from an earlier agent's, whose bytes may differ.
	name string
	// Of the bytes expected, those before sent are stored, those up to packed are in chunks, and the rest in buffer.
	expected, sent, packed int64
	chunks                 []*protocol.LogChunk
	chunksBytes            int
	buffer                 []byte
}

func newUpload(ctx context.Context, config Config, start *protocol.ContainerStart, expected int64) *upload {
	return &upload{ctx: ctx, config: config, start: start, name: rand.Text()[:10], expected: expected}
}

func (u *upload) Write(data []byte) (written int, _ error) {
	for written < len(data) {
		n := min(len(data)-written, protocol.MaxLogChunkBytes-len(u.buffer))
		u.buffer = append(u.buffer, data[written:written+n]...)
		written += n
		if len(u.buffer) < protocol.MaxLogChunkBytes {
			break
		}
		if err := u.pack(); err != nil {
			return written, err
		}
		if u.chunksBytes >= requestBytes || u.packed-u.sent >= requestRawBytes {
			if err := u.send(); err != nil {
				return written, err
			}
		}
	}
	return written, nil
}

// finish sends the rest, with the mark that the file is whole.
func (u *upload) finish(notice string) error {
	if err := u.pack(); err != nil {
		return err
	}
	u.chunks = append(u.chunks, &protocol.LogChunk{File: u.name, Offset: u.packed, Notice: notice})
	return u.send()
}

func (u *upload) pack() error {
	zstdWriter, err := encoder()
	if err != nil || len(u.buffer) == 0 {
		return errors.WithStack(err)
	}
	data := zstdWriter.EncodeAll(u.buffer, nil)
	u.chunks = append(u.chunks, &protocol.LogChunk{File: u.name, Offset: u.packed, Size: int32(len(u.buffer)), Data: data})
	u.chunksBytes += len(data)
	u.packed += int64(len(u.buffer))
	u.buffer = u.buffer[:0]
	return nil
}

// send repeats a request until the leader has stored or refused it.
func (u *upload) send() error {
	request := &protocol.UploadOutputsRequest{
		Part:      &protocol.ContainerLogs{Token: u.start.Token, Tag: u.start.Tag, Chunks: u.chunks},
		BytesLeft: u.expected - u.sent,
	}
	for {
		callCtx, cancel := context.WithTimeout(u.ctx, warnAfter)
		response, err := rpc.UploadOutputs.Call(callCtx, u.config.Conn, request)
		cancel()
		pause := time.Duration(response.GetRetryAfterMs()) * time.Millisecond
		switch {
		case err == nil && pause == 0:
			u.sent, u.chunks, u.chunksBytes = u.packed, nil, 0
			return response.Refusals[0].Err()
		case errors.IsAny(err, protocol.ErrInvalid, protocol.ErrOverLimit):
			return err
		case err != nil && u.ctx.Err() == nil:
			u.config.Logger.Warn("a container waits for its outputs to be stored", "error", err)
		}
		if !ctxtime.Sleep(u.ctx, cmp.Or(pause, retryPause)) {
			return errors.WithStack(u.ctx.Err())
		}
	}
}
