package exactfit

import "github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"

// Allows reports whether the claim and its pods accept a size that the claim does not list. It does not ask whether
// the pods have room there.
func (f *Fit) Allows(m catalog.Machine) bool { return f.sizeTest(0)(m) }

// Pods returns how many pods the claim is for at the least, those of DaemonSets aside.
func (f *Fit) Pods() int { return int(f.requests.Pods().Value()) - len(f.daemons) }
