package oci

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/time/rate"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func against(sim *ocisim.Sim) settings.OCI {
	return settings.OCI{Region: ocisim.Region, Auth: "api-key", ConfigFile: sim.ConfigFile, Profile: "DEFAULT", Endpoint: sim.URL + "/", QPS: 1000, Burst: 100}
}

func signsIn(t *testing.T, s settings.OCI) error {
	t.Helper()
	c, err := New(s, time.Minute)
	if err == nil {
		_, err = c.Cluster(t.Context(), ocisim.ClusterID)
	}
	return err
}

func TestConfigFilesWorkHoweverTheyWereSaved(t *testing.T) {
	sim := ocisim.Start(t, ocisim.Options{})
	plain := sim.Config("key.pem")
	for name, text := range map[string]string{
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":       lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)),
		"untidy":       "; mine\n" + strings.NewReplacer("user=", "  User = ", "key.pem", "key.pem # the private key", "[DEFAULT]", "[ default ]").Replace(plain),
	} {
		s := against(sim)
		s.ConfigFile, s.Profile = filepath.Join(filepath.Dir(sim.ConfigFile), "saved"), "inherits"
		if name != "UTF-16" {
			text += "\n[INHERITS]\nregion=us-ashburn-1\n"
		} else {
			s.Profile = "DEFAULT"
		}
		lo.Must0(os.WriteFile(s.ConfigFile, []byte(text), 0o600))
		if err := signsIn(t, s); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBadCredentialsNameTheFix(t *testing.T) {
	sim := ocisim.Start(t, ocisim.Options{})
	plain := sim.Config("key.pem")
	for want, text := range map[string]string{
		"has no fingerprint":     strings.ReplaceAll(plain, "fingerprint", "print"),
		"reading the key_file":   strings.ReplaceAll(plain, "key.pem", "missing.pem"),
		"not an RSA private key": strings.ReplaceAll(plain, "key.pem", "token"),
		"line 1 is neither":      "hunter2\n" + plain,
		"larger than 1 MiB":      strings.Repeat("#\n", 1<<20),
		"Check auth.mode":        strings.ReplaceAll(plain, sim.Fingerprint(), "00:11"),
	} {
		s := against(sim)
		s.ConfigFile = filepath.Join(filepath.Dir(sim.ConfigFile), "saved")
		lo.Must0(os.WriteFile(s.ConfigFile, []byte(text), 0o600))
		if err := signsIn(t, s); err == nil || !strings.Contains(Explain(err), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestASessionTokenIsReadAgainAfterItIsRenewed(t *testing.T) {
	sim := ocisim.Start(t, ocisim.Options{})
	s := against(sim)
	s.Auth, s.Profile = "session-token", ocisim.SessionProfile
	file := filepath.Join(filepath.Dir(sim.ConfigFile), "token")
	good := lo.Must(os.ReadFile(file))
	lo.Must0(os.WriteFile(file, []byte("expired"), 0o600))
	c := lo.Must(New(s, time.Minute))
	if _, err := c.Cluster(t.Context(), ocisim.ClusterID); !Is(err, Unauthenticated) {
		t.Errorf("with the old token: %v", err)
	}
	lo.Must0(os.WriteFile(file, good, 0o600))
	if _, err := c.Cluster(t.Context(), ocisim.ClusterID); err != nil {
		t.Errorf("with the new token: %v", err)
	}
}

func TestTheSDKsRetriesAndBreakerStayOff(t *testing.T) {
	t.Setenv("OCI_SDK_DEFAULT_RETRY_ENABLED", "true")
	t.Setenv("OCI_SDK_DEFAULT_CIRCUITBREAKER_ENABLED", "true")
	sim := ocisim.Start(t, ocisim.Options{})
	c := lo.Must(New(against(sim), time.Minute))
	lo.Must0(sim.AddFault(ocisim.Fault{Kind: ocisim.Outage, Operation: ocisim.LaunchInstance}))
	for range 20 {
		if _, err := c.Launch(t.Context(), LaunchRequest{}, "token", func() bool { return true }); !Is(err, Uncertain) {
			t.Fatalf("got %v", err)
		}
	}
	if _, err := c.Instances(t.Context(), ocisim.CompartmentID, ""); err != nil || sim.State().Calls[ocisim.LaunchInstance] != 20 {
		t.Errorf("after %d launch calls, listing gave %v", sim.State().Calls[ocisim.LaunchInstance], err)
	}
}

func TestAListIsWholeOrAnError(t *testing.T) {
	sim := ocisim.Start(t, ocisim.Options{})
	sim.InjectMany(50, func(int) ocisim.Instance { return ocisim.Instance{} })
	proxy, broken := httputil.NewSingleHostReverseProxy(lo.Must(url.Parse(sim.URL))), false
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if broken && r.URL.Query().Has("page") {
			http.NotFound(w, r)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()
	s := against(sim)
	s.Endpoint = front.URL
	c := lo.Must(New(s, time.Minute))
	for _, want := range []string{"50 false", "0 true"} {
		instances, err := c.Instances(t.Context(), ocisim.CompartmentID, "")
		if got := fmt.Sprint(len(instances), err != nil); got != want {
			t.Errorf("got %d instances and %v", len(instances), err)
		}
		broken = true
	}
}

// This runs on simulated time, so its counts do not depend on the machine.
func TestTheRateLimiterFindsTheCloudsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defaults := settings.Defaults().OCI
		p, cloud := newRateLimiter(defaults.QPS, defaults.Burst), rate.NewLimiter(2, 10)
		var mu sync.Mutex
		var wg sync.WaitGroup
		throttled, began := 0, time.Now()
		for range 100 {
			wg.Go(func() {
				for {
					lo.Must0(p.wait(context.Background()))
					sent, allowed := time.Now(), cloud.Allow()
					time.Sleep(300 * time.Millisecond)
					if allowed {
						p.answered()
						return
					}
					p.throttled(sent)
					mu.Lock()
					throttled++
					mu.Unlock()
				}
			})
		}
		wg.Wait()
		// The cloud itself needs 45 s.
		if took := time.Since(began); throttled > 30 || took > 70*time.Second {
			t.Errorf("100 calls took %v, and %d were throttled", took, throttled)
		}
	})
}
