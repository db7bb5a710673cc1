package ownership

import (
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
)

func TestRunsShareASubjectsListUntilItChanges(t *testing.T) {
	var i inventory
	i.open(&Config{})
	subject := kube.Key{Name: "s"}
	named := func(name, uid string) *kube.Object { return &kube.Object{Key: kube.Key{Name: name}, UID: uid} }
	for _, name := range []string{"d", "a", "c"} {
		i.insert(subject, named(name, name))
	}
	if allocs := testing.AllocsPerRun(10, func() { i.any(subject, anyObject) }); allocs > 0 {
		t.Errorf("a look at the list takes %.0f allocations", allocs)
	}
	lists := []objectList{i.objects(subject)}
	for _, change := range []func(){
		func() { i.insert(subject, named("b", "b")) },
		func() { i.insert(subject, named("a", "A")) },
		func() { i.remove(subject, kube.Key{Name: "b"}) },
	} {
		change()
		lists = append(lists, i.objects(subject))
	}
	for n, want := range []string{"acd", "abcd", "Abcd", "Acd"} {
		got := ""
		for _, o := range lists[n] {
			got += o.UID
		}
		if got != want {
			t.Errorf("the list from after %d changes is now %s, want %s", n, got, want)
		}
	}
}
