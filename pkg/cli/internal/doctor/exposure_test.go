package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread/exposure/exposuretest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// spotCluster has the spot nodes a and b in one pool, c in another, and one of another provider. It lists pods in pages.
type spotCluster struct {
	client.Client
	pods    []corev1.Pod
	podsErr error
}

func (c spotCluster) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if claims, ok := list.(*karpv1.NodeClaimList); ok {
		for node, zone := range map[string]string{"a": "AD-1", "b": "AD-1", "c": "AD-2", "foreign": "AD-1"} {
			claim := exposuretest.Claim(node, "VM.Standard.E4.Flex", zone, "spot")
			if node == "foreign" {
				claim.Spec.NodeClassRef.Group = "example.com"
			}
			claims.Items = append(claims.Items, *claim)
		}
		return nil
	}
	options, page := new(client.ListOptions).ApplyOptions(opts), list.(*corev1.PodList)
	from, _ := strconv.Atoi(options.Continue)
	to := from + int(options.Limit)
	page.Items, page.Continue = lo.Slice(c.pods, from, to), lo.Ternary(to < len(c.pods), strconv.Itoa(to), "")
	return c.podsErr
}

// wantFindings checks that there is one finding for each list of words, in order, and that it has those words.
func wantFindings(t *testing.T, findings []*Finding, want ...[]string) {
	t.Helper()
	lines := lo.Map(findings, func(f *Finding, _ int) string {
		return fmt.Sprintf("%s %s %s: %s", f.Status, f.Check, f.Subject, f.Message)
	})
	if !slices.EqualFunc(lines, want, func(line string, words []string) bool {
		return lo.EveryBy(words, func(word string) bool { return strings.Contains(line, word) })
	}) {
		t.Errorf("want %q, got:\n%s", want, strings.Join(lines, "\n"))
	}
}

func exposureFindings(t *testing.T, cluster spotCluster, spread string) []*Finding {
	d := &doctor{in: &remote.Installation{Settings: settings.Settings{SpreadWorkloads: spread != "false"}}}
	d.in.Kube = cluster
	d.checkExposure(t.Context())
	return d.findings
}

func TestEachExposedWorkloadGetsTheFixThatAppliesToIt(t *testing.T) {
	constrained := exposuretest.Deployment("web", "1", "a", "a")
	constrained[0].Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelTopologyZone}}
	for _, c := range []struct {
		name, spread string
		pods         []corev1.Pod
		want         []string
	}{
		{"one node", "", exposuretest.Deployment("web", "1", "a", "a"), []string{
			"warning exposure Deployment shop/web", "(2) is on the spot node a", "down: give its pods", "minDomains", "kubectl -n shop rollout restart deployment/web", "on-demand-floor",
		}},
		{"spreading is off", "false", exposuretest.Deployment("web", "1", "a", "a"), []string{"turn settings.spreadWorkloads back on"}},
		{"its own constraints", "false", constrained, []string{"down: give its pods", "their own constraints"}},
		{"one pool", "true", exposuretest.Pods("StatefulSet", "db", "a", "b"), []string{
			"warning exposure StatefulSet shop/db", "VM.Standard.E4.Flex in AD-1", "NodePool general", "spot.maxPoolPercent", "restart statefulset/db",
		}},
		{"a single replica", "true", exposuretest.Deployment("web", "1", "a"), []string{"warning", "add replicas", "capacity-type: on-demand", "Deployment shop/web"}},
		{"another provider's node", "true", exposuretest.Deployment("web", "1", "foreign", "foreign"), []string{"ok exposure"}},
		{"spread, as only the second page shows", "true", exposuretest.Deployment("web", "1", append(slices.Repeat([]string{"a"}, podsPerPage), "c")...), []string{"ok exposure"}},
	} {
		t.Run(c.name, func(t *testing.T) { wantFindings(t, exposureFindings(t, spotCluster{pods: c.pods}, c.spread), c.want) })
	}
}

func TestManyExposedWorkloadsGiveFewFindings(t *testing.T) {
	var pods []corev1.Pod
	for i := range 100 {
		pods = slices.Concat(pods, exposuretest.Deployment(fmt.Sprintf("web-%02d", i), "1", "a", "a"), exposuretest.Deployment(fmt.Sprintf("admin-%02d", i), "1", "a"))
	}
	want := lo.Times(mostExposed, func(i int) []string { return []string{fmt.Sprintf("shop/web-%02d: every", i)} })
	wantFindings(t, exposureFindings(t, spotCluster{pods: pods}, ""), append(want, []string{"shop/web-10", "and 84 more"}, []string{"single replica", "shop/admin-00", "and 94 more"})...)
}

func TestExposureIsUncheckedWithoutPermissionToListPods(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no role allows it"))
	wantFindings(t, exposureFindings(t, spotCluster{podsErr: forbidden}, ""), []string{"unchecked exposure", "forbidden", "pods in all namespaces"})
}
