// Package oci runs a container in an image, under crun or runc and with no daemon.
//
// The executor's wrapper starts in a mount namespace of its own, and in a user namespace too if the agent is not root.
// There a copy of the agent's program stacks the layers, gathers the mounts and becomes the runtime. So no mount ever
// reaches the host. The runtime finds the cgroups read-only, and so leaves the container in the one that it has.
//
// Inside, the agent's program is the first process. It starts the command, and reaps for it.
//
// All that the runtime reads is in a bundle in the agent's private directory. The command and its environment reach
// only the first process, which has no more rights than the command.
package oci
