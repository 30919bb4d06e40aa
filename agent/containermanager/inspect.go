package containermanager

import (
	"context"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Running returns the processes of the container that a token names.
func (m *Manager) Running(token []byte) (executor.Process, error) {
	var target *container
	var phase lifecycle.ContainerPhase
	response, err := m.answer([][]byte{token}, func(_ int, claims *protocol.ContainerClaims) (_ *container, err error) {
		target, err = m.find(claims.Container)
		if err == nil {
			phase = target.phase
		}
		return target, err
	})
	if err == nil {
		err = response.Results[0].Failure.Err()
	}
	if err != nil {
		return nil, err
	}
	target.signals.mu.Lock()
	defer target.signals.mu.Unlock()
	starting := phase == lifecycle.New || phase == lifecycle.Scheduled || phase == lifecycle.Running
	switch {
	case phase == lifecycle.Running && target.signals.process != nil:
		return target.signals.process, nil
	case starting && !target.signals.ended:
		return nil, protocol.ErrUnavailable.Errorf("the command of %s is just starting", target.id())
	}
	return nil, protocol.ErrInvalid.Errorf("%s is not running: it is %s on its node", target.id(), phase)
}

// MeasureContainers tells what those that run are using now.
func (m *Manager) MeasureContainers(
	_ context.Context, _ protocol.Principal, request *protocol.MeasureContainersRequest,
) (*protocol.MeasureContainersResponse, error) {
	response := &protocol.MeasureContainersResponse{}
	for id, usage := range m.config.Monitor.Measure(request.Containers) {
		response.Containers = append(response.Containers, &protocol.ContainerUse{
			Id: id, MemoryBytes: usage.MemoryBytes, UsedVcores: usage.VCores,
			PeakMemoryBytes: usage.PeakMemoryBytes, CpuMs: usage.CPU.Milliseconds(),
		})
	}
	return response, nil
}
