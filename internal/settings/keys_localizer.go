package settings

import "time"

// Settings of a node's downloads and cache.
var (
	CacheTargetMiB = define("yarn.nodemanager.localizer.cache.target-size-mb", "10240", atLeast(0),
		"The size above which unused PUBLIC and PRIVATE files and kept archives are evicted, in MiB.")
	CacheSweepInterval = define("yarn.nodemanager.localizer.cache.cleanup.interval-ms", "600000", milliseconds(1),
		"How often the local directories are searched for what a crash or a bad disk left behind.")
	DeleteDelay = define("yarn.nodemanager.delete.debug-delay-sec", "0", deleteDelay,
		"How long the directories of finished containers and applications are kept, for debugging. -1 is until a restart.")
	NodeDownloads = define("bobbin.nodemanager.localizer.max-downloads", "16", atLeast(1),
		"How many downloads a node runs at once. A user who has none running may always start one.")
	UserDownloads = define("yarn.nodemanager.localizer.fetch.thread-count", "4", atLeast(1),
		"How many downloads a node runs at once for one user.")
	DownloadStall = define("bobbin.nodemanager.localizer.stall-timeout-ms", "300000", milliseconds(1),
		"How long a download may make no progress at all before it fails.")
	MaxDownloadMiB = define("bobbin.nodemanager.localizer.max-download-mb", "32768", atLeast(1),
		"The most that is downloaded for one resource, in MiB.")
	MaxUnpackedMiB = define("bobbin.nodemanager.localizer.max-unpacked-mb", "32768", atLeast(1),
		"The most that one archive may unpack to, in MiB.")
	MaxResourceEntries = define("bobbin.nodemanager.localizer.max-entries", "500000", atLeast(1),
		"The most files, directories and links in one archive or directory.")
)

func deleteDelay(value string) (time.Duration, error) {
	delay, err := seconds(-1)(value)
	if delay < 0 {
		return Forever, err
	}
	return delay, err
}
