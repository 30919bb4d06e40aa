package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

func newContainerCommand() *cobra.Command {
	return newGroup("container", "List, inspect, enter, signal and kill single containers",
		newContainerListCommand(), newContainerStatusCommand(), newContainerSignalCommand(),
		newContainerKillCommand(), newContainerExecCommand())
}

func newContainerListCommand() *cobra.Command {
	var app, node string
	var all bool
	cmd := withAtFlag(withJSONFlag(&cobra.Command{
		Use:   "list [APP]",
		Short: "List the containers that hold room on a node",
		Args:  cobra.MaximumNArgs(1),
	}), func(cmd *cobra.Command, c *client.Client, args []string) error {
		list := c.Containers
		if all {
			list = c.AllContainers
		}
		var containers []*protocol.ContainerReport
		err := withNodeID(cmd.Context(), c, node, func(id events.NodeID) (err error) {
			containers, err = list(cmd.Context(), cmp.Or(append(args, app)...), id)
			return err
		})
		if err != nil {
			return err
		}
		header := []any{"ID", "USER", "NODE", "STATE", "PHASE", "SIZE", "ROLE", "EXIT CODE"}
		return printList(cmd, containers, header, func(r *protocol.ContainerReport) []any {
			phase := cmp.Or(r.Phase, "-")
			return []any{r.Id, r.User, r.NodeId, r.State, phase, containerSize(r), containerRole(r), containerExit(r)}
		})
	})
	cmd.Flags().StringVar(&app, "app", "", "only those of the application with this `ID`")
	cmd.Flags().StringVar(&node, "node", "", "only those on the node with this `ID`")
	cmd.Flags().BoolVar(&all, "all", false, "also the application's completed containers")
	return cmd
}

func newContainerStatusCommand() *cobra.Command {
	return withJSONFlag(&cobra.Command{
		Use:   "status ID",
		Short: "Show one container, running or completed, with its peak memory and CPU time",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			r, err := c.Container(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			rows := [][]any{
				{"ID", r.Id}, {"Application", r.App}, {"User", r.User}, {"Node", r.NodeId}, {"Role", containerRole(r)},
				{"State", r.State}, {"Phase", r.Phase}, {"Fetching", fetching(r.Localization)}, {"Size", containerSize(r)},
				{"Health", describeHealth(r.Health)}, {"Ports", describePorts(r.Health.GetPorts())},
				{"Peak memory", byteSize(r.PeakMemoryBytes)}, {"CPU time", time.Duration(r.CpuMs) * time.Millisecond},
				{"Granted", localTime(r.StartedTime)}, {"Finished", localTime(r.FinishedTime)},
			}
			if r.FinishedTime != 0 {
				rows = append(rows, []any{"Exit code", r.ExitCode})
			}
			return printReport(cmd, r, append(rows, []any{"Diagnostics", r.Diagnostics}))
		}),
	})
}

func newContainerSignalCommand() *cobra.Command {
	var signal string
	cmd := &cobra.Command{
		Use:   "signal ID [SIGNAL]",
		Short: "Send a signal to a container's processes",
		Long: "Send a signal to a container's processes. The default, QUIT, makes a JVM print its threads, " +
			"as in YARN; it ends most other programs.",
		Args: cobra.RangeArgs(1, 2),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if len(args) == 2 && cmd.Flags().Changed("signal") {
				return errors.New("give the signal as an argument or with --signal, not both")
			}
			return c.SignalContainer(cmd.Context(), args[0], cmp.Or(append(args[1:], signal)...))
		}),
	}
	cmd.Flags().StringVarP(&signal, "signal", "s", "QUIT", "the signal's `name` or number")
	return cmd
}

func newContainerKillCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kill ID",
		Short: "Stop a container. Its application goes on, and may run the work again",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			return c.KillContainer(cmd.Context(), args[0])
		}),
	}
}

func containerSize(r *protocol.ContainerReport) string {
	return (&events.Resource{MemoryMib: r.AllocatedMb, Vcores: r.AllocatedVcores}).Describe()
}

func containerRole(r *protocol.ContainerReport) string {
	if r.Master {
		return "master"
	}
	return "task " + r.Tag
}

func containerExit(r *protocol.ContainerReport) any {
	if r.FinishedTime == 0 {
		return "-"
	}
	return r.ExitCode
}

func byteSize[N int64 | uint64](bytes N) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// fetching describes a container's downloads, and is empty for nil.
func fetching(progress *events.Localization) string {
	if progress == nil {
		return ""
	}
	amount := byteSize(progress.BytesDone)
	if progress.Bytes >= progress.BytesDone && progress.Bytes > 0 {
		amount += " of " + byteSize(progress.Bytes)
	}
	return fmt.Sprintf("%s (%s; %d of %d files done)", progress.File, amount, progress.FilesDone, progress.Files)
}
