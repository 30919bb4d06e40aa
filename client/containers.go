package client

import (
	"context"
	"sync"
	"time"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// ErrCompleted is the result of a start or stop that the container's
// completion overtook. The completion, in the News, says what became of it.
var ErrCompleted = errors.New("the container has completed")

// busyNodePause is the wait before a node is asked again about a container for which it was not ready.
const busyNodePause = 100 * time.Millisecond

// Start is what to run in a granted container.
type Start struct {
	Grant  *protocol.Grant
	Launch *events.LaunchContext
	// Tag comes back in a later attempt's SucceededTags if the container exits with 0.
	Tag string
}

// Result is a node's answer about one container.
type Result struct {
	Container events.ContainerID
	Status    *protocol.ContainerStatus
	// ServiceMetadata, after a start, is what the node's auxiliary services say of themselves.
	ServiceMetadata map[string][]byte
	Err             error
}

// Start launches containers, on all their nodes at once. The channel gets one
// Result for each, as its node answers, and then closes; it need not be read.
//
// A start is repeated until it is answered, the container completes or ctx
// ends. A node runs a container once however often it is asked.
func (m *Master) Start(ctx context.Context, starts ...Start) <-chan Result {
	call := nodeCall{master: m, whileHeld: true, send: m.sendStarts}
	return call.run(ctx, starts)
}

// Stop kills containers. It is repeated, and answered, as Start is.
func (m *Master) Stop(ctx context.Context, grants ...*protocol.Grant) <-chan Result {
	call := nodeCall{master: m, whileHeld: true, send: m.tokenSender(rpc.StopContainers)}
	return call.run(ctx, startsOf(grants))
}

// ApplyResize gives nodes the grants of News.Resized. Nodes apply those by themselves too, but only a Result
// tells that a running container has its new limits. It is repeated, and answered, as Start is.
func (m *Master) ApplyResize(ctx context.Context, grants ...*protocol.Grant) <-chan Result {
	call := nodeCall{master: m, whileHeld: true, send: m.tokenSender(rpc.ResizeContainers)}
	return call.run(ctx, startsOf(grants))
}

// Status asks nodes about containers, until they answer or ctx ends.
func (m *Master) Status(ctx context.Context, grants ...*protocol.Grant) <-chan Result {
	call := nodeCall{master: m, send: m.tokenSender(rpc.GetContainerStatuses)}
	return call.run(ctx, startsOf(grants))
}

func startsOf(grants []*protocol.Grant) []Start {
	items := make([]Start, len(grants))
	for i, grant := range grants {
		items[i].Grant = grant
	}
	return items
}

// sender sends one batch, all for the same node.
type sender func(context.Context, []Start) (*protocol.ContainersResponse, error)

func (m *Master) sendStarts(ctx context.Context, batch []Start) (*protocol.ContainersResponse, error) {
	request := &protocol.StartContainersRequest{}
	for _, start := range batch {
		item := &protocol.ContainerStart{Token: start.Grant.Token, Launch: start.Launch, Tag: start.Tag}
		if events.VersionNeeded(start.Launch) > 1 {
			// A node of the first release then refuses it, where it would ignore what it does not know.
			item.Launch, item.LaunchV2 = nil, start.Launch
		}
		request.Starts = append(request.Starts, item)
	}
	return rpc.StartContainers.CallOn(ctx, m.conn, batch[0].Grant.Node, request)
}

func (m *Master) tokenSender(method rpc.Method[*protocol.ContainersRequest, *protocol.ContainersResponse]) sender {
	return func(ctx context.Context, batch []Start) (*protocol.ContainersResponse, error) {
		request := &protocol.ContainersRequest{}
		for _, item := range batch {
			request.Tokens = append(request.Tokens, item.Grant.Token)
		}
		return method.CallOn(ctx, m.conn, batch[0].Grant.Node, request)
	}
}

// nodeCall is one call of a ContainerManager method, spread over nodes and batches.
type nodeCall struct {
	master *Master
	send   sender
	// whileHeld leaves out a container once it completes: its work may by then be running elsewhere.
	whileHeld bool
	results   chan Result
}

func (c *nodeCall) run(ctx context.Context, items []Start) <-chan Result {
	c.results = make(chan Result, len(items))
	byNode := map[events.NodeID][]Start{}
	for _, item := range items {
		byNode[item.Grant.Node] = append(byNode[item.Grant.Node], item)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(c.master.life, func() { cancel(c.master.Err()) })
	var nodes sync.WaitGroup
	for _, rest := range byNode {
		nodes.Go(func() {
			for len(rest) > 0 {
				n := batchLength(rest)
				c.settle(ctx, rest[:n])
				rest = rest[n:]
			}
		})
	}
	go func() {
		nodes.Wait()
		detach()
		cancel(nil)
		close(c.results)
	}()
	return c.results
}

// batchLength is how many items fit in one request, and their diagnostics in its reply.
func batchLength(items []Start) (n int) {
	for size := 0; n < min(len(items), protocol.MaxBatch) && size < protocol.PageBytes; n++ {
		size += len(items[n].Grant.Token) + proto.Size(items[n].Launch) + protocol.MaxDiagnosticsBytes
	}
	return n
}

// settle gives each item of a batch its result.
func (c *nodeCall) settle(ctx context.Context, batch []Start) {
	for len(batch) > 0 {
		if ctx.Err() != nil {
			c.fail(batch, context.Cause(ctx))
			return
		}
		batch = c.try(ctx, batch)
	}
}

// try sends a batch until it is answered or one of its containers completes. It returns what is still open.
func (c *nodeCall) try(ctx context.Context, batch []Start) []Start {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var open []Start
	for _, item := range batch {
		if c.whileHeld {
			lease, held := c.master.demand.LeaseOf(item.Grant.Container)
			if !held {
				c.fail([]Start{item}, ErrCompleted)
				continue
			}
			defer context.AfterFunc(lease, cancel)()
		}
		open = append(open, item)
	}
	if len(open) == 0 {
		return nil
	}
	response, err := c.send(ctx, open)
	switch {
	case err != nil && ctx.Err() != nil:
		return open
	case err != nil:
		c.fail(open, err)
	case len(response.Results) != len(open):
		c.fail(open,
			protocol.ErrInternal.Errorf("the node gave %d results for %d containers", len(response.Results), len(open)))
	default:
		return c.record(open, response)
	}
	return nil
}

func (c *nodeCall) record(batch []Start, response *protocol.ContainersResponse) (open []Start) {
	for i, result := range response.Results {
		if err := result.Failure.Err(); errors.Is(err, protocol.ErrUnavailable) {
			open = append(open, batch[i])
		} else {
			c.results <- Result{batch[i].Grant.Container, result.Status, response.ServiceMetadata, err}
		}
	}
	if len(open) > 0 {
		time.Sleep(busyNodePause)
	}
	return open
}

func (c *nodeCall) fail(items []Start, err error) {
	for _, item := range items {
		c.results <- Result{Container: item.Grant.Container, Err: err}
	}
}
