package oci

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common/auth"
	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// unsignedToken is a JWT that only has to be readable.
func unsignedToken(subject string) string {
	part := base64.RawURLEncoding.EncodeToString
	claims := fmt.Sprintf(`{"sub":%q,"res_tenant":"ocid1.tenancy.oc1..a","exp":%d}`, subject, time.Now().Add(time.Hour).Unix())
	return part([]byte(`{"alg":"RS256"}`)) + "." + part([]byte(claims)) + ".c2ln"
}

// service answers any OCI call that is signed with the token.
func service(t *testing.T, token string) settings.OCI {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), `keyId="ST$`+token+`"`) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte("{}"))
	}))
	t.Cleanup(server.Close)
	return settings.OCI{Region: "us-phoenix-1", Endpoint: server.URL, QPS: 10, Burst: 10}
}

func TestInstancePrincipalsSignWithTheInstancesToken(t *testing.T) {
	key := lo.Must(rsa.GenerateKey(rand.Reader, 2048))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{OrganizationalUnit: []string{"opc-tenant:ocid1.tenancy.oc1..a"}}, NotAfter: time.Now().Add(time.Hour)}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lo.Must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))})
	token := unsignedToken("instance")
	// One server on loopback stands in for both the metadata service and OCI's token service.
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(map[string][]byte{
			"/instance/region": []byte("phx"), "/identity/cert.pem": certificate, "/identity/intermediate.pem": certificate,
			"/identity/key.pem": pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
			"/v1/x509":          fmt.Appendf(nil, `{"token":%q}`, token),
		}[r.URL.Path])
	}))
	defer standIn.Close()
	t.Setenv("OCI_METADATA_BASE_URL", standIn.URL)
	t.Setenv("OCI_SDK_AUTH_CLIENT_REGION_URL", standIn.URL)

	s := service(t, token)
	s.Auth = "instance-principal"
	if err := signsIn(t, s); err != nil {
		t.Error(err)
	}
}

func TestWorkloadIdentityTradesTheServiceAccountsToken(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+auth.KubernetesProxymuxServicePort)
	if err != nil {
		t.Skipf("the SDK insists on a port that is taken: %v", err)
	}
	account, token := unsignedToken("account"), unsignedToken("workload")
	oke := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+account {
			_, _ = fmt.Fprintf(w, "%q", base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"token":"ST$%s"}`, token)))
		}
	})}}
	oke.StartTLS()
	defer oke.Close()
	ca := filepath.Join(t.TempDir(), "ca.crt")
	lo.Must0(os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: oke.Certificate().Raw}), 0o600))
	t.Setenv(auth.OciKubernetesServiceAccountCertPath, ca)
	t.Setenv(auth.KubernetesServiceHostEnvVar, "127.0.0.1")
	t.Setenv(auth.ResourcePrincipalVersionEnvVar, "")
	t.Setenv(auth.ResourcePrincipalRegionEnvVar, "")

	s := service(t, token)
	credentials := lo.Must(workloadIdentity(s.Region, auth.NewSuppliedServiceAccountTokenProvider(account)))
	if _, err := lo.Must(NewWithCredentials(credentials, s, time.Minute)).Cluster(t.Context(), "ocid1.cluster.oc1.phx.a"); err != nil {
		t.Error(err)
	}

	t.Setenv(auth.OciKubernetesServiceAccountCertPath, filepath.Join(t.TempDir(), "missing"))
	s.Auth = "workload-identity"
	if err := signsIn(t, s); !strings.Contains(fmt.Sprint(err), "choose another auth.mode") {
		t.Errorf("outside a pod: %v", err)
	}
}
