package guard

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

var errPanic = errors.New("the CloudProvider panicked")

// recovering turns a panic into an error. Core calls the provider for one NodePool or claim after another, so a panic
// would end the work for all of them, and in some of core's goroutines the process.
func recovering[T any](ctx context.Context, method string, call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w in %s: %v", errPanic, method, cause)
			log.FromContext(ctx).Error(err, "recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	return call()
}

// Get returns a panic as an error.
func (p *Provider) Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	return recovering(ctx, "Get", func() (*karpv1.NodeClaim, error) { return p.CloudProvider.Get(ctx, providerID) })
}

// List returns a panic as an error.
func (p *Provider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	return recovering(ctx, "List", func() ([]*karpv1.NodeClaim, error) { return p.CloudProvider.List(ctx) })
}

// IsDrifted returns a panic as an error.
func (p *Provider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	return recovering(ctx, "IsDrifted", func() (cloudprovider.DriftReason, error) { return p.CloudProvider.IsDrifted(ctx, claim) })
}

// Delete returns a panic as an error.
func (p *Provider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	_, err := recovering(ctx, "Delete", func() (struct{}, error) { return struct{}{}, p.CloudProvider.Delete(ctx, claim) })
	return err
}

// Reboot returns a panic as an error.
func (p *Provider) Reboot(ctx context.Context, claim *karpv1.NodeClaim, operationID string) error {
	_, err := recovering(ctx, "Reboot", func() (struct{}, error) { return struct{}{}, p.CloudProvider.Reboot(ctx, claim, operationID) })
	return err
}
