package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// process is a child whose output goes to a log file.
type process struct {
	name, log string
	// logStart is where this process's output begins in a log that earlier ones also wrote.
	logStart int64
	cmd      *exec.Cmd
	done     chan struct{}
}

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

func startProcess(log string, env []string, program string, args ...string) (*process, error) {
	out, err := openLog(log)
	if err != nil {
		return nil, err
	}
	defer func() { _ = out.Close() }() // The child has its own descriptor.
	p := &process{name: filepath.Base(program), log: log, cmd: exec.Command(program, args...), done: make(chan struct{})}
	if info, err := out.Stat(); err == nil {
		p.logStart = info.Size()
	}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = env, out, out, childAttributes()
	started := make(chan error)
	go func() {
		// The kernel sends the parent-death signal when the starting thread ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := p.cmd.Start()
		if started <- err; err == nil {
			_ = p.cmd.Wait() // ProcessState tells the outcome.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.name, err)
	}
	return p, nil
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.done
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) output() string { return readFrom(p.log, p.logStart) }

func readFrom(path string, offset int64) string {
	data, _ := os.ReadFile(path) // A missing log is an empty one.
	return string(data[min(offset, int64(len(data))):])
}

func tail(text string, lines int) string {
	all := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(all[max(len(all)-lines, 0):], "\n")
}

// ExitError says that a process ended before it was ready.
type ExitError struct {
	Program string
	Code    int
	// Output is the end of what the process printed.
	Output string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s exited with status %d:\n%s", e.Program, e.Code, e.Output)
}

func (p *process) exitError() error {
	return &ExitError{p.name, p.cmd.ProcessState.ExitCode(), tail(p.output(), 30)}
}

const startTimeout = 2 * time.Minute

// waitUntil polls ready until it passes, the process ends or time runs out.
func (p *process) waitUntil(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.exitError()
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.name, errors.Join(ctx.Err(), err), tail(p.output(), 10))
		case <-time.After(100 * time.Millisecond):
		}
	}
}
