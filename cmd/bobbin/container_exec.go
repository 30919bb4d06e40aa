package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/protocol"
)

// commandExit is the exit code of a command in a container, which has said for itself what went wrong.
type commandExit int

func (e commandExit) Error() string { return fmt.Sprintf("the command exited with %d", int(e)) }

type containerExec struct {
	stdin, terminal bool
	argv            []string
}

func newContainerExecCommand() *cobra.Command {
	var e containerExec
	cmd := &cobra.Command{
		Use:   "exec ID -- COMMAND [ARG...]",
		Short: "Run a command inside a running container",
		Long: "Run a command in a container's directory, environment, account and cgroup, and pass on its output " +
			"and exit code. Only the container's owner and admins may, and history records the command.",
		Example: `  bobbin container exec container_1700000000000_0001_01_000002 -- ls -l
  bobbin container exec -it container_1700000000000_0001_01_000002 -- bash`,
		Args: e.parse,
		RunE: withClient(e.run),
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().BoolVarP(&e.stdin, "interactive", "i", false, "pass on standard input")
	cmd.Flags().BoolVarP(&e.terminal, "tty", "t", false, "give the command a terminal")
	return cmd
}

// parse also takes flags between the ID and the command.
func (e *containerExec) parse(cmd *cobra.Command, args []string) error {
	e.argv = args[min(len(args), 1):]
	if len(e.argv) > 0 && strings.HasPrefix(e.argv[0], "-") {
		if err := cmd.Flags().Parse(e.argv); err != nil {
			return errors.WithStack(err)
		}
		e.argv = cmd.Flags().Args()
	}
	if len(e.argv) == 0 {
		return errors.New("name a container, and after -- the command to run in it")
	}
	return nil
}

func (e *containerExec) run(cmd *cobra.Command, c *client.Client, args []string) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	command := client.Exec{Argv: e.argv, Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr()}
	keyboard := e.terminal && isTerminal(cmd.InOrStdin())
	if e.stdin || keyboard {
		command.Stdin = cmd.InOrStdin()
	}
	if e.terminal {
		command.Terminal = &client.Terminal{
			Name: cmp.Or(os.Getenv("TERM"), "xterm"), Size: windowSize, Resized: windowChanges(ctx),
		}
	}
	if keyboard {
		// Every key, Ctrl-C too, is then for the container's terminal to interpret.
		before, err := term.MakeRaw(syscall.Stdin)
		if err != nil {
			return errors.Wrap(err, "put the terminal in raw mode")
		}
		defer func() { _ = term.Restore(syscall.Stdin, before) }() // It fails only if the terminal is gone.
	}
	code, err := c.Exec(ctx, args[0], command)
	return execOutcome(code, cmp.Or(context.Cause(ctx), err))
}

func execOutcome(code int, err error) error {
	switch {
	case errors.Is(err, syscall.EPIPE):
		return errors.Mark(interruption(syscall.SIGPIPE), errLogged)
	case err == nil && code != 0:
		return errors.Mark(commandExit(code), errLogged)
	}
	return err
}

// windowSize is the classic one if there is no terminal.
func windowSize() *protocol.WindowSize {
	for _, fd := range []int{syscall.Stdout, syscall.Stdin} {
		if columns, rows, err := term.GetSize(fd); err == nil && columns > 0 && rows > 0 {
			return &protocol.WindowSize{Rows: uint32(rows), Columns: uint32(columns)}
		}
	}
	return &protocol.WindowSize{Rows: 24, Columns: 80}
}

// windowChanges delivers whenever the terminal is resized, until ctx ends.
func windowChanges(ctx context.Context) <-chan struct{} {
	signals, changes := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(signals, syscall.SIGWINCH)
	context.AfterFunc(ctx, func() {
		signal.Stop(signals)
		close(signals)
	})
	go func() {
		for range signals {
			select {
			case changes <- struct{}{}:
			default:
			}
		}
	}()
	return changes
}
