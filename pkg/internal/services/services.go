// Package services lists what the CloudProvider is built from. It is internal so that the list is no promise.
package services

import (
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/adoption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/watchdog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Services is the argument of cloudprovider.New, and is used nowhere else.
type Services struct {
	// Kube reads from the informers' cache.
	Kube     client.Client
	Recorder events.Recorder
	Clock    clock.Clock
	Timing   settings.Timing
	Hooks    hooks.Hooks
	// RepairPolicies are the user's own.
	RepairPolicies []settings.RepairPolicy

	Cloud       *oci.Client
	Classes     *resolve.Store
	Unavailable *unavailable.Cache
	Chooser     *placement.Chooser
	Launcher    *launch.Launcher
	Inventory   *instance.Inventory
	Adopter     adoption.Adopter
	Watchdog    *watchdog.Watchdog
}
