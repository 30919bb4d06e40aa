package decide_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

const someImage = "a.example/app:1"

var (
	inImage = &events.LaunchContext{Argv: launch.Argv, Env: map[string][]byte{
		protocol.EnvRuntime: []byte("runc"), protocol.EnvRuncImage: []byte(someImage),
	}}
	imageTask = &events.Resource{MemoryMib: 1024, Vcores: 1}
)

func (c *cluster) addImageNode(id, runtime string, registries ...string) {
	require.NoError(c.t, c.do(func(b *decide.Batch) error {
		_, err := b.RegisterNode(node(id), &protocol.RegisterNodeRequest{
			Instance: "first", Capacity: &events.Resource{MemoryMib: 8192, Vcores: 8}, ImageRuntime: runtime, ImageRegistries: registries,
		})
		return err
	}))
}

func (c *cluster) submitLaunches(master, task *events.LaunchContext) (id events.AppID, err error) {
	require.NoError(c.t, c.do(func(b *decide.Batch) error {
		id = b.NewApp(user("ann"))
		return nil
	}))
	return id, c.do(func(b *decide.Batch) error {
		return b.SubmitApp(user("ann"), &protocol.SubmitAppRequest{App: id, MasterResource: imageTask, Master: master, Task: task})
	})
}

// tasksByNode leaves out the ApplicationMaster.
func (c *cluster) tasksByNode(app events.AppID) map[events.NodeID][]events.ContainerID {
	tasks := map[events.NodeID][]events.ContainerID{}
	for container := range c.state.ContainersOf(app) {
		if !container.Master {
			tasks[container.Node] = append(tasks[container.Node], container.ID)
		}
	}
	return tasks
}

func TestAnImageGoesOnlyToNodesThatRunIt(t *testing.T) {
	for name, launches := range map[string][2]*events.LaunchContext{"declared": {launch, inImage}, "inferred": {inImage, nil}} {
		c := newCluster(t)
		c.addImageNode("plain:1", "")
		id, err := c.submitLaunches(launches[0], launches[1])
		require.NoError(t, err, name)
		attempt, ask := events.NewAttemptID(id, 1), &events.Ask{Count: 4, Resource: imageTask}
		if name == "declared" {
			require.NoError(t, c.start(attempt, ask))
		}
		c.addImageNode("other:1", "crun", "b.example")
		why := c.policy.Explainer(c.state)(c.state.App(id))
		require.Subset(t, why.Codes, []string{"NODE_NO_RUNTIME", "NODE_REGISTRY"}, name)
		_, err = c.submitLaunches(launches[0], launches[1])
		require.ErrorContains(t, err, "no node allows the registry of the image "+someImage)

		c.addImageNode("able:1", "crun", "a.example")
		if name == "inferred" {
			require.Equal(t, "able:1", c.state.Attempt(attempt).AM.Node)
			require.NoError(t, c.start(attempt, ask))
		}
		require.Len(t, c.tasksByNode(id)["able:1"], 4, name)
	}
}

func TestARefusedImageSendsLaterTasksElsewhere(t *testing.T) {
	c := newCluster(t)
	c.addImageNode("plain:1", "")
	id, err := c.submitLaunches(launch, nil)
	require.NoError(t, err)
	attempt := events.NewAttemptID(id, 1)
	require.NoError(t, c.start(attempt, &events.Ask{Count: 2, Resource: imageTask}))
	tasks := c.tasksByNode(id)["plain:1"]
	refuse := func(task events.ContainerID) (exitStatus int32) {
		c.decided = nil
		status := &protocol.ContainerStatus{Container: task, Complete: true, ExitStatus: events.ExitInvalid, RefusedImage: someImage}
		require.NoError(t, c.do(c.heartbeat("plain:1", status)))
		return c.decided[0].GetContainerCompleted().GetExitStatus()
	}
	require.EqualValues(t, events.ExitInvalid, refuse(tasks[0]), "no other node would do")
	c.addImageNode("able:1", "runc", "a.example")
	require.EqualValues(t, events.ExitAborted, refuse(tasks[1]))

	c.takeOver()
	require.NoError(t, c.ask(attempt, &events.Ask{Count: 6, Resource: imageTask}))
	require.Len(t, c.tasksByNode(id)["able:1"], 6)
}
