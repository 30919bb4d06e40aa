// Package outputs stores the files that a container leaves, before its exit is reported.
//
// They go to the leader as one tar file, in the chunks that logs use, followed
// by a mark that it is whole. The package keeps no state: an agent that dies
// has not reported the exit, so the next one sends the files again, under a new name.
package outputs
