package v1alpha1

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// hashDecision says whether editing a field changes the drift hash, and so replaces the NodeClass's nodes.
type hashDecision bool

const (
	inHash      hashDecision = true
	outsideHash hashDecision = false
)

// hashDecisions has a row for every field of OCINodeClassSpec, by its path in YAML. The fields of SelectorTerm,
// which is used in many places, are listed once under the type's name.
var hashDecisions = map[string]hashDecision{
	// These end up in the instance.
	"compartmentID":                        inHash,
	"assignPublicIP":                       inHash,
	"image.family":                         inHash,
	"bootVolume.size":                      inHash,
	"bootVolume.vpusPerGB":                 inHash,
	"bootVolume.kmsKeyID":                  inHash,
	"bootVolume.encryptInTransit":          inHash,
	"kubelet.clusterDNS":                   inHash,
	"kubelet.maxPods":                      inHash,
	"kubelet.podsPerCore":                  inHash,
	"kubelet.systemReserved":               inHash,
	"kubelet.kubeReserved":                 inHash,
	"kubelet.evictionHard":                 inHash,
	"kubelet.evictionSoft":                 inHash,
	"kubelet.evictionSoftGracePeriod":      inHash,
	"kubelet.evictionMaxPodGracePeriod":    inHash,
	"kubelet.imageGCHighThresholdPercent":  inHash,
	"kubelet.imageGCLowThresholdPercent":   inHash,
	"kubelet.cpuCFSQuota":                  inHash,
	"kubelet.extraArgs":                    inHash,
	"blockVolumes.size":                    inHash,
	"blockVolumes.vpusPerGB":               inHash,
	"blockVolumes.kmsKeyID":                inHash,
	"blockVolumes.mountPath":               inHash,
	"localNVMe":                            inHash,
	"platform.secureBoot":                  inHash,
	"platform.measuredBoot":                inHash,
	"platform.confidential":                inHash,
	"platform.smt":                         inHash,
	"hugepages.2Mi":                        inHash,
	"hugepages.1Gi":                        inHash,
	"postJoinScript":                       inHash,
	"podNetwork.vnics.ipCount":             inHash,
	"userData":                             inHash,
	"sshAuthorizedKeys":                    inHash,
	"metadata":                             inHash,
	"freeformTags":                         inHash,
	"definedTags":                          inHash,
	"nodePoolTag.namespace":                inHash,
	"nodePoolTag.key":                      inHash,
	"agentPlugins.name":                    inHash,
	"agentPlugins.enabled":                 inHash,
	"launchOptions.bootVolumeType":         inHash,
	"launchOptions.remoteDataVolumeType":   inHash,
	"launchOptions.firmware":               inHash,
	"launchOptions.networkType":            inHash,
	"launchOptions.consistentVolumeNaming": inHash,

	// These choose among resources and sizes. Widening the choice must not replace a node that still matches it.
	"subnetSelectorTerms":                                outsideHash,
	"networkSecurityGroupSelectorTerms":                  outsideHash,
	"podNetwork.subnetSelectorTerms":                     outsideHash,
	"podNetwork.networkSecurityGroupSelectorTerms":       outsideHash,
	"capacityReservationSelectorTerms":                   outsideHash,
	"podNetwork.vnics.subnetSelectorTerms":               outsideHash,
	"podNetwork.vnics.networkSecurityGroupSelectorTerms": outsideHash,
	"placementGroupSelectorTerms":                        outsideHash,
	"computeClusterSelectorTerms":                        outsideHash,
	"image.selectorTerms":                                outsideHash,
	"image.osVersion":                                    outsideHash,
	"image.minAge":                                       outsideHash,
	"SelectorTerm.id":                                    outsideHash,
	"SelectorTerm.name":                                  outsideHash,
	"SelectorTerm.tags":                                  outsideHash,
	"SelectorTerm.compartmentID":                         outsideHash,
	"flex.fit":                                           outsideHash,
	"flex.ocpus":                                         outsideHash,
	"flex.memoryPerVCPU":                                 outsideHash,
	"flex.baselines":                                     outsideHash,
	"flex.sizes.ocpus":                                   outsideHash,
	"flex.sizes.memoryGB":                                outsideHash,
	"flex.sizes.baseline":                                outsideHash,

	// These steer the controller, and leave no trace in an instance.
	"shapePreference.order":           outsideHash,
	"shapePreference.moveBack":        outsideHash,
	"maxHourlyPrice":                  outsideHash,
	"spot.priceTolerancePercent":      outsideHash,
	"spot.maxPercent":                 outsideHash,
	"spot.maxPoolPercent":             outsideHash,
	"spot.minOnDemandReplicasPercent": outsideHash,
	"standby.spotPercent":             outsideHash,
	"standby.minNodes":                outsideHash,
	"standby.maxAge":                  outsideHash,
	"disruption.maintenance":          outsideHash,
	"disruption.drift":                outsideHash,
	"disruption.drainBefore":          outsideHash,
	"disruption.postponeMaintenance":  outsideHash,
}

