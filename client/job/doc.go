// Package job is the built-in ApplicationMaster behind `bobbin run`, written on
// package client: one command, run as a number of tasks.
//
// A task gets another container only after the ResourceManager has reported
// its last one complete. So it runs exactly once, unless it fails and has
// retries left, or the cluster loses it. A later attempt skips the tasks that
// succeeded or have no retry left, which it knows by their tags.
package job
