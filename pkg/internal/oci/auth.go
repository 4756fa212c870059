package oci

import (
	"errors"
	"fmt"
	"os"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/common/auth"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// authenticate uses only the mode that the settings name. Trying each mode in turn would dial the instance metadata
// service, even on machines that have none.
func authenticate(s settings.OCI) (common.ConfigurationProvider, error) {
	switch s.Auth {
	case "workload-identity":
		return workloadIdentity(s.Region, auth.NewDefaultServiceAccountTokenProvider())
	case "instance-principal":
		provider, err := auth.InstancePrincipalConfigurationProvider()
		if err != nil {
			return nil, fmt.Errorf("the controller must run on an OCI instance that belongs to a dynamic group: %w", err)
		}
		return provider, nil
	case "api-key", "session-token":
		p, err := readProfile(s.ConfigFile, s.Profile)
		if err != nil {
			return nil, err
		}
		return p.credentials(s.Region, s.Auth == "session-token")
	default:
		return nil, errors.New("use workload-identity, instance-principal, api-key or session-token")
	}
}

func workloadIdentity(region string, tokens auth.ServiceAccountTokenProvider) (common.ConfigurationProvider, error) {
	// The SDK takes these two from the environment only.
	for name, value := range map[string]string{
		auth.ResourcePrincipalVersionEnvVar: auth.ResourcePrincipalVersion2_2,
		auth.ResourcePrincipalRegionEnvVar:  region,
	} {
		if os.Getenv(name) != "" {
			continue
		}
		if err := os.Setenv(name, value); err != nil {
			return nil, fmt.Errorf("setting %s: %w", name, err)
		}
	}
	provider, err := auth.OkeWorkloadIdentityConfigurationProviderWithServiceAccountTokenProvider(tokens)
	if err != nil {
		return nil, fmt.Errorf("the controller must run in a pod of an enhanced OKE cluster; elsewhere choose another auth.mode: %w", err)
	}
	return provider, nil
}
