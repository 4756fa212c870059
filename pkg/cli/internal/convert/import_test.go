package convert

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func examplePool() string {
	return string(lo.Must(os.ReadFile("../../../../examples/migrate/node-pool.json")))
}

// managedPool is a plain node pool, with fields that are added to it or replace its own. Each is a line of YAML.
func managedPool(fields ...string) string {
	pool := map[string]json.RawMessage{}
	for _, field := range append([]string{
		"name: web", "node-shape: VM.Standard2.1", "node-metadata: {}", "nodes: [{public-ip: null}]", "subnet-ids: [ocid1.subnet.a]",
		"node-image-id: ocid1.image.a", "node-image-name: Oracle-Linux-8.10-2025.09.16-0-OKE-1.34.1-1330", "kubernetes-version: v1.34.1",
	}, fields...) {
		lo.Must0(yaml.Unmarshal([]byte(field), &pool))
	}
	return string(lo.Must(json.Marshal(pool)))
}

type imported struct {
	classes     []v1alpha1.OCINodeClass
	pools       []karpv1.NodePool
	yaml, notes string
}

func tryImport(input string) (Result, error) {
	pools, err := ReadManagedPools(strings.NewReader(input))
	if err != nil {
		return Result{}, err
	}
	return Import(pools)
}

func mustImport(t *testing.T, input string) imported {
	t.Helper()
	result, err := tryImport(input)
	if err != nil {
		t.Fatal(err)
	}
	got := imported{yaml: string(result.YAML), notes: strings.Join(lo.Map(result.Notes, func(n Note, _ int) string { return n.Path + ": " + n.Message }), "\n")}
	for _, o := range lo.Must(manifest.Read(bytes.NewReader(result.YAML))) {
		if o.Kind == classKind {
			got.classes = append(got.classes, decode[v1alpha1.OCINodeClass](t, o))
		} else {
			got.pools = append(got.pools, decode[karpv1.NodePool](t, o))
		}
	}
	return got
}

// summary has a NodePool's name, the values of its requirements and its taints.
func summary(pool karpv1.NodePool) string {
	spec := pool.Spec.Template.Spec
	return fmt.Sprint(pool.Name, " ", lo.Map(spec.Requirements, func(r requirement, _ int) []string { return r.Values }), " ", taintsOf(spec.Taints))
}

func taintsOf(taints []corev1.Taint) []string {
	return lo.Map(taints, func(t corev1.Taint, _ int) string { return t.ToString() })
}

func TestExampleNodePoolIsImportedWhole(t *testing.T) {
	got := mustImport(t, examplePool())
	var want v1alpha1.OCINodeClassSpec
	lo.Must0(yaml.UnmarshalStrict([]byte(`
compartmentID: ocid1.compartment.oc1..example
subnetSelectorTerms: [{id: ocid1.subnet.oc1.phx.workers}]
networkSecurityGroupSelectorTerms: [{id: ocid1.networksecuritygroup.oc1.phx.workers}]
podNetwork: {subnetSelectorTerms: [{id: ocid1.subnet.oc1.phx.pods}]}
image: {selectorTerms: [{id: ocid1.image.oc1.phx.example}]}
flex: {sizes: [{ocpus: 2, memoryGB: 24}]}
bootVolume: {size: 100Gi, encryptInTransit: true}
kubelet: {maxPods: 31, kubeReserved: {cpu: 200m}}
userData: "#!/bin/bash\nsysctl -w vm.max_map_count=262144\n"
postJoinScript: "#!/bin/bash\ntouch /var/log/joined\n"
freeformTags: {team: shop}
definedTags: {Finance: {CostCenter: "42"}}`), &want))
	if !reflect.DeepEqual(got.classes[0].Spec, want) {
		t.Errorf("got\n%s", got.yaml)
	}
	template := got.pools[0].Spec.Template
	if want := "web [[VM.Standard.E5.Flex] [on-demand] [PHX-AD-1 PHX-AD-2]] [tier=web:NoSchedule]"; summary(got.pools[0]) != want ||
		template.Labels["name"] != "web" || !strings.Contains(got.yaml, "expireAfter: Never") {
		t.Errorf("got\n%s", got.yaml)
	}
	if !strings.HasPrefix(got.notes, "node-config-details.size: not carried over") || strings.Contains(got.notes, "\n") {
		t.Errorf("want a note on the size alone, got\n%s", got.notes)
	}
}

func TestNodePoolFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	clean := examplePool()
	var wrapped struct{ Data json.RawMessage }
	lo.Must0(json.Unmarshal([]byte(clean), &wrapped))
	bare := string(wrapped.Data)
	camelCase := regexp.MustCompile(`"[a-z-]+":`).ReplaceAllStringFunc(bare, func(key string) string {
		return regexp.MustCompile(`-.`).ReplaceAllStringFunc(key, func(dash string) string { return strings.ToUpper(dash[1:]) })
	})
	listed := regexp.MustCompile(`(?s)"node-metadata": \{.*?\},`).ReplaceAllString(bare, "")
	want := mustImport(t, clean).yaml
	for name, input := range map[string]string{
		"BOM and CRLF":       "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":         lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"comments":           "// exported\n" + strings.Replace(clean, "\n", "\n  // the pool\n", 1),
		"--query data":       bare,
		"the API's answer":   camelCase,
		"YAML":               "# web\n" + string(lo.Must(yaml.JSONToYAML([]byte(clean)))),
		"a list, then a get": `{"data": [` + listed + "]}\n" + clean,
		"stray spaces":       strings.NewReplacer(`"ocid1`, `" OCID1`, `Flex"`, `Flex "`, "Uocm:PHX-AD-1", "uocm:phx-ad-1").Replace(clean),
	} {
		if got := mustImport(t, input).yaml; got != want {
			t.Errorf("%s gave\n%s", name, got)
		}
	}
}

func TestWrongFileSaysWhatWasExpected(t *testing.T) {
	for input, want := range map[string]string{
		"":             "the input is empty",
		`{"data": []}`: "no node pool in it",
		`{"data": {"id": "ocid1.cluster.oc1.a"}}`:     "of the type cluster",
		"apiVersion: karpenter.sh/v1\nkind: NodePool": "karpenter-oci convert",
		"+------+\n| name |\n+------+\n":              "no node-shape",
		examplePool()[:300]:                           "not valid JSON",
		strings.Repeat(" ", manifest.MaxSize+1):       "limit of 4 MiB",
	} {
		if _, err := tryImport(input); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "oci ce node-pool get") {
			t.Errorf("%.40q: want %q and the command, got %v", input, want, err)
		}
	}
	for field, want := range map[string]string{
		"node-shape: VM.Standard.E5.Flex":                     "node-shape-config is missing",
		"subnet-ids: [workers]":                               "not an OCID",
		"node-source-details: {boot-volume-size-in-gbs: big}": "use a whole number",
		"node-metadata: {kubelet-extra-args: --max-pods=0}":   "spec.kubelet.maxPods",
	} {
		if _, err := tryImport(managedPool(field)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", field, want, err)
		}
	}
}

func TestPlacementsShareANodePoolOnlyIfItCanStandForThem(t *testing.T) {
	got := mustImport(t, managedPool("node-shape: VM.GPU.A10.1", `node-config-details: {placement-configs: [
		{availability-domain: "a:AD-1", subnet-id: ocid1.subnet.b, preemptible-node-config: {preemption-action: {type: TERMINATE}}},
		{availability-domain: "a:AD-2", subnet-id: ocid1.subnet.b, capacity-reservation-id: ocid1.capacityreservation.a},
		{availability-domain: "a:AD-3", subnet-id: ocid1.subnet.b},
		{availability-domain: "a:AD-4", subnet-id: ocid1.subnet.b, fault-domains: [FAULT-DOMAIN-2]}]}`))
	const gpu = "nvidia.com/gpu=present:NoSchedule"
	want := []string{
		"web [[VM.GPU.A10.1] [reserved on-demand] [AD-2 AD-3]] [" + gpu + "]",
		"web-2 [[VM.GPU.A10.1] [on-demand] [AD-4] [FAULT-DOMAIN-2]] [" + gpu + "]",
		"web-spot [[VM.GPU.A10.1] [spot] [AD-1]] [oci.oraclecloud.com/oke-is-preemptible=present:NoSchedule " + gpu + "]",
	}
	spec := got.classes[0].Spec
	if !reflect.DeepEqual(lo.Map(got.pools, func(p karpv1.NodePool, _ int) string { return summary(p) }), want) ||
		len(spec.CapacityReservationSelectorTerms) != 1 || len(spec.SubnetSelectorTerms) != 1 || spec.SubnetSelectorTerms[0].ID != "ocid1.subnet.b" {
		t.Errorf("got\n%s", got.yaml)
	}
}

