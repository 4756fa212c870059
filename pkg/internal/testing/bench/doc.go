// Package bench holds the benchmarks that need no lab, and tests for those of their goals that are counts. It is a
// package of its own because importing core's KWOK provider changes core's well-known labels.
package bench
