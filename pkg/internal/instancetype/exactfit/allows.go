package exactfit

import "github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"

// Allows reports whether the claim and its pods accept a size that the claim does not list. It does not ask whether
// the pods have room there.
func (f *Fit) Allows(m catalog.Machine) bool { return f.sizeTest(0)(m) }
