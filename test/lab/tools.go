package lab

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	kubernetesMinor = "1.34"
	kwokVersion     = "v0.8.0"
)

var clusterTools = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "helm"}

// tools maps the names of programs to their paths.
type tools map[string]string

func cacheDir(name string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a cache folder (set XDG_CACHE_HOME): %w", err)
	}
	dir := filepath.Join(base, "karpenter-provider-oci", name)
	return dir, os.MkdirAll(dir, 0o750)
}

// locked runs f while no other process or goroutine works in dir.
func locked(ctx context.Context, dir string, f func() error) error {
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another installation in %s: %w", dir, err)
	}
	return errors.Join(f(), lock.Close())
}

// installOnce fills a cache folder unless that is done. It starts again after an installation that was cut short.
func installOnce(ctx context.Context, name string, install func(dir string) error) (string, error) {
	base, err := cacheDir("")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, name)
	complete := filepath.Join(dir, ".complete")
	return dir, locked(ctx, dir, func() error {
		if exists(complete) {
			return nil
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := install(dir); err != nil {
			return err
		}
		return os.WriteFile(complete, nil, 0o600)
	})
}

func (l *Lab) findTools(ctx context.Context) error {
	l.tools = tools{}
	for _, name := range append([]string{"kwok"}, clusterTools...) {
		// An earlier lab's env file may have put this folder's own link to kubectl on PATH.
		if path, err := exec.LookPath(name); err == nil {
			if l.tools[name], err = filepath.EvalSymlinks(path); err != nil || filepath.Base(l.tools[name]) != name {
				l.tools[name] = path
			}
		}
	}
	if missing := slices.DeleteFunc(slices.Clone(clusterTools), func(name string) bool { return l.tools[name] != "" }); len(missing) > 0 {
		dir, err := installOnce(ctx, "kubernetes-"+kubernetesMinor, func(dir string) error { return l.installClusterTools(ctx, dir) })
		if err != nil {
			return fmt.Errorf("cannot install %s; put them on PATH, or install micromamba: %w", strings.Join(missing, ", "), err)
		}
		for _, name := range missing {
			l.tools[name] = filepath.Join(dir, "bin", name)
		}
	}
	if l.tools["kwok"] != "" {
		return nil
	}
	dir, err := installOnce(ctx, "kwok-"+kwokVersion, func(dir string) error {
		l.progress("Building kwok %s, which takes a few minutes the first time", kwokVersion)
		_, err := run(ctx, "", []string{"GOBIN=" + dir}, "go", "install", "sigs.k8s.io/kwok/cmd/kwok@"+kwokVersion)
		return err
	})
	l.tools["kwok"] = filepath.Join(dir, "kwok")
	return err
}

func (l *Lab) installClusterTools(ctx context.Context, dir string) error {
	var errs []error
	for _, manager := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(manager); err != nil {
			continue
		}
		l.progress("Installing Kubernetes %s, etcd and Helm from conda-forge into %s", kubernetesMinor, dir)
		_, err := run(ctx, "", nil, manager, "create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+kubernetesMinor, "kubernetes-client="+kubernetesMinor, "etcd", "kubernetes-helm")
		if err == nil {
			return nil
		}
		errs = append(errs, err, os.RemoveAll(dir))
	}
	l.progress("Downloading Kubernetes %s, etcd and Helm into %s", kubernetesMinor, dir)
	if err := download(ctx, filepath.Join(dir, "bin"), pinnedReleases()); err != nil {
		return errors.Join(append(errs, err)...)
	}
	return nil
}

// run runs a program to its end and returns what it printed.
func run(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, append(os.Environ(), env...), time.Second
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), strings.Join(args[:min(len(args), 1)], ""), err, tail(string(out), 30))
	}
	return string(out), err
}

// buildControllerOnce spares a suite of tests a build for each of them.
var buildControllerOnce = sync.OnceValues(buildController)

// buildController builds the checkout's controller. The output has a lasting path, so that Go skips the link when
// nothing has changed.
func buildController() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, err := cacheDir(fmt.Sprintf("controller-%.6x", sha256.Sum256([]byte(root))))
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "controller")
	return binary, locked(context.Background(), dir, func() error {
		_, err := run(context.Background(), root, nil, "go", "build", "-o", binary, "./cmd/controller")
		return err
	})
}
