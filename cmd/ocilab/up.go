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
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func (f *folder) upCommand() *cobra.Command {
	var config lab.Config
	var shapes string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a lab in the background, and return when the controller is ready",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("shapes") {
				if config.Shapes, err = ocisim.LoadShapes(shapes); err != nil {
					return err
				}
			}
			if err := completeConfig(&config); err != nil {
				return err
			}
			if err := f.up(cmd, config); err != nil {
				return err
			}
			say(cmd, "The lab is up. To use it:\n  source '%s'", f.path("env"))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&config.ADs, "ads", 3, "availability domains, 1 or 3")
	flags.Var(parsed[ocisim.CNI]{&config.CNI, "flannel|vcn-native", parseCNI}, "cni", "pod network (default flannel)")
	flags.DurationVar(&config.Boot, "boot", 2*time.Second, "time from a launch until the node joins")
	flags.StringVar(&shapes, "shapes", "", "file with a ListShapes answer, raw or as the OCI CLI prints it")
	flags.StringArrayVar(&config.Set, "set", nil, "chart value, as NAME=VALUE; may be repeated")
	flags.StringVar(&config.Chart, "chart", "", "chart folder or packaged chart (default the checkout's)")
	flags.StringVar(&config.Controller, "controller", "", "controller binary (default the one beside ocilab, else built from the checkout)")
	flags.BoolVar(&config.NoController, "no-controller", false, "install the chart and start no controller")
	return cmd
}

// completeConfig refuses bad input before anything starts, and finds the controller.
func completeConfig(config *lab.Config) error {
	if config.ADs != 1 && config.ADs != 3 {
		return fmt.Errorf("--ads is %d: a region has 1 or 3 availability domains", config.ADs)
	}
	if config.Boot < 0 {
		return fmt.Errorf("--boot is %s: it cannot be negative", config.Boot)
	}
	for _, value := range config.Set {
		if strings.Index(value, "=") < 1 {
			return fmt.Errorf("--set %q has no name or no value: write NAME=VALUE, such as logLevel=debug", value)
		}
	}
	if self, err := os.Executable(); err == nil && config.Controller == "" {
		config.Controller, _ = exec.LookPath(filepath.Join(filepath.Dir(self), "controller")) // Without one, the lab builds it.
	}
	for flag, path := range map[string]*string{"--chart": &config.Chart, "--controller": &config.Controller} {
		if *path == "" {
			continue
		}
		_, err := os.Stat(*path)
		if err == nil {
			*path, err = filepath.Abs(*path)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	return nil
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
