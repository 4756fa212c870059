package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestMistakesShowInTheStatusAndTheDoctorBeforeALaunch(t *testing.T) {
	s := start(t, lab.Config{})
	long := strings.Repeat("n", 64)
	selecting := func(id string) string { return "image: {selectorTerms: [{id: " + id + "}]}" }
	platform := s.Sim.AddImage(ocisim.Image{Name: "Oracle-Linux-9.5-2025.05.19-0", Platform: true})
	for name, field := range map[string]string{
		long:       "assignPublicIP: false",
		"spinning": "image: {family: Custom, selectorTerms: [{id: " + platform + "}]}\n  userData: '{{range 999999999999}}{{end}}'",
		"plain":    selecting(platform),
		"ahead":    selecting(s.Sim.AddOKEImages("1.99.0", time.Now())[0]),
	} {
		s.apply(nodeClassYAML(name, field))
		s.awaitCondition(name, "Ready", metav1.ConditionFalse)
	}
	s.nodeClass("default", selecting(s.Sim.AddImage(ocisim.Image{Name: "home-made", BaseImageID: platform})),
		"kubelet: {maxPods: 250}", `userData: "#!/bin/sh\nbash /etc/oke/oke-install.sh"`)
	slash := s.createNodePool(pool{name: "slash", taints: []corev1.Taint{{Key: "team", Value: "a/b", Effect: corev1.TaintEffectNoSchedule}}})
	s.awaitTemplateMistake(slash, "a/b")
	s.awaitTemplateMistake(s.createNodePool(pool{name: long}), "64 characters")
	s.awaitEvent("TemplateInvalid", "a/b")

	largestGrid := fmt.Sprintf("flex: {ocpus: %s, memoryPerVCPU: [1, 2, 3, 4, 5, 6, 7, 8], baselines: [BASELINE_1_8, BASELINE_1_2]}", lo.Must(json.Marshal(lo.RangeFrom(1, 32))))
	planned := filepath.Join(t.TempDir(), "grids.yaml")
	s.must(os.WriteFile(planned, []byte(strings.Join(lo.Times(7, func(i int) string { return nodeClassYAML(fmt.Sprint("grid-", i), largestGrid) }), "---\n")), 0o600))

	s.doctor("-f", planned).names("failed spec OCINodeClass grid-6", "room for 4800").
		names("failed spec OCINodeClass "+long, "64 characters").names("failed nodepool NodePool "+long, "64 characters").
		names("failed spec OCINodeClass spinning", "steps").
		names("failed images OCINodeClass plain", "without OKE's software").names("failed images OCINodeClass ahead", "newer than").
		names("warning images OCINodeClass default", "home-made").
		names("warning spec OCINodeClass default", "maxPods").names("warning spec OCINodeClass default", "installer")

	s.patch(slash, `{"spec":{"template":{"spec":{"taints":null}}}}`)
	s.awaitTemplateMistake(slash, "")
	s.awaitNodePool(slash)
}

// awaitTemplateMistake waits until TemplateValid is false and says the words, or is absent if there are none.
func (s *scenario) awaitTemplateMistake(nodePool *karpv1.NodePool, words string) {
	s.t.Helper()
	s.eventually(func() error {
		var current karpv1.NodePool
		s.must(s.Client.Get(s.ctx, client.ObjectKeyFromObject(nodePool), &current))
		c := current.StatusConditions().Get(v1alpha1.ConditionTemplateValid)
		return expect(lo.Ternary(words == "", c == nil, c.IsFalse() && strings.Contains(lo.FromPtr(c).Message, words)), "NodePool %s has the condition %v", nodePool.Name, c)
	})
}
