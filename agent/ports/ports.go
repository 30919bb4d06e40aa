// Package ports gives containers the named ports that their launch contexts ask for.
package ports

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Allocator is safe for concurrent use. A nil one has no ports to give.
//
// It keeps nothing on disk: a container's record has its ports, and the next agent passes them to Keep.
type Allocator struct {
	span settings.PortRange

	mu sync.Mutex
	// taken has the lock of each port that a container has, or nil where another agent took that during a restart.
	taken map[int32]net.PacketConn
}

// NewAllocator returns an allocator, which must be closed.
func NewAllocator(span settings.PortRange) *Allocator {
	return &Allocator{span: span, taken: map[int32]net.PacketConn{}}
}

// Assign finds a port for each name, or else takes none.
func (a *Allocator) Assign(names []string) (ports []*events.Port, _ error) {
	for _, name := range names {
		number, found := a.take()
		if !found {
			a.Release(ports)
			err := protocol.ErrOverLimit.Errorf("the node has no free port for %s", name)
			return nil, errors.WithHintf(err, "Widen %s.", settings.TaskPorts.Name)
		}
		ports = append(ports, &events.Port{Name: name, Number: number})
	}
	return ports, nil
}

// take begins at a random port, so that a stale address seldom leads to another task.
func (a *Allocator) take() (number int32, found bool) {
	if a == nil {
		return 0, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	offset := rand.IntN(a.span.Count)
	for i := range a.span.Count {
		number = int32(a.span.First + (offset+i)%a.span.Count)
		if _, taken := a.taken[number]; taken {
			continue
		}
		held := lock(number)
		if held == nil {
			continue
		}
		if isFree(number) {
			a.taken[number] = held
			return number, true
		}
		held.Close()
	}
	return 0, false
}

// lock keeps the host's other agents from giving out a port on which our container has yet to listen.
// An abstract socket has the scope of a port, the network namespace, and leaves nothing behind.
func lock(number int32) net.PacketConn {
	held, err := net.ListenPacket("unixgram", "@bobbin-port-"+strconv.Itoa(int(number)))
	if err != nil {
		return nil
	}
	return held
}

func isFree(number int32) bool {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(int(number)))
	return err == nil && listener.Close() == nil
}

// Keep takes the ports that an earlier agent gave to a container.
func (a *Allocator) Keep(ports []*events.Port) {
	for _, port := range ports {
		a.mu.Lock()
		a.taken[port.Number] = lock(port.Number)
		a.mu.Unlock()
	}
}

// Release frees the ports of a container whose processes are gone.
func (a *Allocator) Release(ports []*events.Port) {
	for _, port := range ports {
		a.mu.Lock()
		a.release(port.Number)
		a.mu.Unlock()
	}
}

func (a *Allocator) release(number int32) {
	if held := a.taken[number]; held != nil {
		held.Close()
	}
	delete(a.taken, number)
}

// Close leaves running containers their ports.
func (a *Allocator) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for number := range a.taken {
		a.release(number)
	}
}
