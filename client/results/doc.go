// Package results brings home the outputs of a job's tasks, and runs a job or its failed tasks again.
package results
