// Package providertest runs the provider in a test's own process, through the real SDK against a simulated OCI, so
// that a distribution can test its hooks and decorators without a cluster.
//
// There is one OCINodeClass and one NodePool, both named "default". Karpenter's controllers do not run, and instances
// do not become Nodes. Import the package from tests only, or the simulator ends up in your binary.
package providertest

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/guard"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// T is the part of testing.TB that an Env needs.
type T interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	TempDir() string
	Fatalf(format string, args ...any)
}

// Options are all optional.
type Options struct {
	Hooks hooks.Hooks
	// Decorate returns what your distribution would pass to Operator.Controllers.
	Decorate func(*cloudprovider.CloudProvider) core.CloudProvider
	// EditSettings changes settings that already point to the simulator.
	EditSettings func(*settings.Settings)
	// NodeClass selects the simulator's subnet "workers" unless it selects another.
	NodeClass v1alpha1.OCINodeClassSpec
	// Requirements are the NodePool's. Without any, it allows every shape, zone and capacity type.
	Requirements []karpv1.NodeSelectorRequirementWithMinValues
}

// Env is one provider and its cloud. The region has the zones PHX-AD-1, PHX-AD-2 and PHX-AD-3, OCI's usual shapes,
// and unlimited capacity. A test may have several, which share nothing.
type Env struct {
	// CloudProvider is the provider without decoration.
	CloudProvider *cloudprovider.CloudProvider
	// Kube is a Kubernetes API in memory.
	Kube client.Client

	t    T
	bed  *testbed.Fixture
	pool *karpv1.NodePool
}

// New returns an Env whose OCINodeClass is ready, or fails the test. It ends with the test.
func New(t T, o Options) *Env {
	t.Helper()
	bed := testbed.NewWithHooks(t, ocisim.Options{}, o.Hooks, func(s *settings.Settings) {
		if o.EditSettings != nil {
			o.EditSettings(s)
		}
	})
	bed.Ready(string(lo.Must(json.Marshal(o.NodeClass))))
	var decorated core.CloudProvider = bed.Provider
	if o.Decorate != nil {
		decorated = o.Decorate(bed.Provider)
	}
	bed.Decorated = guard.Decorate(decorated, bed.Unavailable, bed.Clock, bed.Timing)
	e := &Env{CloudProvider: bed.Provider, Kube: bed.Kube, t: t, bed: bed, pool: testbed.NodePool(o.Requirements...)}
	bed.Must(e.Kube.Create(t.Context(), e.pool))
	return e
}

// InstanceTypes returns what Karpenter would be offered for the NodePool now.
func (e *Env) InstanceTypes() []*core.InstanceType {
	e.t.Helper()
	types, err := e.bed.Decorated.GetInstanceTypes(e.t.Context(), e.pool)
	e.bed.Must(err)
	return types
}

// Launch does what Karpenter does for a pending pod. It makes a NodeClaim of the NodePool, for an amount of CPU such
// as "500m" and any further requirements, and calls Create through your decorator. It returns the launched claim.
func (e *Env) Launch(cpu string, requirements ...karpv1.NodeSelectorRequirementWithMinValues) (*karpv1.NodeClaim, error) {
	e.t.Helper()
	claim := e.bed.Claim(cpu, slices.Concat(e.pool.Spec.Template.Spec.Requirements, requirements)...)
	if err := e.bed.Create(e.t.Context(), claim); err != nil {
		return nil, err
	}
	return claim, nil
}

// In returns the requirement that a label has one of the values.
func In(key string, values ...string) karpv1.NodeSelectorRequirementWithMinValues {
	return testbed.In(key, values...)
}
