package main

import (
	"strings"
	"time"

	"github.com/bobbin-rm/bobbin/protocol"
)

// peakMemory is empty until a container that was measured has ended.
func peakMemory(app *protocol.AppReport) string {
	var peaks []string
	if app.PeakTaskMemoryBytes > 0 {
		peaks = append(peaks, byteSize(app.PeakTaskMemoryBytes)+" in a task")
	}
	if app.PeakMasterMemoryBytes > 0 {
		peaks = append(peaks, byteSize(app.PeakMasterMemoryBytes)+" in the ApplicationMaster")
	}
	return ofEnded(app, strings.Join(peaks, ", "))
}

func cpuTime(app *protocol.AppReport) string {
	if app.CpuMs == 0 && app.PeakMemoryBytes == 0 {
		return ""
	}
	return ofEnded(app, (time.Duration(app.CpuMs) * time.Millisecond).String())
}

// ofEnded says so if a figure leaves out containers that still run.
func ofEnded(app *protocol.AppReport, figure string) string {
	if figure == "" || app.RunningContainers <= 0 {
		return figure
	}
	return figure + " (of the containers that have ended)"
}
