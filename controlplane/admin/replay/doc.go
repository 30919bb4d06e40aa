// Package replay runs the demand that history recorded through the real rules and scheduler, under another
// configuration and in simulated time. docs/replay.md says what the model assumes.
//
// The recorder turns events into each application's demand. It reads a bounded way ahead of the simulation, which
// plays that demand as the nodes and ApplicationMasters would. One kind of meter measures the events of both.
package replay
