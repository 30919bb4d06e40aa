package containermanager

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

type gracedProcess struct {
	executor.Process
	grace time.Duration
}

func (p *gracedProcess) SetGrace(grace time.Duration) { p.grace = grace }

func TestAGracePeriodIsHeldToTheLimitForItsStop(t *testing.T) {
	const nodesDefault = 250 * time.Millisecond
	m := &Manager{config: Config{Grace: GraceLimits{Max: time.Minute, MaxWhenPreempted: time.Second}}, dispatcher: newDispatcher(nil)}
	defer m.Close()
	for _, row := range []struct {
		askedMs    *int64
		exitStatus int32
		want       time.Duration
	}{
		{nil, events.ExitAborted, nodesDefault},
		{new(int64(0)), events.ExitAborted, 0},
		{new(int64(5000)), events.ExitUnhealthy, 5 * time.Second},
		{new(int64(3_600_000)), events.ExitKilledByManager, time.Minute},
		{new(int64(5000)), events.ExitPreempted, time.Second},
		{new(int64(5000)), events.ExitOverMemory, nodesDefault},
	} {
		process := &gracedProcess{grace: nodesDefault}
		m.allowGrace(&container{
			start: &protocol.ContainerStart{Launch: &events.LaunchContext{GraceMs: row.askedMs}},
			stop:  &protocol.ContainerStop{ExitStatus: row.exitStatus},
		}, process)
		require.Equal(t, row.want, process.grace, "exit status %d", row.exitStatus)
	}
}