func TestSubnetsAndFaultDomainsKeepTheirOrder(t *testing.T) {
	pool := managedPool(`node-config-details: {placement-configs: [
		{availability-domain: "a:AD-1", subnet-id: ocid1.subnet.c, fault-domains: [FAULT-DOMAIN-1, FAULT-DOMAIN-2, FAULT-DOMAIN-3]},
		{availability-domain: "a:AD-2", subnet-id: ocid1.subnet.b, fault-domains: [FAULT-DOMAIN-1, FAULT-DOMAIN-2, FAULT-DOMAIN-3]},
		{availability-domain: "a:AD-3", subnet-id: ocid1.subnet.d, fault-domains: [FAULT-DOMAIN-1, FAULT-DOMAIN-2, FAULT-DOMAIN-3]}]}`)
	want := []v1alpha1.SelectorTerm{{ID: "ocid1.subnet.c"}, {ID: "ocid1.subnet.b"}, {ID: "ocid1.subnet.d"}}
	// An order that comes of a map is often right by chance.
	for range 20 {
		if got := mustImport(t, pool); !reflect.DeepEqual(got.classes[0].Spec.SubnetSelectorTerms, want) || len(got.pools) != 1 {
			t.Fatalf("got\n%s", got.yaml)
		}
	}
}

func TestNamesBecomePlainAndUnique(t *testing.T) {
	var input string
	for i, name := range []string{"Web_Pool 1", "web-pool-1", "ünd", "日本", strings.Repeat("x", 255)} {
		input += managedPool(fmt.Sprint("id: ocid1.nodepool.", i), "name: "+name)
	}
	names := lo.Map(mustImport(t, input).pools, func(p karpv1.NodePool, _ int) string { return p.Name + "/" + p.Spec.Template.Spec.NodeClassRef.Name })
	long := strings.Repeat("x", longestName)
	if want := []string{"web-pool-1/web-pool-1", "web-pool-1-2/web-pool-1-2", "und/und", "pool/pool", long + "/" + long}; !reflect.DeepEqual(names, want) {
		t.Errorf("got %q", names)
	}
}

