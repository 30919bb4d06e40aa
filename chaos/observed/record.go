// Package observed is the record of one run under faults: what clients,
// ApplicationMasters and tasks saw, as plain data that JSON carries whole.
// Package workload writes it, and package check judges it.
package observed

import "time"

// Record is everything that was seen in one run. All its times are of the machine's own clock.
type Record struct {
	Seed   uint64
	Nodes  []Node
	Timing Timing
	// Faults are added by whoever injected them.
	Faults []Fault

	Ops []Op
	// Journal is what ApplicationMasters and tasks wrote, in the order of their writes.
	Journal []Entry
	// Followers each read history. The first saw heartbeats too, and Events are from it.
	Followers []Follower
	Events    []Event
	Logs      []Log
	// Samples are what replicas said of themselves, now and then and at the end.
	Samples []Sample

	End End
}

// Node is an agent, and what it offers.
type Node struct {
	ID, Dir           string
	MemoryMiB, VCores int64
}

// Timing is the part of the cluster's settings that says when silence is death.
type Timing struct {
	NodeExpiry, MasterExpiry, Heartbeat time.Duration
}

// Fault is one thing that was done to the cluster.
type Fault struct {
	Kind       string
	Targets    []string
	Start, End time.Time
	// Leader says that it hit the leader.
	Leader, Fired bool
	// InFlight counts the client requests that were open when it began.
	InFlight int
	// Harms are the nodes and applications whose agent or ApplicationMaster it killed, paused or cut off.
	Harms []string
	// Fills are the nodes whose log disk it kept full.
	Fills []string `json:",omitempty"`
}

// Follower is one reader of history from its first event.
type Follower struct {
	Name       string
	Heartbeats bool
	Seen       []Mark
	// Errors are the refusals that it met. An outage is none.
	Errors []string `json:",omitempty"`
}

// Mark stands for one event as a follower got it.
type Mark struct {
	Seq       uint64
	Sum       uint32
	Heartbeat bool `json:",omitempty"`
}

// Event is an event of history that a check has use for.
type Event struct {
	Seq   uint64
	Cause uint64 `json:",omitempty"`
	// Seen is when the follower got it.
	Seen                          time.Time
	Type                          string
	App, Attempt, Container, Node string `json:",omitempty"`
	// Master marks the allocation of an ApplicationMaster's container, and Silent an attempt that failed for its silence.
	Master, Silent bool  `json:",omitempty"`
	Exit           int32 `json:",omitempty"`
	// VcoresIgnored marks settings under which vcores limit nothing.
	VcoresIgnored bool `json:",omitempty"`
}

// The types of Event, as history names them.
const (
	AppIDIssued        = "APP_ID_ISSUED"
	AppSubmitted       = "APP_SUBMITTED"
	AttemptRegistered  = "ATTEMPT_REGISTERED"
	AttemptFailed      = "ATTEMPT_FAILED"
	ContainerAllocated = "CONTAINER_ALLOCATED"
	ContainerCompleted = "CONTAINER_COMPLETED"
	NodeLost           = "NODE_LOST"
)

// Sample is one replica's account of itself at a seq.
type Sample struct {
	Replica      string
	Seq          uint64
	Chain, State string
}

// End is what was found once the faults had stopped and the work had had time to end.
type End struct {
	Replicas []string
	// Seq is an event that every follower was to reach, and that every replica was to be sampled at or after.
	Seq uint64
	// Waited is when the wait for work was over, and Unfinished are the applications that had not ended by then.
	Waited     time.Time
	Unfinished []string
	// ArchiveProblems are from the replicas' checks of their own files.
	ArchiveProblems []string
	// Searched counts the nodes that were searched for Leaks.
	Searched int
	Leaks    []Leak
}

// Leak is something that outlived all applications.
type Leak struct {
	// Kind is process, file, cgroup or capacity.
	Kind, What string
}
