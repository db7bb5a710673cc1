package expression

import "testing"

func TestDigestOfACollection(t *testing.T) {
	check(t, [][2]string{
		{`sha256(self) == sha256(toJSON(self)) && sha256([1]) == sha256("[1]")`, `true`},
		{`sha256(1)`, `! sha256: the argument must be a string, list or map, not`},
	})
}

func TestShorten(t *testing.T) {
	check(t, [][2]string{
		{`shorten("éééééééééé", 10)`, `"éééééééééé"`},
		{`let s = repeat("é", 12); shorten(s, 11, ".") == "éé." + sha256(s)[:8]`, `true`},
		{`shorten("a", 9)`, `! shorten: the length must leave room`},
	})
}
