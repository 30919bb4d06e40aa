package loghandler

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/internal/logarchive"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// storeArchive writes with the container's own token. If HDFS wants one and that will not do, the leader writes
// the archive, as it does for a node that has no credentials for an object store. So no node needs a credential
// that would open more than its containers brought.
func (h *Handler) storeArchive(
	ctx context.Context, c *container, label logarchive.Label, fill func(*logarchive.Writer) error,
) error {
	if h.archives.LacksCredentials() {
		return errors.Wrap(h.relayArchive(ctx, c, label, fill),
			"the node has no credentials for the bucket, and the leader did not write the archive")
	}
	app := logarchive.App{User: c.User, ID: c.App, Tokens: c.HadoopTokens}
	err := h.archives.Write(ctx, app, c.ID, label, fill)
	if !errors.Is(err, hdfs.ErrNoValidToken) {
		return err
	}
	return errors.Wrap(h.relayArchive(ctx, c, label, fill),
		"the container has no valid HDFS token, and the leader did not write its archive")
}

func (h *Handler) relayArchive(
	ctx context.Context, c *container, label logarchive.Label, fill func(*logarchive.Writer) error,
) error {
	out := &relay{ctx, h.config.Conn, &protocol.WriteLogArchiveRequest{Token: c.Token, Upload: rand.Text()}}
	if err := logarchive.Encode(out, c.User, c.ID, label, fill); err != nil {
		return err
	}
	out.part.Last = true
	return out.send()
}

// relay sends an archive to the leader, a part at a time.
type relay struct {
	ctx  context.Context
	conn *rpc.Conn
	part *protocol.WriteLogArchiveRequest
}

func (r *relay) Write(data []byte) (written int, _ error) {
	for written < len(data) {
		if len(r.part.Data) == protocol.PageBytes {
			if err := r.send(); err != nil {
				return written, err
			}
		}
		count := min(len(data)-written, protocol.PageBytes-len(r.part.Data))
		r.part.Data = append(r.part.Data, data[written:written+count]...)
		written += count
	}
	return written, nil
}

func (r *relay) send() error {
	for {
		response, err := rpc.WriteLogArchive.Call(r.ctx, r.conn, r.part)
		if err != nil {
			return err
		}
		if response.RetryAfterMs == 0 {
			r.part.Offset += int64(len(r.part.Data))
			r.part.Data = r.part.Data[:0]
			return nil
		}
		if !ctxtime.Sleep(r.ctx, time.Duration(response.RetryAfterMs)*time.Millisecond) {
			return errors.Wrap(r.ctx.Err(), "it is busy with other archives")
		}
	}
}
