package nodes

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// PodNetworks is the resource of NativePodNetwork objects, each named after the last segment of an instance's OCID.
var PodNetworks = schema.GroupVersionResource{Group: "oci.oraclecloud.com", Version: "v1beta1", Resource: "nativepodnetworks"}

const podNetworkCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nativepodnetworks.oci.oraclecloud.com}
spec:
  group: oci.oraclecloud.com
  scope: Cluster
  names: {kind: NativePodNetwork, plural: nativepodnetworks, singular: nativepodnetwork, shortNames: [npn]}
  versions:
  - name: v1beta1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: State, type: string, jsonPath: .status.state}
    - {name: Reason, type: string, jsonPath: .status.reason}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// InstallCRD installs the NativePodNetwork CRD.
func InstallCRD(ctx context.Context, config *rest.Config) error {
	dyn, err := dynamic.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(podNetworkCRD), crd); err != nil {
		return err
	}
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	_, err = dyn.Resource(crds).Create(ctx, crd, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

var errNoPodNetworking = errors.New("the cluster is VCN-native, and the metadata lacks oke-native-pod-networking=true, oke-max-pods or pod-subnets")

// PodNetworkAttempt is one try of OKE's controller to give a VCN-native node its pod addresses.
type PodNetworkAttempt struct {
	// During is the NativePodNetwork while the attempt runs, and After when it has ended. Both are nil for an instance
	// whose metadata does not ask for one.
	During, After *unstructured.Unstructured
	// Problem is nil if the attempt succeeded. Otherwise its text is in Event, and nowhere in the object.
	Problem error
	Event   *corev1.Event
}

// AttemptPodNetwork makes one attempt for an instance. It needs no cluster.
func AttemptPodNetwork(sim *ocisim.Sim, instanceID string) PodNetworkAttempt {
	g, _ := sim.Guest(instanceID)
	if g.Metadata["oke-native-pod-networking"] != "true" || g.Metadata["oke-max-pods"] == "" || g.Metadata["pod-subnets"] == "" {
		return PodNetworkAttempt{Problem: errNoPodNetworking}
	}
	return attempt(g, func() error {
		return sim.AttachPodNetwork(g.ID, commaList(g.Metadata["pod-subnets"]), commaList(g.Metadata["pod-nsgids"]), networkedPods(g))
	})
}

// preconfigured reports whether someone other than OKE creates the instance's NativePodNetwork.
func preconfigured(g ocisim.Guest) bool {
	return g.Metadata["oke-preconfigured-vnics"] == "true" && g.Metadata["oke-native-pod-networking"] == "true" && g.Metadata["oke-max-pods"] != ""
}

// AttemptListedVNICs makes one attempt for a NativePodNetwork that lists its VNICs. The results have only a status.
func AttemptListedVNICs(sim *ocisim.Sim, network *unstructured.Unstructured) PodNetworkAttempt {
	var listed struct {
		Spec struct {
			ID    string `json:"id"`
			VNICs []struct {
				Details ocisim.SecondaryVNIC `json:"createVnicDetails"`
			} `json:"secondaryVnics"`
		} `json:"spec"`
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(network.Object, &listed)
	g, found := sim.Guest(listed.Spec.ID)
	if err != nil || !found || !preconfigured(g) || network.GetName() != podNetworkName(g) {
		return PodNetworkAttempt{Problem: errors.Join(errors.New("the NativePodNetwork is not that of an instance with oke-preconfigured-vnics"), err)}
	}
	var vnics []ocisim.SecondaryVNIC
	for _, vnic := range listed.Spec.VNICs {
		vnics = append(vnics, vnic.Details)
	}
	made := attempt(g, func() error { return sim.AttachSecondaryVNICs(g.ID, vnics) })
	delete(made.During.Object, "spec")
	delete(made.After.Object, "spec")
	return made
}

func (r *Runner) attemptPodNetwork(ctx context.Context, g ocisim.Guest) (PodNetworkAttempt, error) {
	if !preconfigured(g) {
		return AttemptPodNetwork(r.sim, g.ID), nil
	}
	network, err := r.dynamic.Resource(PodNetworks).Get(ctx, podNetworkName(g), metav1.GetOptions{})
	if err != nil {
		return PodNetworkAttempt{Problem: errors.New("the instance's NativePodNetwork has not been created")}, client.IgnoreNotFound(err)
	}
	return AttemptListedVNICs(r.sim, network), nil
}

func attempt(g ocisim.Guest, attach func() error) PodNetworkAttempt {
	if g.State != ocisim.Running {
		return failedAttempt(g, "FailedToGetRunningInstance", "InstanceNotRunning", errors.New("the instance is not running"))
	}
	switch err := attach(); {
	case errors.Is(err, ocisim.ErrNoPodAddresses):
		return failedAttempt(g, "FailedToCreatePrivateIP", "CreatePrivateIPFailed", err)
	case err != nil:
		return failedAttempt(g, "FailedToAttachVNIC", "AttachAdditionalVNICsFailed", err)
	case !g.Up:
		return failedAttempt(g, "FailedToGetV1Node", "NPNReconcileFailed", errors.New("the Node does not exist"))
	}
	return PodNetworkAttempt{During: podNetwork(g, "IN_PROGRESS", "IN_PROGRESS"), After: podNetwork(g, "SUCCESS", "COMPLETED")}
}

func failedAttempt(g ocisim.Guest, statusReason, eventReason string, problem error) PodNetworkAttempt {
	name := podNetworkName(g)
	return PodNetworkAttempt{
		During: podNetwork(g, "IN_PROGRESS", "IN_PROGRESS"), After: podNetwork(g, "BACKOFF", statusReason), Problem: problem,
		Event: &corev1.Event{
			// The events of an object that has no namespace are kept in the default one.
			ObjectMeta:     metav1.ObjectMeta{Name: name + "." + strings.ToLower(eventReason), Namespace: metav1.NamespaceDefault},
			InvolvedObject: corev1.ObjectReference{APIVersion: PodNetworks.GroupVersion().String(), Kind: "NativePodNetwork", Name: name},
			Type:           corev1.EventTypeWarning, Reason: eventReason, Message: problem.Error(), LastTimestamp: metav1.Now(),
		},
	}
}

func podNetworkName(g ocisim.Guest) string { return g.ID[strings.LastIndex(g.ID, ".")+1:] }

func podNetwork(g ocisim.Guest, state, reason string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": PodNetworks.GroupVersion().String(), "kind": "NativePodNetwork", "metadata": map[string]any{"name": podNetworkName(g)},
		"spec": map[string]any{
			"id": g.ID, "maxPodCount": int64(networkedPods(g)),
			"podSubnetIds": lo.ToAnySlice(commaList(g.Metadata["pod-subnets"])), "networkSecurityGroupIds": lo.ToAnySlice(commaList(g.Metadata["pod-nsgids"])),
		},
		"status": map[string]any{"state": state, "reason": reason},
	}}
}

