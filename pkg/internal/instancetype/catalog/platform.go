package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Oracle's documentation limits confidential VMs by region. Whether ListShapes shows those limits is not known. The
// regions are spelled as on a node's label.
var (
	earlyConfidentialShapes  = []string{"VM.Standard.E3.Flex", "VM.Standard.E4.Flex"}
	earlyConfidentialRegions = []string{"iad", "phx", "ca-toronto-1", "eu-frankfurt-1", "uk-london-1", "uk-cardiff-1", "ap-mumbai-1", "ap-hyderabad-1", "ap-sydney-1"}
	noConfidentialE5Regions  = []string{"eu-zurich-1", "ap-singapore-1", "us-chicago-1"}
)

// ChoosePlatform applies a NodeClass's platform to the shape. The error says why the shape cannot be offered with it.
func (s *Shape) ChoosePlatform(want v1alpha1.Platform, region string) error {
	// An Arm core runs one thread anyway, and OCI has no setting for it.
	smtOff, has := want.SMTOff() && s.Arch != karpv1.ArchitectureArm64, s.Platform
	switch {
	case want.SecureBoot && !has.SecureBoot:
		return errors.New("it lacks platform.secureBoot")
	case want.MeasuredBoot && (!has.MeasuredBoot || s.BareMetal):
		return errors.New("it lacks platform.measuredBoot")
	case want.Confidential && !has.Confidential:
		return errors.New("it lacks platform.confidential")
	case want.Confidential && !s.confidentialIn(region):
		return fmt.Errorf("it lacks platform.confidential in %s", region)
	case smtOff && !has.SMTOff:
		return errors.New("its SMT cannot be turned off")
	}
	chosen := oci.Platform{SecureBoot: want.SecureBoot, MeasuredBoot: want.MeasuredBoot, Confidential: want.Confidential, SMTOff: smtOff}
	if chosen == (oci.Platform{}) {
		return nil
	}
	chosen.Type = has.Type
	// No source says that a burstable instance can have any of these features.
	s.ChosenPlatform, s.Baselines = chosen, nil
	s.Preemptible = s.Preemptible && !want.Confidential
	if smtOff {
		s.VCPUsPerOCPU = 1
	}
	return nil
}

func (s *Shape) confidentialIn(region string) bool {
	if slices.Contains(earlyConfidentialShapes, s.Name) {
		return slices.Contains(earlyConfidentialRegions, region)
	}
	return s.Name != "VM.Standard.E5.Flex" || !slices.Contains(noConfidentialE5Regions, region)
}

// NeedsRecentKernel reports whether the shape boots only Oracle Linux 9, Ubuntu 24.04 or later, as confidential VMs do from E5 on.
func (s *Shape) NeedsRecentKernel() bool {
	return s.ChosenPlatform.Confidential && !s.BareMetal && !slices.Contains(earlyConfidentialShapes, s.Name)
}

// rdmaShape matches the shapes that can join a compute cluster: those that Oracle documents for it, and the GB200.
var rdmaShape = regexp.MustCompile(`^BM\.(HPC2\.36|Optimized3\.36|GPU4\.8|GPU\.(A100-v2|H100)\.8|GPU\.GB200\.4)$`)

// HasRDMA reports whether the shape can be launched into a compute cluster.
func (s *Shape) HasRDMA() bool { return rdmaShape.MatchString(s.Name) }

var cpuMaker = regexp.MustCompile(`\b(amd|intel|ampere|nvidia)\b`)

// cpuManufacturer returns "" unless OCI's description of a processor names exactly one.
func cpuManufacturer(processor string) string {
	if named := lo.Uniq(cpuMaker.FindAllString(strings.ToLower(processor), -1)); len(named) == 1 {
		return named[0]
	}
	return ""
}
