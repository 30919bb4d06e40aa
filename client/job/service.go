package job

import (
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// What a service, or a health check, has unless it says otherwise.
const (
	DefaultServiceGrace      = 30 * time.Second
	DefaultHealthInterval    = 2 * time.Second
	DefaultHealthTimeout     = 5 * time.Second
	DefaultHealthStartPeriod = 30 * time.Second
	DefaultHealthFailures    = 3
)

// NewHealthCheck returns a check with the default times. Give it a command, or a port and perhaps a path.
func NewHealthCheck() *events.HealthCheck {
	return &events.HealthCheck{
		IntervalMs: DefaultHealthInterval.Milliseconds(), TimeoutMs: DefaultHealthTimeout.Milliseconds(),
		StartPeriodMs: DefaultHealthStartPeriod.Milliseconds(), MaxFailures: DefaultHealthFailures,
	}
}

func (j Job) checkService() error {
	switch {
	case !j.Service:
		return nil
	case j.Gang || j.Retries > 0 || j.KeepGoing || j.Indexes != "" || j.MaxParallel > 0:
		err := protocol.ErrInvalid.Errorf("a service keeps all its tasks running, and restarts each one that ends")
		return errors.WithHint(err, "Leave out --gang, --retries, --keep-going, --indexes and --max-parallel.")
	}
	return protocol.CheckServiceTasks(int64(j.Tasks))
}

// declareService makes a request that of a service, if the job is one.
func (j Job) declareService(request *protocol.SubmitAppRequest) {
	if j.Service {
		request.Service = &events.Service{Tasks: int32(j.Tasks)}
		request.Array = nil
	}
}

// supervised adds the ports, the health check and the grace period to a task's launch.
func (j Job) supervised(launch *events.LaunchContext) *events.LaunchContext {
	launch.Ports, launch.HealthCheck, launch.GraceMs = j.Ports, j.HealthCheck, j.GraceMs
	if j.Service && j.GraceMs == nil {
		launch.GraceMs = new(DefaultServiceGrace.Milliseconds())
	}
	if j.HealthCheck == nil && (j.Service || len(j.Ports) > 0) {
		launch.HealthCheck = j.defaultHealthCheck()
	}
	return launch
}

// defaultHealthCheck never has a task stopped, since it is only a guess at what the task does.
func (j Job) defaultHealthCheck() *events.HealthCheck {
	check := NewHealthCheck()
	check.MaxFailures = 0
	if len(j.Ports) > 0 {
		check.Port = j.Ports[0]
	}
	return check
}
