package oci

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/region"
)

// ErrUnknownRegion marks a region that the SDK neither knows nor has been told about.
var ErrUnknownRegion = errors.New("unknown region")

// findRegion refuses a misspelt region. The SDK would make up host names for it, and every call would then fail as if
// OCI were down. Text that is not even formed like a region is left for Settings.Validate to report.
func findRegion(name string) (common.Region, error) {
	// This also reads the regions that the SDK is told about, in OCI_REGION_METADATA and ~/.oci/regions-config.json.
	found := common.StringToRegion(strings.ToLower(name))
	if _, err := found.RealmID(); err == nil || os.Getenv("OCI_DEFAULT_REALM") != "" || !region.WellFormed(name) {
		return found, nil
	}
	return "", fmt.Errorf("%w %.80q: the nearest is %s, so correct settings.region. If the region is new or private, "+
		"set the variable OCI_DEFAULT_REALM to its domain, such as oraclecloud.com", ErrUnknownRegion, name, region.Nearest(name))
}
