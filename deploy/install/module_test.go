//go:build install

package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"
)

const modulePath = "github.com/bobbin-rm/bobbin"

func absoluteCheckout(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs(checkout)
	require.NoError(t, err)
	return path
}

// commitSource takes the checkout as it is now, with changes that are not committed yet.
var commitSource = sync.OnceValue(func() error {
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", `
		git init --quiet "$0"
		git ls-files -z --cached --others --exclude-standard | tar --null --files-from - --ignore-failed-read -c | tar -C "$0" -x
		cd "$0"
		git add --all
		git -c user.name=test -c user.email=test@example.com commit --quiet --no-gpg-sign --message Release
		git tag --no-sign "$1"`, filepath.Join(scratch, "source"), releaseVersion)
	cmd.Dir = checkout
	output, err := cmd.CombinedOutput()
	return errors.Wrapf(err, "commit the source: %s", output)
})

// committedSource returns a git repository that has the source under the release's tag.
func committedSource(t *testing.T) string {
	t.Helper()
	require.NoError(t, commitSource())
	return filepath.Join(scratch, "source")
}

// newDeveloper returns a terminal whose go command clones Bobbin from committedSource.
func newDeveloper(t *testing.T) terminal {
	shell := newTerminal(t)
	shell.env = []string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + committedSource(t) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
		"GOPRIVATE=" + modulePath, "GOBIN=" + shell.dir, "GOWORK=off",
		// The made-up release stays out of this machine's module cache, which serves the dependencies that it has checked.
		"GOMODCACHE=" + filepath.Join(shell.dir, "modules"), "GOSUMDB=off",
		"GOPROXY=" + shell.run(t, `echo "file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"`),
		// These are the release's flags, so its build of the dependencies serves here too.
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw -ldflags=-s",
	}
	return shell
}

func TestFromGit(t *testing.T) {
	release(t) // Two builds at once would each compile the dependencies.
	t.Parallel()
	shell := newDeveloper(t)
	shell.run(t, `go install "$1"`, modulePath+"/cmd/bobbin@"+releaseVersion)
	t.Run("go install runs a job", func(t *testing.T) { shell.requireJob(t, "./bobbin") })
	t.Run("the guide's ApplicationMaster runs", func(t *testing.T) {
		buildGuide(t, shell)
		runGuide(t, withDevCluster(t, shell))
	})
}

// buildGuide makes a module of the guide's program and its test. The test takes minutes, so it is only compiled.
func buildGuide(t *testing.T, shell terminal) {
	guide, err := os.ReadFile(filepath.Join(checkout, "docs/application-master.md"))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```go\n(package .*?)```").FindAllSubmatch(guide, -1)
	require.Len(t, blocks, 2)
	shell.dir = filepath.Join(shell.dir, "each")
	require.NoError(t, os.Mkdir(shell.dir, 0o755))
	for i, name := range []string{"main.go", "main_test.go"} {
		require.NoError(t, os.WriteFile(filepath.Join(shell.dir, name), blocks[i][1], 0o644))
	}
	shell.run(t, `go mod init example.com/each; go mod tidy; go build; go test -c -vet=off`)
	require.Equal(t, modulePath+" "+releaseVersion, shell.run(t, `go list -m "$1"`, modulePath))
	require.Empty(t, shell.run(t, `gofmt -l .`))
}

func withDevCluster(t *testing.T, shell terminal) terminal {
	dev := shell.command(t.Context(), `exec ./bobbin dev --dir dev --replicas 1 --nodes 1`)
	dev.Stderr = t.Output()
	require.NoError(t, dev.Start())
	t.Cleanup(func() { _ = dev.Wait() }) // It reports only that the test's end stopped it.
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(shell.dir, "dev/cluster.json"))
		return err == nil
	}, 2*time.Minute, 50*time.Millisecond)
	shell.env = append([]string{"BOBBIN_CONFIG=" + filepath.Join(shell.dir, "dev/client.json")}, shell.env...)
	return shell
}

func runGuide(t *testing.T, shell terminal) {
	runs := func(name string) string { return shell.run(t, `wc -l <"$1"`, name) }

	app := shell.run(t, `each/each submit "echo >>$PWD/good; echo hello" "echo >>$PWD/flaky; test \$(wc -l <$PWD/flaky) = 2"`)
	require.Contains(t, shell.run(t, `./bobbin logs "$1"`, app), "hello")
	require.Equal(t, []string{"1", "2"}, []string{runs("good"), runs("flaky")})

	output, err := shell.command(t.Context(), `each/each submit "echo >>$PWD/bad; exit 7"`).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "failed 3 times, last with 7")
	require.Equal(t, "3", runs("bad"))

	// The AM is killed once only it and the second task are left.
	app = shell.run(t, `
		each/each submit "echo >>$PWD/once" "test -e $PWD/go || sleep 600" >app &
		until test -s once && test "$(./bobbin container list --json "$(cat app)" | grep -o '"container_[0-9a-z_]*"' | sort -u | wc -l)" = 2; do kill -0 $!; sleep 0.1; done
		./bobbin container kill "$(./bobbin container list "$(cat app)" | grep -o 'container_[0-9a-z_]*_01_000001')" >&2
		touch go
		wait $!
		cat app`)
	require.Equal(t, "1", runs("once"), "a second attempt skips what has succeeded")
	require.Equal(t, 2, strings.Count(shell.run(t, `./bobbin history --app "$1" --type ATTEMPT_REGISTERED`, app), `"seq"`))
}
