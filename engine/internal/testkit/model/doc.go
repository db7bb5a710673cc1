// Package model holds only tests. They change a real cluster at random while flowd meets faults,
// and then hold the cluster against what render gives. See docs/faults.md.
package model
