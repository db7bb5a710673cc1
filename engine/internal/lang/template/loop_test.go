package template

import (
	"regexp"
	"strings"
	"testing"
)

func TestItemKeys(t *testing.T) {
	const hashed = "[0-9a-f]{16}"
	for items, want := range map[string]string{
		`null`:                          ``,
		`{b: {name: x}, a: 1}`:          `a b`,
		`[{name: http, p: 1}, 80, web]`: `http 80 web`,
		`[a, b, a, a]`:                  `a b a#2 a#3`,
		`[a, "a#2", a]`:                 `a a#2 a#2#2`,
		`[{kind: Pod, metadata: {namespace: shop, name: web}}, {kind: Node, name: x, metadata: {name: n1}}]`: `Pod/shop/web Node/n1`,
		`[{p: 1}, {p: 2}, {p: 1}]`:                            hashed + " " + hashed + " " + hashed + "#2",
		`["", "two\nlines", ` + strings.Repeat("z", 64) + `]`: hashed + " " + hashed + " " + hashed,
	} {
		c, node := written(t, "x in self")
		found, err := c.Loop(node, "for").Items(scopeOf(t, items))
		var keys []string
		for _, item := range found {
			keys = append(keys, item.Key)
		}
		if err != nil || !regexp.MustCompile("^"+want+"$").MatchString(strings.Join(keys, " ")) {
			t.Errorf("%s: got %q, %v; want %s", items, keys, err, want)
		}
	}
}

func keysOf(t *testing.T, heads, self string) (keys []string) {
	t.Helper()
	c, node := written(t, heads)
	found, err := c.Loop(node, "for").Items(scopeOf(t, self))
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range found {
		keys = append(keys, item.Key)
	}
	return keys
}

func TestKeysOfSeveralHeads(t *testing.T) {
	const teams = `[{name: blue, members: [ann, bob, ann]}, {name: none}, {name: red, members: [ann]}]`
	for heads, want := range map[string]string{
		`[t in self]`:                            "blue none red",
		`[t in self, m in t.members]`:            "blue,ann blue,bob blue,ann#2 red,ann",
		`[t in self, m in t.members, i in 1..1]`: "blue,ann,1 blue,bob,1 blue,ann,1#2 red,ann,1",
	} {
		if got := strings.Join(keysOf(t, heads, teams), " "); got != want {
			t.Errorf("%s: got %s, want %s", heads, got, want)
		}
	}
}

func TestANewInnerItemRenamesNoOther(t *testing.T) {
	const heads = `[t in self, m in t.spec.members]`
	before := keysOf(t, heads, `[{spec: {zone: a, members: [ann]}}, {spec: {zone: b, members: [ann]}}]`)
	after := keysOf(t, heads, `[{spec: {zone: b, members: [ann, bob]}}]`)
	if before[0] == before[1] || after[0] != before[1] {
		t.Errorf("the keys were %q, and are %q", before, after)
	}
}

func TestAConditionThatReadsAnyHeadMayBeMet(t *testing.T) {
	for source, want := range map[string]bool{"self && b": true, "a": false, "b": false, "!self": false} {
		c, node := written(t, "[a in self, b in a]")
		_, test := written(t, "${{ "+source+" }}")
		condition := c.With("a", "b").Condition(test, "if")
		if got := c.Loop(node, "for").NoneMeets(condition, scopeOf(t, "false")); got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}

func TestHeadsShareTheLimitOfItems(t *testing.T) {
	c, node := written(t, "[a in 1..self, b in 1..1000]")
	loop := c.Loop(node, "for")
	if items, err := loop.Items(scopeOf(t, "100")); err != nil || len(items) != maxItems {
		t.Errorf("got %d items, %v", len(items), err)
	}
	if _, err := loop.Items(scopeOf(t, "101")); err == nil || !strings.Contains(err.Error(), "more than 100000 items together") {
		t.Errorf("got %v", err)
	}
}

func TestEachItemHasItsOwnScope(t *testing.T) {
	c, node := written(t, "i,x in self")
	items, err := c.Loop(node, "for").Items(scopeOf(t, "[a, b]"))
	if err != nil || len(items) != 2 {
		t.Fatal(items, err)
	}
	for i, want := range []string{"a", "b"} {
		index, _ := items[i].Scope.Lookup("i")
		if got, _ := items[i].Scope.Lookup("x"); got != want || index != int64(i) {
			t.Errorf("item %d has i=%v, x=%v", i, index, got)
		}
	}
}

func FuzzParseLoop(f *testing.F) {
	for _, seed := range []string{"x in y", " k , v in ${{ m }} ", "in in in", "x in", "x in ${{ a }}${{ b }}", "a,b,c in d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		names, source, ok := parseLoop(text)
		if !ok {
			return
		}
		if len(names) < 1 || len(names) > 2 {
			t.Fatalf("got %d names", len(names))
		}
		for _, p := range append(names, source) {
			if !strings.HasPrefix(text[p.offset:], p.text) {
				t.Errorf("%q is not at %d", p.text, p.offset)
			}
		}
	})
}
