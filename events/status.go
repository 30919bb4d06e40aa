package events

// The states and statuses below are spelled as YARN spells them, and travel as text.

// States of an application.
const (
	AppStateAccepted = "ACCEPTED"
	AppStateRunning  = "RUNNING"
	AppStateFinished = "FINISHED"
	AppStateFailed   = "FAILED"
	AppStateKilled   = "KILLED"
)

// AppEnded reports whether an application in this state will never change it.
func AppEnded(state string) bool {
	return state == AppStateFinished || state == AppStateFailed || state == AppStateKilled
}

// Final statuses, with which an ApplicationMaster judges its own work.
const (
	FinalUndefined = "UNDEFINED"
	FinalSucceeded = "SUCCEEDED"
	FinalFailed    = "FAILED"
	FinalKilled    = "KILLED"
	FinalEnded     = "ENDED"
)

// States of a node.
const (
	NodeStateRunning         = "RUNNING"
	NodeStateUnhealthy       = "UNHEALTHY"
	NodeStateDecommissioning = "DECOMMISSIONING"
	NodeStateDecommissioned  = "DECOMMISSIONED"
	NodeStateLost            = "LOST"
	NodeStateShutdown        = "SHUTDOWN"
)

// Statuses of log aggregation, for one node or a whole application.
const (
	LogsDisabled           = "DISABLED"
	LogsNotStarted         = "NOT_START"
	LogsRunning            = "RUNNING"
	LogsRunningWithFailure = "RUNNING_WITH_FAILURE"
	LogsSucceeded          = "SUCCEEDED"
	LogsFailed             = "FAILED"
	LogsTimedOut           = "TIME_OUT"
)

// LogsSettled reports whether no more logs will arrive under this status.
func LogsSettled(status string) bool {
	return status == LogsDisabled || status == LogsSucceeded || status == LogsFailed || status == LogsTimedOut
}

// Exit statuses that are not a process's own.
const (
	ExitInvalid           = -1000 // Still running, or its files could not be fetched.
	ExitAborted           = -100  // Released, expired or lost with its node.
	ExitDisksFailed       = -101
	ExitPreempted         = -102
	ExitOverVirtualMemory = -103
	ExitOverMemory        = -104
	ExitKilledByMaster    = -105
	ExitKilledByManager   = -106
	ExitKilledAfterApp    = -107
	ExitKilledForLogSize  = -109
	ExitUnhealthy         = -120 // It kept failing its health check. YARN has no such status.
)

// Blameless reports whether the cluster, and not the container, caused this exit.
func Blameless(exitStatus int32) bool {
	switch exitStatus {
	case ExitAborted, ExitDisksFailed, ExitPreempted, ExitKilledByManager:
		return true
	}
	return false
}

// Types and visibilities of a LocalResource.
const (
	TypeFile    = "FILE"
	TypeArchive = "ARCHIVE"
	TypePattern = "PATTERN"

	VisibilityPublic      = "PUBLIC"
	VisibilityPrivate     = "PRIVATE"
	VisibilityApplication = "APPLICATION"
)

// How far an Ask may stray from its hosts.
const (
	RelaxToAny  = "ANY"
	RelaxToRack = "RACK"
	RelaxToHost = "HOST"
)
