package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// labOptions holds the flags that configure a new lab.
type labOptions struct {
	config lab.Config
	shapes string
	// given reports whether the user gave a flag.
	given func(flag string) bool
}

func (o *labOptions) addFlags(cmd *cobra.Command) {
	flags, config := cmd.Flags(), &o.config
	o.given = flags.Changed
	flags.IntVar(&config.ADs, "ads", 3, "availability domains, 1 or 3")
	flags.Var(parsed[ocisim.CNI]{&config.CNI, "flannel|vcn-native", parseCNI}, "cni", "pod network (default flannel)")
	flags.DurationVar(&config.Boot, "boot", 2*time.Second, "time from a launch until the node joins")
	flags.DurationVar(&config.Start, "start", 0, "time from the start of a stopped instance until its node joins (default a third of --boot)")
	flags.StringVar(&o.shapes, "shapes", "", "file with a ListShapes answer, raw or as the OCI CLI prints it")
	flags.StringArrayVar(&config.Set, "set", nil, "chart value, as NAME=VALUE; may be repeated")
	flags.BoolVar(&config.NoController, "no-controller", false, "install the chart and start no controller")
	versionFlags(cmd, &config.Chart, &config.Controller)
}

// firstGiven returns the name of one of these flags that the user gave, or "".
func (o *labOptions) firstGiven() string {
	for _, flag := range []string{"ads", "cni", "boot", "start", "shapes", "set", "no-controller", "chart", "controller"} {
		if o.given(flag) {
			return flag
		}
	}
	return ""
}

// complete refuses bad input before anything starts, reads the shapes and finds the controller.
func (o *labOptions) complete() (config lab.Config, err error) {
	config = o.config
	if config.ADs != 1 && config.ADs != 3 {
		return config, fmt.Errorf("--ads is %d: a region has 1 or 3 availability domains", config.ADs)
	}
	if config.Boot < 0 {
		return config, fmt.Errorf("--boot is %s: it cannot be negative", config.Boot)
	}
	if config.Start < 0 || config.Start == 0 && o.given("start") {
		return config, fmt.Errorf("--start is %s: give a time above zero, or leave it out for a third of --boot", config.Start)
	}
	for _, value := range config.Set {
		if strings.Index(value, "=") < 1 {
			return config, fmt.Errorf("--set %q has no name or no value: write NAME=VALUE, such as logLevel=debug", value)
		}
	}
	if o.given("shapes") {
		if config.Shapes, err = ocisim.LoadShapes(o.shapes); err != nil {
			return config, err
		}
	}
	err = locate(&config.Chart, &config.Controller)
	return config, err
}

func versionFlags(cmd *cobra.Command, chart, controller *string) {
	cmd.Flags().StringVar(chart, "chart", "", "chart folder or packaged chart (default the checkout's)")
	cmd.Flags().StringVar(controller, "controller", "", "controller binary (default the one beside ocilab, else built from the checkout)")
}

// locate checks the paths of a chart and a controller, and makes them absolute for the daemon's sake.
func locate(chart, controller *string) error {
	if self, err := os.Executable(); err == nil && *controller == "" {
		*controller, _ = exec.LookPath(filepath.Join(filepath.Dir(self), "controller")) // Without one, the lab builds it.
	}
	for flag, path := range map[string]*string{"--chart": chart, "--controller": controller} {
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
