package bootstrap

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// claimAllowance is the room in the metadata that a NodeClass must leave for a claim's taints.
const claimAllowance = 1000

var (
	sshPublicKey = regexp.MustCompile(`(^|\s)(ssh|ecdsa|sk)-\S+\s+AAAA[A-Za-z0-9+/=]+(\s|$)`)
	// sampleMachine stands for any machine: sizes differ by a few bytes of arguments. It has local disks, which can
	// lengthen the script.
	sampleMachine = catalog.Machine{Shape: &catalog.Shape{Shape: oci.Shape{Name: "VM.Standard2.24", VNICs: 24, LocalDiskGB: 6400}, VCPUsPerOCPU: 2}, OCPUs: 24, MemoryGB: 320}
)

// Check reports, before any launch, all that OCI or cloud-init would refuse in a class's name, tags, metadata and user data.
func Check(class *resolve.Class) error {
	errs := []error{checkName(class.Name), checkTags(class)}
	for _, key := range slices.Sorted(maps.Keys(class.Spec.Metadata)) {
		switch field, own := OwnsKey(key); {
		case own && field != "":
			errs = append(errs, fmt.Errorf("metadata has %s, which the provider sets: use %s instead", key, field))
		case own:
			errs = append(errs, fmt.Errorf("metadata has %s, which the provider sets: remove it", key))
		case key == "" || len(key) > 255:
			errs = append(errs, fmt.Errorf("metadata has the key %.40q: OCI allows 1 to 255 characters", key))
		}
	}
	// The key is not quoted, since the likeliest mistake is to paste the private one.
	if i := slices.IndexFunc(sshKeys(class.Spec.SSHAuthorizedKeys), func(key string) bool { return !sshPublicKey.MatchString(key) }); i >= 0 {
		errs = append(errs, fmt.Errorf("key %d of sshAuthorizedKeys is not an OpenSSH public key: give the line from the .pub file", i+1))
	}
	node := Node{Class: class, Machine: sampleMachine, PodSubnetID: lo.FirstOrEmpty(resolve.IDs(class.Pods.Subnets))}
	_, err := node.metadata(maxMetadataBytes - claimAllowance)
	return errors.Join(append(errs, err, node.checkScripts())...)
}

// checkScripts reports the options that would have no effect, since no script of the node would carry them out.
func (n Node) checkScripts() error {
	spec := n.Class.Spec
	kind, _ := Recognize(strings.TrimSpace(clean(spec.PostJoinScript)))
	switch {
	case kind != "" && kind != "text/x-shellscript", strings.ContainsRune(spec.PostJoinScript, 0):
		return errors.New("postJoinScript must be a script in plain text: move a cloud-config or a MIME multipart to userData")
	case spec.Image.Family != v1alpha1.ImageFamilyCustom:
		return nil
	case n.postJoinScript() != "":
		return errors.New("with image.family Custom, userData joins the node: move postJoinScript to its end")
	case n.prepareScript() != "" && !strings.Contains(spec.UserData, ".PrepareScript"):
		return errors.New("with image.family Custom, userData must set up mountPath, localNVMe and hugepages: have it run bash -c {{ quote .PrepareScript }} || exit 1 before the kubelet starts")
	default:
		return nil
	}
}

// Warnings returns what in a class's spec is likely to make bad nodes, but is not sure enough to refuse.
func Warnings(class *resolve.Class) []string {
	var warnings []string
	if runsInstaller(class.Spec) {
		warnings = append(warnings, "userData runs OKE's installer, so nodes may join without their taints, labels and kubelet settings before the provider's script runs it again: remove that command, or set image.family to Custom")
	}
	if maxPods := lo.FromPtr(class.Spec.Kubelet.MaxPods); class.Cluster.OKE && !class.Cluster.VCNNative && maxPods > catalog.FlannelAddresses {
		warnings = append(warnings, fmt.Sprintf("kubelet.maxPods is %d, and OKE's flannel has addresses for %d pods on a node, so %s", maxPods, catalog.FlannelAddresses, lo.Ternary(class.Node.Flannel,
			"nodes take only that many. If another overlay with more addresses has replaced flannel, set settings.clusterCNI to flannel, which stands for any overlay",
			"further pods cannot start unless another overlay has replaced it: if none has, unset settings.clusterCNI or lower maxPods")))
	}
	return warnings
}

// OwnsKey reports whether the provider sets a metadata key itself, and from which field, if from any.
func OwnsKey(key string) (field string, own bool) {
	field, own = ownKeys[strings.ToLower(strings.TrimSpace(key))]
	return field, own
}
