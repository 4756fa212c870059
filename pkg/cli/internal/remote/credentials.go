package remote

import (
	"fmt"
	"strings"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Credentials are the caller's, in the OCI CLI's terms.
type Credentials struct {
	ConfigFile, Profile, Auth string
	// Region is used only if the cluster's is not known.
	Region string
}

// mode returns the provider's name for the OCI CLI's auth mode.
func (c Credentials) mode() (string, error) {
	switch mode := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(c.Auth)), "_", "-"); mode {
	case "":
		if oci.UsesSessionToken(c.ConfigFile, c.Profile) {
			return "session-token", nil
		}
		return "api-key", nil
	case "api-key", "instance-principal":
		return mode, nil
	case "security-token", "session-token":
		return "session-token", nil
	case "oke-workload-identity", "workload-identity":
		return "workload-identity", nil
	default:
		return "", fmt.Errorf("--auth ($OCI_CLI_AUTH) is %q: use api_key, security_token, instance_principal or oke_workload_identity", c.Auth)
	}
}
