package operator

import (
	"errors"
	"testing"

	"github.com/awslabs/operatorpkg/status"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

func TestEmptyNodesGoWhileTheirNodeClassIsNotReady(t *testing.T) {
	notReady := func(pool *karpv1.NodePool) {
		pool.StatusConditions().SetFalse(status.ConditionReady, "NodeClassNotReady", "")
	}
	for name, typesErr := range map[string]error{
		"with its last good reading": nil,
		"after a restart":            cloudprovider.NewNodeClassNotReadyError(errors.New("it has never been ready")),
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t)
			l.provider.typesErr = typesErr
			l.add(
				loopNode{name: "drifted", drifted: "NodeClassDrifted", editPool: notReady},
				loopNode{name: "broken", notReady: true, editPool: notReady},
				loopNode{name: "oversized", instanceType: "large", consolidatable: true, editPool: notReady},
				loopNode{name: "empty", empty: true, consolidatable: true, editPool: notReady},
				loopNode{name: "empty-and-drifted", empty: true, drifted: "NodeClassDrifted", editPool: notReady},
			)
			l.expectGoing("empty", "empty-and-drifted")
		})
	}
}
