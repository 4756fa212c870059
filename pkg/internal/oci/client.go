// Package oci is the only importer of the OCI SDK. It owns authentication, paging, rate limits and the
// classification of errors, and speaks to its callers in plain structs.
package oci

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/clusterplacementgroups"
	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/containerengine"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/identity"
	"github.com/oracle/oci-go-sdk/v65/limits"
	"github.com/oracle/oci-go-sdk/v65/streaming"
	"github.com/oracle/oci-go-sdk/v65/workrequests"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Credentials sign calls to OCI. The type is an alias, so that a distribution can pass any of the SDK's providers
// while no other package imports the SDK.
type Credentials = common.ConfigurationProvider

// Client calls OCI. It is safe for concurrent use.
type Client struct {
	// Denials are the background calls that OCI is refusing.
	Denials *Denials

	credentials Credentials
	region      common.Region
	timeout     time.Duration

	// Launches have their own rate limiter, so that a burst of them never delays a termination or a poll.
	launches *launchLimiter
	others   *rateLimiter

	compute      core.ComputeClient
	network      core.VirtualNetworkClient
	storage      core.BlockstorageClient
	placement    clusterplacementgroups.ClusterPlacementGroupsCPClient
	identity     identity.IdentityClient
	oke          containerengine.ContainerEngineClient
	workRequests workrequests.WorkRequestClient
	limits       limits.LimitsClient
	streamAdmin  streaming.StreamAdminClient
}

// New builds a client whose calls each take at most timeout. Without a region in s, it uses that of the credentials.
func New(s settings.OCI, timeout time.Duration) (*Client, error) {
	credentials, err := authenticate(s)
	if err != nil {
		return nil, fmt.Errorf("authenticating by %s: %w", s.Auth, err)
	}
	return NewWithCredentials(credentials, s, timeout)
}

// NewWithCredentials is New for credentials that the caller already has. It disregards s.Auth.
func NewWithCredentials(credentials Credentials, s settings.OCI, timeout time.Duration) (*Client, error) {
	own, err := credentials.Region()
	if err != nil {
		return nil, fmt.Errorf("reading the region of the credentials: %w", err)
	}
	region, err := findRegion(cmp.Or(s.Region, own))
	if err != nil {
		return nil, err
	}
	c := &Client{
		Denials:     newDenials(),
		credentials: credentials,
		region:      region,
		timeout:     timeout,
		launches:    newLaunchLimiter(s.QPS, s.Burst),
		others:      newRateLimiter(s.QPS, s.Burst),
	}
	var errs [9]error
	c.compute, errs[0] = core.NewComputeClientWithConfigurationProvider(credentials)
	c.network, errs[1] = core.NewVirtualNetworkClientWithConfigurationProvider(credentials)
	c.identity, errs[2] = identity.NewIdentityClientWithConfigurationProvider(credentials)
	c.oke, errs[3] = containerengine.NewContainerEngineClientWithConfigurationProvider(credentials)
	c.workRequests, errs[4] = workrequests.NewWorkRequestClientWithConfigurationProvider(credentials)
	c.limits, errs[5] = limits.NewLimitsClientWithConfigurationProvider(credentials)
	c.streamAdmin, errs[6] = streaming.NewStreamAdminClientWithConfigurationProvider(credentials)
	c.storage, errs[7] = core.NewBlockstorageClientWithConfigurationProvider(credentials)
	c.placement, errs[8] = clusterplacementgroups.NewClusterPlacementGroupsCPClientWithConfigurationProvider(credentials)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("authenticating by %s: %w", s.Auth, err)
	}
	for base, setRegion := range map[*common.BaseClient]func(string){
		&c.compute.BaseClient:      c.compute.SetRegion,
		&c.network.BaseClient:      c.network.SetRegion,
		&c.identity.BaseClient:     c.identity.SetRegion,
		&c.oke.BaseClient:          c.oke.SetRegion,
		&c.workRequests.BaseClient: c.workRequests.SetRegion,
		&c.limits.BaseClient:       c.limits.SetRegion,
		&c.streamAdmin.BaseClient:  c.streamAdmin.SetRegion,
		&c.storage.BaseClient:      c.storage.SetRegion,
		&c.placement.BaseClient:    c.placement.SetRegion,
	} {
		setRegion(string(c.region))
		if s.Endpoint != "" {
			base.Host = strings.TrimRight(s.Endpoint, "/")
		}
		takeControl(base)
	}
	return c, nil
}

// takeControl turns off the SDK's retries and circuit breaker, whatever the environment says. Both read
// "Out of host capacity" as a server fault: one would repeat it for two minutes, the other block terminations.
func takeControl(base *common.BaseClient) {
	base.Configuration.RetryPolicy = new(common.NoRetryPolicy())
	base.Configuration.CircuitBreaker = nil
	base.HTTPClient = cancellable{base.HTTPClient}
	base.UserAgent += " karpenter-provider-oci"
}

// The SDK's own log, which a variable of the environment turns on, would print each request with its user data.
func init() { common.SetSDKLogger(silence{}) }

type silence struct{}

func (silence) LogLevel() int                 { return 0 }
func (silence) Log(int, string, ...any) error { return nil }

// RegionLabel is the region as OCI's cloud controller manager writes it on nodes.
func (c *Client) RegionLabel() string {
	switch c.region {
	case common.RegionPHX:
		return "phx"
	case common.RegionIAD:
		return "iad"
	default:
		return string(c.region)
	}
}
