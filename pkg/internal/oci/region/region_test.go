package region

import (
	"testing"

	"github.com/oracle/oci-go-sdk/v65/common"
)

func TestOnlyRegionsThatTheSDKKnowsAreSuggested(t *testing.T) {
	for _, region := range known {
		if _, err := common.Region(region.name).RealmID(); err != nil || !WellFormed(region.name) || Nearest(region.key) != region.name {
			t.Errorf("%v would be a bad suggestion: %v", region, err)
		}
	}
}

func TestNearestFindsWhatWasMeant(t *testing.T) {
	for text, want := range map[string]string{
		"frankfurt": "eu-frankfurt-1", "us-ashburn1": "us-ashburn-1", "AP_TOKYO_1": "ap-tokyo-1", "sa-sao-paulo-1": "sa-saopaulo-1", "Phoenix, AZ": "us-phoenix-1",
	} {
		if got := Nearest(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
