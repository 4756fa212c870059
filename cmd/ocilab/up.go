package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

func (f *folder) upCommand() *cobra.Command {
	var options labOptions
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a lab in the background, and return when the controller is ready",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := options.complete()
			if err != nil {
				return err
			}
			if err := f.up(cmd, config); err != nil {
				return err
			}
			say(cmd, "The lab is up. To use it:\n  source '%s'", f.path("env"))
			return nil
		},
	}
	options.addFlags(cmd)
	return cmd
}

// up starts the daemon and relays its progress until it is ready or has failed.
func (f *folder) up(cmd *cobra.Command, config lab.Config) error {
	self, selfErr := os.Executable()
	input, inputErr := json.Marshal(config)
	if err := errors.Join(selfErr, inputErr, lab.ClaimDir(f.dir)); err != nil {
		return err
	}
	log, err := os.OpenFile(f.path(daemonLog), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // The daemon has its own descriptor.
	daemon := exec.Command(self, "daemon", "--dir", f.dir)
	daemon.Stdin, daemon.Stderr, daemon.SysProcAttr = bytes.NewReader(input), log, &syscall.SysProcAttr{Setsid: true}
	progress, err := daemon.StdoutPipe()
	if err != nil {
		return err
	}
	if err := daemon.Start(); err != nil {
		return fmt.Errorf("starting the lab's daemon: %w", err)
	}
	defer context.AfterFunc(cmd.Context(), func() { _ = daemon.Process.Signal(syscall.SIGTERM) })()
	for r := bufio.NewReader(progress); ; {
		switch line, err := r.ReadString('\n'); {
		case line == readyLine:
			return nil
		case line == failedLine || err != nil:
			message, _ := io.ReadAll(r) // A daemon that died says nothing.
			_ = daemon.Wait()           // Its message is the error.
			if len(message) == 0 {
				return fmt.Errorf("the lab's daemon ended: see %s", f.path(daemonLog))
			}
			return errors.New(string(message))
		default:
			say(cmd, "%s", strings.TrimSpace(line))
		}
	}
}

func (f *folder) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the lab and drop its data; the logs stay",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !f.running() {
				say(cmd, "No lab is running in %s.", f.dir)
				return nil
			}
			if err := f.call(cmd.Context(), "down", nothing{}, &nothing{}); err != nil {
				return err
			}
			lock := flock.New(f.path(lockFile))
			if _, err := lock.TryLockContext(cmd.Context(), 50*time.Millisecond); err != nil {
				return err
			}
			say(cmd, "The lab is down.")
			return lock.Close()
		},
	}
}

func (f *folder) restartCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restart-controller",
		Short: "Kill the controller with SIGKILL and start it again",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.order(cmd, "restart-controller", nothing{})
		},
	}
}
