package healthcheck

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/executor"
	"github.com/bobbin-rm/bobbin/events"
)

// changes runs a check whose command exits with each of the codes in turn, and returns what is reported.
func changes(t *testing.T, check *events.HealthCheck, last *events.ContainerHealthChanged, codes ...int32) (reported []string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	check.Command, check.IntervalMs, check.TimeoutMs = "check", 1, 60_000
	target := Target{Check: check, Run: func(context.Context, executor.Command) (code int32, _ error) {
		if len(codes) == 0 {
			cancel()
			return 0, nil
		}
		code, codes = codes[0], codes[1:]
		return code, nil
	}}
	target.Watch(ctx, last, func(h *events.ContainerHealthChanged) {
		reported = append(reported, fmt.Sprintf("%d healthy=%t failed=%t", h.Version, h.Healthy, h.Failed))
	})
	return reported
}

func TestOnlyChangesAreReported(t *testing.T) {
	check := &events.HealthCheck{StartPeriodMs: 3_600_000, MaxFailures: 3}
	require.Equal(t, []string{
		"1 healthy=true failed=false", "2 healthy=false failed=false", "3 healthy=true failed=false",
		"4 healthy=false failed=false", "5 healthy=false failed=true",
	}, changes(t, check, nil, 1, 1, 1, 1, 0, 0, 1, 1, 0, 1, 1, 1, 0))

	earlier := &events.ContainerHealthChanged{Healthy: true, Version: 7}
	require.Equal(t, []string{"8 healthy=false failed=false"}, changes(t, check, earlier, 0, 1), "a new agent gives no second start period")
	require.Equal(t, []string{"1 healthy=false failed=true"}, changes(t, &events.HealthCheck{MaxFailures: 1}, nil, 1), "it never became healthy")
	require.Equal(t, []string{"1 healthy=false failed=false"}, changes(t, &events.HealthCheck{}, nil, 1, 1, 1, 1))
}

func TestAnHTTPCheckAsksOnlyTheTasksPort(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was asked") }))
	defer elsewhere.Close()
	task := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case "/broken":
			http.Error(w, "a secret", http.StatusServiceUnavailable)
		case "/hangs":
			<-r.Context().Done()
		}
	}))
	port := &events.Port{Name: "http", Number: int32(task.Listener.Addr().(*net.TCPAddr).Port)}
	probe := func(path string, timeoutMs int64) string {
		check := &events.HealthCheck{Port: "http", Path: path, TimeoutMs: timeoutMs}
		return Target{Check: check, Host: "127.0.0.1", Ports: []*events.Port{{Name: "admin"}, port}}.probe(t.Context())
	}
	for path, problem := range map[string]string{
		"": "", "/?full=1": "", "//" + elsewhere.Listener.Addr().String(): "", "/@" + elsewhere.Listener.Addr().String(): "",
		"/moved": "the HTTP status was 302", "/broken": "the HTTP status was 503",
	} {
		require.Equal(t, problem, probe(path, 60_000), path)
	}
	require.Equal(t, "the check took longer than 20ms", probe("/hangs", 20))
	task.Close()
	require.Contains(t, probe("", 60_000), "nothing listens on 127.0.0.1:")
}
