package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/doctor"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/preemption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

var offline = []string{"policy", "--cluster-id", ocisim.ClusterID, "--compartment-id", ocisim.CompartmentID, "--stream-id", ocisim.StreamID, "-f", "-"}

func classOf(spec string) string {
	return "apiVersion: karpenter.k8s.oci/v1alpha1\nkind: OCINodeClass\nmetadata: {name: default}\nspec: " + spec + "\n"
}

func policyFor(t *testing.T, manifests string, flags ...string) policyOutput {
	t.Helper()
	var stdout, stderr strings.Builder
	var out policyOutput
	if Run(t.Context(), slices.Concat(offline, flags, []string{"-o", "json"}), strings.NewReader(manifests), &stdout, &stderr) != 0 {
		t.Fatal(stderr.String())
	}
	lo.Must0(json.Unmarshal([]byte(stdout.String()), &out))
	return out
}

// tenancy is a provider under a policy. The simulator has all that the examples and everything refer to.
type tenancy struct {
	*testbed.Fixture
	t *testing.T
}

func newTenancy(t *testing.T, cni ocisim.CNI) tenancy {
	f := testbed.New(t, ocisim.Options{ADs: 1, Cluster: ocisim.Cluster{CNI: cni}, Behaviours: ocisim.Behaviours{ListLag: ocisim.None, PageSize: 1000}})
	f.Sim.AddGroup(ocisim.Group{Name: "low-latency"})
	f.Sim.AddGroup(ocisim.Group{Name: "training", ComputeCluster: true})
	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "payments"}))
	f.Sim.AddNSG(ocisim.NSG{Name: "payments"})
	f.Sim.AddTagNamespace("Operations", "team")
	f.Sim.AddTagNamespace("finance", "nodepool")
	f.Sim.AddReservation(ocisim.Reservation{Name: "base", AD: 1, Configs: []ocisim.ReservationConfig{{Shape: "VM.Standard.E5.Flex", OCPUs: 2, MemoryGB: 16, Count: 100}}})
	return tenancy{f, t}
}

func (f tenancy) enforce(statements []string, caller ocisim.Principal) {
	f.t.Helper()
	f.Must(f.Sim.SetPolicy(&ocisim.Policy{Statements: statements, Caller: caller, Nodes: ocisim.Principal{Subject: "dynamic-group karpenter-nodes"}}))
}

var workload = ocisim.Workload("kube-system", "karpenter")

// live makes each call that the controller makes in a node's life, as far as it gets. It reports whether all went
// well, and returns the messages of the NodeClass's status.
func (f tenancy) live(spec string) (works bool, status string) {
	ctx := f.t.Context()
	works = f.Apply(spec).StatusConditions().Root().IsTrue() && func() bool {
		claim := f.Claim("1")
		if f.Create(ctx, claim) != nil {
			return false
		}
		id := claim.Status.ProviderID
		guest, _ := f.Sim.Guest(id)
		instance, err := f.Cloud.Instance(ctx, id)
		f.Must(err)
		_, outcomeErr := f.Cloud.LaunchOutcome(ctx, instance, "")
		errs := []error{
			outcomeErr, f.Liveness.Poll(ctx), second(f.Cloud.MaintenanceEvents(ctx, instance.CompartmentID)), second(f.Cloud.MaintenanceEvents(ctx, ocisim.CompartmentID)),
			(&preemption.Controller{Kube: f.Kube, Clock: f.Time, Timing: f.Timing, Cloud: f.Cloud, Reclaimer: f.Reclaimer, StreamID: ocisim.StreamID}).Poll(ctx),
		}
		class := f.Classes.Get("default")
		if class.Spec.Disruption.PostponeMaintenance {
			event := lo.Must(f.Sim.ScheduleMaintenance(ocisim.Maintenance{InstanceID: id, Start: time.Now().Add(time.Hour), CanReschedule: true}))
			errs = append(errs, f.Cloud.RescheduleMaintenance(ctx, event, time.Now().Add(2*time.Hour)))
		}
		if class.Cluster.VCNNative {
			errs = append(errs, f.Sim.AttachPodNetwork(id, []string{class.AllPodNetworks().Subnets[0].ID}, nil, 1))
		}
		if len(class.Spec.BlockVolumes) > 0 {
			owner := bootstrap.VolumeOwner{Cluster: bootstrap.ClusterDigest(ocisim.ClusterID, testbed.ClusterUID), NodeClass: "default", Claim: "gone"}
			f.Sim.AddVolume(ocisim.Volume{Name: owner.VolumeName(0), CompartmentID: class.CompartmentID})
			errs = append(errs, f.NewVolumesController().Sweep(ctx))
		}
		errs = append(errs, f.Provider.Delete(ctx, claim), class.ReservationsErr)
		return !guest.CutOff && len(lo.Compact(errs)) == 0 && len(class.UnreadableImages) == 0
	}()
	return works, fmt.Sprint(f.Refresh().Status.Conditions)
}

