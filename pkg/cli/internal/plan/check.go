package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// readings has the outcome of looking up each version of a NodeClass in OCI.
type readings map[*v1alpha1.OCINodeClass]reading

type reading struct {
	class *resolve.Class
	err   error
}

func (p *planner) lookUp(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) (*resolve.Class, error) {
	if !lo.HasKey(p.readings, nodeClass) {
		class, problems := p.cloud.Resolver.Resolve(ctx, nodeClass)
		if problems.Cluster == nil {
			problems.Spec = errors.Join(problems.Spec, bootstrap.Check(class))
		}
		p.readings[nodeClass] = reading{class, problems.Err()}
	}
	return p.readings[nodeClass].class, p.readings[nodeClass].err
}

// check refuses an edit from which nothing could be launched, and a plan that would lack a working NodeClass.
func (p *planner) check(ctx context.Context) error {
	sizes := catalog.NewSizeBudget(p.MemoryLimitMiB)
	sizes.Observe(lo.FromSlicePtr(lo.Values(p.live.classes)))
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(p.edited.classes)) {
		nodeClass := p.edited.classes[name]
		switch _, err := p.lookUp(ctx, nodeClass); {
		case nodeClass != p.live.classes[name]:
			if err = errors.Join(err, sizes.Admit(nodeClass)); err != nil {
				errs = append(errs, fmt.Errorf("OCINodeClass %s would not be ready, and would launch nothing (`karpenter-oci doctor -f` says more): %w", name, err))
			}
		case err != nil && nodeClass.DeepCopy().StatusConditions().Root().IsTrue():
			errs = append(errs, fmt.Errorf("OCINodeClass %s is ready, but cannot be looked up with your credentials (`karpenter-oci doctor` says more): %w", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.edited.pools)) {
		if pool := p.edited.pools[name]; pool != p.live.pools[name] {
			err := errors.Join(pool.RuntimeValidate(ctx), bootstrap.CheckPool(pool))
			if ref := pool.Spec.Template.Spec.NodeClassRef; ref.Group != v1alpha1.Group {
				err = fmt.Errorf("its nodeClassRef is of the group %s: run `karpenter-oci convert` if it is another provider's", ref.Group)
			} else if p.edited.classes[ref.Name] == nil {
				err = fmt.Errorf("neither the cluster nor the files have OCINodeClass %s: add it with -f, or correct nodeClassRef.name", ref.Name)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("NodePool %s would not be ready, and would launch nothing: %w", name, err))
			}
		}
	}
	return errors.Join(errs...)
}
