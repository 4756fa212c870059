package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// PoolSizeVariable names the environment variable that says how many labs a [Pool] runs at most. The default is 5.
const PoolSizeVariable = "OCILAB_POOL_SIZE"

// Pool lends a few long-lived labs to many tests, since a control plane costs far more to start than to empty.
// Go runs only as many parallel tests as there are CPUs, so pass -parallel to use a larger pool.
type Pool struct {
	// DisabledControllers names controllers of kube-controller-manager that the labs do without. Set it before Acquire.
	DisabledControllers []string

	slots chan struct{}

	mu   sync.Mutex
	idle []*Lab
	all  []*Lab
}

// NewPool returns a pool, which starts its labs when they are first needed. Call it from TestMain, and Close it.
func NewPool() (*Pool, error) {
	size := 5
	if text := os.Getenv(PoolSizeVariable); text != "" {
		var err error
		if size, err = strconv.Atoi(text); err != nil || size < 1 {
			return nil, fmt.Errorf("%s is %q: it must be a whole number above zero", PoolSizeVariable, text)
		}
	}
	return &Pool{slots: make(chan struct{}, size)}, nil
}

// Size returns how many labs the pool runs at most.
func (p *Pool) Size() int { return cap(p.slots) }

// Acquire waits for a free lab, makes it clean and lends it until the test ends.
// If the test fails, it prints the end of the controller's log and why instances did not join. The whole log is an
// artifact of the test, which go test keeps with -artifacts.
func (p *Pool) Acquire(t testing.TB, config Config) *Lab {
	t.Helper()
	p.slots <- struct{}{}
	t.Cleanup(func() { <-p.slots })
	l, err := p.cleanLab(t.Context(), config)
	if err != nil {
		t.Fatalf("preparing a lab: %v", err)
	}
	t.Cleanup(func() {
		l.quiesce()
		if t.Failed() {
			t.Logf("controller log:\n%s\nnode log:\n%s", tail(startUpLine.ReplaceAllString(l.ControllerLog(), ""), 60), tail(readFrom(l.logPath("nodes"), 0), 10))
			if err := os.WriteFile(filepath.Join(t.ArtifactDir(), "controller.log"), []byte(l.ControllerLog()), 0o600); err != nil {
				t.Log(err)
			}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, l)
	})
	if err := l.startDefaultController(t.Context()); err != nil {
		t.Fatalf("starting the controller: %v", err)
	}
	return l
}

// startUpLine matches the hundred lines with which every controller starts.
var startUpLine = regexp.MustCompile(`(?m)^.*"message":"Starting .*\n`)

func (p *Pool) cleanLab(ctx context.Context, config Config) (*Lab, error) {
	l := p.takeIdle(config)
	var err error
	if l != nil {
		err = l.resetCluster(ctx, config)
	} else {
		l = &Lab{config: config, disabledControllers: p.DisabledControllers}
		if l.Dir, err = os.MkdirTemp("", "ocilab-"); err != nil {
			return nil, err
		}
		p.mu.Lock()
		p.all = append(p.all, l)
		p.mu.Unlock()
		err = l.startCluster(ctx)
	}
	if err != nil {
		l.Stop()
		return nil, err
	}
	return l, nil
}

// takeIdle prefers a lab whose release already has the wanted values.
func (p *Pool) takeIdle(config Config) *Lab {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(l *Lab) bool {
		broken := l.plane == nil || slices.ContainsFunc(l.plane, (*process).exited)
		if broken {
			l.Stop()
		}
		return broken
	})
	if len(p.idle) == 0 {
		return nil
	}
	i := max(0, slices.IndexFunc(p.idle, func(l *Lab) bool {
		args, err := l.helmArgs(config)
		return err == nil && slices.Equal(args, l.installed)
	}))
	l := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return l
}

// Close stops every lab and removes its folder.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.all {
		l.Stop()
		_ = os.RemoveAll(l.Dir) // It is a temporary folder.
	}
	p.all, p.idle = nil, nil
}
