package resolve

import (
	"errors"
	"fmt"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// VolumePlugin is the part of Oracle Cloud Agent that logs in to iSCSI volumes.
const VolumePlugin = "Block Volume Management"

// checkCombinations reports the options that OCI does not accept together. The CRD refuses some of them too, but a
// NodeClass in providertest has not passed it.
func checkCombinations(spec *v1alpha1.OCINodeClassSpec) error {
	var errs []error
	refuse := func(wrong bool, message string) {
		if wrong {
			errs = append(errs, errors.New(message))
		}
	}
	platform, reserves := spec.Platform, len(spec.CapacityReservationSelectorTerms) > 0
	refuse(platform.Confidential && shielded(platform), "OCI does not combine platform.confidential with secureBoot or measuredBoot: choose one kind")
	refuse(platform.Confidential && reserves, "a confidential instance cannot use a capacity reservation: remove platform.confidential or capacityReservationSelectorTerms")
	refuse((platform.Confidential || shielded(platform)) && spec.LaunchOptions.Firmware == "BIOS", "shielded and confidential instances boot with UEFI: remove launchOptions.firmware")
	refuse(lo.Count([]bool{reserves, len(spec.PlacementGroupSelectorTerms) > 0, len(spec.ComputeClusterSelectorTerms) > 0}, true) > 1,
		"give at most one of capacityReservationSelectorTerms, placementGroupSelectorTerms and computeClusterSelectorTerms")
	return errors.Join(errs...)
}

func shielded(p v1alpha1.Platform) bool { return p.SecureBoot || p.MeasuredBoot }

// checkShieldedImages refuses an image that was made from another, which OCI does not boot as a shielded instance.
func (c *Class) checkShieldedImages() error {
	if custom, found := lo.Find(c.Images, func(i Image) bool { return i.BaseImageID != "" }); found && shielded(c.Spec.Platform) && len(c.Spec.Image.SelectorTerms) > 0 {
		return fmt.Errorf("image %q is a custom image, and OCI does not boot those with platform.secureBoot or measuredBoot: use one of OKE's images", custom.Name)
	}
	return nil
}

// applyOptions adapts a shape to the class. The error says why the shape cannot be offered.
func (c *Class) applyOptions(shape *catalog.Shape) error {
	spec := c.Spec
	noVolumePlugin := lo.SomeBy(spec.AgentPlugins, func(p v1alpha1.AgentPlugin) bool { return p.Name == VolumePlugin && !*p.Enabled })
	switch {
	case shape.BareMetal && spec.BootVolume.EncryptInTransit:
		return errors.New("bare metal has no paravirtualized volumes for bootVolume.encryptInTransit to encrypt")
	case shape.BareMetal && len(spec.BlockVolumes) > 0 && noVolumePlugin:
		return fmt.Errorf("bare metal needs the agent plugin %s for blockVolumes", VolumePlugin)
	case shape.Arch == karpv1.ArchitectureArm64 && spec.HugePages.Pages1Gi > 0:
		return errors.New("not every Arm kernel has huge pages of 1Gi")
	}
	if c.Node.RulesOutSizes() {
		shape.LargeEnough = c.Node.LargeEnough
	}
	return shape.ChoosePlatform(spec.Platform, c.Cluster.Region)
}

// HasUncommonLaunches reports whether OCI may refuse this class a shape that it gives to others.
func (c *Class) HasUncommonLaunches() bool {
	p := c.Spec.Platform
	return shielded(p) || p.Confidential || p.SMTOff() || len(c.Spec.BlockVolumes) > 0 || len(c.Groups.Selected) > 0
}
