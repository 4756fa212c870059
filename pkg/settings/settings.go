// Package settings declares the controller's settings as data, and reads them from flags and the environment.
package settings

import (
	"time"
)

// Settings is everything that an operator can set, beside core's own options.
type Settings struct {
	Cluster      Cluster
	OCI          OCI
	StreamID     string
	PriceListURL string
	// SpreadWorkloads has Karpenter spread the pods that have no spread constraint of their own.
	SpreadWorkloads bool
	// Surge has the successor of a Deployment's pod started before that pod is moved off its node.
	Surge bool
	// AcceptUntestedKarpenter lets a distribution start with a minor version of core that the provider was not tested with.
	AcceptUntestedKarpenter bool
	Timing                  Timing
	// RepairPolicies are in addition to the built-in ones, and may be nil. As a pointer, they leave Settings comparable.
	RepairPolicies *[]RepairPolicy
}

// Cluster identifies the cluster. All but ID override what would be discovered.
type Cluster struct {
	ID            string
	CompartmentID string
	Endpoint      string
	CABundle      string
	DNS           string
	CNI           string
	IPFamilies    string
	Version       string
}

// OCI says how to reach the cloud.
type OCI struct {
	Region     string
	Auth       string
	ConfigFile string
	Profile    string
	Endpoint   string
	// QPS and Burst limit the calls. If both are zero, the rate rises until OCI throttles it.
	QPS   int
	Burst int
}

// Timing holds every duration. The table in Declared describes each.
type Timing struct {
	LaunchTimeout           time.Duration
	RequestTimeout          time.Duration
	UnavailableTTL          time.Duration
	UnavailableMaxTTL       time.Duration
	LimitTTL                time.Duration
	RefusedTTL              time.Duration
	RecheckInterval         time.Duration
	RefreshInterval         time.Duration
	PollInterval            time.Duration
	BusyPollInterval        time.Duration
	ListLag                 time.Duration
	JoinTimeout             time.Duration
	PodNetworkTimeout       time.Duration
	PreemptionNotice        time.Duration
	StreamPollInterval      time.Duration
	SpotHold                time.Duration
	StormWindow             time.Duration
	StormHold               time.Duration
	StormMaxHold            time.Duration
	MaintenancePollInterval time.Duration
	EmptyFor                time.Duration
	ExpiryLead              time.Duration
	PodReadyTimeout         time.Duration
	EvictionMargin          time.Duration
	DisruptionInterval      time.Duration
	RestAfterMove           time.Duration
	RepairAfter             time.Duration
	PriceRefreshInterval    time.Duration
	StallTimeout            time.Duration
}

