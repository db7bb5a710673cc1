package expression

import "testing"

func TestUnlistedFields(t *testing.T) {
	check(t, [][2]string{
		{`unlistedFields({a: {deep: [1]}, b: nothing}, {a: true})`, `[]`},
		{`unlistedFields(nothing, {})`, `[]`},
		{`unlistedFields({z: {}, a: [], m: {x: 0}}, {m: {}})`, `["a","m.x","z"]`},
		{`unlistedFields({a: [{t: "x"}, {t: "y", u: 1}]}, {a: {t: ["x"]}})`, `["a[1].t=y","a[1].u"]`},
		{`unlistedFields({a: [1, 2, {}], b: "text"}, {a: [1], b: {c: true}})`, `["a[1]=2","a[2]","b"]`},
		{`unlistedFields({a: 1}, {a: false})`, `! unlistedFields: what is allowed must be true, a list of values or a map of fields`},
	})
}
