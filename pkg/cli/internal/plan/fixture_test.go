package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodepool/hash"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/crd"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4, e5 = "VM.Standard.E4.Flex", "VM.Standard.E5.Flex"

	workers   = "subnetSelectorTerms: [{name: workers}]"
	smallGrid = "flex: {ocpus: [1, 2, 4], memoryPerVCPU: [4]}"
	onDemand  = "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}"
)

// fixture is the real provider on the simulator, with the NodeClass "default".
type fixture struct {
	*testbed.Fixture
	t    *testing.T
	env  map[string]string
	pods int
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	cloud := ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5)}
	return &fixture{t: t, Fixture: testbed.New(t, cloud, func(s *settings.Settings) { s.Timing.RefreshInterval = time.Hour })}
}

func classManifest(fields ...string) string {
	return fmt.Sprintf("---\napiVersion: karpenter.k8s.oci/v1alpha1\nkind: OCINodeClass\nmetadata: {name: default}\nspec: {%s}\n", strings.Join(complete(fields), ", "))
}

func (f *fixture) applyClass(fields ...string) { f.Ready(complete(fields)...) }

// complete sets the field that has a default in the CRD, which the fake Kubernetes would not fill in.
func complete(fields []string) []string {
	hasImage := lo.SomeBy(fields, func(field string) bool { return strings.HasPrefix(field, "image:") })
	return append(lo.Compact(fields), lo.Ternary(hasImage, nil, []string{"image: {minAge: 1h0m0s}"})...)
}

// pool is a NodePool in pieces of YAML.
type pool struct {
	name, labels             string
	requirements, node, spec []string
}

func (p pool) manifest() string {
	join := func(all ...string) string { return strings.Join(lo.Compact(all), ", ") }
	node := join("nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: default}", "requirements: ["+join(p.requirements...)+"]", join(p.node...))
	return fmt.Sprintf("---\napiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: %s}\nspec: {%s}\n",
		p.name, join(fmt.Sprintf("template: {metadata: {labels: {%s}}, spec: {%s}}", join("name: "+p.name, p.labels), node), join(p.spec...)))
}

func in(key string, values ...string) string {
	return fmt.Sprintf("{key: %s, operator: In, values: [%s]}", key, strings.Join(values, ", "))
}

// apply stores a NodePool, and runs core's controller that hashes it.
func (f *fixture) apply(p pool) {
	var wanted karpv1.NodePool
	f.Must(crd.Decode(lo.Must(crd.Read(strings.NewReader(p.manifest())))[0], &wanted))
	stored := wanted.DeepCopy()
	if f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(stored), stored) != nil {
		f.Store(stored)
	}
	stored.Spec = wanted.Spec
	stored.Annotations = map[string]string{karpv1.NodePoolHashVersionAnnotationKey: karpv1.NodePoolHashVersion}
	f.Must(f.Kube.Update(f.t.Context(), stored))
	lo.Must(hash.NewController(f.Kube, f.Provider).Reconcile(f.t.Context(), stored))
}

// addNode launches a node for one pod, and runs the pod there.
func (f *fixture) addNode(poolName, cpu string, selector map[string]string) *karpv1.NodeClaim {
	f.pods++
	pod, stored := testbed.Pod(fmt.Sprint("pod-", f.pods), cpu, "100Mi"), &karpv1.NodePool{}
	pod.Spec.NodeSelector, pod.Spec.Tolerations = selector, []corev1.Toleration{{Key: "tolerated", Operator: corev1.TolerationOpExists}}
	f.Must(f.Kube.Get(f.t.Context(), client.ObjectKey{Name: poolName}, stored))
	claim := f.Provision(stored, pod)
	pod.Spec.NodeName = f.Join(claim).Name
	f.Must(f.Kube.Update(f.t.Context(), pod))
	return claim
}

func (f *fixture) tryPlan(manifests ...string) (Report, error) {
	objects, err := crd.Read(strings.NewReader(strings.Join(manifests, "")))
	f.Must(err)
	connect := func() (*remote.Lookups, error) {
		return &remote.Lookups{Settings: f.Settings, Kube: f.Kube, Resolver: f.Resolver, Offerings: f.Offerings}, nil
	}
	return Make(f.t.Context(), Cluster{Kube: f.Kube, Connect: connect, Env: f.env, MemoryLimitMiB: catalog.DefaultMemoryMiB}, objects)
}

func (f *fixture) plan(manifests ...string) Report {
	f.t.Helper()
	report, err := f.tryPlan(manifests...)
	f.Must(err)
	return report
}
