package containermanager

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/launcher"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

type countedOutputs struct{ kept int }

func (o *countedOutputs) Keep(context.Context, *protocol.ContainerClaims, *protocol.ContainerStart) (string, error) {
	o.kept++
	return "", nil
}

func TestOutputsThatARebootMayHaveCutAreNotKept(t *testing.T) {
	outputs := &countedOutputs{}
	m := &Manager{config: Config{Boot: "second", Outputs: outputs}}
	job := launcher.Container{Start: &protocol.ContainerStart{Launch: &events.LaunchContext{Outputs: []string{"*"}}}}

	trigger, result := m.keepOutputs(t.Context(), &container{boot: "first"}, job, lifecycle.Succeeded, outcome{})
	require.Equal(t, lifecycle.Failed, trigger)
	require.True(t, events.Blameless(result.exitStatus), "it runs again, and uses no retry")
	_, result = m.keepOutputs(t.Context(), &container{boot: "first"}, job, lifecycle.Failed, outcome{exitStatus: 3})
	require.EqualValues(t, 3, result.exitStatus)
	require.Zero(t, outputs.kept)

	trigger, _ = m.keepOutputs(t.Context(), &container{boot: "second"}, job, lifecycle.Succeeded, outcome{})
	require.Equal(t, lifecycle.Succeeded, trigger)
	require.Equal(t, 1, outputs.kept)
}
