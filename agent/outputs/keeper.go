package outputs

import (
	"archive/tar"
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/internal/fairshare"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// uploadsPerUser bounds the memory and the threads that one user's containers take when many exit at once.
	uploadsPerUser = 8
	// tarBytesPerFile is about what a tar file adds to each of its files.
	tarBytesPerFile = 1 << 10
)

// Config is what the keeper needs of its node.
type Config struct {
	Conn          *rpc.Conn
	Account       func(user string) (*account.Account, error)
	OpenWorkspace func(*protocol.ContainerClaims) (*os.Root, error)
	Logger        *slog.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	config Config
	turns  *fairshare.Limiter
}

// NewKeeper starts nothing, and need not be closed.
func NewKeeper(config Config) *Keeper { return &Keeper{config, fairshare.NewLimiter(uploadsPerUser)} }

// Keep returns once the replicas have the outputs of a container whose processes are gone. It waits out
// any outage, until ctx ends. The notice, for people, is of globs that matched nothing and files left out.
func (k *Keeper) Keep(
	ctx context.Context, claims *protocol.ContainerClaims, start *protocol.ContainerStart,
) (notice string, _ error) {
	leave, err := k.turns.Acquire(ctx, claims.User)
	if err != nil {
		return "", err
	}
	defer leave()
	owner, err := k.config.Account(claims.User)
	if err != nil {
		return "", err
	}
	root, err := k.config.OpenWorkspace(claims)
	if err != nil {
		return "", err
	}
	defer root.Close()
	found := newSearch(root, start.Launch)
	if err := owner.Do(func() error { return found.run(ctx) }); err != nil {
		return "", err
	}
	up := newUpload(ctx, k.config, start, estimateBytes(found.files))
	archive := tar.NewWriter(up)
	for _, f := range found.files {
		if err := addFile(archive, owner, root, f.path); err != nil {
			return "", err
		}
	}
	if err := archive.Close(); err != nil {
		return "", errors.WithStack(err)
	}
	return found.notice(), up.finish(found.notice())
}

func estimateBytes(files []file) (bytes int64) {
	const overAnyQuota = 1 << 61 // Sparse files could add up to an overflow.
	for _, f := range files {
		bytes = min(bytes+min(f.size, overAnyQuota)+tarBytesPerFile, overAnyQuota)
	}
	return bytes
}

func addFile(archive *tar.Writer, owner *account.Account, root *os.Root, path string) error {
	var source *os.File
	err := owner.DoInPlace(func() (err error) {
		source, err = root.OpenFile(path, openFlags, 0)
		return err
	})
	if err != nil {
		return errors.WithStack(err)
	}
	defer source.Close()
	// Another of the owner's containers may have swapped the entry, so only what the open file says of itself counts.
	info, err := source.Stat()
	if err != nil {
		return errors.WithStack(err)
	}
	if !info.Mode().IsRegular() {
		return errChanged(path)
	}
	err = archive.WriteHeader(&tar.Header{Name: path, Size: info.Size(), Mode: int64(info.Mode().Perm())})
	if err == nil {
		_, err = io.CopyN(archive, source, info.Size())
	}
	if errors.Is(err, io.EOF) {
		return errChanged(path)
	}
	return errors.WithStack(err)
}

func errChanged(path string) error {
	return errors.Newf("%.100q changed while it was being read", path)
}
