package value

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestDNSName(t *testing.T) {
	long := strings.Repeat("a", 63)
	seen := map[string]bool{}
	for _, parts := range [][]string{
		{"a-b"}, {"a.b"}, {"a_b"}, {"A-b"}, {"a", "b", ""}, {"-a-b"}, {"a.", "b"}, {""}, {"é"}, {"ü"}, {"\xff"},
		{long}, {long, "1"}, {long, "2"}, {long[:51], long},
	} {
		name := DNSName(parts...)
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 || seen[name] {
			t.Errorf("%q gives %q, which is repeated or invalid: %v", parts, name, problems)
		}
		seen[name] = true
	}
}

// Objects and finalizers in users' clusters carry these names.
func TestNamesNeverChange(t *testing.T) {
	got := []string{DNSName("web", "0"), DNSName("My App"), Shorten("abc", 3), Shorten("flowd.dev/shop.team-quota", 24)}
	if want := "web-0 my-app-96c6f41782 abc flowd.dev/sho-373fe1b8b5"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}

func TestShortenIsValidWhereverItCuts(t *testing.T) {
	const label = "shop.team_quota--a.b-c.with-a-long-name"
	for limit := 1; limit < len(label); limit++ {
		short, finalizer := Shorten(label, limit), Shorten("flowd.dev/"+label, limit)
		if len(short) > limit || len(validation.IsValidLabelValue(short)) > 0 || len(validation.IsQualifiedName(finalizer)) > 0 {
			t.Errorf("limit %d gives %q and %q", limit, short, finalizer)
		}
		if limit > 3 && short == Shorten(label+"x", limit) {
			t.Errorf("limit %d makes two names one", limit)
		}
	}
}
