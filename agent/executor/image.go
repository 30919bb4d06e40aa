package executor

import (
	"os"
	"os/exec"

	"github.com/bobbin-rm/bobbin/agent/oci"
)

// bundleSuffix names the directory from which a container in an image is run.
const bundleSuffix = ".image"

func (f runFile) bundle() oci.Bundle { return oci.Bundle(string(f) + bundleSuffix) }

// enclose makes the wrapper run the container's image. It then has the agent's rights, so its script is the agent's.
func (s *session) enclose(wrapper *exec.Cmd, image oci.Container) error {
	bundle := s.run.bundle()
	bundle.Enclose(wrapper)
	wrapper.Args[len(wrapper.Args)-1] = bundle.Script()
	return bundle.Write(image)
}

// explain adds the runtime's own error, if it is why a container failed.
func (s *session) explain(exit Exit) Exit {
	if exit.Status == 0 {
		return exit
	}
	if complaint := s.run.bundle().Complaint(); complaint != "" {
		exit.Diagnostics = "The container could not run in its image: " + complaint
	}
	return exit
}

// enterImage is prepare for a container in an image.
func (s *session) enterImage(command Command) (_ *exec.Cmd, release func(), err error) {
	// The wrapper's namespaces are entered by its ID, which must not have become another's.
	if now, _ := identify(s.leader.pid); now != s.leader {
		return nil, nil, ErrContainerEnded
	}
	inside := oci.Command{Argv: command.Argv, Env: command.Env, Terminal: command.Terminal}
	return s.run.bundle().Enter(s.leader.pid, inside, [...]*os.File{command.Stdin, command.Stdout, command.Stderr})
}
