package decide

import (
	"cmp"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// describeImages notes what an application's nodes must be able to run. Hadoop's clients do not say how their
// tasks will be launched, and those of an ApplicationMaster in an image nearly always have that one too.
func (b *Batch) describeImages(spec *events.AppSubmitted, request *protocol.SubmitAppRequest) error {
	master, masterErr := protocol.ImageOf(request.Master)
	task, taskErr := protocol.ImageOf(cmp.Or(request.Task, request.Master))
	spec.MasterImage, spec.Image = master.Reference, task.Reference
	return cmp.Or(masterErr, taskErr, b.checkRegistry(spec.MasterImage), b.checkRegistry(spec.Image))
}

// checkRegistry refuses an image that every node with a runtime refuses. If none has one, the application waits.
func (b *Batch) checkRegistry(image string) error {
	if image == "" {
		return nil
	}
	anyRuntime := false
	for node := range b.state.Nodes("") {
		if node.Declared.Runs(image) {
			return nil
		}
		anyRuntime = anyRuntime || node.Declared.ImageRuntime != ""
	}
	if !anyRuntime {
		return nil
	}
	err := protocol.ErrForbidden.Errorf("no node allows the registry of the image %s", image)
	return errors.WithHint(err, "An operator lists registries in the nodes' bobbin.nodemanager.images.allowed-registries.")
}

// declareImages leaves the runtime out while some replica cannot apply it.
func (b *Batch) declareImages(registered *events.NodeRegistered, request *protocol.RegisterNodeRequest) {
	if request.ImageRuntime != "" && b.mayLog(&events.NodeRegistered{ImageRuntime: request.ImageRuntime}) {
		registered.ImageRuntime, registered.ImageRegistries = request.ImageRuntime, request.ImageRegistries
	}
}

func imageBounds(request *protocol.RegisterNodeRequest) []bound {
	bounds := []bound{
		nameBound("the runtime", request.ImageRuntime),
		{"registries", len(request.ImageRegistries), protocol.MaxImageRegistries},
	}
	for _, registry := range request.ImageRegistries {
		bounds = append(bounds, nameBound("a registry", registry))
	}
	return bounds
}

// learnImage is for a task whose image nobody knew of until its node refused it. If another node runs that image,
// the task counts as aborted, which no framework holds against it, and the application's later tasks go there.
func (b *Batch) learnImage(container *projections.Container, exit *events.ContainerCompleted, refused string) {
	image, err := protocol.ParseImage(refused)
	if err != nil || container.Master || !b.mayLog(&events.ContainerCompleted{RefusedImage: image}) {
		return
	}
	// Tasks with several images could send the application back and forth for ever.
	if known := b.state.App(container.App).Image; known != "" && known != image {
		return
	}
	if b.state.Node(container.Node).Declared.Runs(image) {
		return
	}
	for node := range b.state.Nodes("") {
		if node.Active() && node.Declared.Runs(image) {
			exit.ExitStatus, exit.RefusedImage = events.ExitAborted, image
			return
		}
	}
}
