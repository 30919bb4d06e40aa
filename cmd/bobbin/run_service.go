package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/client/when"
	"github.com/bobbin-rm/bobbin/events"
)

// addServiceFlags adds --service, and the flags for ports, health checks and stopping, which any job may have.
func addServiceFlags(cmd *cobra.Command, j *job.Job) {
	flags := cmd.Flags()
	flags.BoolVar(&j.Service, "service", false, "keep the tasks running until the application is killed")
	flags.StringArrayVar(&j.Ports, "port", nil, "give each task a free port in BOBBIN_PORT_`NAME`; may be repeated")
	flags.Var(millisFlag(func(ms int64) { j.GraceMs = &ms }), "grace",
		fmt.Sprintf("how long a stopped task has between SIGTERM and SIGKILL (default: %s for a service, or else the node's)",
			job.DefaultServiceGrace))
	addHealthFlags(cmd, j)
}

func addHealthFlags(cmd *cobra.Command, j *job.Job) {
	check := func() *events.HealthCheck {
		if j.HealthCheck == nil {
			j.HealthCheck = job.NewHealthCheck()
		}
		return j.HealthCheck
	}
	flags := cmd.Flags()
	flags.Var(funcFlag{"CMD", func(text string) error {
		check().Command = text
		if strings.TrimSpace(text) == "" {
			return errors.New("write a command")
		}
		return nil
	}}, "health-cmd", "a task is healthy while sh, inside it, runs this command with exit code 0")
	flags.Var(funcFlag{"PORT/PATH", func(text string) error {
		port, path, _ := strings.Cut(text, "/")
		check().Port, check().Path = port, "/"+path
		return nil
	}}, "health-http", "a task is healthy while a GET of this path, from this named port, gives a 2xx status")
	addTime := func(name, usage string, otherwise time.Duration, set func(ms int64)) {
		flags.Var(millisFlag(set), name, fmt.Sprintf("%s (default %s)", usage, otherwise))
	}
	addTime("health-interval", "the pause between two health checks", job.DefaultHealthInterval,
		func(ms int64) { check().IntervalMs = ms })
	addTime("health-timeout", "a health check that takes longer fails", job.DefaultHealthTimeout,
		func(ms int64) { check().TimeoutMs = ms })
	addTime("health-start-period", "how long a new task has to become healthy", job.DefaultHealthStartPeriod,
		func(ms int64) { check().StartPeriodMs = ms })
}

// checkHealthFlags refuses the times of a health check without the check.
func checkHealthFlags(check *events.HealthCheck) error {
	if check != nil && check.Command == "" && check.Path == "" {
		return errors.New("a health check's times need --health-cmd or --health-http")
	}
	return nil
}

func millisFlag(set func(ms int64)) funcFlag {
	return funcFlag{"duration", func(text string) error {
		length, err := when.Duration(text)
		set(length.Milliseconds())
		return err
	}}
}
