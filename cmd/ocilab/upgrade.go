package main

import "github.com/spf13/cobra"

// upgradeOrder holds absolute paths. An empty one stands for the checkout's.
type upgradeOrder struct{ Chart, Controller string }

func (f *folder) upgradeCommand() *cobra.Command {
	var o upgradeOrder
	cmd := &cobra.Command{
		Use:     "upgrade",
		Short:   "Run helm upgrade with the lab's values, and restart the controller from another binary",
		Example: "  ocilab up --chart old/karpenter-oci.tgz --controller old/controller\n  ocilab upgrade",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := locate(&o.Chart, &o.Controller); err != nil {
				return err
			}
			return f.order(cmd, "upgrade", o)
		},
	}
	versionFlags(cmd, &o.Chart, &o.Controller)
	return cmd
}
