package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	pscheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
)

// nodePool is a NodePool and what it offers. Its class is nil if that does not exist.
type nodePool struct {
	*karpv1.NodePool
	class   *v1alpha1.OCINodeClass
	daemons exactfit.Daemons
	// snapshot is nil if the class is not ready, or if lookupErr says why OCI could not be asked.
	snapshot  *instancetype.Snapshot
	lookupErr error
}

func (p nodePool) className() string { return p.Spec.Template.Spec.NodeClassRef.Name }

// stage is how far a pod gets with a NodePool. The one with which it gets furthest is the one that it is meant for, and
// has the answer.
type stage int

const (
	otherNodePoolStage stage = iota
	// noDeviceStage comes early, because a pod that asks for a GPU is meant for a NodePool that has some.
	noDeviceStage
	taintStage
	selectorStage
	requestsStage
	unavailableStage
	uncheckedStage
	launchableStage
)

type verdict struct {
	stage stage
	clause
	also     []clause
	details  []string
	nodePool string
	// onlyTaint says that the NodePool could take the pod, were it not for a taint.
	onlyTaint bool
}

func (p pendingPod) judge(pool nodePool) verdict {
	verdicts := lo.Map(p.choices(), func(c choice, _ int) verdict { return p.judgeChoice(pool, c) })
	best := slices.MaxFunc(verdicts, func(a, b verdict) int { return cmp.Compare(a.stage, b.stage) })
	best.nodePool = pool.Name
	return best
}

func (p pendingPod) judgeChoice(pool nodePool, c choice) verdict {
	template := pscheduling.NewNodeClaimTemplate(pool.NodePool)
	for _, n := range c {
		if n.selectsNodePool() && !template.Requirements.IsCompatible(n.alone(), scheduling.AllowUndefinedWellKnownLabels) {
			return verdict{stage: otherNodePoolStage, clause: n.noSuchLabel()}
		}
	}
	if pool.Spec.Replicas != nil {
		selected := slices.ContainsFunc(c, need.selectsNodePool)
		return verdict{
			stage:  lo.Ternary(selected, taintStage, otherNodePoolStage),
			clause: because(NoNodePool, "NodePool %s is static, and launches no node for pods", pool.Name).so("Raise its replicas, or add a NodePool without replicas."),
		}
	}
	v := p.judgeNodes(pool, c, template.Requirements)
	taint, tainted := lo.Find(template.Spec.Taints, func(t corev1.Taint) bool { return !podrules.Tolerates(p.Pod, []corev1.Taint{t}) })
	if !tainted {
		return v
	}
	return verdict{
		stage: taintStage, onlyTaint: v.stage == launchableStage,
		clause: because(Taint, "it does not tolerate the taint %s of NodePool %s", taint.ToString(), pool.Name).so("Give the pod a toleration for %s, or add a NodePool without that taint.", taint.Key),
	}
}

func (p pendingPod) judgeNodes(pool nodePool, c choice, allowed scheduling.Requirements) verdict {
	if found, contradicts := c.contradiction(); contradicts {
		return verdict{stage: selectorStage, clause: found}
	}
	if pool.snapshot != nil {
		both := c.all()
		both.Add(allowed.Values()...)
		pool.snapshot = pool.snapshot.With(exactfit.Named(pool.snapshot.Catalog, c.all(), both)...)
	}
	for _, n := range c {
		if found, unmet := pool.cannotMeet(n, allowed); unmet {
			return verdict{stage: selectorStage, clause: found}
		}
	}
	if found, broken := pool.notReady(); broken {
		return verdict{stage: unavailableStage, clause: found}
	}
	if pool.snapshot != nil {
		return p.judgeOfferings(pool, c)
	}
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		if left := pool.left(name); left.Sign() <= 0 && (name == corev1.ResourceCPU || name == corev1.ResourceMemory) {
			return verdict{stage: unavailableStage, clause: pool.atLimit(name)}
		}
	}
	v := verdict{stage: uncheckedStage, clause: because(NotKnown, "of something that takes OCI credentials to tell: its selectors and tolerations suit NodePool %s, whose shapes could not be looked up (%v)", pool.Name, pool.lookupErr).
		so("Give your credentials with --config-file, --profile and --auth.")}
	if causes := lo.Uniq(lo.Map(pool.class.Status.UnavailableOfferings, func(u v1alpha1.UnavailableOffering, _ int) string { return u.Cause })); len(causes) > 0 {
		v.details = []string{fmt.Sprintf("The status of OCINodeClass %s lists offerings that are unavailable: %s.", pool.className(), some(causes))}
	}
	return v
}

func (p nodePool) cannotMeet(n need, allowed scheduling.Requirements) (clause, bool) {
	if found, bare := n.bareShape(); bare {
		return found, true
	}
	if p.snapshot != nil && !n.selectsNodePool() {
		if found, absent := n.notOffered(p.snapshot); absent {
			return found, true
		}
	}
	if allowed.Intersects(n.alone()) == nil {
		return clause{}, false
	}
	c := n.unmet("and NodePool %s requires %s", p.Name, describe(allowed.Get(n.Key)))
	return c.so("Widen that requirement of the NodePool%s.", lo.Ternary(len(n.volumes) > 0, "", ", or change the pod's selector")), true
}

func (p nodePool) notReady() (clause, bool) {
	doctor := "`karpenter-oci doctor` gives the fix."
	switch err, ready := bootstrap.CheckPool(p.NodePool), p.StatusConditions().Root(); {
	case !p.DeletionTimestamp.IsZero():
		return because(NodePoolNotReady, "NodePool %s is being deleted", p.Name).so("Apply another."), true
	case p.class == nil:
		return because(NodePoolNotReady, "NodePool %s refers to OCINodeClass %s, which does not exist", p.Name, p.className()).so("Create it, or correct nodeClassRef.name."), true
	case p.class.StatusConditions().Root().IsFalse():
		failed, _ := lo.Find(p.class.Status.Conditions, isFailedPartOfReady)
		return because(NodePoolNotReady, "OCINodeClass %s is not ready: %s", p.className(), cmp.Or(failed.Message, p.class.StatusConditions().Root().Message)).so("%s", doctor), true
	case err != nil:
		return because(NodePoolNotReady, "NodePool %s is invalid: %v", p.Name, err).so("Correct it."), true
	case !ready.IsTrue():
		return because(NodePoolNotReady, "NodePool %s is not ready%s", p.Name, aside(ready)).so("%s", doctor), true
	default:
		return clause{}, false
	}
}

func isFailedPartOfReady(c status.Condition) bool {
	return c.IsFalse() && !slices.Contains([]string{status.ConditionReady, v1alpha1.ConditionNodesJoining, v1alpha1.ConditionPermissionsGranted}, c.Type)
}
