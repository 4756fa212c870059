package remote

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

func TestSettingsAreReadAsTheControllerWouldReadThem(t *testing.T) {
	in := &Installation{Settings: settings.Defaults(), Env: map[string]string{}}
	in.read([]corev1.Container{{Name: "sidecar"}, {
		Name: "controller",
		Args: []string{"--log-level", "debug", "--region", "iad", "-cluster-cni=vcn-native"},
		Env: []corev1.EnvVar{
			{Name: "REGION", Value: "phx"}, {Name: "PRICE_LIST_URL", Value: "https://prices.example/$$(a)"},
			{Name: "STREAM_ID", ValueFrom: &corev1.EnvVarSource{}}, {Name: "MEMORY_LIMIT", ValueFrom: &corev1.EnvVarSource{}},
		},
	}})
	s := in.Settings
	if in.settingsErr != nil || s.OCI.Region != "iad" || s.Cluster.CNI != "vcn-native" || s.PriceListURL != "https://prices.example/$(a)" || !slices.Equal(in.Unresolved, []string{"STREAM_ID"}) {
		t.Errorf("got %+v, %v and %v", s, in.Unresolved, in.settingsErr)
	}
}

func TestAuthModesHaveTheOCICLIsNames(t *testing.T) {
	for given, want := range map[string]string{
		"": "api-key", "API_KEY ": "api-key", "security_token": "session-token", "instance_principal": "instance-principal",
		"oke_workload_identity": "workload-identity", "instance_obo_user": "",
	} {
		if got, err := (Credentials{Auth: given}).mode(); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q and %v", given, got, err)
		}
	}
}
