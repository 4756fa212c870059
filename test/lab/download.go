package lab

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	kubernetesRelease = "v" + kubernetesMinor + ".3"
	etcdRelease       = "v3.6.5"
	helmRelease       = "v4.2.0"

	maxDownloadBytes = 512 << 20
)

// release is a program as its makers publish it: a binary or a .tar.gz, and a file of SHA-256 sums.
type release struct{ program, url, sums string }

func pinnedReleases() []release {
	platform := runtime.GOOS + "-" + runtime.GOARCH
	etcd := "https://github.com/etcd-io/etcd/releases/download/" + etcdRelease
	helm := "https://get.helm.sh/helm-" + helmRelease + "-" + platform + ".tar.gz"
	releases := []release{
		{"etcd", etcd + "/etcd-" + etcdRelease + "-" + platform + ".tar.gz", etcd + "/SHA256SUMS"},
		{"helm", helm, helm + ".sha256sum"},
	}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"} {
		releases = append(releases, kubernetesProgram(program))
	}
	return releases
}

func kubernetesProgram(program string) release {
	url := "https://dl.k8s.io/" + path.Join("release", kubernetesRelease, "bin", runtime.GOOS, runtime.GOARCH, program)
	return release{program, url, url + ".sha256"}
}

func download(ctx context.Context, dir string, releases []release) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for _, r := range releases {
		if err := r.install(ctx, dir); err != nil {
			return fmt.Errorf("downloading %s: %w", r.program, err)
		}
	}
	return nil
}

func (r release) install(ctx context.Context, dir string) error {
	var sums strings.Builder
	if err := fetch(ctx, r.sums, &sums); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "download-")
	if err != nil {
		return err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	hash := sha256.New()
	if err := fetch(ctx, r.url, io.MultiWriter(file, hash)); err != nil {
		return err
	}
	if got, want := hex.EncodeToString(hash.Sum(nil)), sumOf(sums.String(), path.Base(r.url)); got != want {
		return fmt.Errorf("%s has the SHA-256 sum %s, and its makers give %q", r.url, got, want)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var content io.Reader = file
	if strings.HasSuffix(r.url, ".tar.gz") {
		if content, err = member(file, r.program); err != nil {
			return err
		}
	}
	out, err := os.OpenFile(filepath.Join(dir, r.program), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o750) //nolint:gosec // It is a program.
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}

// sumOf reads a file that holds either a bare sum or lines of a sum and a name.
func sumOf(sums, name string) string {
	for line := range strings.Lines(sums) {
		if fields := strings.Fields(line); len(fields) == 1 || len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name {
			return strings.ToLower(fields[0])
		}
	}
	return ""
}

func fetch(ctx context.Context, url string, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	_, err = io.Copy(w, http.MaxBytesReader(nil, response.Body, maxDownloadBytes))
	return err
}

func member(archive io.Reader, name string) (io.Reader, error) {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return nil, err
	}
	for r := tar.NewReader(unzipped); ; {
		header, err := r.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for %s in the archive: %w", name, err)
		}
		if header.Typeflag == tar.TypeReg && path.Base(header.Name) == name {
			return r, nil
		}
	}
}
