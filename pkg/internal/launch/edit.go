package launch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/hookcall"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// EditsAlike reports whether the EditLaunch hook gives this claim the tags and user data that it gave a recorded launch.
func (o Order) EditsAlike(ctx context.Context, p placement.Placement, record placement.Record) bool {
	_, digest, err := o.editedClass(ctx, p)
	return err == nil && digest == record.EditDigest
}

// editedClass returns the NodeClass with the tags and user data that the hook wants for this launch, and a digest of
// those. Without a hook it returns the NodeClass as the NodePool uses it, and no digest.
func (o Order) editedClass(ctx context.Context, p placement.Placement) (class *resolve.Class, digest string, err error) {
	class = p.Snapshot.Class.ForNodePool(o.NodePool)
	if o.Edit == nil {
		return class, "", nil
	}
	edited := *class
	edited.Spec = edited.Spec.DeepCopy()
	launch := hooks.Launch{FreeformTags: lo.Assign(edited.Spec.FreeformTags), DefinedTags: lo.Assign(edited.Spec.DefinedTags), UserData: edited.Spec.UserData}
	err = hookcall.Run("EditLaunch", func() error {
		if err := o.Edit(ctx, p.ForHook(), &launch); err != nil {
			return err
		}
		edited.Spec.FreeformTags, edited.Spec.DefinedTags, edited.Spec.UserData = launch.FreeformTags, launch.DefinedTags, launch.UserData
		// Left to OCI to refuse, a bad tag would be blamed on the offering, and then on the NodeClass.
		return bootstrap.Check(&edited)
	})
	sum := sha256.Sum256(lo.Must(json.Marshal(launch)))
	return &edited, hex.EncodeToString(sum[:16]), err
}
