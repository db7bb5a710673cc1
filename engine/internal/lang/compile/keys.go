package compile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/schema"
)

// keys gives each step of a list the key that its progress is stored under: its id, else a hash of its text. It counts
// the uses of each, so that repeats are numbered.
type keys map[string]int

func (k keys) of(written *schema.Step) string {
	if written.ID != "" {
		return written.ID
	}
	return k.numbered("#" + shortHash(written.Node.Plain()))
}

func shortHash(plain any) string {
	text, _ := json.Marshal(plain) // Plain values always encode.
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:6])
}

func (k keys) numbered(key string) string {
	if k[key]++; k[key] > 1 {
		return fmt.Sprintf("%s.%d", key, k[key])
	}
	return key
}

// leaves returns the keys by which a group with no id is recognised after an edit.
func leaves(steps []*program.Step) (all []string) {
	for _, s := range steps {
		if s.ID == "" && s.Group != nil {
			all = slices.Concat(all, s.Group.Leaves)
		} else {
			all = append(all, s.Key)
		}
	}
	return all
}
