package ocisim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// CNI is how a cluster's pods get their addresses.
type CNI string

// The pod networks of OKE.
const (
	Flannel   CNI = "flannel"
	VCNNative CNI = "vcn-native"
)

// ClusterType is OKE's tier.
type ClusterType string

// The cluster types. Only an enhanced cluster admits self-managed nodes.
const (
	EnhancedCluster ClusterType = "ENHANCED_CLUSTER"
	BasicCluster    ClusterType = "BASIC_CLUSTER"
)

// Cluster describes the OKE cluster.
type Cluster struct {
	// Version defaults to v1.34.1.
	Version string
	// Type defaults to EnhancedCluster, and CNI to Flannel.
	Type ClusterType
	CNI  CNI
	// DualStack adds IPv6 to the cluster and to the first two subnets.
	DualStack bool
	// IPv6Only makes the cluster report IPv6 as its only family.
	IPv6Only bool
	// Endpoint is the private IP of the API server, and DNS that of the cluster's DNS. Nothing dials them.
	Endpoint, DNS string
	// CA is the PEM certificate that a node must trust to join. The default is a throw-away one.
	CA []byte
}

func (c Cluster) withDefaults(ca []byte) Cluster {
	c.Version = "v" + strings.TrimPrefix(cmp.Or(c.Version, "v1.34.1"), "v")
	c.Type, c.CNI = cmp.Or(c.Type, EnhancedCluster), cmp.Or(c.CNI, Flannel)
	c.Endpoint, c.DNS = cmp.Or(c.Endpoint, "10.0.0.10"), cmp.Or(c.DNS, "10.96.5.5")
	if c.CA == nil {
		c.CA = ca
	}
	return c
}

// Cluster returns the cluster's description.
func (s *Sim) Cluster() Cluster {
	defer s.lock()()
	return s.cluster
}

// SetClusterType changes the cluster's tier.
func (s *Sim) SetClusterType(t ClusterType) {
	defer s.lock()()
	s.cluster.Type = t
}

// SetClusterVersion changes the version that GetCluster reports. It publishes no images: see [Sim.AddOKEImages].
func (s *Sim) SetClusterVersion(version string) {
	defer s.lock()()
	s.cluster.Version = "v" + strings.TrimPrefix(version, "v")
}

func (s *Sim) clusterByID(id string) (Cluster, bool) {
	cluster := s.cluster
	if id == OtherClusterID {
		cluster.Endpoint = "10.0.0.99"
	}
	return cluster, id == ClusterID || id == OtherClusterID
}

func (s *Sim) getCluster(c *call) reply {
	cluster, found := s.clusterByID(c.id)
	if !found {
		return notFound()
	}
	cni, families := "FLANNEL_OVERLAY", []string{"IPv4"}
	if cluster.CNI == VCNNative {
		cni = "OCI_VCN_IP_NATIVE"
	}
	if cluster.DualStack {
		families = append(families, "IPv6")
	}
	if cluster.IPv6Only {
		families = []string{"IPv6"}
	}
	return ok(object{
		"id": c.id, "name": "lab", "compartmentId": CompartmentID, "vcnId": VCNID, "lifecycleState": "ACTIVE",
		"kubernetesVersion": cluster.Version, "type": cluster.Type, "clusterPodNetworkOptions": []object{{"cniType": cni}},
		"endpointConfig": object{"subnetId": EndpointSubnetID, "nsgIds": []string{EndpointNSGID}, "isPublicIpEnabled": false},
		"endpoints":      object{"privateEndpoint": cluster.Endpoint + ":6443"},
		"options":        object{"ipFamilies": families, "kubernetesNetworkConfig": object{"podsCidr": "10.244.0.0/16", "servicesCidr": "10.96.0.0/16"}},
	})
}

func (s *Sim) getNodePoolOptions(c *call) reply {
	if _, found := s.clusterByID(c.id); !found && c.id != "all" {
		return notFound()
	}
	versions, names, sources := []string{}, []string{}, []object{}
	for _, im := range s.images {
		version := im.KubernetesVersion()
		if !im.Platform && im.CompartmentID != OKEImageCompartmentID || !wantsImage(c, im) {
			continue
		}
		if version != "" && !slices.Contains(versions, "v"+version) {
			versions = append(versions, "v"+version)
		}
		sources = append(sources, object{"sourceType": "IMAGE", "imageId": im.ID, "sourceName": im.Name})
	}
	for _, sh := range s.shapes {
		names = append(names, sh.Name)
	}
	return ok(object{"kubernetesVersions": versions, "shapes": names, "images": []string{}, "sources": sources})
}

func wantsImage(c *call, im Image) bool {
	os, arch := fmt.Sprint("OL", im.OracleLinux()), "X86_64"
	if im.Ubuntu() {
		os = "UBUNTU"
	}
	if im.Arch() == "arm64" {
		arch = "AARCH64"
	}
	version := strings.TrimPrefix(c.query.Get("nodePoolK8sVersion"), "v")
	return c.wants("nodePoolOsType", os) && c.wants("nodePoolOsArch", arch) && (im.Platform || admits(version, im.KubernetesVersion()))
}