func TestEachFieldIsCarriedOverOrNamed(t *testing.T) {
	const placed = "node-config-details: {placement-configs: [{availability-domain: AD-1, subnet-id: ocid1.subnet.a, %s}]}"
	for _, c := range []struct{ field, written, note string }{
		{"nodes: [{public-ip: 192.0.2.1}]", "assignPublicIP: true", ""},
		{"nodes: null", "", "set assignPublicIP"},
		{"network-launch-type: VFIO", "networkType: VFIO", ""},
		{`ssh-public-key: "ssh-rsa AAAA a\r\nssh-rsa AAAB b\n"`, `- "ssh-rsa AAAB b"`, ""},
		{"node-config-details: {kms-key-id: ocid1.key.a}", "kmsKeyID: ocid1.key.a", ""},
		{"node-config-details: {compute-cluster-id: ocid1.computecluster.a}", "computeClusterSelectorTerms", ""},
		{"node-config-details: {defined-tags: {Oracle-Tags: {CreatedOn: today}}}", "", "defined-tags.Oracle-Tags: not carried over"},
		{"node-config-details: {freeform-tags: {a: a, b: b, c: c, d: d, e: e, f: f, g: g}}", "g: g", "remove 1 of these"},
		{"freeform-tags: {team: shop}", "", "tag the node pool itself"},
		{"quantity-per-subnet: 2", "", "Cluster Autoscaler's maximum"},
		{"node-image-name: ubuntu-amd64-minimal-24.04-noble-v20250604.1-OKE-1.34.1", "family: Ubuntu", ""},
		{"node-image-name: Oracle-Linux-8.10-aarch64-2025.09.16-0", `osVersion: "8"`, "platform image"},
		{"node-image-name: golden", "ocid1.image.a", "built from one of OKE's images"},
		{"kubernetes-version: v1.34.10", "", "the version that their image has"},
		{"node-metadata: {oke-kubeproxy-proxy-mode: ipvs, apiserver_host: a}", "oke-kubeproxy-proxy-mode: ipvs", "apiserver_host: not carried over"},
		{"initial-node-labels: [{key: karpenter.sh/nodepool, value: a}, {key: a}]", `a: ""`, "keeps the label karpenter.sh/nodepool"},
		{"initial-node-labels: [{key: a, value: b c}]", "", `the label "a" is not valid`},
		{"node-eviction-node-pool-settings: {eviction-grace-duration: PT5M, is-force-delete-after-grace-duration: true}", `terminationGracePeriod: "5m0s"`, "despite PodDisruptionBudgets"},
		{"node-eviction-node-pool-settings: {eviction-grace-duration: PT1H}", "", "eviction-grace-duration: not carried over"},
		{`node-pool-cycling-details: {is-node-cycling-enabled: true, maximum-surge: "3"}`, "", "disruption.budgets"},
		{"primary-vnic: {security-attributes: {a: {b: c}}}", "", "security-attributes: not carried over"},
		{"secondary-vnics: [{nic-index: 1}]", "", "only for VCN-native pods"},
		{"{node-config-details: {node-pool-pod-network-option-details: {cni-type: OCI_VCN_IP_NATIVE}}, " +
			"secondary-vnics: [{nic-index: 1, create-vnic-details: {subnet-id: ocid1.subnet.p, ip-count: 16}}]}", "ipCount: 16", "nic-index: not carried over"},
		{"{node-shape: VM.Standard.x86.Generic, node-shape-config: {ocpus: 1, memory-in-gbs: 8}}", "memoryGB: 8", "generic shapes"},
		{fmt.Sprintf(placed, "capacity-reservation-id: ocid1.capacityreservation.a, fault-domains: [FAULT-DOMAIN-1]"), "- reserved", "fault-domains: not carried over"},
		{fmt.Sprintf(placed, "host-group-id: ocid1.computehostgroup.a"), "", "host groups"},
		{fmt.Sprintf(placed, "preemptible-node-config: {preemption-action: {is-preserve-boot-volume: true}}"), "- spot", "always deleted"},
		{fmt.Sprintf(placed, "next-years-field: 1"), "", "placement-configs[0].next-years-field: not carried over"},
	} {
		got := mustImport(t, managedPool(c.field))
		if !strings.Contains(got.yaml, c.written) || !strings.Contains(got.notes, c.note) || c.note == "" && got.notes != "" {
			t.Errorf("%s: want %q and the note %q, got\n%s%s", c.field, c.written, c.note, got.yaml, got.notes)
		}
	}
}

func TestListSaysWhatItLacks(t *testing.T) {
	listed := strings.Replace(managedPool(), `"node-metadata":{},`, "", 1)
	notes := mustImport(t, `{"data": [`+listed+`], "opc-next-page": "a"}`).notes
	if !strings.Contains(notes, "taints, kubelet flags and cloud-init are missing") || !strings.Contains(notes, "--all") {
		t.Errorf("got %s", notes)
	}
}

func TestADeletedPoolInAFileIsPointedOut(t *testing.T) {
	if notes := mustImport(t, managedPool("lifecycle-state: DELETED")).notes; !strings.Contains(notes, "has been deleted") {
		t.Errorf("got %q", notes)
	}
}
