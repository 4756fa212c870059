package settings_test

import (
	"fmt"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

func Example() {
	s := settings.Defaults()
	s.Cluster.ID, s.OCI.Auth = "ocid1.cluster.oc1.phx.example", "workload-identity"
	fmt.Println(s.Validate())
	// Output: settings.region (--region, $REGION) is not set: give a region such as us-phoenix-1
}
