package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func (f *folder) imageCommand() *cobra.Command {
	var age time.Duration
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Publish a new build of each OKE image for the cluster's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if age < 0 {
				return fmt.Errorf("--age is %s: it cannot be negative", age)
			}
			return f.order(cmd, "image", age)
		},
	}
	cmd.Flags().DurationVar(&age, "age", v1alpha1.DefaultImageMinAge, "how old the build is; a NodeClass waits for its image.minAge")
	return cmd
}

func (c cloud) publishImage(age time.Duration) (string, error) {
	answer := "Published, and seen by a NodeClass within settings.timing.refreshInterval:"
	for _, id := range c.sim.PublishImages(age) {
		image, _ := c.sim.Image(id)
		answer += "\n" + image.Name
	}
	return answer, nil
}
