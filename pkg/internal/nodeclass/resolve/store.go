package resolve

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// askedMemory is how long the Store remembers a NodeClass that does not exist, once nobody asks for it.
const askedMemory = time.Hour

// Store holds the last good Class of each NodeClass. The zero value is not usable: call NewStore.
type Store struct {
	patience time.Duration

	mu      sync.RWMutex
	classes map[string]*Class
	// tried has the generation that was last looked up, with or without success.
	tried map[string]int64
	// asked has when each NodeClass that has not been tried was wanted.
	asked map[string]wanted
	// wake is closed and replaced on each change.
	wake chan struct{}
}

type wanted struct{ first, last time.Time }

// NewStore returns an empty Store. Await waits for at most patience.
func NewStore(patience time.Duration) *Store {
	return &Store{patience: patience, classes: map[string]*Class{}, tried: map[string]int64{}, asked: map[string]wanted{}, wake: make(chan struct{})}
}

// Get returns the last good Class, or nil.
func (s *Store) Get(name string) *Class {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.classes[name]
}

// All returns every Class.
func (s *Store) All() []*Class {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.classes))
}

// Await is like Get, but waits briefly if neither the given generation nor a later one has been looked up yet. Just
// after a start nothing has been looked up, and core would otherwise skip a pod's preferred NodePool for lack of
// instance types. All callers share one wait, so a NodeClass that does not exist delays them only once.
func (s *Store) Await(ctx context.Context, name string, generation int64) *Class {
	for {
		s.mu.Lock()
		class, wake := s.classes[name], s.wake
		tried, ever := s.tried[name]
		if ever && tried >= generation {
			s.mu.Unlock()
			return class
		}
		now := time.Now()
		maps.DeleteFunc(s.asked, func(_ string, w wanted) bool { return now.Sub(w.last) > askedMemory })
		s.asked[name] = wanted{first: cmp.Or(s.asked[name].first, now), last: now}
		left := s.patience - now.Sub(s.asked[name].first)
		s.mu.Unlock()
		select {
		case <-wake:
		case <-time.After(left):
			return class
		case <-ctx.Done():
			return class
		}
	}
}

// Put stores a good Class.
func (s *Store) Put(class *Class) {
	s.change(class.Name, func() { s.classes[class.Name], s.tried[class.Name] = class, class.Generation })
}

// Failed notes that a lookup failed. The last good Class stays, unless it is of an earlier object of that name.
func (s *Store) Failed(class *Class) {
	s.change(class.Name, func() {
		s.tried[class.Name] = class.Generation
		if last := s.classes[class.Name]; last != nil && last.UID != class.UID {
			delete(s.classes, class.Name)
		}
	})
}

// Forget removes a NodeClass that was deleted.
func (s *Store) Forget(name string) {
	s.change(name, func() {
		delete(s.classes, name)
		delete(s.tried, name)
	})
}

func (s *Store) change(name string, apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	delete(s.asked, name)
	close(s.wake)
	s.wake = make(chan struct{})
}
