package testbed

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/samber/lo"
)

// T is the part of testing.TB that a Fixture needs.
type T interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	TempDir() string
	Fatalf(format string, args ...any)
}

// ExampleT is a T for an Example function, which is given none. The example must call Done.
type ExampleT struct{ cleanups []func() }

// Helper does nothing.
func (*ExampleT) Helper() {}

// Cleanup has Done call the function.
func (t *ExampleT) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

// Context never ends.
func (*ExampleT) Context() context.Context { return context.Background() }

// TempDir returns a folder that Done removes.
func (t *ExampleT) TempDir() string {
	dir := lo.Must(os.MkdirTemp("", "example-"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Fatalf panics.
func (*ExampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// Done cleans up.
func (t *ExampleT) Done() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}
