package lab

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

func TestDownloadInstallsOnlyWhatMatchesItsSum(t *testing.T) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	packed := tar.NewWriter(zipped)
	if err := errors.Join(packed.AddFS(fstest.MapFS{"linux/README": {}, "linux/packed": {Data: []byte("packed")}}), packed.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"bare": {Data: []byte("bare")}, "forged": {Data: []byte("forged")}, "p.tar.gz": {Data: archive.Bytes()},
		"bare.sha256": {Data: fmt.Appendf(nil, "%x", sha256.Sum256([]byte("bare")))},
		"SUMS":        {Data: fmt.Appendf(nil, "00  other.tar.gz\n%x  p.tar.gz\n", sha256.Sum256(archive.Bytes()))},
	}))
	defer server.Close()
	dir, at := t.TempDir(), server.URL+"/"
	err := download(t.Context(), dir, []release{{"bare", at + "bare", at + "bare.sha256"}, {"packed", at + "p.tar.gz", at + "SUMS"}, {"forged", at + "forged", at + "bare.sha256"}})
	if err == nil || !strings.Contains(err.Error(), "SHA-256") || exists(filepath.Join(dir, "forged")) {
		t.Errorf("a forged download gave %v", err)
	}
	for _, name := range []string{"bare", "packed"} {
		if data, err := os.ReadFile(filepath.Join(dir, name)); string(data) != name {
			t.Errorf("%s holds %q: %v", name, data, err)
		}
	}
}

func TestConcurrentLabsInstallOnceAndRetryAFailure(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	var attempts, failures atomic.Int32
	var labs sync.WaitGroup
	for range 5 {
		labs.Go(func() {
			_, err := installOnce(t.Context(), "tool", func(dir string) error {
				if err := os.Mkdir(dir, 0o700); err != nil || attempts.Add(1) > 1 {
					return err
				}
				return errors.New("cut short")
			})
			if err != nil {
				failures.Add(1)
			}
		})
	}
	labs.Wait()
	if attempts.Load() != 2 || failures.Load() != 1 {
		t.Errorf("%d attempts and %d failures, want 2 and 1", attempts.Load(), failures.Load())
	}
}
