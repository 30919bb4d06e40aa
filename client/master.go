package client

import (
	"context"
	"sync"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/client/demand"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ErrClosed is why a Master stops after Finish or Close.
var ErrClosed = errors.New("the ApplicationMaster has closed its connection")

// Registration says where an ApplicationMaster can be reached. All of it is optional.
type Registration struct {
	Host        string
	Port        int32
	TrackingURL string
}

// Master is a registered ApplicationMaster. It heartbeats in the background,
// whatever its owner is doing, and is safe for concurrent use.
type Master struct {
	// MaximumAllocation is the largest container that may be requested.
	MaximumAllocation *events.Resource
	Queue             string
	// SucceededTags are the tags of the containers that succeeded under earlier attempts.
	SucceededTags []string
	// Array says that the cluster counts the tasks, as the submission asked. FailedTags then has
	// those that have failed under earlier attempts, and have not succeeded since.
	Array      bool
	FailedTags []*protocol.FailedTag
	// Kept are the running containers of earlier attempts, if the application keeps
	// them. They can be stopped, asked about and released, and their completions arrive in News.
	Kept []*protocol.Grant
	// Service is nil unless the application is one. It has the number of tasks as of the registration.
	Service *events.Service

	conn    *rpc.Conn
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	news    chan News
	demand  *demand.Book
}

// Register connects with the attempt's credential, which protocol.ConfigFromEnv
// finds in an ApplicationMaster's container, and SubmitUnmanaged returns. It waits
// for a leader as long as ctx allows. It does not wait for earlier attempts: the
// scheduler starts an attempt only once their containers have ended or are kept.
func Register(ctx context.Context, config protocol.Config, registration Registration) (*Master, error) {
	conn, err := rpc.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	m := &Master{conn: conn, news: make(chan News, 1)}
	if err := m.register(ctx, registration); err != nil {
		conn.Close()
		return nil, errors.Wrap(err, "register the ApplicationMaster")
	}
	m.life, m.end = context.WithCancelCause(context.Background())
	m.demand = demand.NewBook(m.MaximumAllocation, m.Kept)
	m.running.Go(func() {
		m.end(m.allocate())
		close(m.news)
	})
	return m, nil
}

func (m *Master) register(ctx context.Context, r Registration) error {
	request := &protocol.RegisterApplicationMasterRequest{Host: r.Host, Port: r.Port, TrackingUrl: r.TrackingURL}
	for {
		page, err := rpc.RegisterApplicationMaster.Call(ctx, m.conn, request)
		if err != nil {
			return err
		}
		m.MaximumAllocation, m.Queue, m.Service = page.MaximumAllocation, page.Queue, page.Service
		m.SucceededTags = append(m.SucceededTags, page.SucceededTags...)
		m.Kept = append(m.Kept, page.Kept...)
		m.Array, m.FailedTags = page.Array, append(m.FailedTags, page.FailedTags...)
		more := page.MoreTags || page.MoreKept || page.MoreFailedTags
		if !more || len(page.SucceededTags)+len(page.Kept)+len(page.FailedTags) == 0 {
			return nil
		}
		if n := len(page.FailedTags); n > 0 {
			request.AfterFailedTag = page.FailedTags[n-1].Tag
		}
		if n := len(page.SucceededTags); n > 0 {
			request.AfterTag = page.SucceededTags[n-1]
		}
		if n := len(page.Kept); n > 0 {
			request.AfterContainer = page.Kept[n-1].Container
		}
	}
}

// Attempt is the ID of the attempt that this ApplicationMaster runs.
func (m *Master) Attempt() events.AttemptID { return m.conn.Self().Name }

// Err is nil while the Master runs, and then says why it stopped. After
// protocol.ErrAttemptEnded, the process should exit; after ErrRefused, it should Finish.
func (m *Master) Err() error { return context.Cause(m.life) }

// Finish records the application's final status, such as events.FinalSucceeded,
// releases its containers and closes the Master.
func (m *Master) Finish(ctx context.Context, finalStatus, diagnostics string) error {
	return m.finish(ctx, &protocol.FinishApplicationMasterRequest{FinalStatus: finalStatus, Diagnostics: diagnostics})
}

// Fail is Finish with events.FinalFailed. It names the container that is the cause, if one is.
func (m *Master) Fail(ctx context.Context, diagnostics string, cause events.ContainerID) error {
	return m.FailTasks(ctx, diagnostics, cause, events.Indexes{})
}

// FailTasks is Fail for an array. Its report lists these tasks as failed, beside those that have no retry left.
func (m *Master) FailTasks(
	ctx context.Context, diagnostics string, cause events.ContainerID, failed events.Indexes,
) error {
	return m.finish(ctx, &protocol.FinishApplicationMasterRequest{
		FinalStatus: events.FinalFailed, Diagnostics: diagnostics, FailedContainer: cause, FailedIndexes: failed.Compact(),
	})
}

func (m *Master) finish(ctx context.Context, request *protocol.FinishApplicationMasterRequest) error {
	request.Diagnostics = protocol.Clip(request.Diagnostics, protocol.MaxDiagnosticsBytes)
	if _, err := rpc.FinishApplicationMaster.Call(ctx, m.conn, request); err != nil {
		return errors.Wrap(err, "finish the application")
	}
	m.Close()
	return nil
}

// Close stops the heartbeat. Without Finish, the attempt then fails.
func (m *Master) Close() {
	m.end(ErrClosed)
	m.running.Wait()
	m.conn.Close()
}
