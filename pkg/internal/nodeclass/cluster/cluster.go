// Package cluster finds out what a node must know to join: the endpoint, CA, version, network and zones.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Info describes the cluster. A value never changes.
type Info struct {
	ID            string
	OKE           bool
	CompartmentID string
	// VCNID is empty outside OKE.
	VCNID string
	// Region is written as on a node's label.
	Region   string
	Zones    []Zone
	Endpoint settings.Endpoint
	CA       []byte
	// DNS is empty if there is no Service kube-dns. The node's installer then uses its default.
	DNS       string
	Version   *version.Version
	Basic     bool
	VCNNative bool
	// Flannel is true if OKE reports its flannel, and no setting speaks of an overlay that may have replaced it.
	Flannel   bool
	DualStack bool

	read time.Time
}

// Zone is an availability domain under its two names.
type Zone struct {
	// Name is the node label, such as PHX-AD-1.
	Name string
	// Domain is OCI's name, such as Uocm:PHX-AD-1.
	Domain string
}

// ZoneName is the label value for an availability domain, as OCI's cloud controller manager writes it.
func ZoneName(domain string) string { return domain[strings.LastIndex(domain, ":")+1:] }

// Source discovers the Info, and keeps it for a while.
type Source struct {
	given  settings.Cluster
	oci    *oci.Client
	kube   kubernetes.Interface
	config *rest.Config
	clock  clock.PassiveClock
	keep   time.Duration

	flight singleflight.Group
	last   atomic.Pointer[Info]
}

// NewSource returns a Source that asks again when its answer is older than keep.
func NewSource(given settings.Cluster, client *oci.Client, kube kubernetes.Interface, config *rest.Config, clk clock.PassiveClock, keep time.Duration) *Source {
	return &Source{given: given, oci: client, kube: kube, config: config, clock: clk, keep: keep}
}

// Get returns the Info.
func (s *Source) Get(ctx context.Context) (*Info, error) {
	if info := s.last.Load(); info != nil && s.clock.Since(info.read) < s.keep {
		return info, nil
	}
	_, err, _ := s.flight.Do("", func() (any, error) {
		info, err := s.discover(ctx)
		if err == nil {
			info.read = s.clock.Now()
			s.last.Store(info)
		}
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return s.last.Load(), nil
}

// ID returns the ID that marks the cluster's instances.
func (s *Source) ID() string { return s.given.ID }

// CompartmentID returns the default compartment of instances. It asks OCI only until it has had one answer.
func (s *Source) CompartmentID(ctx context.Context) (string, error) {
	if s.given.CompartmentID != "" {
		return s.given.CompartmentID, nil
	}
	if s.last.Load() == nil {
		if _, err := s.Get(ctx); err != nil {
			return "", err
		}
	}
	return s.last.Load().CompartmentID, nil
}

func (s *Source) discover(ctx context.Context) (*Info, error) {
	given := s.given
	var oke oci.Cluster
	if given.IsOKE() {
		var err error
		if oke, err = s.oci.Cluster(ctx, given.ID); err != nil {
			return nil, fmt.Errorf("reading the cluster that settings.clusterID names: %w", err)
		}
	}
	info := &Info{
		ID: given.ID, OKE: given.IsOKE(), VCNID: oke.VCNID, Region: s.oci.RegionLabel(),
		CompartmentID: cmp.Or(given.CompartmentID, oke.CompartmentID),
		Endpoint:      settings.SplitEndpoint(cmp.Or(given.Endpoint, oke.Endpoint)),
		Basic:         given.IsOKE() && !oke.Enhanced,
		VCNNative:     given.CNI == "vcn-native" || given.CNI == "" && oke.VCNNative,
		Flannel:       given.IsOKE() && given.CNI == "" && !oke.VCNNative,
		DualStack:     given.IPFamilies == "dual-stack" || given.IPFamilies == "" && oke.DualStack,
	}
	if oke.IPv6Only && given.IPFamilies == "" {
		return nil, errors.New("the cluster is IPv6-only, and nodes can be launched only with IPv4: use an IPv4 or dual-stack cluster")
	}
	if info.Endpoint.Host == "" {
		return nil, errors.New("OKE gives no private endpoint for the cluster: set settings.clusterEndpoint")
	}
	var errs [4]error
	info.Zones, errs[0] = s.zones(ctx, info.CompartmentID)
	info.Version, errs[1] = s.version(cmp.Or(given.Version, oke.Version))
	info.CA, errs[2] = s.ca()
	info.DNS, errs[3] = s.dns(ctx)
	return info, cmp.Or(errs[:]...)
}

func (s *Source) zones(ctx context.Context, compartmentID string) ([]Zone, error) {
	domains, err := s.oci.Domains(ctx, compartmentID)
	if err != nil {
		return nil, fmt.Errorf("listing availability domains: %w", err)
	}
	slices.Sort(domains)
	return lo.Map(domains, func(domain string, _ int) Zone { return Zone{Name: ZoneName(domain), Domain: domain} }), nil
}

func (s *Source) version(known string) (*version.Version, error) {
	if known == "" {
		served, err := s.kube.Discovery().ServerVersion()
		if err != nil {
			return nil, fmt.Errorf("asking the API server for its version: %w", err)
		}
		known = served.GitVersion
	}
	parsed, err := version.ParseGeneric(known)
	if err != nil {
		return nil, fmt.Errorf("the cluster's version cannot be read, so set settings.kubernetesVersion: %w", err)
	}
	return parsed, nil
}

func (s *Source) ca() ([]byte, error) {
	switch {
	case s.given.CABundle != "":
		return s.given.CA(), nil
	case len(s.config.CAData) > 0:
		return s.config.CAData, nil
	}
	ca, err := os.ReadFile(s.config.CAFile)
	if err != nil {
		return nil, fmt.Errorf("the cluster's CA cannot be read, so set settings.clusterCABundle: %w", err)
	}
	return ca, nil
}

func (s *Source) dns(ctx context.Context) (string, error) {
	if s.given.DNS != "" {
		return s.given.DNS, nil
	}
	service, err := s.kube.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && service.Spec.ClusterIP == corev1.ClusterIPNone {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("the Service kube-system/kube-dns cannot be read, so set settings.clusterDNS: %w", err)
	}
	return service.Spec.ClusterIP, nil
}
