package pdeathsig_test

import (
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/pdeathsig"
)

func TestAChildOutlivesTheThreadsThatOthersEnd(t *testing.T) {
	cat := exec.Command("cat")
	cat.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	input, err := cat.StdinPipe()
	require.NoError(t, err)
	release, err := pdeathsig.Start(cat)
	require.NoError(t, err)
	defer release()

	var endings sync.WaitGroup
	for range 100 {
		endings.Go(runtime.LockOSThread)
	}
	endings.Wait()
	require.NoError(t, input.Close())
	require.NoError(t, cat.Wait())
}
