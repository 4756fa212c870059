// Package ocisim simulates the parts of Oracle Cloud that a Karpenter provider calls.
//
// One loopback URL serves every service to the real SDK. The simulator refuses what OCI refuses, and
// where OCI's behaviour is not known it offers each candidate through [Behaviours]. It shares no code
// with the provider, so that one mistake cannot sit on both sides. Package nodes adds the Kubernetes side.
//
// Every method of [Sim] is safe for concurrent use. Maps and slices inside returned values are
// shared with the simulator, which never changes them in place; callers must not either.
package ocisim

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
)

// The identifiers of the simulated tenancy.
const (
	Region        = "us-phoenix-1"
	TenancyID     = "ocid1.tenancy.oc1..aaaaaaaasimtenancy"
	UserID        = "ocid1.user.oc1..aaaaaaaasimuser"
	CompartmentID = "ocid1.compartment.oc1..aaaaaaaasimcluster"
	ClusterID     = "ocid1.cluster.oc1.phx.aaaaaaaasimcluster"
	StreamID      = "ocid1.stream.oc1.phx.aaaaaaaasimevents"
	VCNID         = "ocid1.vcn.oc1.phx.aaaaaaaasimvcn"
	// OtherCompartmentID is a second compartment, empty at the start.
	OtherCompartmentID = "ocid1.compartment.oc1..aaaaaaaasimother"
	// OtherClusterID is a second cluster in the same compartment.
	OtherClusterID = "ocid1.cluster.oc1.phx.aaaaaaaasimother"
	// OKEImageCompartmentID is Oracle's compartment that holds the OKE images.
	OKEImageCompartmentID = "ocid1.compartment.oc1..aaaaaaaab4u67dhgtj5gpdpp3z42xqqsdnufxkatoild46u3hb67vzojfmzq"

	regionKey    = "phx"
	faultDomains = 3
)

// Options describes the cloud at its start. The zero value is usable.
type Options struct {
	// Addr is the loopback address to listen on. The default is a free port.
	Addr string
	// ADs is the number of availability domains, 1 or 3. The default is 3.
	ADs int
	// Boot is the time from a launch until the node joins. The instance is RUNNING after half of it.
	Boot time.Duration
	// Start is the same for the start of a stopped instance. The default is a third of Boot.
	Start time.Duration
	// Shapes replaces [DefaultShapes].
	Shapes []Shape
	// Cluster describes the OKE cluster. Fields left empty get defaults.
	Cluster Cluster
	// Behaviours chooses among the candidates for facts that are not established.
	Behaviours Behaviours
}

// Sim is a running simulator.
type Sim struct {
	// URL is the endpoint of every service, without a trailing slash.
	URL string
	// ConfigFile is the OCI config file that [Start] wrote. It is empty after [New].
	ConfigFile string

	server *http.Server
	creds  *credentials
	ads    int

	mu       sync.Mutex
	closed   bool
	serial   int
	timers   map[*time.Timer]struct{}
	watchers []func(id string)
	boot     time.Duration
	// bootStep is what StaggerBoots was given.
	bootStep   time.Duration
	start      time.Duration
	behaviours Behaviours
	cluster    Cluster

	shapes        []Shape
	images        []Image
	subnets       []*subnet
	lastAddress   map[netip.Prefix]netip.Addr
	nsgs          []NSG
	firewalls     firewalls
	policy        *enforcedPolicy
	reservations  []Reservation
	groups        []Group
	nodePools     []*NodePool
	volumes       []*Volume
	tagNamespaces map[string][]string
	prices        []price
	priceListBody []byte

	instances    []*instance
	byID         map[string]*instance
	workRequests map[string]*workRequest
	tokens       map[string]tokenUse
	capacity     []*capacityRule
	limits       map[limitKey]float64
	maintenance  []*Maintenance
	stream       stream

	faults    []*Fault
	unhang    chan struct{}
	bucket    *rate.Limiter
	launches  []*Launch
	calls     map[Operation]int
	throttled int
}

