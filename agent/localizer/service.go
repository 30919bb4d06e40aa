package localizer

import (
	"container/list"
	"context"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/account"
	"github.com/bobbin-rm/bobbin/agent/image"
	"github.com/bobbin-rm/bobbin/agent/localizer/fetch"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/ctxtime"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

// ErrNoDisk means that the node, and not the container, is at fault.
var ErrNoDisk = fetch.ErrNoDisk

// ErrNoWorkspace marks a failure that came before any of the container's files was looked at.
var ErrNoWorkspace = errors.New("the container's directory could not be made")

func diskFault(err error, doing string) error { return errors.Mark(errors.Wrap(err, doing), ErrNoDisk) }

var errClosed = errors.New("the node's agent is stopping")

// Config is what the service needs.
type Config struct {
	// StateDir holds the cache's records. Only the agent may read it.
	StateDir string
	// Boot names this boot of the machine. Copies are not synced, so those of another boot are dropped.
	Boot string
	// Apps are the applications that the last agent left unfinished. What any other left is removed.
	Apps []events.AppID
	// LocalDirs returns the directories that are usable now, and CleanupDirs all that will not hang.
	LocalDirs, CleanupDirs func() []string
	// Account returns whose rights a user's files are handled with.
	Account func(user string) (*account.Account, error)
	// Executable is the program that serves fetch.Command.
	Executable string
	// Images is nil if the node runs none.
	Images *image.Puller
	// OpenStaged reads a file that was staged through the cluster.
	OpenStaged func(ctx context.Context, url string, containerToken []byte) (io.ReadCloser, int64, error)
	// SystemCredentials returns the token file, if any, that the leader has fetched for an application.
	SystemCredentials func(context.Context, events.AppID) ([]byte, error)
	Settings          *settings.Values
	Logger            *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	config Config
	// program stays open, so it can be run whatever an upgrade does to its path.
	program *os.File
	// These spread working directories and downloads over the disks.
	workspaceTurn, downloadTurn atomic.Uint64

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// mu guards the rest.
	mu        sync.Mutex
	resources map[string]*resource // By ID, until their files are gone.
	shared    map[string]*resource // By key, while they accept requests.
	leases    map[events.ContainerID]*lease
	// apps holds when each application's directories may go. That is zero while it runs.
	apps map[events.AppID]time.Time
	// queue holds the resources in INIT, oldest first, and idle the evictable ones, least recently released first.
	queue, idle list.List
	// cachedBytes is the size of the PUBLIC and PRIVATE caches, kept copies included.
	cachedBytes   int64
	downloads     int
	userDownloads map[string]int
	// done has the totals of an Activity.
	done Activity
}

// Open carries on with the last agent's cache. The service must be closed.
func Open(config Config) (*Service, error) {
	program, err := os.Open(config.Executable)
	if err != nil {
		return nil, errors.Wrap(err, "open the agent's executable")
	}
	s := &Service{
		config: config, program: program,
		resources: map[string]*resource{}, shared: map[string]*resource{}, leases: map[events.ContainerID]*lease{},
		apps: map[events.AppID]time.Time{}, userDownloads: map[string]int{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	_ = s.do(func() { err = s.restore() }) // It is not closed.
	if err != nil {
		return nil, errors.CombineErrors(errors.Wrap(err, "read the records of the file cache"), s.Close())
	}
	s.running.Go(func() { ctxtime.Repeat(s.ctx, settings.CacheSweepInterval.Get(config.Settings), s.sweep) })
	return s, nil
}

// Close stops the downloads, and leaves the cache for the next agent.
func (s *Service) Close() error {
	_ = s.do(s.cancel) // It may be repeated.
	s.running.Wait()
	return errors.WithStack(s.program.Close())
}

// do runs an event under the mutex, and starts the downloads and evictions that are then due. Events must not call it.
func (s *Service) do(event func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return errClosed
	}
	event()
	s.startDownloads()
	s.evict()
	return nil
}

func (s *Service) warn(err error, message string) {
	if err != nil && s.ctx.Err() == nil {
		s.config.Logger.Warn(message, "error", err)
	}
}
