package ports

import (
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// onePort is an allocator's whole range, above those that the kernel and other tests' nodes give out.
func onePort(t *testing.T) settings.PortRange {
	finder := NewAllocator(settings.PortRange{First: 65000, Count: 500})
	defer finder.Close()
	found, err := finder.Assign([]string{"any"})
	require.NoError(t, err)
	return settings.PortRange{First: int(found[0].Number), Count: 1}
}

func TestNoTwoContainersGetOnePort(t *testing.T) {
	span, http := onePort(t), []string{"http"}
	first, neighbour := NewAllocator(span), NewAllocator(span)
	defer neighbour.Close()
	_, err := first.Assign([]string{"http", "admin"})
	require.ErrorIs(t, err, protocol.ErrOverLimit)
	given, err := first.Assign(http)
	require.NoError(t, err, "a refusal takes no port")
	_, err = neighbour.Assign(http)
	require.Error(t, err, "another agent of the host")

	first.Close()
	restarted := NewAllocator(span)
	restarted.Keep(given)
	_, err = restarted.Assign(http)
	require.Error(t, err)
	_, err = neighbour.Assign(http)
	require.Error(t, err)
	restarted.Release(given)
	_, err = neighbour.Assign(http)
	require.NoError(t, err)
}

func TestAPortInUseIsNotGivenOut(t *testing.T) {
	span := onePort(t)
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(span.First))
	require.NoError(t, err)
	defer listener.Close()
	_, err = NewAllocator(span).Assign([]string{"http"})
	require.ErrorIs(t, err, protocol.ErrOverLimit)
}