func (r *Runner) publishPodNetwork(ctx context.Context, attempt PodNetworkAttempt) error {
	versions := []*unstructured.Unstructured{attempt.After}
	// Success is final, so only a failing network is shown going back to IN_PROGRESS.
	if attempt.Event != nil {
		versions = []*unstructured.Unstructured{attempt.During, attempt.After}
		if _, err := r.kube.CoreV1().Events(attempt.Event.Namespace).Create(ctx, attempt.Event, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	for _, network := range lo.Compact(versions) {
		if _, err := r.dynamic.Resource(PodNetworks).Apply(ctx, network.GetName(), network, metav1.ApplyOptions{FieldManager: "ocisim", Force: true}); err != nil {
			return err
		}
	}
	return nil
}

// finishPodNetwork makes the Node an owner of its NativePodNetwork, as OKE does once, when that has succeeded.
func (r *Runner) finishPodNetwork(ctx context.Context, g ocisim.Guest, m *machine, ready corev1.ConditionStatus) error {
	if m.networked || ready != corev1.ConditionTrue || r.sim.Cluster().CNI != ocisim.VCNNative {
		return nil
	}
	node, err := r.kube.CoreV1().Nodes().Get(ctx, g.PrivateIP, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	owned := &unstructured.Unstructured{}
	owned.SetGroupVersionKind(PodNetworks.GroupVersion().WithKind("NativePodNetwork"))
	owned.SetName(podNetworkName(g))
	owned.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}})
	_, err = r.dynamic.Resource(PodNetworks).Apply(ctx, owned.GetName(), owned, metav1.ApplyOptions{FieldManager: "ocisim-owner"})
	m.networked = err == nil
	return err
}
