package decide_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/controlplane/core/placement"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// place prints where the rules would put the submissions on the next lines, and submits none.
// Each line is USER [groups=A,B] [name=] [queue=].
func (s *scenario) place() error {
	for _, line := range s.inputLines() {
		words, args := strings.Fields(line), map[string]string{}
		for _, word := range words[1:] {
			name, value, _ := strings.Cut(word, "=")
			args[name] = value
		}
		groups := strings.FieldsFunc(args["groups"], func(r rune) bool { return r == ',' })
		path, err := placement.Place(s.state, user(words[0], groups...), args["name"], args["queue"])
		switch {
		case err != nil:
			path = "refused: " + err.Error()
		case s.state.Queue(path) == nil:
			path += " (new)"
		}
		s.printf("%s -> %s", line, path)
	}
	return nil
}

func (c *cluster) submitTo(caller protocol.Principal, queue string) (id events.AppID, err error) {
	_ = c.do(func(b *decide.Batch) error {
		id = b.NewApp(caller)
		return nil
	})
	request := &protocol.SubmitAppRequest{App: id, Queue: queue, Master: launch, MasterResource: &events.Resource{MemoryMib: 1024}}
	return id, c.do(func(b *decide.Batch) error { return b.SubmitApp(caller, request) })
}

func TestTheMappingsOfTheFirstReleaseHoldUntilARefresh(t *testing.T) {
	sets := []string{"root.queues=default,etl,bob", "root.default.capacity=1w", "root.etl.capacity=1w", "root.bob.capacity=1w"}
	c := newCluster(t, sets...)
	stored, err := load(sets...)
	require.NoError(t, err)
	stored.Queues.Mappings = []*events.QueueMapping{{Source: "%user", Queue: "%user"}, {Source: "%user", Queue: "%secondary_group"}}
	require.NoError(t, c.do(func(b *decide.Batch) error {
		_, err := b.RefreshQueues(user("admin"), stored.Settings, stored.Queues)
		return err
	}))
	c.takeOver()
	require.True(t, placement.UsesGroups(c.state))
	for want, caller := range map[string]protocol.Principal{
		"root.bob": user("bob"), "root.etl": user("dan", "staff", "sales", "etl"), "root.default": user("eve"),
	} {
		id, err := c.submitTo(caller, "")
		require.NoError(t, err)
		require.Equal(t, want, c.state.App(id).Queue)
	}
}

func TestOnlyRulesThatLookAtGroupsNeedThem(t *testing.T) {
	for mapping, want := range map[string]bool{
		"u:%user:%user": false, "g:staff:default": true, "u:ann:%primary_group": true, "u:ann:%secondary_group.%user": true,
	} {
		require.Equal(t, want, placement.UsesGroups(newCluster(t, "queue-mappings="+mapping).state), mapping)
	}
}

var queuePerUser = []string{
	"root.auto-queue-creation-v2.enabled=true", "root.auto-queue-creation-v2.max-queues=20000", "queue-mappings=u:%user:root.%user",
	"maximum-applications=100000",
}

// fill gives each of so many users a queue, which is then idle.
func (c *cluster) fill(users int) {
	for first := range slices.Chunk(make([]struct{}, users), 1000) {
		require.NoError(c.t, c.do(func(b *decide.Batch) error {
			for range first {
				caller := user(fmt.Sprint("user", c.state.LastAppNumber))
				request := &protocol.SubmitAppRequest{App: b.NewApp(caller), Unmanaged: true}
				require.NoError(c.t, b.SubmitApp(caller, request))
				require.NoError(c.t, b.KillApp(caller, &protocol.KillAppRequest{App: request.App}))
			}
			return nil
		}))
	}
}

func TestCreatedQueuesAreBounded(t *testing.T) {
	c := newCluster(t, queuePerUser...)
	c.fill(10_000)
	_, err := c.submitTo(user("late"), "")
	require.ErrorIs(t, err, protocol.ErrOverLimit)
	require.ErrorContains(t, err, "limit is 10000 created queues")
	_, err = c.submitTo(user("user7"), "")
	require.NoError(t, err)

	c.tick(300_000, func(string) bool { return false })
	c.tick(1000, func(string) bool { return false })
	require.Equal(t, 1, c.state.CountCreatedQueues())
	_, err = c.submitTo(user("late"), "")
	require.NoError(t, err)
}

// BenchmarkSubmitBesideCreatedQueues is a submission, its ApplicationMaster's grant and a kill.
func BenchmarkSubmitBesideCreatedQueues(b *testing.B) {
	for _, queues := range []int{10, 1000, 9000} {
		b.Run(fmt.Sprint(queues), func(b *testing.B) {
			c := newCluster(b, queuePerUser...)
			c.fill(queues)
			require.NoError(b, c.do(func(batch *decide.Batch) error {
				capacity := &events.Resource{MemoryMib: 1 << 30, Vcores: 1 << 20}
				_, err := batch.RegisterNode(node("n1:1"), &protocol.RegisterNodeRequest{Instance: "first", Capacity: capacity})
				return err
			}))
			for b.Loop() {
				id, err := c.submitTo(user("user7"), "")
				require.NoError(b, err)
				require.NoError(b, c.do(func(batch *decide.Batch) error {
					return batch.KillApp(user("user7"), &protocol.KillAppRequest{App: id})
				}))
				require.NoError(b, c.do(c.heartbeat("n1:1", c.confirmStops("n1:1")...)))
				c.log, c.decided = nil, nil
			}
		})
	}
}
