package liveness

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// podNetworkRequest is a NativePodNetwork that lists the VNICs which OKE is to attach.
type podNetworkRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ID             string          `json:"id"`
		MaxPodCount    int64           `json:"maxPodCount"`
		IPFamilies     []string        `json:"ipFamilies"`
		SecondaryVNICs []secondaryVNIC `json:"secondaryVnics"`
	} `json:"spec"`
}

type secondaryVNIC struct {
	DisplayName string      `json:"displayName"`
	Details     vnicDetails `json:"createVnicDetails"`
}

type vnicDetails struct {
	SubnetID            string   `json:"subnetId"`
	IPCount             int      `json:"ipCount"`
	NSGIDs              []string `json:"nsgIds,omitempty"`
	AssignIPv6IP        bool     `json:"assignIpv6Ip,omitempty"`
	SkipSourceDestCheck bool     `json:"skipSourceDestCheck"`
}

// requestPodVNICs creates the NativePodNetwork of a node with podNetwork.vnics, for which OKE makes none. It works from
// the launch record, and runs in each poll until the object exists, so neither a crash nor an edit can come between.
func (c *Controller) requestPodVNICs(ctx context.Context, j joining) error {
	id, dualStack := j.claim.Status.ProviderID, j.class.Cluster.DualStack
	var request podNetworkRequest
	request.SetGroupVersionKind(podNetworkVersion.WithKind("NativePodNetwork"))
	// OKE looks for it under the last segment of the instance's OCID.
	request.Name = id[strings.LastIndex(id, ".")+1:]
	// OKE makes the Node an owner once it exists. If it never does, the object goes with the claim.
	request.OwnerReferences = []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim", Name: j.claim.Name, UID: j.claim.UID}}
	request.Spec.ID, request.Spec.MaxPodCount = id, j.claim.Status.Capacity.Pods().Value()
	request.Spec.IPFamilies = lo.Ternary(dualStack, []string{"IPv4", "IPv6"}, []string{"IPv4"})
	request.Spec.SecondaryVNICs = lo.Map(j.record.PodVNICs, func(v placement.PodVNIC, i int) secondaryVNIC {
		return secondaryVNIC{
			DisplayName: fmt.Sprintf("%s-pods-%d", j.claim.Name, i),
			Details:     vnicDetails{SubnetID: v.SubnetID, IPCount: v.Addresses, NSGIDs: v.SecurityGroups, AssignIPv6IP: dualStack, SkipSourceDestCheck: true},
		}
	})
	object := &unstructured.Unstructured{Object: lo.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(&request))}
	if err := client.IgnoreAlreadyExists(c.Kube.Create(ctx, object)); err != nil {
		c.Recorder.Publish(events.Event{
			InvolvedObject: j.claim, Type: corev1.EventTypeWarning, Reason: "PodVNICsNotRequested", DedupeValues: []string{string(j.claim.UID)},
			Message: fmt.Sprintf("The node's pods get no addresses until its NativePodNetwork can be created: %v", err),
		})
		return fmt.Errorf("creating the NativePodNetwork of NodeClaim %s: %w", j.claim.Name, err)
	}
	return nil
}

// addressesNeeded returns how many addresses the node takes from each of its pod subnets.
func addressesNeeded(j joining) map[string]int {
	if len(j.record.PodVNICs) == 0 {
		return map[string]int{j.record.PodSubnetID: catalog.PodAddresses(int(j.claim.Status.Capacity.Pods().Value()))}
	}
	needed := map[string]int{}
	for _, vnic := range j.record.PodVNICs {
		needed[vnic.SubnetID] += catalog.VNICAddresses(vnic.Addresses)
	}
	return needed
}

// fullPodSubnet returns the subnet that most likely lacked room. OKE does not say which VNIC failed, and ruling out
// all of them would stop launches that have no need of the full one. It finds none if each subnet of podNetwork.vnics
// has enough free addresses, since those may only be too scattered for a block.
func (c *Controller) fullPodSubnet(ctx context.Context, j joining) (id string, found bool) {
	if len(j.record.PodVNICs) == 0 {
		return j.record.PodSubnetID, true
	}
	needed, spare := addressesNeeded(j), map[string]int{}
	for _, subnet := range lo.Filter(j.class.AllPodNetworks().Subnets, func(s oci.Subnet, _ int) bool { return needed[s.ID] > 0 }) {
		if addresses, err := c.Cloud.SubnetAddresses(ctx, subnet.ID); err == nil {
			spare[subnet.ID] = addresses.Free - needed[subnet.ID]
		}
	}
	// A subnet that cannot be read has a zero, and so is blamed before any that has room.
	id = lo.MinBy(j.record.PodSubnetIDs(), func(a, b string) bool { return spare[a] < spare[b] })
	return id, spare[id] <= 0
}
