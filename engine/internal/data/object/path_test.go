package object

import "testing"

func TestParsePath(t *testing.T) {
	for text, want := range map[string]string{
		`spec.replicas`:                       `spec.replicas`,
		`.spec.replicas`:                      `spec.replicas`,
		`metadata.labels['example.com/tier']`: `metadata.labels["example.com/tier"]`,
		`data["plain"]`:                       `data.plain`,
		`webhooks[*].clientConfig`:            `webhooks[*].clientConfig`,
		`a[12][0].b`:                          `a[12][0].b`,
		`webhooks[name=a.example.com].x`:      `webhooks[name=a.example.com].x`,
		`env[name="A"].value`:                 `env[name=A].value`,

		``: "", `spec.`: "", `spec..x`: "", `[0]`: "", `a[`: "", `a[]`: "", `a[-1]`: "", `a[0]b`: "", `a.*`: "", `a b`: "",
		`a[name==x]`: "",
	} {
		if path, err := ParsePath(text); path.String() != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %s (%v), want %q", text, path, err, want)
		}
	}
}
