// Package model holds only tests. They change a real cluster at random while flowd meets faults,
// and then compare the cluster with what flowd render gives. See docs/faults.md.
package model
