package settings

// Settings of outputs and reruns. Give every replica the same.
var (
	OutputQuotaMiB = define("bobbin.logs.output-quota-mb", "1024", atLeast(1),
		"The most that one application stores of its tasks' outputs, and never over a quarter of the log stream.")
	RerunRetention = define("bobbin.staging.retain-seconds", "604800", seconds(0),
		"How long after its end a job can be rerun. Its environment and its staged files are kept for so long.")
)
