package logstore

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/logarchive"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// maxRelays bounds the archives that are being written for nodes, and so the parts in memory.
	maxRelays        = 16
	maxRelaysPerUser = maxRelays / 2
	relayBusyPause   = time.Second
	// relayPatience is how long a node or the remote directory may take over one part.
	relayPatience = 45 * time.Second
	// maxRelayedBytes is a node's limit on one container's logs, with room for those that do not compress.
	maxRelayedBytes = 17 << 30
)

// relays are the archives that the leader is writing for nodes, by container.
type relays struct {
	mu     sync.Mutex
	open   map[string]*relay
	byUser map[string]int
}

// relay is one try at one archive. Its parts arrive in order, and any may arrive again.
type relay struct {
	upload string
	out    *io.PipeWriter
	// idle gives the try up. Once done is closed, outcome says how it ended.
	idle    *time.Timer
	giveUp  func()
	done    chan struct{}
	outcome error

	mu     sync.Mutex
	offset int64
}

// WriteLogArchive writes, as the application's owner, an archive that its node has no credentials for.
// The node chooses only the content: the container's token names the file.
func (s *Service) WriteLogArchive(
	_ context.Context, caller protocol.Principal, request *protocol.WriteLogArchiveRequest,
) (*protocol.WriteLogArchiveResponse, error) {
	claims, err := s.keys.VerifyGrant(caller.Name, request.Token)
	switch {
	case err != nil:
		return nil, err
	case s.store.archives == nil:
		return nil, protocol.ErrNotFound.Errorf("the leader has no remote log directory")
	case s.store.archives.Kerberos == nil && !s.store.archives.InBucket():
		return nil, protocol.ErrNotFound.Errorf("the leader has no keytab, as it does not use Kerberos")
	}
	store := func(ctx context.Context, fill func(io.Writer) error) error {
		app := logarchive.App{User: claims.User, ID: claims.App}
		return s.store.archives.Store(ctx, app, caller.Name, claims.Container, fill)
	}
	return s.relays.take(claims, request, store)
}

// storeFunc makes a file of what fill writes, whole or not at all.
type storeFunc func(ctx context.Context, fill func(io.Writer) error) error

func (rs *relays) take(
	claims *protocol.ContainerClaims, part *protocol.WriteLogArchiveRequest, store storeFunc,
) (*protocol.WriteLogArchiveResponse, error) {
	if part.Offset < 0 || part.Offset > maxRelayedBytes {
		return nil, protocol.ErrOverLimit.Errorf("a log archive has at most %d GiB", maxRelayedBytes>>30)
	}
	r, err := rs.find(claims, part, store)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return &protocol.WriteLogArchiveResponse{RetryAfterMs: relayBusyPause.Milliseconds()}, nil
	}
	if err := r.write(part); err != nil {
		// Its own code might tell the node to send this part again for ever, or that its credential has ended.
		return nil, protocol.ErrInternal.Errorf("%v", err)
	}
	return &protocol.WriteLogArchiveResponse{}, nil
}

// find returns nil if a new try has to wait.
func (rs *relays) find(
	claims *protocol.ContainerClaims, part *protocol.WriteLogArchiveRequest, store storeFunc,
) (*relay, error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	earlier := rs.open[claims.Container]
	switch {
	case earlier != nil && earlier.upload == part.Upload:
		return earlier, nil
	case part.Offset > 0:
		return nil, protocol.ErrNotFound.Errorf("the leader does not have the start of the archive")
	case earlier != nil:
		earlier.giveUp()
		return nil, nil
	case len(rs.open) >= maxRelays || rs.byUser[claims.User] >= maxRelaysPerUser:
		return nil, nil
	}
	if rs.open == nil {
		rs.open, rs.byUser = map[string]*relay{}, map[string]int{}
	}
	r := startRelay(part.Upload, store, func() { rs.forget(claims) })
	rs.open[claims.Container] = r
	rs.byUser[claims.User]++
	return r, nil
}

func (rs *relays) forget(claims *protocol.ContainerClaims) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.open, claims.Container)
	rs.byUser[claims.User]--
	if rs.byUser[claims.User] == 0 {
		delete(rs.byUser, claims.User)
	}
}

func startRelay(upload string, store storeFunc, forget func()) *relay {
	in, out := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{upload: upload, out: out, done: make(chan struct{})}
	r.giveUp = func() {
		out.CloseWithError(errors.New("the archive made no progress"))
		time.AfterFunc(archiveTimeout, cancel) // Until then, the store may remove its draft.
	}
	r.idle = time.AfterFunc(relayPatience, r.giveUp)
	go func() {
		defer cancel()
		r.outcome = store(ctx, func(file io.Writer) error {
			_, err := io.Copy(file, in)
			return err
		})
		in.Close()
		forget()
		close(r.done)
	}()
	return r
}

func (r *relay) write(part *protocol.WriteLogArchiveRequest) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle.Reset(relayPatience)
	end := part.Offset + int64(len(part.Data))
	switch {
	case part.Offset == r.offset:
		if _, err := r.out.Write(part.Data); err != nil {
			<-r.done
			return errors.CombineErrors(r.outcome, err)
		}
		r.offset = end
	case end > r.offset, part.Last && end != r.offset:
		return errors.Newf("a part of the archive starts at %d, where %d was due", part.Offset, r.offset)
	}
	if !part.Last {
		return nil
	}
	r.out.Close()
	<-r.done
	r.idle.Stop()
	return r.outcome
}