// Declared lists the settings, each bound to its field of s.
func (s *Settings) Declared() []Setting {
	c, o, t := &s.Cluster, &s.OCI, &s.Timing
	return []Setting{
		{"cluster-id", "settings.clusterID", "", text(&c.ID), "The OKE cluster's OCID. Outside OKE, any name that is unique in the tenancy. It identifies the cluster's instances, so never change it. Required."},
		{"region", "settings.region", "", text(&o.Region), "The region, such as `us-phoenix-1`. Required."},
		{"compartment-id", "settings.compartmentID", "", text(&c.CompartmentID), "The default compartment of instances. Discovered on OKE."},
		{"cluster-endpoint", "settings.clusterEndpoint", "", text(&c.Endpoint), "The address at which nodes reach the API server, as `host` or `host:port`. Discovered on OKE."},
		{"cluster-ca-bundle", "settings.clusterCABundle", "", text(&c.CABundle), "The cluster's CA, as PEM or base64 of it. The default is the one that the controller itself trusts."},
		{"cluster-dns", "settings.clusterDNS", "", text(&c.DNS), "The address of the cluster's DNS. The default is that of the Service `kube-system/kube-dns`."},
		{"cluster-cni", "settings.clusterCNI", "", choice(&c.CNI, "", "flannel", "vcn-native"), "`vcn-native`, or `flannel` for any overlay. Discovered on OKE."},
		{"cluster-ip-families", "settings.clusterIPFamilies", "", choice(&c.IPFamilies, "", "ipv4", "dual-stack"), "`ipv4` or `dual-stack`. Discovered on OKE."},
		{"kubernetes-version", "settings.kubernetesVersion", "", text(&c.Version), "The version that images are chosen for, such as `v1.34.1`. The default is the cluster's."},
		{"stream-id", "settings.streamID", "", text(&s.StreamID), "The OCID of the stream that carries preemption notices. Without it, preemptions are found by polling."},
		{"spread-workloads", "settings.spreadWorkloads", "true", toggle(&s.SpreadWorkloads), "Whether to spread each Deployment and StatefulSet over three nodes, unless its pods have spread constraints of their own."},
		{"surge", "settings.surge", "true", toggle(&s.Surge), "Whether to start a pod's successor before stopping it, where its Deployment allows an extra pod."},
		{"accept-untested-karpenter", "settings.acceptUntestedKarpenter", "false", toggle(&s.AcceptUntestedKarpenter), "Whether a distribution may start although it was built with a minor version of Karpenter core that the provider was not tested with."},
		{"repair-policies", "settings.repairPolicies", "", repairPolicies(&s.RepairPolicies), "Further node conditions to repair, as a list such as `[{conditionType: GpuUnhealthy, conditionStatus: True, after: 2m, action: Replace}]`. Only `conditionType` is required. It needs the NodeRepair feature gate."},
		{"price-list-url", "settings.priceListURL", "", text(&s.PriceListURL), "Where to refresh prices from, in the format of Oracle's price list. Without it, the built-in table is used."},
		{"oci-endpoint", "settings.ociEndpoint", "", text(&o.Endpoint), "One base URL for all OCI services, in place of the region's. The lab uses it."},
		{"oci-qps", "settings.ociQPS", "", optionalCount(&o.QPS), "The most OCI calls a second, for launches and for all other calls separately. Without it or `ociBurst`, the rate starts at 20 and rises until OCI answers 429. With `ociBurst` alone it is 20. It drops by itself after a 429."},
		{"oci-burst", "settings.ociBurst", "", optionalCount(&o.Burst), "How many OCI calls may start at once. With `ociQPS` alone it is 5."},
		{"oci-auth", "auth.mode", "", choice(&o.Auth, "", "workload-identity", "instance-principal", "api-key", "session-token"), "`workload-identity` (the chart's default), `instance-principal`, `api-key` or `session-token`. Required."},
		{"oci-config-file", "", "~/.oci/config", text(&o.ConfigFile), "The OCI configuration file, for `api-key` and `session-token`. The chart mounts it from the Secret `auth.secretName`."},
		{"oci-profile", "auth.profile", "DEFAULT", text(&o.Profile), "The profile in that file."},

		{"launch-timeout", "settings.timing.launchTimeout", "30s", duration(&t.LaunchTimeout), "How long one NodeClaim may try offerings. The last third is kept for on-demand."},
		{"request-timeout", "settings.timing.requestTimeout", "10s", duration(&t.RequestTimeout), "How long one OCI call may take."},
		{"unavailable-ttl", "settings.timing.unavailableTTL", "3m", duration(&t.UnavailableTTL), "How long an offering is unavailable after its first shortage. It doubles on each repeat."},
		{"unavailable-max-ttl", "settings.timing.unavailableMaxTTL", "30m", duration(&t.UnavailableMaxTTL), "Where that doubling stops."},
		{"limit-ttl", "settings.timing.limitTTL", "10m", duration(&t.LimitTTL), "How long offerings are unavailable after a service limit or quota. It doubles too."},
		{"refused-ttl", "settings.timing.refusedTTL", "6h", duration(&t.RefusedTTL), "How long a shape is unavailable after OCI refused it as such."},
		{"recheck-interval", "settings.timing.recheckInterval", "1m", duration(&t.RecheckInterval), "How soon a NodeClass is looked at again when it is not ready or has reservations."},
		{"refresh-interval", "settings.timing.refreshInterval", "5m", duration(&t.RefreshInterval), "How often a ready NodeClass's subnets, images and shapes are read again."},
		{"poll-interval", "settings.timing.pollInterval", "30s", duration(&t.PollInterval), "How often instances are listed."},
		{"busy-poll-interval", "settings.timing.busyPollInterval", "5s", duration(&t.BusyPollInterval), "The same, while an instance is starting or ending."},
		{"list-lag", "settings.timing.listLag", "1m", duration(&t.ListLag), "How long a new instance may be missing from OCI's answers, and how old it must be to count as an orphan."},
		{"join-timeout", "settings.timing.joinTimeout", "10m", duration(&t.JoinTimeout), "How long a running instance may take to become a node. Bare metal gets twice as long. Any VM is given up 14 minutes after its NodeClaim was made, and bare metal after an hour."},
		{"pod-network-timeout", "settings.timing.podNetworkTimeout", "1m", duration(&t.PodNetworkTimeout), "How long OKE may fail to get addresses for a new node's VCN-native pods."},
		{"preemption-notice", "settings.timing.preemptionNotice", "2m", duration(&t.PreemptionNotice), "How long after its notice a preempted instance ends."},
		{"stream-poll-interval", "settings.timing.streamPollInterval", "1s", duration(&t.StreamPollInterval), "How often the stream is read."},
		{"spot-hold", "settings.timing.spotHold", "3m", duration(&t.SpotHold), "The cooldown of a spot capacity pool after one preemption."},
		{"storm-window", "settings.timing.stormWindow", "10m", duration(&t.StormWindow), "Three preemptions in one capacity pool within this time are a storm."},
		{"storm-hold", "settings.timing.stormHold", "15m", duration(&t.StormHold), "The cooldown after a storm. It doubles on each repeat."},
		{"storm-max-hold", "settings.timing.stormMaxHold", "2h", duration(&t.StormMaxHold), "Where that doubling stops."},
		{"maintenance-poll-interval", "settings.timing.maintenancePollInterval", "1m", duration(&t.MaintenancePollInterval), "How often maintenance events are listed."},
		{"empty-for", "settings.timing.emptyFor", "30s", duration(&t.EmptyFor), "How long a node that the provider cordoned must be empty before it goes."},
		{"expiry-lead", "settings.timing.expiryLead", "6h", duration(&t.ExpiryLead), "How long before it expires a DrainGroup's member joins the queue; at most a quarter of its lifetime."},
		{"pod-ready-timeout", "settings.timing.podReadyTimeout", "10m", duration(&t.PodReadyTimeout), "How long the successor of a moved pod may take to become Ready. Then a surge ends, and a DrainGroup counts a failure."},
		{"eviction-margin", "settings.timing.evictionMargin", "3s", duration(&t.EvictionMargin), "How long before its grace period must begin that a pod is forced off a node with a deadline. Raise it if evictions are slow."},
		{"disruption-interval", "settings.timing.disruptionInterval", "10s", duration(&t.DisruptionInterval), "How often nodes are considered for consolidation and for replacement after drift. An empty node goes if it is still empty one and a half times this later."},
		{"rest-after-move", "settings.timing.restAfterMove", "15m", duration(&t.RestAfterMove), "How long consolidation leaves a pod alone after it has moved it. It waits at most a third of this for a busy NodePool to settle."},
		{"repair-after", "settings.timing.repairAfter", "10m", duration(&t.RepairAfter), "How long a node may be unhealthy before it is repaired. It needs the NodeRepair feature gate."},
		{"price-refresh-interval", "settings.timing.priceRefreshInterval", "12h", duration(&t.PriceRefreshInterval), "How often the price list is read."},
		{"stall-timeout", "settings.timing.stallTimeout", "5m", duration(&t.StallTimeout), "How far past its own time limit a launch or a poll may run before the liveness probe fails."},
	}
}
