// Package image reads OCI images from the registries that a node's operator allows. It turns a reference into a list
// of layers, which the localizer fetches and caches, and reaches no host that the operator has not named.
package image
