// Package deps pins the modules that the project builds on.
package deps

import (
	_ "github.com/oracle/oci-go-sdk/v65/common/auth"
	_ "github.com/oracle/oci-go-sdk/v65/containerengine"
	_ "github.com/oracle/oci-go-sdk/v65/core"
	_ "github.com/oracle/oci-go-sdk/v65/identity"
	_ "github.com/oracle/oci-go-sdk/v65/limits"
	_ "github.com/oracle/oci-go-sdk/v65/streaming"
	_ "github.com/oracle/oci-go-sdk/v65/workrequests"
	_ "github.com/patrickmn/go-cache"
	_ "github.com/spf13/cobra"
	_ "golang.org/x/sync/errgroup"
	_ "pgregory.net/rapid"
	_ "sigs.k8s.io/controller-runtime/pkg/client/fake"
	_ "sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	_ "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	_ "sigs.k8s.io/karpenter/pkg/controllers"
	_ "sigs.k8s.io/karpenter/pkg/operator"
	_ "sigs.k8s.io/yaml"
)
