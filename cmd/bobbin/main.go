// Command bobbin is the ResourceManager, the NodeManager and their command line.
package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/agent"
	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/when"
	"github.com/bobbin-rm/bobbin/internal/plainjson"
	"github.com/bobbin-rm/bobbin/internal/version"
	"github.com/bobbin-rm/bobbin/protocol"
	"github.com/bobbin-rm/bobbin/raftstore"
)

func main() {
	if err := newRootCommand().Execute(); err != nil {
		if !errors.Is(err, errLogged) {
			printError(err)
		}
		os.Exit(exitCode(err))
	}
}

func printError(err error) {
	parts := append([]string{"bobbin: " + err.Error()}, errors.GetAllHints(err)...)
	for line := range strings.SplitSeq(strings.Join(parts, "\n"), "\n") {
		fmt.Fprintln(os.Stderr, printable(when.Localize(line, time.Local)))
	}
}

func exitCode(err error) int {
	var stop interruption
	if errors.As(err, &stop) {
		return 128 + int(stop)
	}
	var exit commandExit
	if errors.As(err, &exit) {
		return int(exit)
	}
	// Neither daemon is of any use until it has joined again.
	if errors.IsAny(err, agent.ErrShutOut, raftstore.ErrRemoved) {
		return agent.ExitShutOut
	}
	return 1
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "bobbin",
		Short:         "Run jobs on a cluster: YARN's ResourceManager and NodeManager in one binary",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newRunCommand(), newAppCommand(), newNodeCommand(), newContainerCommand(), newLogsCommand(), newHistoryCommand(),
		newTopCommand(), newQueueCommand(), newAdminCommand(), newGroupsCommand(),
		newClusterCommand(), newConfigCommand(), newTokenCommand(), newVersionCommand(),
		withLogFlags(newDevCommand()), asDaemon(newResourceManagerCommand()), asDaemon(newNodeManagerCommand()),
		newApplicationMasterCommand(), newContainerLocalizerCommand(), newUICommand(), newHadoopEnvCommand(),
		newLoginCommand(), newLogoutCommand(), newWhoamiCommand(),
	)
	root.InitDefaultCompletionCmd()
	root.SetFlagErrorFunc(withUsageHint)
	for _, cmd := range root.Commands() {
		checkArguments(cmd)
	}
	return root
}

func newGroup(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.AddCommand(children...)
	return cmd
}

// checkArguments adds a hint to mistakes in arguments, and makes an unknown
// subcommand one of them: by itself cobra would print help and exit with 0.
func checkArguments(cmd *cobra.Command) {
	if !cmd.Runnable() {
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error { return withUsageHint(cmd, check(cmd, args)) }
	}
	for _, child := range cmd.Commands() {
		checkArguments(child)
	}
}

func withUsageHint(cmd *cobra.Command, err error) error {
	return errors.WithHintf(err, "See `%s --help`.", cmd.CommandPath())
}

// connect reaches the cluster that the environment names. The caller closes the client.
func connect(cmd *cobra.Command) (*client.Client, error) {
	config, err := protocol.ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	c, err := client.Connect(cmd.Context(), config)
	if err != nil {
		return nil, err
	}
	c.OnOutage = func(error) { printNote(cmd, outageNote) }
	c.OnNotice = func(notice string) { printNote(cmd, notice) }
	return c, nil
}

const outageNote = "no leader answers; waiting for the cluster to return"

// clientFunc is the body of a command that needs the cluster.
type clientFunc func(*cobra.Command, *client.Client, []string) error

func withClient(run clientFunc) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd, c, args)
	}
}

func newVersionCommand() *cobra.Command {
	return withJSONFlag(&cobra.Command{
		Use:   "version",
		Short: "Print this binary's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wantsJSON(cmd) {
				return printJSON(cmd, plainjson.Object{{Name: "version", Value: version.String()}})
			}
			return printLine(cmd, "bobbin "+version.String())
		},
	})
}
