package protocol

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
)

// Limits of services, and of the ports and health check of any container.
const (
	MaxServiceTasks  = 1000
	MaxPorts         = 16
	MaxPortNameBytes = 32
	// MinHealthInterval keeps checks, which the node's agent runs, from taking its time.
	MinHealthInterval = 100 * time.Millisecond
	// MaxTaskWait bounds a grace period, and each duration of a health check.
	MaxTaskWait = 24 * time.Hour
)

var portName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)

// PortVariable names the environment variable that holds the number of a named port.
func PortVariable(name string) string {
	return "BOBBIN_PORT_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// CheckServiceTasks refuses a number of tasks that no service may have.
func CheckServiceTasks(tasks int64) error {
	if tasks < 0 || tasks > MaxServiceTasks {
		return ErrInvalid.Errorf("a service has from 0 to %d tasks, not %d", MaxServiceTasks, tasks)
	}
	return nil
}

// CheckPortNames refuses names that do not each give a variable of their own.
func CheckPortNames(names []string) error {
	if len(names) > MaxPorts {
		return ErrOverLimit.Errorf("%d ports are more than the limit of %d", len(names), MaxPorts)
	}
	taken := map[string]bool{}
	for _, name := range names {
		if len(name) > MaxPortNameBytes || !portName.MatchString(name) {
			return errors.WithHintf(ErrInvalid.Errorf("%.100q cannot name a port", name),
				"The node picks the number. Give a name such as http: up to %d letters, digits, _ and -, a letter first.",
				MaxPortNameBytes)
		}
		variable := PortVariable(name)
		if taken[variable] {
			return ErrInvalid.Errorf("two ports would both be in %s", variable)
		}
		taken[variable] = true
	}
	return nil
}

// checkSupervision is for a launch's ports, health check and grace period.
func checkSupervision(launch *events.LaunchContext) error {
	if err := CheckPortNames(launch.Ports); err != nil {
		return err
	}
	if err := checkWait("a grace period", launch.GetGraceMs(), 0); err != nil {
		return err
	}
	if launch.HealthCheck == nil {
		return nil
	}
	return errors.CombineErrors(checkHealthTarget(launch.HealthCheck, launch.Ports), checkHealthTimes(launch.HealthCheck))
}

func checkHealthTarget(check *events.HealthCheck, ports []string) error {
	switch {
	case check.Command != "" && check.Port != "":
		return ErrInvalid.Errorf("a health check has a command or a port, not both")
	case strings.ContainsRune(check.Command, 0):
		return ErrInvalid.Errorf("the health check's command holds a NUL byte")
	case len(check.Command) > MaxArgumentBytes:
		return tooLongForExec("the health check's command", len(check.Command))
	case check.Port+check.Path != "" && !slices.Contains(ports, check.Port):
		err := ErrInvalid.Errorf("the health check is for the port %.100q, which the task does not have", check.Port)
		return errors.WithHint(err, "Name the port in both, as in --port http --health-http http/healthz.")
	case check.Path == "":
		return nil
	}
	_, err := url.ParseRequestURI(check.Path)
	if err != nil || check.Path[0] != '/' || strings.ContainsAny(check.Path, " #") || len(check.Path) > MaxNameBytes {
		return ErrInvalid.Errorf("%.100q is not the path of a URL, of at most %d bytes", check.Path, MaxNameBytes)
	}
	return nil
}

func checkHealthTimes(check *events.HealthCheck) error {
	if check.MaxFailures < 0 {
		return ErrInvalid.Errorf("a health check allows 0 or more failures, not %d", check.MaxFailures)
	}
	if err := checkWait("a health check's interval", check.IntervalMs, MinHealthInterval); err != nil {
		return err
	}
	if err := checkWait("a health check's timeout", check.TimeoutMs, time.Millisecond); err != nil {
		return err
	}
	return checkWait("a health check's start period", check.StartPeriodMs, 0)
}

func checkWait(what string, ms int64, least time.Duration) error {
	if ms < least.Milliseconds() || ms > MaxTaskWait.Milliseconds() {
		return ErrInvalid.Errorf("%s is from %s to %.0fh, not %d ms", what, least, MaxTaskWait.Hours(), ms)
	}
	return nil
}
