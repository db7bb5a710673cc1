package statesecret

import (
	"testing"

	"flowd.dev/flowd/engine/internal/store/shard"
)

// Forgetting a retired trigger too soon would have a late shard tear down the subjects that it should release.
func TestRetiredTriggersOutlastTheSlowestShard(t *testing.T) {
	first, second, third := []Trigger{{Selector: "a"}}, []Trigger{{Selector: "b"}}, []Trigger{{Selector: "c"}}
	r := Record{Triggers: first}
	r.SetTriggers(second)
	r.Sweep(shard.Shard{Index: 2, Count: 3})
	r.Sweep(shard.Shard{Index: 0, Count: 2})
	r.Sweep(shard.Shard{Index: 0, Count: 2})
	r.SetTriggers(third)
	r.Sweep(shard.Shard{Index: 1, Count: 2})
	if len(r.Retired) != 2 {
		t.Fatalf("shard 0 of 2 has not seen the last edit, and the retired triggers are %v", r.Retired)
	}
	if r.Sweep(shard.Shard{Index: 0, Count: 2}); r.Retired != nil || r.Swept != nil {
		t.Errorf("every shard has swept, and the record is %+v", r)
	}
}
