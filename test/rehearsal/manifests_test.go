package rehearsal

import (
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

const (
	webJSON = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 3}}`
	dbJSON  = `{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "namespace": "shop"}}`
	clean   = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
`
)

var (
	web = serving.Workload{Kind: serving.Deployment, Namespace: "default", Name: "web"}
	db  = serving.Workload{Kind: serving.StatefulSet, Namespace: "shop", Name: "db"}
)

func workloadsIn(text string) (map[serving.Workload]int, error) {
	manifests, err := ReadManifests(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return manifests.Workloads()
}

func TestFilesAsPeopleSaveThemGiveTheSameWorkloads(t *testing.T) {
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":          lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"empty documents": "# Source: chart\n---\n---\n# nothing here\n---\n" + clean + "---\n",
		"other objects":   clean + "---\n{apiVersion: v1, kind: Service, metadata: {name: web}}\n",
		"a list":          "apiVersion: v1\nkind: List\nitems:\n- " + webJSON + "\n- " + dbJSON,
		"JSON":            "\ufeff" + webJSON + "\n" + dbJSON,
		"flow style":      "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" + clean,
	} {
		if got, err := workloadsIn(text); err != nil || !maps.Equal(got, map[serving.Workload]int{web: 3, db: 1}) {
			t.Errorf("%s: got %v and %v", name, got, err)
		}
	}
}

func TestUnusableManifestsNameTheCause(t *testing.T) {
	for want, text := range map[string]string{
		"no workload (found: no objects)":                            "# empty\n",
		"no workload (found: v1 ConfigMap)":                          "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
		"extensions/v1beta1 Deployment":                              strings.Replace(webJSON, "apps/v1", "extensions/v1beta1", 1),
		"set spec.replicas to 1 or more":                             strings.Replace(webJSON, "3", "0", 1),
		"without quotes":                                             strings.Replace(webJSON, "3", `"3"`, 1),
		"line 12: this is not valid YAML":                            clean + "---\na: [",
		"line 12: this is not a Kuber":                               clean + "---\nreplicaCount: 3",
		"line 7: the key \"apiVersion\" was already given on line 1": strings.Replace(clean, "---\n", "", 1),
		"line 13: Nodepool a: this provider has no such kind":        clean + "---\napiVersion: karpenter.sh/v1\nkind: Nodepool\nmetadata: {name: a}",
		"limit of 4 MiB":                                             clean + strings.Repeat("#", manifest.MaxSize),
	} {
		if _, err := workloadsIn(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestObjectsThatCannotWorkInALabAreSkipped(t *testing.T) {
	served := []metav1.APIGroup{{Name: ""}, {Name: "apps"}, {Name: "admissionregistration.k8s.io"}}
	const owned = "metadata: {name: a, ownerReferences: [{kind: Operator, name: b, controller: true}]}"
	for text, want := range map[string]string{
		"apiVersion: v1\nkind: Service\nmetadata: {name: a}":                                                   "",
		"apiVersion: apps/v1\nkind: StatefulSet\n" + owned:                                                     "",
		"apiVersion: v1\nkind: Pod\n" + owned:                                                                  "it is made by Operator b",
		"apiVersion: monitoring.coreos.com/v1\nkind: ServiceMonitor\nmetadata: {name: a}":                      "the lab does not serve the API group monitoring.coreos.com",
		"apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata: {name: a}": "no server in the lab would answer its calls",
	} {
		if got := reasonToSkip(lo.Must(ReadManifests(strings.NewReader(text)))[0], served); got != want {
			t.Errorf("%s\nis skipped because %q, want %q", text, got, want)
		}
	}
}

func TestAnExportFromAnotherClusterLosesThatClustersState(t *testing.T) {
	services := lo.Must(ReadManifests(strings.NewReader(`---
{apiVersion: v1, kind: Service, metadata: {name: a, uid: u, resourceVersion: "7"}, spec: {clusterIP: 10.0.0.1, type: ClusterIP}, status: {}}
---
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: ClusterIP}}
---
{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}`)))
	exported, written, headless := services[0], services[1], services[2]
	if got := withoutClusterState(exported); !reflect.DeepEqual(got, written) {
		t.Errorf("got %v, want %v", got, written)
	}
	if got := withoutClusterState(headless); !reflect.DeepEqual(got, headless) {
		t.Errorf("a headless Service became %v", got)
	}
}
