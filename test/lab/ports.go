package lab

import (
	"errors"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/gofrs/flock"
)

// ports hands out loopback ports that stay reserved until release. They lie below the range that the kernel
// gives to outgoing connections, and a lock file keeps other labs off them, so none is lost before it is bound.
type ports struct {
	mu    sync.Mutex
	locks []*flock.Flock
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (p *ports) take() (int, error) {
	dir, err := cacheDir("ports")
	if err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for range 500 {
		port := 22000 + rand.IntN(2000) //nolint:gosec // A port is no secret.
		lock := flock.New(filepath.Join(dir, strconv.Itoa(port)))
		if locked, _ := lock.TryLock(); !locked {
			continue
		}
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			p.locks = append(p.locks, lock)
			return port, listener.Close()
		}
		_ = lock.Close() // Someone else listens there.
	}
	return 0, errors.New("no free port between 22000 and 23999: stop some labs")
}

func (p *ports) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, lock := range p.locks {
		_ = lock.Close() // The lock ends with this process at the latest.
	}
	p.locks = nil
}
