// Package pdeathsig starts a child that is to end with this process.
// Linux sends its Pdeathsig when the thread that forked ends, and Go ends any thread that a goroutine leaves locked.
package pdeathsig

import (
	"os/exec"
	"runtime"
	"sync"

	"github.com/cockroachdb/errors"
)

// Start starts the command on a thread that nothing else can take until release is called.
func Start(cmd *exec.Cmd) (release func(), err error) {
	started, released := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		<-released
	}()
	release = sync.OnceFunc(func() { close(released) })
	if err := <-started; err != nil {
		release()
		return nil, errors.WithStack(err)
	}
	return release, nil
}
