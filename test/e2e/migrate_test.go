package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestConvertedManifestsOfBothPeersRunAPod(t *testing.T) {
	var image string
	s := start(t, lab.Config{Prepare: func(sim *ocisim.Sim) {
		image = sim.AddOKEImages(sim.Cluster().Version, time.Now().AddDate(-1, 0, 0))[0]
	}})
	// The example pins an image, and the lab's have other dates.
	name := lo.Must(s.Sim.Image(image)).Name
	for _, file := range []string{"oracle.yaml", "zoom.yaml"} {
		old := string(lo.Must(os.ReadFile(filepath.Join("..", "..", "examples", "migrate", file))))
		old = strings.Replace(old, "Oracle-Linux-8.10-2025.09.16-0-OKE-1.34.1-1330", name, 1)
		// The old NodePool is still there, as it is during a migration.
		_, oldPool, _ := strings.Cut(old, "---\n")
		s.apply(oldPool)
		converted := s.cli(old, "convert", "-f", "-", "--nodepool-suffix=-v2")
		s.check(converted.status == 0 && strings.Contains(converted.stderr, "not carried over"), "converting %s gave %+v", file, converted)
		s.apply(converted.stdout)
	}

	s.deploy(workload{name: "batch", selector: map[string]string{"tier": "batch"}})
	web := s.run(workload{name: "web", selector: map[string]string{karpv1.NodePoolLabelKey: "general-v2"}, edit: func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: v1alpha1.TaintPreemptible, Operator: corev1.TolerationOpExists}}
	}})[0]
	batch := s.awaitPods("batch", 1)[0]
	s.allHave([]corev1.Node{web, batch}, karpv1.CapacityTypeLabelKey, "spot")

	size := web.Labels[v1alpha1.LabelInstanceShape] + " " + web.Labels[v1alpha1.LabelInstanceOCPUs] + " " + web.Labels[v1alpha1.LabelInstanceMemory]
	s.check(size == e5+" 2 32768" || size == e4+" 5 30720", "the web node is %s", size)
	s.check(web.Status.Capacity.Pods().Value() == 60 && nodeTainted(&web, v1alpha1.TaintPreemptible), "the web node lost its maxPods or its taint: %+v", web)
	launched := lo.Must(s.Sim.Instance(batch.Spec.ProviderID))
	s.check(launched.OCPUs == 4 && launched.ImageID == image && launched.FreeformTags["team"] == "data", "the batch node is %+v", launched)
	s.doctor().passes().names("warning nodepool NodePool batch:", "karpenter-oci convert").names("ok nodepool NodePool batch-v2")
}
