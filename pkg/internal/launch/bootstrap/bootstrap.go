// Package bootstrap writes the instance metadata and user data that make an instance join the cluster.
//
// Nothing here logs, and no error quotes the user data: it may hold secrets.
package bootstrap

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// maxMetadataBytes is OCI's limit on all metadata together, with the user data in base64.
const maxMetadataBytes = 32000

// ErrBadClaim marks an error that comes from the NodeClaim's labels or taints, and not from the NodeClass.
var ErrBadClaim = errors.New("the NodeClaim cannot be given to a kubelet")

// Node is one node to bootstrap.
type Node struct {
	Class       *resolve.Class
	Machine     catalog.Machine
	Spot        bool
	Labels      map[string]string
	Taints      []corev1.Taint
	PodSubnetID string
}

// Metadata returns the instance's metadata. The retry token is a hash of the launch request, so equal nodes must give
// exactly the same bytes.
func (n Node) Metadata() (map[string]string, error) {
	if err := n.checkClaim(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadClaim, err)
	}
	metadata, err := n.metadata(maxMetadataBytes)
	if err != nil {
		// The metadata may be too large, so try again without the labels. The node still gets them a little later, when
		// core copies them from the claim at registration.
		n.Labels = nil
		return n.metadata(maxMetadataBytes)
	}
	return metadata, nil
}

func (n Node) metadata(limit int) (map[string]string, error) {
	userData, err := n.userData()
	if err != nil {
		return nil, err
	}
	metadata := lo.Assign(n.Class.Spec.Metadata, n.ownMetadata())
	metadata["user_data"] = base64.StdEncoding.EncodeToString(userData)
	if size(metadata) > limit {
		metadata["user_data"] = base64.StdEncoding.EncodeToString(compress(userData))
	}
	if over := size(metadata) - limit; over > 0 {
		return nil, fmt.Errorf("userData, postJoinScript, metadata and sshAuthorizedKeys are %d bytes too large for OCI's limit of %d, even compressed: shorten them, or have userData download the rest",
			over, maxMetadataBytes)
	}
	return metadata, nil
}

// ownKeys may not appear in a NodeClass's metadata. They map to the field that sets each, if one does.
var ownKeys = map[string]string{
	"user_data": "userData", "ssh_authorized_keys": "sshAuthorizedKeys",
	"apiserver_host": "", "cluster_ca_cert": "", "kubedns_svc_ip": "kubelet.clusterDNS", "ip-families": "",
	"kubelet-extra-args": "kubelet", "oke-initial-node-labels": "the NodePool's labels", "oke-is-preemptible": "the NodePool's taints",
	"oke-native-pod-networking": "podNetwork", "oke-max-pods": "kubelet.maxPods", "pod-subnets": "podNetwork", "pod-nsgids": "podNetwork",
}

func (n Node) ownMetadata() map[string]string {
	c := n.Class
	own := map[string]string{
		"ssh_authorized_keys": strings.Join(sshKeys(c.Spec.SSHAuthorizedKeys), "\n"),
		"apiserver_host":      c.Cluster.Endpoint.Host,
		"cluster_ca_cert":     n.ca(),
		"kubedns_svc_ip":      lo.FirstOrEmpty(n.dns()),
	}
	if c.Cluster.DualStack {
		own["ip-families"] = "IPv4,IPv6"
	}
	if c.Cluster.VCNNative {
		maps.Copy(own, map[string]string{
			"oke-native-pod-networking": "true",
			"oke-max-pods":              strconv.Itoa(c.Node.MaxPods(n.Machine)),
			"pod-subnets":               n.PodSubnetID,
			"pod-nsgids":                strings.Join(resolve.IDs(c.Pods.SecurityGroups), ","),
		})
	}
	// OKE then waits for a NativePodNetwork from the provider, which lists the VNICs.
	if len(c.PodVNICs) > 0 {
		own["oke-preconfigured-vnics"] = "true"
	}
	// This key may make OKE taint the node. The scheduler knows only the taints that the NodePool declares, so the key
	// is set only if this taint is among them.
	if n.Spot && slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.TaintPreemptible }) {
		own["oke-is-preemptible"] = "true"
	}
	return lo.OmitByValues(own, []string{""})
}

func (n Node) ca() string { return base64.StdEncoding.EncodeToString(n.Class.Cluster.CA) }

func (n Node) dns() []string {
	if own := n.Class.Node.Kubelet.ClusterDNS; len(own) > 0 {
		return own
	}
	return lo.Compact([]string{n.Class.Cluster.DNS})
}

// sshKeys gives one key a line, also from an entry that holds a whole authorized_keys file.
func sshKeys(entries []string) []string {
	var keys []string
	for _, entry := range entries {
		for line := range strings.Lines(clean(entry)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				keys = append(keys, line)
			}
		}
	}
	return keys
}

// size measures metadata against OCI's limit. It is not known exactly what OCI counts, so it takes the JSON form, which
// is at least as long.
func size(metadata map[string]string) int { return len(lo.Must(json.Marshal(metadata))) }

func compress(data []byte) []byte {
	var out bytes.Buffer
	w := lo.Must(gzip.NewWriterLevel(&out, gzip.BestCompression))
	lo.Must(w.Write(data))
	lo.Must0(w.Close())
	return out.Bytes()
}
