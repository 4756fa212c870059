package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

const modulePath = "github.com/karpenter-oci/karpenter-provider-oci"

var checkout = lo.Must(filepath.Abs(filepath.Join("..", "..")))

func tryCommand(t *testing.T, dir string, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func command(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	out, err := tryCommand(t, dir, env, args...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, out)
	}
	return out
}

// TestReleaseProvisionsANode tests the folder $DIST, which make test-dist sets. Without it, the test packs an ordinary
// build in the same way, since a static one compiles every dependency anew.
func TestReleaseProvisionsANode(t *testing.T) {
	t.Parallel()
	dist, scratch := os.Getenv("DIST"), t.TempDir()
	binary := filepath.Join(scratch, "controller")
	if dist == "" {
		dist = scratch
		command(t, checkout, nil, "go", "build", "-ldflags=-s -w", "-o", scratch, "./cmd/controller", "./hack/pack")
		command(t, dist, nil, "./pack", "image", "image-"+runtime.GOARCH+".tar", "karpenter-provider-oci:test", runtime.GOARCH+"="+binary)
		command(t, dist, nil, "./pack", "chart", "karpenter-oci-test.tgz", filepath.Join(checkout, "charts", "karpenter-oci"))
	} else {
		checkStatic(t, dist)
	}
	binary += "-unpacked"
	lo.Must0(os.WriteFile(binary, unpackImage(t, dist, runtime.GOARCH), 0o700))

	s := acquire(t, lab.Config{Controller: binary, Chart: lo.Must(filepath.Glob(filepath.Join(dist, "*.tgz")))[0]})
	s.example("spot-with-fallback.yaml")
	s.allHave(s.run(workload{}), karpv1.CapacityTypeLabelKey, "spot")
}

func checkStatic(t *testing.T, dist string) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		for _, program := range [][]byte{unpackImage(t, dist, arch), lo.Must(os.ReadFile(filepath.Join(dist, "linux-"+arch, "karpenter-oci")))} {
			file := lo.Must(elf.NewFile(bytes.NewReader(program)))
			if file.Machine != machine || slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
				t.Errorf("a binary for %s is for %s, or is not static", arch, file.Machine)
			}
		}
	}
}

// unpackImage follows the archive's index as a container runtime would, and returns the entry point.
func unpackImage(t *testing.T, dist, arch string) []byte {
	files := untar(t, lo.Must(os.ReadFile(filepath.Join(dist, "image-"+arch+".tar"))))
	type descriptor struct{ Digest string }
	blob := func(d descriptor) []byte {
		data := files["blobs/"+strings.Replace(d.Digest, ":", "/", 1)]
		if fmt.Sprintf("sha256:%x", sha256.Sum256(data)) != d.Digest {
			t.Fatalf("the blob %s is missing or wrong", d.Digest)
		}
		return data
	}
	var manifest struct {
		Manifests, Layers []descriptor
		Config            descriptor
	}
	var image struct {
		Architecture string
		Config       struct {
			User       string
			Entrypoint []string
		}
	}
	lo.Must0(json.Unmarshal(files["index.json"], &manifest))
	lo.Must0(json.Unmarshal(blob(manifest.Manifests[0]), &manifest))
	lo.Must0(json.Unmarshal(blob(manifest.Config), &image))
	root := untar(t, lo.Must(io.ReadAll(lo.Must(gzip.NewReader(bytes.NewReader(blob(manifest.Layers[0])))))))
	if image.Architecture != arch || image.Config.User != "65532:65532" {
		t.Errorf("want a non-root image for %s, got %+v", arch, image)
	}
	if roots := root["etc/ssl/certs/ca-certificates.crt"]; !x509.NewCertPool().AppendCertsFromPEM(roots) || bytes.Count(roots, []byte("BEGIN")) < 50 {
		t.Error("the image has no CA roots")
	}
	return root[strings.TrimPrefix(image.Config.Entrypoint[0], "/")]
}

func untar(t *testing.T, archive []byte) map[string][]byte {
	files := map[string][]byte{}
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		} else if err != nil {
			t.Fatal(err)
		}
		files[header.Name] = lo.Must(io.ReadAll(r))
	}
}

