package compile

import (
	"encoding/json"
	"fmt"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// keys counts the uses of each key that progress is stored under, so that repeats are numbered.
type keys map[string]int

func shortHash(plain any) string {
	text, _ := json.Marshal(plain) // Plain values always encode.
	return value.Hash(string(text))[:12]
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
