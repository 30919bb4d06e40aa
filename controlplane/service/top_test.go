package service

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const deadNode = "node0000:1"

// busyCluster has two applications, of ann and of bob, with as many containers each on every node.
// Each container uses 1 MiB, and one node answers nothing.
type busyCluster struct {
	state     *projections.State
	nodeCalls atomic.Int64
}

func newBusyCluster(t testing.TB, nodes, each int) *busyCluster {
	values, err := settings.Load("")
	require.NoError(t, err)
	founding, err := conf.Founding(values)
	require.NoError(t, err)
	state := projections.New()
	apply := func(about events.Subject, facts ...proto.Message) {
		for _, fact := range facts {
			require.NoError(t, state.Apply(events.New("rm1", about, fact)))
		}
	}
	apply(events.Subject{}, &events.ClusterFormed{ClusterTimestamp: 1}, founding.Settings, founding.Queues)
	for n := range nodes {
		capacity := &events.Resource{MemoryMib: 1 << 20, Vcores: 1000}
		apply(events.Subject{Node: fmt.Sprintf("node%04d:1", n)}, &events.NodeRegistered{Registration: uint64(n + 1), Capacity: capacity})
	}
	size := &events.Resource{MemoryMib: 4, Vcores: 1}
	for i, user := range []string{"ann", "bob"} {
		about := events.Subject{User: user, App: events.NewAppID(1, int64(i+1))}
		apply(about, &events.AppIdIssued{}, &events.AppSubmitted{Queue: "root.default", MasterResource: size})
		about.Attempt = events.NewAttemptID(about.App, 1)
		apply(about, &events.AttemptCreated{}, &events.AsksUpdated{Asks: []*events.Ask{{Count: int64(nodes * each), Resource: size}}})
		for n := range nodes * each {
			about.Container, about.Node = events.NewContainerID(about.App, 1, int64(n+2)), fmt.Sprintf("node%04d:1", n%nodes)
			apply(about, &events.ContainerAllocated{Resource: size})
		}
	}
	return &busyCluster{state: state.Clone()}
}

func (c *busyCluster) answerAsNode(_ context.Context, call rpc.Call) ([]byte, error) {
	c.nodeCalls.Add(1)
	request, response := &protocol.MeasureContainersRequest{}, &protocol.MeasureContainersResponse{}
	if err := proto.Unmarshal(call.Data, request); err != nil || call.Instance == deadNode {
		return nil, protocol.ErrUnavailable
	}
	for _, id := range request.Containers {
		response.Containers = append(response.Containers, &protocol.ContainerUse{Id: id, MemoryBytes: 1 << 20})
	}
	return proto.Marshal(response)
}

func (c *busyCluster) top(t testing.TB, caller protocol.Principal, filter *protocol.TopRequest) *protocol.TopResponse {
	service := ClientRMService{}
	service.Conn = rpc.Over(protocol.Principal{}, c.answerAsNode)
	use, err := client.On(rpc.Over(caller, func(ctx context.Context, call rpc.Call) ([]byte, error) {
		request := &protocol.TopRequest{}
		require.NoError(t, proto.Unmarshal(call.Data, request))
		page, err := service.topOf(ctx, c.state, caller, request)
		require.NoError(t, err)
		require.Less(t, proto.Size(page), protocol.MaxMessageBytes)
		return proto.Marshal(page)
	})).Top(t.Context(), filter)
	require.NoError(t, err)
	return use
}

func TestTopAsksEachNodeOnceAndShowsWhatTheCallerMayView(t *testing.T) {
	const nodes, each = 100, 50
	c := newBusyCluster(t, nodes, each)
	all := c.top(t, admin, &protocol.TopRequest{Containers: true})
	require.EqualValues(t, nodes, c.nodeCalls.Load())
	require.Len(t, all.Containers, 2*nodes*each)
	require.Equal(t, []string{deadNode}, all.SilentNodes)
	require.Len(t, all.Apps, 2)
	sum := all.Apps[0]
	require.Equal(t, []int64{nodes * each, each, 4 * nodes * each, (nodes - 1) * each << 20},
		[]int64{int64(sum.Containers), int64(sum.UnmeasuredContainers), sum.AllocatedMb, sum.MemoryBytes})

	own := c.top(t, protocol.Principal{Role: protocol.RoleUser, Name: "bob"}, &protocol.TopRequest{Containers: true, Node: "NODE0007"})
	require.Len(t, own.Apps, 1)
	require.Equal(t, "bob", own.Apps[0].User)
	require.Len(t, own.Containers, each)
	require.Zero(t, proto.Size(c.top(t, protocol.Principal{Role: protocol.RoleUser, Name: "cy"}, &protocol.TopRequest{Containers: true})))
	require.Empty(t, c.top(t, admin, &protocol.TopRequest{Queue: "other"}).Apps)
}

// BenchmarkTop has no network, and its nodes answer at once.
func BenchmarkTop(b *testing.B) {
	for _, nodes := range []int{10, 1000} {
		c := newBusyCluster(b, nodes, 50)
		for _, containers := range []bool{false, true} {
			b.Run(fmt.Sprintf("containers=%d/rows=%t", 100*nodes, containers), func(b *testing.B) {
				for b.Loop() {
					c.top(b, admin, &protocol.TopRequest{Containers: containers})
				}
			})
		}
	}
}
