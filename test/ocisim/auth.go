package ocisim

import (
	"crypto"
	"crypto/md5" //nolint:gosec // OCI defines a key's fingerprint as its MD5 sum.
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// SessionProfile is the profile of the config file that signs with a session token. DEFAULT uses the API key.
const SessionProfile = "SESSION"

const maxClockSkew = 5 * time.Minute

type credentials struct {
	key          *rsa.PrivateKey
	fingerprint  string
	sessionToken string
	ca           []byte
	salt         string
}

// One throw-away key serves the whole process, since making one costs more than most tests.
var sharedCredentials = sync.OnceValues(func() (*credentials, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return nil, fmt.Errorf("encoding the key: %w", err)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "K8s CA"}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	ca, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, fmt.Errorf("making a cluster CA: %w", err)
	}
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"tenant":%q,"exp":%d}`, UserID, TenancyID, template.NotAfter.Unix())
	return &credentials{
		key:          key,
		fingerprint:  strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(public)), " ", ":"), //nolint:gosec // See the import.
		sessionToken: encode([]byte(`{"alg":"RS256"}`)) + "." + encode(claims) + "." + encode([]byte(rand.Text())),
		ca:           pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca}),
		salt:         strings.ToLower(rand.Text()),
	}, nil
})

// KeyPEM returns the throw-away private key.
func (s *Sim) KeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(s.creds.key)})
}

// Fingerprint returns the fingerprint of the throw-away key.
func (s *Sim) Fingerprint() string { return s.creds.fingerprint }

// Config returns an OCI config file whose DEFAULT profile reads the key from keyFile.
func (s *Sim) Config(keyFile string) string {
	return "[DEFAULT]\nuser=" + UserID + "\n" + s.profile(keyFile)
}

func (s *Sim) profile(keyFile string) string {
	return fmt.Sprintf("tenancy=%s\nregion=%s\nfingerprint=%s\nkey_file=%s\n", TenancyID, Region, s.creds.fingerprint, keyFile)
}

// WriteConfig writes the files config, key.pem and token into dir and returns the path of config.
func (s *Sim) WriteConfig(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	key, token, config := filepath.Join(dir, "key.pem"), filepath.Join(dir, "token"), filepath.Join(dir, "config")
	text := fmt.Sprintf("%s\n[%s]\n%ssecurity_token_file=%s\n", s.Config(key), SessionProfile, s.profile(key), token)
	return config, errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(key, s.KeyPEM(), 0o600),
		os.WriteFile(token, []byte(s.creds.sessionToken), 0o600),
		os.WriteFile(config, []byte(text), 0o600),
	)
}

var signatureField = regexp.MustCompile(`(\w+)="([^"]*)"`)

// verify checks a request as OCI's gateway does.
func (c *credentials) verify(r *http.Request, body []byte) bool {
	fields := map[string]string{}
	for _, m := range signatureField.FindAllStringSubmatch(r.Header.Get("Authorization"), -1) {
		fields[m[1]] = m[2]
	}
	if id := fields["keyId"]; id != TenancyID+"/"+UserID+"/"+c.fingerprint && id != "ST$"+c.sessionToken {
		return false
	}
	date, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil || time.Since(date).Abs() > maxClockSkew {
		return false
	}
	required := []string{"date", "(request-target)", "host"}
	if len(body) > 0 {
		required = append(required, "content-length", "content-type", "x-content-sha256")
		if sum := sha256.Sum256(body); r.Header.Get("x-content-sha256") != base64.StdEncoding.EncodeToString(sum[:]) {
			return false
		}
	}
	signed := strings.Fields(strings.ToLower(fields["headers"]))
	if slices.ContainsFunc(required, func(h string) bool { return !slices.Contains(signed, h) }) {
		return false
	}
	signature, err := base64.StdEncoding.DecodeString(fields["signature"])
	sum := sha256.Sum256([]byte(signingString(r, signed)))
	return err == nil && rsa.VerifyPKCS1v15(&c.key.PublicKey, crypto.SHA256, sum[:], signature) == nil
}

func signingString(r *http.Request, headers []string) string {
	lines := make([]string, len(headers))
	for i, h := range headers {
		value := r.Header.Get(h)
		switch h {
		case "(request-target)":
			value = strings.ToLower(r.Method) + " " + r.RequestURI
		case "host":
			value = r.Host
		}
		lines[i] = h + ": " + value
	}
	return strings.Join(lines, "\n")
}
