package settings

import (
	"io/fs"
	"math"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
)

// Settings of a node's LogHandler.
var (
	LogAggregation = define("yarn.log-aggregation-enable", "true", boolean,
		"Whether a node uploads its containers' logs. If not, `bobbin logs` cannot show them.")
	LocalLogRetention = define("yarn.nodemanager.log.retain-seconds", "10800", seconds(0),
		"How long after its application a node keeps logs that are not to be uploaded, or were refused.")
	LocalLogCleanup = define("yarn.log-aggregation.enable-local-cleanup", "true", trueUnlessFalse,
		"Whether a node deletes the logs that it has uploaded. If not, they stay until you delete them.")
	RemoteLogDir = define("yarn.nodemanager.remote-app-log-dir", "", text,
		"A file://, hdfs:// or s3a:// directory that keeps logs past the stream's retention. "+
			"Give nodes and replicas the same.")
	RemoteLogSuffix = define("yarn.nodemanager.remote-app-log-dir-suffix", "logs", innerPath,
		"The directory between a user's and an application's in the remote log directory. Give nodes and replicas the same.")
)

func innerPath(value string) (string, error) {
	value = strings.Trim(value, "/")
	if !fs.ValidPath(value) || value == "." {
		return "", errors.New("want a relative path, such as logs")
	}
	return value, CheckDirectory(value)
}

// Settings of the log stream. Give every replica the same.
var (
	LogStreamMiB = define("bobbin.logs.stream-mb", "8192", atLeast(1),
		"The most disk that logs take on each replica. One user can fill about three quarters of it.")
	LogQuotaMiB = define("bobbin.logs.application-quota-mb", "1024", atLeast(1),
		"The most that one application stores, after compression, and never over a quarter of the stream. The rest is cut.")
	LogStreamRetention = define("bobbin.logs.retain-seconds", "604800", retention,
		"How long the stream keeps logs after their application's end; -1 is for ever. "+
			"If it is not set and yarn.log-aggregation.retain-seconds is, that counts.")
	AggregatedLogRetention = define("yarn.log-aggregation.retain-seconds", "-1", retention,
		"How long the remote log directory keeps logs after their application's end; -1 is for ever. "+
			"Give nodes and replicas the same.")
	logCheckInterval = define("yarn.log-aggregation.retain-check-interval-seconds", "-1", seconds(-maxInt32),
		"The time between checks for expired logs. With 0 or less it is a tenth of the retention, "+
			"and for the stream at most a minute.")
)

// Forever is the retention of logs that never expire.
const Forever = time.Duration(math.MaxInt64)

// retention takes any negative number for Forever, as YARN does, and 0 for the shortest that there is.
func retention(value string) (time.Duration, error) {
	seconds, err := integer(-maxInt32, math.MaxInt64)(value)
	if err != nil {
		return 0, errors.New("want a whole number of seconds, or -1 to keep logs for ever")
	}
	if seconds < 0 || seconds > int64(Forever/time.Second) {
		return Forever, nil
	}
	return time.Duration(max(seconds, 1)) * time.Second, nil
}

// StreamRetention returns how long the log stream keeps logs, and whether a setting says so.
func StreamRetention(v *Values) (_ time.Duration, isSet bool) {
	for _, key := range []Key[time.Duration]{LogStreamRetention, AggregatedLogRetention} {
		if _, set := v.Lookup(key.Name); set {
			return key.Get(v), true
		}
	}
	return LogStreamRetention.Get(v), false
}

// LogCheckInterval returns the time between checks for expired logs: the setting, or else the fallback.
func LogCheckInterval(v *Values, fallback time.Duration) time.Duration {
	if interval := logCheckInterval.Get(v); interval > 0 {
		return interval
	}
	return max(fallback, time.Second)
}
