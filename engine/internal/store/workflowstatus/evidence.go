package workflowstatus

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"maps"
	"math/bits"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
)

const (
	// mostBuckets keeps the evidence of all shards within 4 KiB of text.
	mostBuckets = 512
	bucketSize  = 6
)

// A Fingerprint identifies a subject as a run has seen it. It changes when the subject is replaced or edited.
type Fingerprint struct {
	Name uint16
	Sum  uint32
}

func FingerprintOf(o *kube.Object) Fingerprint {
	var edition string
	if kind := o.Key.GroupKind(); kind == kube.Secrets.GroupKind() || kind.Group == "" && kind.Kind == "ConfigMap" {
		// These have no generation, and no status to change their version.
		edition = o.Version
	} else {
		edition = fmt.Sprint(o.Generation(), o.Terminating(), o.Edition())
	}
	name := hash(o.Key.String())
	return Fingerprint{uint16(name ^ name>>16), hash(o.UID + " " + edition)} //nolint:gosec // It is folded on purpose.
}

func hash(text string) uint32 {
	sum := fnv.New32a()
	sum.Write([]byte(text))
	return sum.Sum32()
}

// Evidence says which subjects are ready, in a size that does not grow with their number. Subjects fall into buckets by
// name, and it holds the sum of the fingerprints in each. In a small fleet a bucket has one subject.
// It is the mask that gives a name's bucket, in two bytes, and then each bucket with its sum.
type Evidence []byte

// NewEvidence is given the ready subjects of one of so many shards.
func NewEvidence(ready []Fingerprint, shards int) Evidence {
	if len(ready) == 0 {
		return nil
	}
	mask := ^uint16(0)
	if room := uint(max(mostBuckets/shards, 1)); uint(len(ready)) > room {
		mask = 1<<(bits.Len(room)-1) - 1
	}
	sums := sumsOf(ready, mask)
	e := binary.BigEndian.AppendUint16(nil, mask)
	for _, bucket := range slices.Sorted(maps.Keys(sums)) {
		e = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(e, bucket), sums[bucket])
	}
	return e
}

func sumsOf(subjects []Fingerprint, mask uint16) map[uint16]uint32 {
	sums := map[uint16]uint32{}
	for _, subject := range subjects {
		sums[subject.Name&mask] += subject.Sum
	}
	return sums
}

// Proves is given all of a shard's subjects that may be ready, and returns those that are sure to be. One that is not
// casts doubt on the others in its bucket.
func (e Evidence) Proves(candidates []Fingerprint) []Fingerprint {
	if len(e)%bucketSize != 2 {
		return nil
	}
	mask, proven := binary.BigEndian.Uint16(e), map[uint16]bool{}
	sums := sumsOf(candidates, mask)
	for entry := range slices.Chunk(e[2:], bucketSize) {
		bucket := binary.BigEndian.Uint16(entry)
		proven[bucket] = sums[bucket] == binary.BigEndian.Uint32(entry[2:])
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(subject Fingerprint) bool { return !proven[subject.Name&mask] })
}

// EvidenceOfShards returns the evidence of each shard, by its index.
func (s Status) EvidenceOfShards() []Evidence {
	if len(s.Shards) == 0 {
		return []Evidence{s.Evidence}
	}
	all := make([]Evidence, min(max(s.Shards[0].Of, 1), mostBuckets))
	for _, part := range s.Shards {
		if part.Shard >= 0 && part.Shard < len(all) {
			all[part.Shard] = part.Evidence
		}
	}
	return all
}
