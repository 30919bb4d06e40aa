package protocol

// Limits on what a request may carry. Diagnostics are cut to fit; anything else is refused.
const (
	MaxMessageBytes = 1 << 20
	// PageBytes is where a sender stops filling a message, leaving room for one more item.
	PageBytes = 512 << 10

	MaxLaunchBytes      = 256 << 10
	MaxArgumentBytes    = 128<<10 - 1 // Linux's MAX_ARG_STRLEN, less the NUL.
	MaxFilePathBytes    = 1 << 10
	MaxFileNameBytes    = 255
	MaxPatternBytes     = 4 << 10
	MaxDiagnosticsBytes = 4 << 10
	MaxNameBytes        = 1 << 10
	MaxTagBytes         = 64
	MaxAppTags          = 32
	MaxGroups           = 32

	// MaxOpenRequests bounds what one sender has in progress at one server, so
	// that it cannot crowd out the others. Further requests are told to retry.
	MaxOpenRequests = 1024
	// MaxBatch bounds the starts, tokens, statuses, asks or releases in one request.
	MaxBatch = 1000
	// MaxPhases bounds the phases that one container passes through.
	MaxPhases = 16
	// MaxAsks bounds the distinct asks that an attempt has open.
	MaxAsks = 10_000
	// MaxAskCount bounds the containers in one ask.
	MaxAskCount = 1<<31 - 1
	// MaxAfter bounds the applications that one waits for.
	MaxAfter = 1000
	// MaxGang bounds the containers that are granted together.
	MaxGang = 10_000
	// MaxPlaces bounds the hosts and racks of one ask, and MaxBlacklist an attempt's blacklist.
	MaxPlaces    = 1000
	MaxBlacklist = 10_000
	// MaxPlaceBytes bounds the name of a host or rack, and has room for any host:port.
	MaxPlaceBytes = 260
	// MaxNamedResources bounds the kinds of resource in one amount, besides memory and vcores.
	MaxNamedResources = 16
	// MaxGPUs and MaxAddresses bound what one node declares.
	MaxGPUs      = 1024
	MaxAddresses = 32
	// MaxConfigBytes bounds the encoded tree of queues, the node lists, and the configuration.
	MaxConfigBytes = 512 << 10
	// MaxConfigKeys bounds the keys that are applied at once. No more would fit in MaxConfigBytes.
	MaxConfigKeys = 10_000
	// MaxCopies is the most replicas that JetStream keeps a stream on.
	MaxCopies = 5
	// MaxAmount bounds each kind of resource of a node or container, so sums cannot overflow.
	MaxAmount = 1<<31 - 1
)
