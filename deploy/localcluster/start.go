package localcluster

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/pdeathsig"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Options describe a local cluster.
type Options struct {
	// Dir holds its state. Empty means a temporary directory that goes with the cluster.
	Dir string
	// Replicas and Nodes, when 0, are what Dir had before, or else 3 and 2.
	Replicas, Nodes int
	// ConfDir and Sets are the settings of every daemon.
	ConfDir string
	Sets    []string
	// Kerberos starts a throwaway realm, whose tickets the cluster takes.
	Kerberos bool
	// LogArgs are every daemon's flags for its log.
	LogArgs []string
	// Executable is the bobbin binary. Empty means the running one.
	Executable string
}

func (o Options) executable() (string, error) {
	if o.Executable != "" {
		return o.Executable, nil
	}
	path, err := os.Executable()
	return path, errors.Wrap(err, "find the bobbin binary")
}

func (o Options) devArgs() []string {
	args := []string{"dev", "--json", "--temporary"}
	if o.Dir != "" {
		args = []string{"dev", "--json", "--dir", o.Dir}
	}
	if o.Replicas != 0 {
		args = append(args, "--replicas", strconv.Itoa(o.Replicas))
	}
	if o.Nodes != 0 {
		args = append(args, "--nodes", strconv.Itoa(o.Nodes))
	}
	if o.Kerberos {
		args = append(args, "--kerberos")
	}
	return append(args, o.settingsArgs()...)
}

func (o Options) settingsArgs() []string {
	var args []string
	if o.ConfDir != "" {
		args = append(args, "--conf", o.ConfDir)
	}
	for _, set := range o.Sets {
		args = append(args, "--set", set)
	}
	return append(args, o.LogArgs...)
}

// Cluster is a running `bobbin dev`.
type Cluster struct {
	config protocol.Config
	stop   func() error
}

// Start returns a cluster that is ready for work, on at least one node. Only the start-up is bound to ctx.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if err := options.check(slog.Default()); err != nil {
		return nil, err
	}
	executable, err := options.executable()
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	dev := exec.Command(executable, options.devArgs()...)
	dev.Stderr = &stderr
	// In a session of its own it misses the terminal's Ctrl-C, so the caller can wind down first.
	dev.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	stdout, err := dev.StdoutPipe()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	release, err := pdeathsig.Start(dev)
	if err != nil {
		return nil, errors.Wrap(err, "start a local cluster")
	}
	c := &Cluster{}
	c.stop = sync.OnceValue(func() error {
		defer release()
		_ = dev.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended before.
		if err := dev.Wait(); err != nil {
			return errors.Newf("the local cluster failed (%v):\n%s", err, strings.TrimSpace(stderr.String()))
		}
		return nil
	})
	defer context.AfterFunc(ctx, func() { _ = dev.Process.Signal(syscall.SIGTERM) })()
	var manifest Manifest
	err = json.NewDecoder(stdout).Decode(&manifest)
	if err == nil {
		c.config, err = protocol.ReadConfig(manifest.Config)
	}
	if err != nil {
		failure := c.Stop()
		return nil, errors.CombineErrors(ctx.Err(), errors.CombineErrors(failure, err))
	}
	if err := manifest.checkNodes(); err != nil {
		return nil, errors.CombineErrors(err, c.Stop())
	}
	return c, nil
}

// Config is the client file of the cluster's admin, who is the current user.
func (c *Cluster) Config() protocol.Config { return c.config }

// Stop returns once every process of the cluster has ended. It may be repeated.
func (c *Cluster) Stop() error { return c.stop() }
