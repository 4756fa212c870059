// Package notice reads OCI's warnings that an instance will be taken away, preemption and maintenance, and works
// out the deadlines that they set.
package notice
