package containermanager

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/agent/monitor"
	"github.com/bobbin-rm/bobbin/protocol"
)

// sizes are those that a container has been given since its start, as its claims with another size and version.
// A size goes to disk, then to the monitor and the cgroup, and only then into the status that frees room.
type sizes struct {
	// granted is the latest that the node has heard of, and applied the one that it enforces. Either may be nil.
	granted, applied *protocol.ContainerClaims
	monitored        bool
	// done is set while a worker applies them, and closed when it stops.
	done chan struct{}
}

func (c *container) latest() *protocol.ContainerClaims { return cmp.Or(c.sizes.granted, c.claims) }

func (c *container) inForce() *protocol.ContainerClaims { return cmp.Or(c.sizes.applied, c.claims) }

// lagging reports whether it runs, and is not yet held to its latest size.
func (c *container) lagging() bool {
	return c.phase == lifecycle.Running && c.inForce().Version < c.latest().Version
}

// resizable are the phases of a container that runs, or is yet to.
var resizable = []lifecycle.ContainerPhase{lifecycle.New, lifecycle.Localizing, lifecycle.Scheduled, lifecycle.Running}

// ResizeContainers gives each container the size in its token, and waits until those that run have it.
// A token that is older than the container's size is refused.
func (m *Manager) ResizeContainers(
	ctx context.Context, caller protocol.Principal, request *protocol.ContainersRequest,
) (*protocol.ContainersResponse, error) {
	var workers []chan struct{}
	_, err := m.answer(request.Tokens, func(_ int, claims *protocol.ContainerClaims) (*container, error) {
		c, err := m.findToResize(caller, claims)
		if err != nil {
			return nil, err
		}
		m.resize(c, &protocol.ContainerResize{Version: claims.Version, Resource: claims.Resource})
		if c.sizes.done != nil {
			workers = append(workers, c.sizes.done)
		}
		return c, nil
	})
	if err != nil {
		return nil, err
	}
	for _, done := range workers {
		m.threads.Await(ctx, done)
	}
	return m.answer(request.Tokens, func(_ int, claims *protocol.ContainerClaims) (*container, error) {
		c, err := m.findToResize(caller, claims)
		if err == nil && c.sizes.monitored && c.lagging() {
			return nil, protocol.ErrUnavailable.Errorf("%s lacks its new size; the node will try again", c.id())
		}
		return c, err
	})
}

func (m *Manager) findToResize(caller protocol.Principal, claims *protocol.ContainerClaims) (*container, error) {
	if err := checkOwner(caller, claims); err != nil {
		return nil, err
	}
	c, err := m.find(claims.Container)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(resizable, c.phase):
		return nil, protocol.ErrInvalid.Errorf("%s is %s, and cannot be resized. %s",
			c.id(), c.phase, c.stop.GetDiagnostics())
	case claims.Version < c.latest().Version:
		return nil, protocol.ErrBadToken.Errorf("the token is of version %d of %s, which has had version %d",
			claims.Version, c.id(), c.latest().Version)
	}
	return c, nil
}

// resizeByID follows an order of the ResourceManager's, which repeats it until it hears of the version.
func (m *Manager) resizeByID(order *protocol.ContainerResize) {
	if c, known := m.containers[order.Container]; known && slices.Contains(resizable, c.phase) {
		m.resize(c, order)
	}
}

func (m *Manager) resize(c *container, order *protocol.ContainerResize) {
	if order.Version > c.latest().Version {
		granted := proto.CloneOf(c.claims)
		granted.Resource, granted.Version = order.Resource, order.Version
		c.sizes.granted = granted
		m.saveUnstopped(c)
	}
	m.startResizing(c)
}

// startResizing has at most one worker for a container, so that an older size cannot overtake a newer one.
func (m *Manager) startResizing(c *container) {
	if c.sizes.done != nil || !c.sizes.monitored || !c.lagging() {
		return
	}
	done, next := make(chan struct{}), c.latest()
	c.sizes.done = done
	m.work(func() {
		defer close(done)
		for next != nil && m.sync() {
			size := next
			next = nil
			overrun, err := m.config.Monitor.Resize(c.id(), size.Resource)
			m.post(func() { next = m.resized(c, size, overrun, err) })
		}
	})
}

// resized takes in what came of applying a size, and returns the one to apply next, or nil.
func (m *Manager) resized(
	c *container, size *protocol.ContainerClaims, overrun *monitor.Overrun, err error,
) (next *protocol.ContainerClaims) {
	switch {
	case c.phase != lifecycle.Running:
	case overrun != nil:
		m.kill(c, overrun.ExitStatus, overrun.Diagnostics)
	case err != nil:
		m.warn(err, "the container is not resized; the next heartbeat will try again", c.id())
	default:
		c.sizes.applied = size
		c.status = proto.CloneOf(c.status)
		c.status.Version = size.Version
		m.changed[c.id()] = c.status
		m.config.Changed()
	}
	if c.lagging() && c.latest() != size {
		return c.latest()
	}
	c.sizes.done = nil
	return nil
}
