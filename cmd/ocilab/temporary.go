package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

// withTemporaryLab runs a lab in this process for as long as use takes, and then removes every trace of it.
func withTemporaryLab(ctx context.Context, config lab.Config, progress io.Writer, use func(*lab.Lab) error) error {
	dir, err := os.MkdirTemp("", "ocilab-")
	if err != nil {
		return err
	}
	defer func() {
		farewell := "The lab is stopped and removed."
		if err := os.RemoveAll(dir); err != nil {
			farewell = "Cannot remove the lab's folder: " + err.Error()
		}
		_, _ = fmt.Fprintln(progress, farewell) // Progress is a courtesy.
	}()
	config.Progress = progress
	l, err := lab.Start(ctx, dir, config)
	if err != nil {
		return err
	}
	defer l.Stop()
	return use(l)
}
