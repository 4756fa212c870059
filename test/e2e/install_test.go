package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestPolicyOfWhatIsInstalledRunsAPodAndAMissingStatementIsNamed(t *testing.T) {
	s := start(t, lab.Config{})
	subnet := lo.Must(s.Sim.AddSubnet(ocisim.Subnet{Name: "shared", CompartmentID: ocisim.OtherCompartmentID}))
	s.nodeClass("default", "subnetSelectorTerms: [{id: "+subnet+"}]")
	printed := s.cli("", "policy")
	s.check(printed.status == 0, "policy gave %+v", printed)
	enforce := func(without ...string) {
		statements := slices.DeleteFunc(strings.Split(strings.TrimSpace(printed.stdout), "\n"), func(statement string) bool {
			return lo.SomeBy(without, func(access string) bool { return strings.Contains(statement, access) })
		})
		s.must(s.Sim.SetPolicy(&ocisim.Policy{
			Statements: statements, Caller: ocisim.Principal{Subject: "group karpenter-controller"}, Nodes: ocisim.Principal{Subject: "dynamic-group karpenter-nodes"},
		}))
	}
	enforce()
	s.restart()
	s.nodePool(pool{})
	s.run(workload{})
	s.doctor().passes().names("ok network", `"shared"`).names("ok controller-view")

	// The doctor cannot try this call, since it would take notices from the controller.
	enforce("use stream-pull")
	s.awaitCondition("default", v1alpha1.ConditionPermissionsGranted, metav1.ConditionFalse, "preemption notices", "use stream-pull")
	s.doctor().passes().names("warning controller-view", "use stream-pull")
	enforce()
	s.awaitCondition("default", v1alpha1.ConditionPermissionsGranted, metav1.ConditionTrue)

	s.scale("app", 0)
	s.must(s.Client.Delete(s.ctx, &s.claims()[0]))
	s.eventually(func() error { return expect(len(s.Sim.State().Live()) == 0, "the instance was not terminated") })
}

func TestChartInstallsAsADependencyOfAnother(t *testing.T) {
	s := start(t, lab.Config{NoController: true})
	parent := t.TempDir()
	s.must(os.CopyFS(filepath.Join(parent, "charts", "karpenter-oci"), os.DirFS(filepath.Join(checkout, "charts", "karpenter-oci"))))
	s.must(os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(`apiVersion: v2
name: platform
version: 1.0.0
dependencies: [{name: karpenter-oci, version: ">=0.1.0", alias: autoscaler, condition: autoscaler.enabled}]
`), 0o600))
	s.must(os.WriteFile(filepath.Join(parent, "values.yaml"), fmt.Appendf(nil, `global: {environment: test}
autoscaler:
  enabled: true
  replicas: 0
  settings: {clusterID: %s, region: %s, ociEndpoint: %q}
  auth: {mode: api-key, secretName: %[4]s}
  serviceAccount: {name: scaler}
  commonLabels: {team: "true", app.kubernetes.io/instance: other}
  extraVolumes: [{name: further, secret: {secretName: %[4]s}}]
  extraVolumeMounts: [{name: further, mountPath: /etc/further}]
`, ocisim.ClusterID, ocisim.Region, s.Sim.URL, lab.SecretName), 0o600))

	s.must(s.Uninstall(s.ctx))
	_, err := s.Helm(s.ctx, "install", lab.Release, parent, "--namespace", lab.Namespace)
	s.must(err)
	// The lab's own chart has another selector, so it cannot be installed over this one.
	t.Cleanup(func() { s.must(s.Uninstall(context.WithoutCancel(s.ctx))) })
	_, err = s.StartController(s.ctx)
	s.must(err)
	s.nodeClass("default")
	s.nodePool(pool{})
	s.run(workload{})

	pod := lo.Must(s.Kube.AppsV1().Deployments(lab.Namespace).Get(s.ctx, "karpenter", metav1.GetOptions{})).Spec.Template
	s.check(pod.Spec.ServiceAccountName == "scaler" && pod.Labels["team"] == "true" && pod.Labels["app.kubernetes.io/instance"] == lab.Release, "the pod is %+v", pod)
	s.check(len(pod.Spec.Volumes) == 2 && pod.Spec.Containers[0].VolumeMounts[1].MountPath == "/etc/further", "the pod's volumes are %+v", pod.Spec)
	unlabelled, err := s.Kubectl(s.ctx, "get", "-A", "-o", "name", "-l", "app.kubernetes.io/managed-by=Helm,team!=true",
		"deployments,services,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,poddisruptionbudgets,crds")
	s.check(err == nil && strings.TrimSpace(unlabelled) == "", "these lack the common label: %s %v", unlabelled, err)
	s.doctor().passes().names("ok controller kube-system/karpenter")
	s.check(strings.Contains(s.cli("", "policy", "--auth-mode", "workload-identity").stdout, "service_account='scaler'"), "policy does not name the service account")

	rendered, err := s.Helm(s.ctx, "template", parent, "--set", "autoscaler.enabled=false")
	s.check(err == nil && !strings.Contains(rendered, "kind:"), "switched off, the chart gave %q, %v", rendered, err)
}

func TestValuesOfEarlierReleasesStillInstall(t *testing.T) {
	t.Parallel()
	charts := []string{releasedConfig(t, lastRelease).Chart, releasedConfig(t, firstRelease).Chart}
	s := acquire(t, lab.Config{NoController: true})
	for _, chart := range charts {
		_, err := s.Helm(s.ctx, "upgrade", lab.Release, filepath.Join(checkout, "charts", "karpenter-oci"), "--namespace", lab.Namespace, "--values", filepath.Join(chart, "values.yaml"),
			"--set", "settings.clusterID="+ocisim.ClusterID+",settings.region="+ocisim.Region+",replicas=0")
		s.must(err)
	}
	// The first release had a default image.repository without a registry.
	s.doctor().names("warning controller", "names no registry")
}