// New starts a simulator. The caller must Close it.
func New(o Options) (*Sim, error) {
	o.ADs = cmp.Or(o.ADs, 3)
	if o.ADs != 1 && o.ADs != 3 {
		return nil, fmt.Errorf("a region has 1 or 3 availability domains, not %d", o.ADs)
	}
	creds, err := sharedCredentials()
	if err != nil {
		return nil, err
	}
	listener, err := listenLoopback(cmp.Or(o.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	s := &Sim{
		URL: "http://" + listener.Addr().String(), creds: creds, ads: o.ADs, boot: o.Boot, start: o.Start,
		behaviours: o.Behaviours, cluster: o.Cluster.withDefaults(creds.ca),
		shapes: o.Shapes, prices: defaultPrices(), stream: stream{groups: map[string]*group{}},
		timers: map[*time.Timer]struct{}{}, tagNamespaces: map[string][]string{}, byID: map[string]*instance{},
		workRequests: map[string]*workRequest{}, tokens: map[string]tokenUse{}, limits: map[limitKey]float64{},
		unhang: make(chan struct{}), calls: map[Operation]int{}, lastAddress: map[netip.Prefix]netip.Addr{},
	}
	if len(s.shapes) == 0 {
		s.shapes = DefaultShapes()
	}
	s.shapes = lo.Map(s.shapes, withDocumentedFeatures)
	s.addDefaultNetwork()
	s.addEndpointNetwork()
	s.addDefaultImages()
	s.server = &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // Serve ends only through Close.
	return s, nil
}

func listenLoopback(addr string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("the simulator listens on loopback only, such as 127.0.0.1:0, not on %q", addr)
	}
	return net.Listen("tcp", addr)
}

// TB is the part of testing.TB that [Start] needs.
type TB interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Fatalf(format string, args ...any)
}

// Start runs a simulator for the length of a test and writes its [Sim.ConfigFile].
func Start(t TB, o Options) *Sim {
	t.Helper()
	s, err := New(o)
	if err != nil {
		t.Fatalf("starting the OCI simulator: %v", err)
	}
	t.Cleanup(s.Close)
	if s.ConfigFile, err = s.WriteConfig(t.TempDir()); err != nil {
		t.Fatalf("writing the OCI config file: %v", err)
	}
	return s
}

// Close stops the server, its hanging calls and its timers.
func (s *Sim) Close() {
	s.mu.Lock()
	s.closed = true
	for t := range s.timers {
		t.Stop()
	}
	s.mu.Unlock()
	_ = s.server.Close() // Nothing can be done about a listener that will not close.
}

// ADs returns the number of availability domains.
func (s *Sim) ADs() int { return s.ads }

// SetBoot changes the boot time of later launches and reboots.
func (s *Sim) SetBoot(d time.Duration) {
	defer s.lock()()
	s.boot = d
}

// StaggerBoots has nodes that are launched together join one by one, as real ones do. Of any three launches in a row,
// one boots for a step longer than usual, and one for two.
func (s *Sim) StaggerBoots(step time.Duration) {
	defer s.lock()()
	s.bootStep = step
}

// SetStart changes the time of later starts. Zero means a third of the boot time.
func (s *Sim) SetStart(d time.Duration) {
	defer s.lock()()
	s.start = d
}

// ADName returns the name that the API gives an availability domain, such as Uocm:PHX-AD-1.
func ADName(ad int) string { return "Uocm:" + Zone(ad) }

// Zone returns the zone label of an availability domain, such as PHX-AD-1.
func Zone(ad int) string { return "PHX-AD-" + strconv.Itoa(ad) }

// FaultDomainName returns the name of a fault domain, such as FAULT-DOMAIN-1.
func FaultDomainName(fd int) string { return "FAULT-DOMAIN-" + strconv.Itoa(fd) }

// adNumber returns 0 for anything but the full name of an availability domain.
func (s *Sim) adNumber(name string) int {
	for ad := 1; ad <= s.ads; ad++ {
		if strings.EqualFold(name, ADName(ad)) {
			return ad
		}
	}
	return 0
}

func faultDomainNumber(name string) int {
	for fd := 1; fd <= faultDomains; fd++ {
		if name == FaultDomainName(fd) {
			return fd
		}
	}
	return 0
}

func (s *Sim) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// after runs f under the lock once d has passed. The caller holds the lock.
func (s *Sim) after(d time.Duration, f func()) {
	var t *time.Timer
	t = time.AfterFunc(d, func() {
		defer s.lock()()
		delete(s.timers, t)
		if !s.closed {
			f()
		}
	})
	s.timers[t] = struct{}{}
}

func (s *Sim) newID(kind string) string {
	s.serial++
	return fmt.Sprintf("ocid1.%s.oc1.phx.anyhqljt%s%06d", kind, s.creds.salt, s.serial)
}
