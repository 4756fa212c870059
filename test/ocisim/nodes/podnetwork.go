package nodes

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

func (r *Runner) attachPodNetwork(g ocisim.Guest) error {
	if g.Metadata["oke-native-pod-networking"] != "true" || g.Metadata["oke-max-pods"] == "" || g.Metadata["pod-subnets"] == "" {
		return errNoPodNetworking
	}
	return r.sim.AttachPodNetwork(g.ID, commaList(g.Metadata["pod-subnets"]), commaList(g.Metadata["pod-nsgids"]), networkedPods(g))
}

func podNetworkName(g ocisim.Guest) string { return g.ID[strings.LastIndex(g.ID, ".")+1:] }

func (r *Runner) publishPodNetwork(ctx context.Context, g ocisim.Guest, problem error) error {
	status := map[string]any{"state": "SUCCESS", "reason": "COMPLETED"}
	switch {
	case errors.Is(problem, errNoPodNetworking):
		return nil
	case errors.Is(problem, ocisim.ErrNoPodAddresses):
		status = map[string]any{"state": "BACKOFF", "reason": "FailedToCreatePrivateIP"}
	case problem != nil:
		status = map[string]any{"state": "BACKOFF", "reason": "FailedToAttachVNIC"}
	}
	network := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": PodNetworks.GroupVersion().String(), "kind": "NativePodNetwork", "metadata": map[string]any{"name": podNetworkName(g)},
		"spec": map[string]any{
			"id": g.ID, "maxPodCount": networkedPods(g),
			"podSubnetIds": commaList(g.Metadata["pod-subnets"]), "networkSecurityGroupIds": commaList(g.Metadata["pod-nsgids"]),
		},
		"status": status,
	}}
	_, err := r.dynamic.Resource(PodNetworks).Apply(ctx, network.GetName(), network, metav1.ApplyOptions{FieldManager: "ocisim", Force: true})
	return err
}
