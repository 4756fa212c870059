package wiring

import (
	"context"

	"github.com/awslabs/operatorpkg/controller"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/standbynodes"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
)

// NewStandbyController returns the controller that keeps the standby nodes, and judges whether a storm would be survived.
func (p *Parts) NewStandbyController(simulate standbynodes.Simulation) *standbynodes.Controller {
	return &standbynodes.Controller{
		Keeper: p.Standby, Classes: p.Classes, Chooser: p.Chooser, Reclaimer: p.Reclaimer, Simulate: simulate, HasStream: p.StreamID != "",
	}
}

func (p *Parts) standbyController(core []controller.Controller, cluster *state.Cluster) (controller.Controller, error) {
	provisioner, err := coreadapter.Find[*provisioning.Provisioner](core)
	if err != nil {
		return nil, err
	}
	simulator := coreadapter.Simulator{Kube: p.Kube, Cluster: cluster, Provisioner: provisioner, Recorder: p.Recorder, Clock: p.Clock}
	return p.NewStandbyController(func(ctx context.Context, pods []*corev1.Pod) (scheduling.Results, error) {
		return simulator.Plan(ctx, pods, nil)
	}), nil
}
