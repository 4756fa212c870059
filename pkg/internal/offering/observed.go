package offering

import "github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"

// Observation is the memory that a real node turned out to have.
type Observation struct {
	// ClassHash and ImageID stand for all that can change it: the kernel, its arguments and the user data.
	ClassHash, ImageID string
	InstanceType       string
	MemoryGB           int
	Bytes              int64
}

type memoryKey struct {
	classHash, imageID string
	memoryGB           int
	// instanceType is empty for the least that any type with this much memory has shown.
	instanceType string
}

type learnedMemory struct{ least map[memoryKey]int64 }

func newLearnedMemory() learnedMemory { return learnedMemory{least: map[memoryKey]int64{}} }

// Observe replaces the predicted memory of a type with the real figure. A shortfall also lowers the prediction for
// the other types with as much memory, or the same pod would waste one launch on each of them.
func (b *Builder) Observe(o Observation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, instanceType := range []string{o.InstanceType, ""} {
		key := memoryKey{o.ClassHash, o.ImageID, o.MemoryGB, instanceType}
		if least, seen := b.memory.least[key]; !seen || o.Bytes < least {
			b.memory.least[key] = o.Bytes
			clear(b.classes)
		}
	}
}

func (l *learnedMemory) predict(class *resolve.Class, e *Entry) int64 {
	model := e.Machine.GuestMemory()
	if e.Image == nil {
		return model
	}
	key := memoryKey{class.Hash, e.Image.ID, e.Machine.MemoryGB, e.Name}
	if own, seen := l.least[key]; seen {
		return own
	}
	key.instanceType = ""
	if alike, seen := l.least[key]; seen {
		return min(model, alike)
	}
	return model
}
