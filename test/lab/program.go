package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Program is a further process that a test runs beside the lab.
type Program struct{ process *process }

// StartProgram runs a program from PATH, with its output in the named log of the lab. The caller must Kill it. On Linux
// it also ends with this process.
func (l *Lab) StartProgram(log, program string, args ...string) (*Program, error) {
	p, err := startProcess(l.logPath(log), []string{"PATH=" + os.Getenv("PATH")}, program, args...)
	if err != nil {
		return nil, err
	}
	return &Program{p}, nil
}

// Running reports whether the program has yet to end.
func (p *Program) Running() bool { return !p.process.exited() }

// Output returns all that the program has printed.
func (p *Program) Output() string { return p.process.output() }

// Kill ends the program at once, and waits until it has gone.
func (p *Program) Kill() { p.process.kill() }

// Kubelet returns the path of a kubelet of the lab's version. conda-forge installs one beside the API server, and
// otherwise it is downloaded.
func (l *Lab) Kubelet(ctx context.Context) (string, error) {
	if beside := filepath.Join(filepath.Dir(l.tools["kube-apiserver"]), "kubelet"); exists(beside) {
		return filepath.EvalSymlinks(beside)
	}
	dir, err := installOnce(ctx, "kubelet-"+kubernetesRelease, func(dir string) error {
		return download(ctx, dir, []release{kubernetesProgram("kubelet")})
	})
	if err != nil {
		return "", fmt.Errorf("cannot install a kubelet; put one beside %s: %w", l.tools["kube-apiserver"], err)
	}
	return filepath.Join(dir, "kubelet"), nil
}
