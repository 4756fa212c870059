package doctor

import (
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func TestAStormThatWouldNotBeSurvivedIsAWarningWithTheFix(t *testing.T) {
	d := &doctor{}
	for _, storm := range []*v1alpha1.StormOutlook{nil, {Message: "Set standby.spotPercent: 100."}, {Survivable: true}} {
		d.checkStorm(&v1alpha1.OCINodeClass{Status: v1alpha1.OCINodeClassStatus{Storm: storm}})
	}
	wantFindings(t, d.findings, []string{"warning", "go down", "standby.spotPercent: 100"}, []string{"ok", "keep serving"})
}
