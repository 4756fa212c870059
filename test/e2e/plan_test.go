package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

func TestPlanForetellsWhatAnEditThenDoes(t *testing.T) {
	s := start(t, lab.Config{})
	sh := s.newShell()
	sh.installPlugin()
	write := func(shapes string) {
		s.must(os.WriteFile(filepath.Join(sh.dir, "web.yaml"), []byte(nodeClassYAML("default")+fmt.Sprintf(`---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: web}
spec:
  disruption: {consolidateAfter: Never, budgets: [{nodes: 100%%}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: default}
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.oci/instance-shape, operator: In, values: [%s]}
`, shapes)), 0o600))
	}
	write(e4 + ", " + e5)
	sh.run("kubectl apply -f web.yaml")
	// No two of these fit on one node, and E4 is the cheaper shape.
	onE4, onE5 := map[string]string{v1alpha1.LabelInstanceShape: e4}, map[string]string{v1alpha1.LabelInstanceShape: e5}
	s.deploy(workload{name: "free", cpu: "1500m"})
	free := s.awaitPods("free", 1)[0]
	s.deploy(workload{name: "tied", cpu: "1500m", selector: onE4})
	s.deploy(workload{name: "bystander", cpu: "1500m", selector: onE5})
	tied, bystander := s.awaitPods("tied", 1)[0], s.awaitPods("bystander", 1)[0]

	// Whoever plans may only read.
	sh.run(`
kubectl apply -f - <<EOF
{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "reader"},
 "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]}
EOF
kubectl create clusterrolebinding reader --clusterrole=reader --user=reader
for user in reader stranger; do
  kubectl config view --raw --flatten --minify >$user
  kubectl --kubeconfig $user config set "users.$(kubectl config view --minify -o jsonpath='{.users[0].name}').act-as" $user
done`)
	s.eventually(func() error {
		return expect(strings.HasPrefix(sh.run("kubectl --kubeconfig reader auth can-i watch pods || true"), "yes"), "the reader has no rights yet")
	})
	plan := func(args string, status int) string {
		out, exited := strings.CutSuffix(sh.run("kubectl karpenter-oci plan -f web.yaml "+args+" && echo exit 0 || echo exit $?"), fmt.Sprintln("exit", status))
		s.check(exited, "plan %s: want the exit status %d, got\n%s", args, status, out)
		return out
	}
	s.check(strings.HasPrefix(plan("--kubeconfig reader", 0), "No NodePool or OCINodeClass would change"), "plan found a change")
	s.check(strings.Contains(plan("--kubeconfig stranger", 2), "rights to list and watch"), "plan did not name the missing rights")

	write(e5)
	table := plan("--kubeconfig reader", 1)
	t.Log(table)
	s.check(containsAll(table, "1 to replace, 0 to cordon, 1 blocked", "requirements[karpenter.k8s.oci/instance-shape]", "default/tied-"), "plan said\n%s", table)
	var report struct {
		Nodes      []struct{ Name, Action string }
		HourlyBill struct{ Before, After float64 }
	}
	s.must(json.Unmarshal([]byte(plan("--kubeconfig reader -o json", 1)), &report))
	actions := lo.SliceToMap(report.Nodes, func(n struct{ Name, Action string }) (string, string) { return n.Name, n.Action })
	s.check(len(actions) == 2 && actions[free.Name] == "Replace" && actions[tied.Name] == "Blocked", "plan said %+v", report)
	s.check(math.Abs(report.HourlyBill.Before-s.hourlyCost()) < 1e-4, "the bill is %v, and plan said %+v", s.hourlyCost(), report)

	sh.run("kubectl apply -f web.yaml")
	s.awaitMoved("free", 1, free.Spec.ProviderID)
	s.eventually(func() error {
		drifted := lo.FilterMap(s.claims(), func(c karpv1.NodeClaim, _ int) (string, bool) {
			return c.Status.NodeName, c.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)
		})
		return expect(slices.Equal(drifted, []string{tied.Name}) && math.Abs(report.HourlyBill.After-s.hourlyCost()) < 1e-4,
			"%q have drifted and the bill is %v, after plan said %+v", drifted, s.hourlyCost(), report)
	})
	for name, node := range map[string]corev1.Node{"tied": tied, "bystander": bystander} {
		s.check(s.awaitPods(name, 1)[0].UID == node.UID, "%s has moved", name)
	}
}