// The dependency is the last commit, as a user would get it, and not the working tree.
func TestModuleOutsideTheCheckoutBuildsItsOwnController(t *testing.T) {
	t.Parallel()
	origin, module := t.TempDir(), t.TempDir()
	command(t, origin, nil, "git", "clone", "--quiet", "--bare", checkout, ".")
	command(t, origin, nil, "git", "branch", "--force", "under-test", "HEAD")
	env := []string{
		"GOPRIVATE=" + modulePath, "GOPROXY=off", "GOWORK=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
	}
	// Starting from the provider's own requirements, the build finds all else in the module and build caches.
	lo.Must0(os.CopyFS(module, os.DirFS(filepath.Join(checkout, "examples", "distribution"))))
	lo.Must0(os.CopyFS(filepath.Join(module, "library"), os.DirFS(filepath.Join(checkout, "examples", "library"))))
	for _, file := range []string{"go.mod", "go.sum"} {
		lo.Must0(os.WriteFile(filepath.Join(module, file), lo.Must(os.ReadFile(filepath.Join(checkout, file))), 0o600))
	}
	command(t, module, env, "go", "mod", "edit", "-module=example.com/mine", "-require="+modulePath+"@"+command(t, origin, nil, "git", "rev-parse", "HEAD"))
	command(t, module, env, "go", "build", "-mod=mod", "-ldflags=-s -w", "-o", "bin/", "./...")
	command(t, module, env, "go", "test", "-vet=off", ".")

	t.Run("distribution", func(t *testing.T) {
		s := start(t, lab.Config{Controller: filepath.Join(module, "bin", "mine")})
		s.example("spot-with-fallback.yaml")
		s.allHave(s.run(workload{name: "first"}), karpv1.CapacityTypeLabelKey, "spot")
		s.exhaust(allSpot)
		nodes := s.runInOneBatch(workload{replicas: 3, cpu: "2", packed: true})
		s.allHave(nodes, karpv1.CapacityTypeLabelKey, "on-demand")
		s.allHave(nodes, v1alpha1.LabelInstanceShape, e5)
		s.check(len(countBy(nodes, v1alpha1.LabelSpreadGroup)) == 3, "the workload was not spread: %v", countBy(nodes, v1alpha1.LabelSpreadGroup))
		for _, instance := range s.Sim.State().Live() {
			s.check(instance.AD != 1 && instance.FreeformTags["cost-center"] == "cc-default", "the hooks did not apply to %+v", instance)
		}
	})
	t.Run("library", func(t *testing.T) {
		s := start(t, lab.Config{Controller: filepath.Join(module, "bin", "library")})
		s.example("spot-with-fallback.yaml")
		s.allHave(s.run(workload{}), "example.com/cost-center", "cc-default")
		s.eventually(func() error {
			return expect(s.nodes()[0].Labels["example.com/hourly-price"] != "", "the added controller has not labelled the node")
		})
	})
}

func TestAPIDiffReportsBreaksInPublicPackagesOnly(t *testing.T) {
	repo := t.TempDir()
	write := func(name, text string) {
		lo.Must0(os.MkdirAll(filepath.Dir(filepath.Join(repo, name)), 0o700))
		lo.Must0(os.WriteFile(filepath.Join(repo, name), []byte(text), 0o700))
	}
	for _, name := range []string{"Makefile", "hack/apidiff.sh"} {
		write(name, string(lo.Must(os.ReadFile(filepath.Join(checkout, name)))))
	}
	write("go.mod", "module example.com/m\n\ngo 1.26\n")
	for _, folder := range []string{"kept", "gone", "internal/own"} {
		write("pkg/"+folder+"/p.go", "package p\nfunc Run() {}\n")
	}
	command(t, repo, nil, "git", "init", "--quiet")
	command(t, repo, nil, "git", "add", ".")
	command(t, repo, nil, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "--quiet", "-m", "base")

	write("pkg/kept/p.go", "package p\nfunc Run() {}\nfunc Added() {}\n")
	write("pkg/internal/own/p.go", "package p\n")
	command(t, repo, nil, "make", "apidiff", "BASE=HEAD")

	write("pkg/kept/p.go", "package p\nfunc Run(int) {}\n")
	lo.Must0(os.RemoveAll(filepath.Join(repo, "pkg", "gone")))
	if out, err := tryCommand(t, repo, nil, "make", "apidiff", "BASE=HEAD"); err == nil || !containsAll(out, "Run: changed from func() to func(int)", "pkg/gone\n- the package was removed") {
		t.Errorf("two breaks gave %v:\n%s", err, out)
	}
}
