//go:build !torture

package store

// injectFaults does nothing in a binary that is shipped.
func (*Store) injectFaults() {}