func TestEverySpecFieldHasADecisionAboutTheDriftHash(t *testing.T) {
	class, seen := &OCINodeClass{}, map[string]bool{}
	visitFields(reflect.ValueOf(&class.Spec).Elem(), "", func(path string, field reflect.Value) {
		seen[path] = true
		want, decided := hashDecisions[path]
		if !decided {
			t.Errorf("%s has no row in hashDecisions. If it ends up in the instance, add it to the type machine, "+
				"omitted when unset so that an upgrade replaces no node. Then record the decision.", path)
			return
		}
		unset := class.Hash()
		field.Set(sampleOf(field.Type()))
		if changed := class.Hash() != unset; hashDecision(changed) != want {
			t.Errorf("setting %s changes the hash: %t, but hashDecisions says %t", path, changed, want)
		}
		field.SetZero()
	})
	for path := range hashDecisions {
		if !seen[path] {
			t.Errorf("hashDecisions has a row for %s, which is no field", path)
		}
	}
}

// visitFields calls visit for each field at any depth. It fills lists and pointers on the way down, and empties them again.
func visitFields(value reflect.Value, path string, visit func(path string, field reflect.Value)) {
	kind := value.Type()
	if kind == reflect.TypeFor[[]SelectorTerm]() {
		visit(path, value)
		path = "SelectorTerm"
	}
	switch {
	case !holdsOurStruct(kind):
		visit(path, value)
	case kind.Kind() == reflect.Struct:
		for i := range kind.NumField() {
			name, _, _ := strings.Cut(kind.Field(i).Tag.Get("json"), ",")
			visitFields(value.Field(i), strings.Trim(path+"."+name, "."), visit)
		}
	case kind.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(kind, 1, 1))
		visitFields(value.Index(0), path, visit)
	case kind.Kind() == reflect.Pointer:
		value.Set(reflect.New(kind.Elem()))
		visitFields(value.Elem(), path, visit)
	}
	value.SetZero()
}

// holdsOurStruct reports whether the type is a struct of this package, or a list of or a pointer to one.
func holdsOurStruct(kind reflect.Type) bool {
	if kind.Kind() == reflect.Slice || kind.Kind() == reflect.Pointer {
		return holdsOurStruct(kind.Elem())
	}
	return kind.Kind() == reflect.Struct && kind.PkgPath() == reflect.TypeFor[OCINodeClassSpec]().PkgPath()
}

// sampleOf returns a value that is neither unset nor the default of any field.
func sampleOf(kind reflect.Type) reflect.Value {
	for _, special := range []any{new(false), resource.MustParse("77Gi"), metav1.Duration{Duration: 77}, SelectorTerm{Name: "sample"}} {
		if reflect.TypeOf(special) == kind {
			return reflect.ValueOf(special)
		}
	}
	value := reflect.New(kind).Elem()
	switch kind.Kind() {
	case reflect.Bool:
		value.SetBool(true)
	case reflect.String:
		value.SetString("sample")
	case reflect.Pointer:
		value.Set(reflect.New(kind.Elem()))
		value.Elem().Set(sampleOf(kind.Elem()))
	case reflect.Slice:
		value.Set(reflect.Append(value, sampleOf(kind.Elem())))
	case reflect.Map:
		value.Set(reflect.MakeMap(kind))
		value.SetMapIndex(sampleOf(kind.Key()), sampleOf(kind.Elem()))
	default:
		// This panics for a type that is not a number, which then needs a case of its own here.
		value.Set(reflect.ValueOf(77).Convert(kind))
	}
	return value
}