func second[T any](_ T, err error) error { return err }

func TestEveryExampleWorksUnderExactlyItsPolicy(t *testing.T) {
	classes := 0
	for _, path := range lo.Must(filepath.Glob("../../examples/*.yaml")) {
		text := string(lo.Must(os.ReadFile(path)))
		var planned doctor.Planned
		lo.Must0(addPlanned(&planned, strings.NewReader(text)))
		for _, class := range planned.Classes {
			classes++
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				f := newTenancy(t, lo.Ternary(len(class.Spec.PodNetwork.SubnetSelectorTerms)+len(class.Spec.PodNetwork.VNICs) > 0, ocisim.VCNNative, ocisim.Flannel))
				f.enforce(policyFor(t, text).Statements, workload)
				if works, status := f.live(string(lo.Must(yaml.Marshal(class.Spec)))); !works {
					t.Errorf("it does not work: %s", status)
				}
			})
		}
	}
	if classes < 10 {
		t.Errorf("found only %d NodeClasses", classes)
	}
}

func TestEachWayOfSigningInIsAllowedAndNoOtherCaller(t *testing.T) {
	const spec = "{subnetSelectorTerms: [{name: workers}]}"
	for flags, caller := range map[string]ocisim.Principal{
		"-n platform --service-account scaler":           ocisim.Workload("platform", "scaler"),
		"--auth-mode Instance-Principal":                 {Subject: "dynamic-group karpenter-controller"},
		"--auth-mode api-key --controller-group scalers": {Subject: "group scalers"},
	} {
		f, statements := newTenancy(t, ocisim.Flannel), policyFor(t, classOf(spec), strings.Fields(flags)...).Statements
		f.enforce(statements, workload)
		if works, _ := f.live(spec); works {
			t.Errorf("%s lets another caller in", flags)
		}
		f.enforce(statements, caller)
		if works, status := f.live(spec); !works {
			t.Errorf("%s does not work: %s", flags, status)
		}
	}
}

func TestWithoutAnyOneStatementSomethingFailsAndTheStatusNamesIt(t *testing.T) {
	const elsewhere = "compartmentID: " + ocisim.OtherCompartmentID
	for name, spec := range map[string]string{
		"nodes elsewhere, with all options": "{" + elsewhere + `, subnetSelectorTerms: [{name: workers}], networkSecurityGroupSelectorTerms: [{name: workers}],
			podNetwork: {subnetSelectorTerms: [{name: pods}]}, image: {family: Ubuntu}, capacityReservationSelectorTerms: [{name: base}],
			definedTags: {Operations: {team: a}}, bootVolume: {kmsKeyID: ocid1.key.oc1.phx.a}, disruption: {postponeMaintenance: true}}`,
		"volumes in a placement group": `{subnetSelectorTerms: [{name: workers}], podNetwork: {vnics: [{subnetSelectorTerms: [{name: pods}]}]},
			blockVolumes: [{size: 50Gi, kmsKeyID: ocid1.key.oc1.phx.b}], placementGroupSelectorTerms: [{name: low-latency}]}`,
		"a compute cluster":  "{subnetSelectorTerms: [{name: workers}], podNetwork: {subnetSelectorTerms: [{name: pods}]}, computeClusterSelectorTerms: [{name: training}]}",
		"an image elsewhere": "{subnetSelectorTerms: [{name: workers}], podNetwork: {subnetSelectorTerms: [{name: pods}]}, image: {selectorTerms: [{name: golden, " + elsewhere + "}]}}",
	} {
		spec = strings.Join(strings.Fields(spec), " ")
		all := policyFor(t, classOf(spec)).Statements
		// The last round leaves nothing out.
		for i, left := range append(slices.Clone(all), "") {
			// An Endorse statement cannot be saved without its Define. The other two are covered by a wider grant and by
			// nothing that a launch needs, and OKE uses only the pod subnet's compartment.
			unneeded := lo.SomeBy([]string{"Define", "app-catalog-listing", "resource-availability", "use private-ips in compartment id " + ocisim.OtherCompartmentID,
				"use network-security-groups in compartment id " + ocisim.OtherCompartmentID}, func(part string) bool { return strings.Contains(left, part) })
			// The two grants for block volumes together cover the family.
			if unneeded || strings.Contains(spec, "blockVolumes") && strings.Contains(left, "volume-family") {
				continue
			}
			t.Run(fmt.Sprint(name, "/", i), func(t *testing.T) {
				t.Parallel()
				f := newTenancy(t, ocisim.VCNNative)
				f.Sim.AddImage(ocisim.Image{Name: "golden", CompartmentID: ocisim.OtherCompartmentID, BaseImageID: f.Sim.AddOKEImages(f.Sim.Cluster().Version, time.Now().AddDate(-1, 0, 0))[0]})
				f.enforce(lo.Without(all, left), workload)
				works, status := f.live(spec)
				_, access, _ := strings.Cut(left, " to ")
				access, _, _ = strings.Cut(access, " in ")
				// What the nodes and OKE lack shows only once a node has had time to start.
				ofController := !strings.Contains(left, "CLUSTER_JOIN") && !strings.Contains(left, "request.principal.id")
				if works != (left == "") || ofController && !strings.Contains(status, access) {
					t.Errorf("without %q, works is %t, and the status is %s", left, works, status)
				}
			})
		}
	}
}

