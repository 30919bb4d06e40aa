package agent

import (
	"os"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/agent/image"
	"github.com/bobbin-rm/bobbin/agent/oci"
)

// openImages declares the node's runtime and registries, if it has a runtime that works.
func (n *node) openImages() error {
	values := n.config.Settings
	runtimes, err := oci.Find(values)
	if err != nil {
		return err
	}
	puller, err := image.NewPuller(values)
	if err != nil {
		return err
	}
	// A node that allows no registry runs no image, and need not spend its start on a trial.
	wanted := len(puller.Registries()) > 0
	for _, runtime := range runtimes {
		if wanted {
			err = n.probe(runtime)
		}
		switch {
		case err == nil:
			n.runtime, n.images = runtime, puller
			n.declaration.ImageRuntime, n.declaration.ImageRegistries = runtime.Name(), puller.Registries()
			return nil
		case oci.IsNamed(values):
			return err
		}
		n.config.Logger.Warn("a runtime for images does not work here", "error", err)
	}
	if wanted {
		n.config.Logger.Warn("the node allows registries, but has no crun or runc to use, so it gets no work in images")
	}
	return nil
}

func (n *node) probe(runtime *oci.Runtime) error {
	program, err := os.Open(n.config.Executable)
	if err != nil {
		return errors.Wrap(err, "open the agent's executable")
	}
	defer program.Close()
	return runtime.Probe(oci.Bundle(n.private("probe")), program)
}
