package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/deploy/localcluster"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

const defaultTaskMiB = 512

type runOptions struct {
	job             job.Job
	files, archives []string
	local, detach   bool
	proxyUser       string
}

func newRunCommand() *cobra.Command {
	size := &events.Resource{MemoryMib: defaultTaskMiB}
	o := runOptions{job: job.Job{Resource: size, Env: map[string][]byte{}}}
	var priority int32
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command as one or more tasks",
		Long: `Run a command as one or more tasks, with no shell. Each finds its index, from 0,
in ` + job.EnvTaskIndex + `. Tasks' stdout goes to stdout, and all else to stderr.
The exit code is 0 only if every task succeeded. Ctrl-C kills the application.`,
		Example: `  bobbin run --local -n 4 -- echo hello
  bobbin run --file job.py --archive env.tgz#env -- env/bin/python job.py
  bobbin run -n 100 --memory 2GiB --retries 1 -- sh -c 'process part-$BOBBIN_TASK_INDEX'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.job.Command = args
			if cmd.Flags().Changed("priority") {
				o.job.Priority = &priority
			}
			if o.job.Indexes != "" && !cmd.Flags().Changed("tasks") {
				o.job.Tasks = 0
			}
			return o.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&o.local, "local", false, "start a throwaway cluster for this one run")
	flags.IntVarP(&o.job.Tasks, "tasks", "n", 1, fmt.Sprintf("how many tasks to run, up to %d", job.MaxTasks))
	flags.Var((*memoryFlag)(&size.MemoryMib), "memory", "memory for each task, such as 512MiB or 2g")
	flags.Int64Var(&size.Vcores, "vcores", 1, "vcores for each task")
	flags.Var(resourceFlag(size), "resource", "a named resource for each task, such as gpu=1; may be repeated")
	flags.StringVar(&o.job.Label, "label", "", "run only on the nodes with this `label`")
	flags.BoolVar(&o.job.Gang, "gang", false,
		fmt.Sprintf("start all the tasks at once or not at all; up to %d", protocol.MaxGang))
	flags.Int32Var(&priority, "priority", 0, "within a queue, higher goes first (default: the queue's)")
	flags.Var(newDurationFlag(&o.job.Lifetime, 0), "lifetime",
		"kill the application this long after its submission, such as 2h (default: the queue's)")
	flags.StringVar(&o.job.Queue, "queue", "", "the `queue` to submit to")
	flags.StringVar(&o.job.Name, "name", "", "the application's `name` (default: the program's)")
	flags.Var(envFlag(o.job.Env), "env", "set a variable in each task; may be repeated")
	flags.StringArrayVar(&o.files, "file", nil,
		"put the file at `PATH|URL[#NAME]` in each task's directory; may be repeated")
	flags.StringArrayVar(&o.archives, "archive", nil,
		"unpack the archive at `PATH|URL[#NAME]` there, as a directory; may be repeated")
	addImageFlags(flags, &o.job)
	flags.IntVar(&o.job.Retries, "retries", 0, "how often to run a failed task again")
	addArrayFlags(cmd, &o.job)
	addOutputFlag(cmd, &o.job)
	addServiceFlags(cmd, &o.job)
	flags.StringVar(&o.proxyUser, "proxy-user", "", "submit as this `user`, if the cluster lets you act as them")
	flags.BoolVar(&o.detach, "detach", false, "print the application's ID and return")
	return cmd
}

// checkLocal refuses the flags that need a cluster which outlasts the command.
func (o runOptions) checkLocal() error {
	var conflict string
	switch {
	case !o.local:
		return nil
	case o.detach:
		conflict = "--detach: the cluster ends with this command"
	case len(o.job.After) > 0:
		conflict = "--after: a throwaway cluster has no other application"
	case len(o.job.Outputs) > 0:
		conflict = "--output: the outputs would end with the cluster"
	default:
		return nil
	}
	err := errors.Newf("--local cannot go with %s", conflict)
	return errors.WithHint(err, "Start a lasting cluster with `bobbin dev`, and leave out --local.")
}

func (o runOptions) run(cmd *cobra.Command) (err error) {
	if err := o.checkLocal(); err != nil {
		return err
	}
	if err := checkHealthFlags(o.job.HealthCheck); err != nil {
		return withUsageHint(cmd, err)
	}
	files, err := parseTaskFiles(o.files, o.archives)
	if err != nil {
		return err
	}
	if err := files.check(o.job); err != nil {
		return withUsageHint(cmd, err)
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	if !o.local {
		config, err := protocol.ConfigFromEnv()
		if err != nil {
			return err
		}
		return o.submit(ctx, cmd, config, files)
	}
	// Its directory is temporary, and the cluster removes it however this process ends.
	cluster, err := localcluster.Start(ctx, localcluster.Options{})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer func() { err = errors.CombineErrors(err, cluster.Stop()) }()
	return o.submit(ctx, cmd, cluster.Config(), files)
}

func (o runOptions) submit(ctx context.Context, cmd *cobra.Command, config protocol.Config, files *taskFiles) error {
	config.ProxyUser = cmp.Or(o.proxyUser, config.ProxyUser)
	c, err := client.Connect(ctx, config)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer c.Close()
	console := newConsole(cmd.OutOrStdout(), cmd.ErrOrStderr())
	id, err := files.submit(ctx, c, o.job, console, !o.local)
	if err != nil {
		return err
	}
	if o.detach {
		return printLine(cmd, id)
	}
	a := &attachment{client: c, app: id, tasks: o.job.Count(), local: o.local, console: console}
	ended, err := a.follow(ctx)
	if ended || o.local {
		return err
	}
	if errors.Is(err, protocol.ErrUnauthenticated) {
		return errors.Wrapf(err, "%s runs on unwatched", id)
	}
	report, killErr := c.Kill(context.WithoutCancel(ctx), id, "`bobbin run` was stopped: "+err.Error())
	if killErr != nil {
		killErr = errors.Wrapf(killErr, "%v, but %s may still run", err, id)
		return errors.WithHintf(killErr, "End it with `bobbin app kill %s`.", id)
	}
	return errors.Wrapf(err, "%s is %s", id, report.State)
}