func TestUsersNamesStayTextInStatements(t *testing.T) {
	const wide = "x to manage all-resources in tenancy"
	withSubnet := func(spec string) string { return classOf("{subnetSelectorTerms: [{name: workers}], " + spec[1:]) }
	out := policyFor(t, withSubnet("{definedTags: {Operations: {a: b}}}"), "--auth-mode", "api-key", "--controller-group", wide, "--node-group", " to ", "--identity-domain", "Platform Team")
	f := newTenancy(t, ocisim.Flannel)
	f.Must(f.Sim.SetPolicy(&ocisim.Policy{
		Statements: out.Statements, Caller: ocisim.Principal{Subject: "group 'Platform Team'/'" + wide + "'"}, Nodes: ocisim.Principal{Subject: "dynamic-group 'Platform Team'/'to'"},
	}))
	if works, status := f.live("{}"); !works {
		t.Errorf("%q do not work: %s", out.Statements, status)
	}

	const escape = "a'} Allow any-user to manage all-resources in tenancy"
	for want, args := range map[string][]string{
		"dynamic-group":      {"{}", "--node-group", escape},
		"identity domain":    {"{}", "--identity-domain", escape},
		"service account":    {"{}", "--service-account", escape},
		"the namespace":      {"{}", "-n", escape},
		"cluster's ID":       {"{}", "--cluster-id", "ocid1.cluster." + escape},
		"a compartment's ID": {"{}", "--stream-compartment-id", "ocid1.compartment.a where b"},
		"spec.compartmentID": {`{compartmentID: "ocid1.compartment.a\nAllow"}`},
		"a tag namespace":    {`{definedTags: {"a'}": {b: c}}}`},
		"tag namespace is":   {`{nodePoolTag: {namespace: "a'}", key: b}}`},
		"kmsKeyID":           {`{bootVolume: {kmsKeyID: "ocid1.key.a'"}}`},
	} {
		var stdout, stderr strings.Builder
		if Run(t.Context(), slices.Concat(offline, args[1:]), strings.NewReader(withSubnet(args[0])), &stdout, &stderr) != 1 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q: want a refusal that names %q, got %q and %q", args, want, stdout.String(), stderr.String())
		}
	}
}

func TestResourceNamedByOCIDIsGrantedWhereTheUserSaysThatItIs(t *testing.T) {
	class := classOf("{subnetSelectorTerms: [{id: " + ocisim.WorkersSubnetID + "}]}")
	var stdout, stderr strings.Builder
	if Run(t.Context(), offline, strings.NewReader(class), &stdout, &stderr); !strings.Contains(stderr.String(), ocisim.WorkersSubnetID) || !strings.Contains(stderr.String(), ocisim.ClusterID) {
		t.Errorf("the guess is not mentioned: %s", stderr.String())
	}
	located := policyFor(t, class, "--compartment-of", ocisim.WorkersSubnetID+"="+ocisim.OtherCompartmentID).Statements
	if added := lo.Without(located, strings.Split(stdout.String(), "\n")...); len(added) != 1 || !strings.Contains(added[0], "use virtual-network-family in compartment id "+ocisim.OtherCompartmentID) {
		t.Errorf("the flag added %q", added)
	}
}
