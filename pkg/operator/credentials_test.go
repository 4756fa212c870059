package operator

import (
	"crypto/rsa"
	"errors"
	"strings"
	"testing"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// vault stands for a distribution's own store of keys.
type vault struct {
	common.ConfigurationProvider
	trouble func() error
}

func (v *vault) PrivateRSAKey() (*rsa.PrivateKey, error) {
	if err := v.trouble(); err != nil {
		return nil, err
	}
	return v.ConfigurationProvider.PrivateRSAKey()
}

func TestOwnCredentialsSignEachCallAndTheirFailureCostsOnlyThatCall(t *testing.T) {
	sim := ocisim.Start(t, ocisim.Options{})
	working := func() error { return nil }
	keys := &vault{lo.Must(common.ConfigurationProviderFromFile(sim.ConfigFile, "")), working}
	config := settings.Defaults()
	config.Cluster.ID, config.OCI.Region, config.OCI.Endpoint = ocisim.ClusterID, ocisim.Region, sim.URL
	cloud := lo.Must(Options{Settings: config, Credentials: keys}.connect())
	launch := func() error {
		_, err := cloud.Launch(t.Context(), oci.LaunchRequest{}, "token", func() bool { return true })
		return err
	}

	for _, trouble := range []func() error{func() error { return errors.New("sealed") }, func() error { panic("sealed") }} {
		keys.trouble = trouble
		if err := launch(); err == nil || !strings.Contains(err.Error(), "sealed") || sim.State().Calls[ocisim.LaunchInstance] > 0 {
			t.Errorf("a launch gave %v", err)
		}
	}
	keys.trouble = working
	// The simulator checks the signature before it looks at the request.
	if err := launch(); oci.AsError(err).Status == 0 || oci.Is(err, oci.Unauthenticated) {
		t.Errorf("the launch was not signed: %v", err)
	}
	if _, err := cloud.Cluster(t.Context(), ocisim.ClusterID); err != nil {
		t.Error(err)
	}
}

func TestWithoutCredentialsTheSettingsMustNameAWayToSignIn(t *testing.T) {
	if _, err := (Options{Settings: settings.Defaults()}).connect(); err == nil || !strings.Contains(err.Error(), "auth.mode") {
		t.Errorf("got %v", err)
	}
}
