// Package shard divides subjects among replicas.
package shard

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// A Shard is one of Count equal parts. The zero value is the whole.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Whole reports whether nothing is divided.
func (s Shard) Whole() bool { return s.Count <= 1 }

// Total is the number of shards, which is at least one.
func (s Shard) Total() int { return max(s.Count, 1) }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Total()) }

// Has reports whether a subject is this shard's. The zero key stands for the workflow's runs that have no subject.
// Releases that run side by side in an upgrade must agree on it.
func (s Shard) Has(workflow mark.Workflow, subject kube.Key) bool {
	if s.Whole() {
		return true
	}
	sum := sha256.Sum256([]byte(workflow.String() + " " + subject.Group + "/" + subject.Kind + "/" + subject.Namespace + "/" + subject.Name))
	return int(binary.BigEndian.Uint32(sum[:])%uint32(s.Count)) == s.Index
}

// Leads reports whether this shard does the work that a workflow needs only once, such as installing its CRDs.
func (s Shard) Leads(workflow mark.Workflow) bool { return s.Has(workflow, kube.Key{}) }
