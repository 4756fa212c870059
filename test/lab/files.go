package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// marker tells a lab's folder from one whose files of the same names are someone's own.
const marker = ".ocilab"

// ClaimDir makes dir a lab's folder. It refuses one in which the lab would overwrite files that are not its own.
func ClaimDir(dir string) error {
	if !exists(filepath.Join(dir, marker)) {
		for _, name := range []string{"kubeconfig", "env", "bin/kubectl", "logs", "run"} {
			if exists(filepath.Join(dir, name)) {
				return fmt.Errorf("%s is not a lab's folder and already holds %s: choose another folder", dir, name)
			}
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("making the lab's folder: %w", err)
	}
	return os.WriteFile(filepath.Join(dir, marker), nil, 0o600)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (l *Lab) prepareDir(context.Context) error {
	if err := ClaimDir(l.Dir); err != nil {
		return err
	}
	var errs []error
	for _, dir := range []string{l.private(), filepath.Join(l.Dir, "logs")} {
		errs = append(errs, os.RemoveAll(dir), os.Mkdir(dir, 0o700))
	}
	return errors.Join(errs...)
}

func (l *Lab) writeUserFiles(context.Context) error {
	bin := filepath.Join(l.Dir, "bin")
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	env := fmt.Sprintf("export KUBECONFIG=%s\nexport PATH=%s:\"$PATH\"\nexport OCI_CLI_CONFIG_FILE=%s\nexport OCI_CLI_PROFILE=DEFAULT\nexport OCI_ENDPOINT=%s\nexport OCILAB_DIR=%s\n",
		quote(l.Kubeconfig()), quote(bin), quote(l.Sim.ConfigFile), quote(l.Sim.URL), quote(l.Dir))
	kubectl := filepath.Join(bin, "kubectl")
	return errors.Join(os.MkdirAll(bin, 0o700), os.RemoveAll(kubectl), os.Symlink(l.tools["kubectl"], kubectl),
		os.WriteFile(filepath.Join(l.Dir, "env"), []byte(env), 0o600))
}

// Root returns the checkout: the one around the running program, the working directory or this source file.
func Root() (string, error) {
	program, _ := os.Executable() // A start that is not known is skipped.
	working, _ := os.Getwd()
	_, source, _, _ := runtime.Caller(0)
	for _, dir := range []string{program, working, source} {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if exists(filepath.Join(dir, chartPath, "Chart.yaml")) {
				return dir, nil
			}
		}
	}
	return "", errors.New("cannot find " + chartPath + ": run from the checkout, or name a chart and a controller")
}
