package healthcheck

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/executor"
)

const maxHeaderBytes = 64 << 10

// transport uses no proxy, and being no http.Client, follows no redirect. So it reaches only the task's own port.
var transport = &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes}

// probe runs the check once, and says why it failed, or nothing. That goes into history, so it quotes nothing
// that the task has written.
func (t Target) probe(ctx context.Context) (problem string) {
	timeout := time.Duration(t.Check.TimeoutMs) * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch {
	case t.Check.Command != "":
		problem = t.runCommand(ctx)
	case t.Check.Path != "":
		problem = t.get(ctx)
	case t.Check.Port != "":
		problem = t.connect(ctx)
	}
	if deadline, _ := ctx.Deadline(); problem != "" && !time.Now().Before(deadline) {
		return "the check took longer than " + timeout.String()
	}
	return problem
}

func (t Target) runCommand(ctx context.Context) (problem string) {
	code, err := t.Run(ctx, executor.Command{Argv: []string{"/bin/sh", "-c", t.Check.Command}})
	switch {
	case err != nil:
		return "the command could not be run: " + err.Error()
	case code != 0:
		return "the command exited with code " + strconv.Itoa(int(code))
	}
	return ""
}

func (t Target) get(ctx context.Context) (problem string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.address()+t.Check.Path, nil)
	if err != nil {
		return "the path is not that of a URL"
	}
	request.Header.Set("User-Agent", "bobbin-health-check")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return t.describe(err, "gave no HTTP response")
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return "the HTTP status was " + strconv.Itoa(response.StatusCode)
	}
	return ""
}

func (t Target) connect(ctx context.Context) (problem string) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", t.address())
	if err != nil {
		return t.describe(err, "could not be reached")
	}
	conn.Close()
	return ""
}

func (t Target) describe(err error, otherwise string) string {
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "nothing listens on " + t.address()
	}
	return t.address() + " " + otherwise
}

// address is the one that clients are given, so a task that listens only on another is not healthy.
func (t Target) address() string {
	var number int32
	for _, port := range t.Ports {
		if port.Name == t.Check.Port {
			number = port.Number
		}
	}
	return net.JoinHostPort(t.Host, strconv.Itoa(int(number)))
}
