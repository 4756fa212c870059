package operator_test

import (
	"context"
	"log"

	"github.com/awslabs/operatorpkg/controller"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/operator"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// audited decorates the provider. Embedding it keeps every method that is not overridden.
type audited struct{ *cloudprovider.CloudProvider }

func (a audited) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	log.Printf("terminating %s", claim.Status.ProviderID)
	return a.CloudProvider.Delete(ctx, claim)
}

// The whole of the stock controller's main function.
func ExampleRun() {
	if err := operator.Run(); err != nil {
		log.Fatal(err)
	}
}

// A distribution with a decorated CloudProvider and controllers of its own. The folder examples/library has a whole one.
func ExampleOperator_Start() {
	ctx, op, err := operator.New()
	if err != nil {
		log.Fatal(err)
	}
	var mine []controller.Controller // Anything with Register(context.Context, manager.Manager) error.
	if err := op.Start(ctx, audited{op.CloudProvider}, mine...); err != nil {
		log.Fatal(err)
	}
}

// A distribution that makes core's operator itself. The folder examples/distribution has a whole one, with a test.
func ExampleAttach() {
	config := settings.Defaults()
	config.Cluster.ID, config.OCI.Region, config.OCI.Auth = "ocid1.cluster.oc1.phx.example", "us-phoenix-1", "workload-identity"

	ctx, core := coreoperator.NewOperator()
	oci, err := operator.Attach(ctx, core, operator.Options{Settings: config})
	if err != nil {
		log.Fatal(err)
	}
	controllers, err := oci.Controllers(ctx, audited{oci.CloudProvider})
	if err != nil {
		log.Fatal(err)
	}
	core.WithControllers(ctx, controllers...).Start(ctx)
}
