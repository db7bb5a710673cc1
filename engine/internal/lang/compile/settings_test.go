package compile_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/brake"
)

func TestBrake(t *testing.T) {
	const rest = "  params: {most: {default: 3}, braked: {default: false}}\n  steps: [{uses: echo}]\n"
	for written, want := range map[string]brake.Bounds{
		"":                                     brake.Default,
		"brake: true":                          brake.Default,
		"brake: {}":                            brake.Default,
		"brake: false":                         {Off: true, Objects: 10, Percent: 30},
		"brake: ${{ params.braked }}":          {Off: true, Objects: 10, Percent: 30},
		"brake: {objects: 0}":                  {Percent: 30},
		"brake: {objects: '${{ omit }}'}":      brake.Default,
		"brake: {percent: '${{params.most}}'}": {Objects: 10, Percent: 3},
		"brake: {objects: 5, percent: 100, kinds: [Database, Foo.example.com]}": {Objects: 5, Percent: 100, Kinds: []string{"Database", "Foo.example.com"}},
	} {
		if got := compiled(t, watching+rest+"  "+written).Brake; !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, want %+v", written, got, want)
		}
	}
}

func TestApprovalIsNoEdit(t *testing.T) {
	const plain = watching + "  steps: [{uses: echo}]\n"
	before := compiled(t, plain)
	after := compiled(t, strings.Replace(plain, "{name: w}", `{name: w, annotations: {flowd.dev/approve: "a1, b2"}}`, 1))
	if len(before.Approvals) > 0 || !slices.Equal(after.Approvals, []string{"a1", "b2"}) || before.Digest != after.Digest {
		t.Errorf("got %q with the digest %s, and then %q with %s", before.Approvals, before.Digest, after.Approvals, after.Digest)
	}
}
