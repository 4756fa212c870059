package methods_test

import (
	"errors"
	"testing"

	"github.com/awslabs/operatorpkg/status"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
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
			l := disruptiontest.New(t)
			l.Provider.TypesErr = typesErr
			l.Add(
				disruptiontest.Node{Name: "drifted", Drifted: "NodeClassDrifted", EditPool: notReady},
				disruptiontest.Node{Name: "broken", NotReady: true, EditPool: notReady},
				disruptiontest.Node{Name: "oversized", InstanceType: "large", Consolidatable: true, EditPool: notReady},
				disruptiontest.Node{Name: "empty", Empty: true, Consolidatable: true, EditPool: notReady},
				disruptiontest.Node{Name: "empty-and-drifted", Empty: true, Drifted: "NodeClassDrifted", EditPool: notReady},
			)
			l.ExpectGoing("empty", "empty-and-drifted")
		})
	}
}
