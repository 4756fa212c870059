package settings

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/region"
)

var (
	clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$`)
	hostName    = regexp.MustCompile(`^[A-Za-z0-9.:-]+$`)
)

// IsOKE reports whether the ID names a cluster that OKE can describe.
func (c Cluster) IsOKE() bool { return strings.HasPrefix(c.ID, "ocid1.cluster") }

// Validate reports every setting that is missing or malformed, with the way to fix it.
func (s *Settings) Validate() error {
	var errs []error
	check := func(ok bool, flagName, value, fix string) {
		switch {
		case ok:
		case value == "":
			errs = append(errs, fmt.Errorf("%s is not set: %s", s.name(flagName), fix))
		default:
			errs = append(errs, fmt.Errorf("%s is %.80q: %s", s.name(flagName), value, fix))
		}
	}
	c, o, t := s.Cluster, s.OCI, s.Timing
	named := clusterName.MatchString(c.ID) && !strings.HasPrefix(strings.ToLower(c.ID), "ocid")
	check(named || c.IsOKE() && clusterName.MatchString(c.ID), "cluster-id", c.ID, "give the cluster's OCID (ocid1.cluster...), or outside OKE a name of letters, digits, dots and dashes")
	check(region.WellFormed(o.Region), "region", o.Region, "give a region such as "+region.Nearest(o.Region))
	check(o.Auth != "", "oci-auth", o.Auth, "use workload-identity, instance-principal, api-key or session-token")
	if named {
		check(c.CompartmentID != "", "compartment-id", "", "the cluster ID is not an OKE cluster's OCID, so give the compartment of the nodes")
		check(c.Endpoint != "", "cluster-endpoint", "", "the cluster ID is not an OKE cluster's OCID, so give the address of the API server")
	}
	check(optionalOCID(c.CompartmentID, "compartment", "tenancy"), "compartment-id", c.CompartmentID, "give an OCID that starts with ocid1.compartment")
	check(optionalOCID(s.StreamID, "stream"), "stream-id", s.StreamID, "give an OCID that starts with ocid1.stream")
	check(c.Endpoint == "" || SplitEndpoint(c.Endpoint).valid(), "cluster-endpoint", c.Endpoint, "give a host or host:port, such as 10.0.0.2:6443")
	check(c.CABundle == "" || c.CA() != nil, "cluster-ca-bundle", "(not shown)", "give a PEM certificate, or base64 of one")
	_, err := netip.ParseAddr(c.DNS)
	check(c.DNS == "" || err == nil, "cluster-dns", c.DNS, "give an IP address such as 10.96.5.5")
	_, err = version.ParseSemantic(c.Version)
	check(c.Version == "" || err == nil, "kubernetes-version", c.Version, "give a full version such as v1.34.1")
	check(optionalURL(s.PriceListURL), "price-list-url", "(not shown)", "give an http or https URL")
	check(optionalURL(o.Endpoint), "oci-endpoint", o.Endpoint, "give an http or https URL")
	check(t.UnavailableMaxTTL >= t.UnavailableTTL, "unavailable-max-ttl", t.UnavailableMaxTTL.String(), "make it at least unavailableTTL")
	check(t.StormMaxHold >= t.StormHold, "storm-max-hold", t.StormMaxHold.String(), "make it at least stormHold")
	return errors.Join(errs...)
}

// Endpoint is the address of an API server.
type Endpoint struct{ Host, Port string }

func (e Endpoint) valid() bool {
	port, err := strconv.ParseUint(e.Port, 10, 16)
	return err == nil && port > 0 && hostName.MatchString(e.Host)
}

// SplitEndpoint reads a host, a host:port or an https URL. The port defaults to OKE's.
func SplitEndpoint(address string) Endpoint {
	address = strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/")
	if host, port, err := net.SplitHostPort(address); err == nil {
		return Endpoint{Host: host, Port: port}
	}
	return Endpoint{Host: strings.Trim(address, "[]"), Port: "6443"}
}

// CA returns the bundle as PEM, or nil if it holds no certificate.
func (c Cluster) CA() []byte {
	raw := []byte(c.CABundle)
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(c.CABundle), "")); err == nil {
		raw = decoded
	}
	var bundle []byte
	for block, rest := pem.Decode(bytes.TrimPrefix(raw, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			bundle = append(bundle, pem.EncodeToMemory(block)...)
		}
	}
	return bundle
}

func optionalOCID(value string, kinds ...string) bool {
	return value == "" || slices.ContainsFunc(kinds, func(kind string) bool { return strings.HasPrefix(value, "ocid1."+kind+".") })
}

func optionalURL(value string) bool {
	u, err := url.Parse(value)
	return value == "" || err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
