package mark

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/kube"
)

// Clusters hold marks like these. Never edit them: add new ones.
const (
	storedOwned = `{"v":1,"workflow":"flowd/app","subject":{"apiVersion":"example.com/v1","kind":"Widget","namespace":"shop","name":"a","uid":"u-1"},` +
		`"object":{"group":"apps","kind":"Deployment","namespace":"shop","name":"web"},"ownerRef":true,"hash":"S54YFi7CAyATBveq","order":[1,2]}`
	storedGivenUp = `{"v":1,"workflow":"flowd/app","object":{"group":"apps","kind":"Deployment","namespace":"shop","name":"web"},` +
		`"keep":true,"released":true,"hash":"S54YFi7CAyATBveq","order":[0,0]}`
)

var (
	web   = kube.Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	owned = Mark{
		Format: 1, Workflow: "flowd/app", Subject: Subject{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "shop", Name: "a", UID: "u-1"},
		Object: web, OwnerRef: true, Hash: "S54YFi7CAyATBveq", Order: [2]int{1, 2},
	}
	givenUp = Mark{Format: 1, Workflow: "flowd/app", Object: web, Keep: true, Released: true, Hash: "S54YFi7CAyATBveq"}
)

func annotated(key kube.Key, name, text string) *kube.Object {
	o := kube.NewObject(map[string]any{"metadata": map[string]any{"annotations": map[string]any{name: text}}})
	o.Key = key
	return o
}

func TestStoredMarks(t *testing.T) {
	for text, want := range map[string]Mark{storedOwned: owned, storedGivenUp: givenUp} {
		if got, ok := Of(annotated(web, "flowd.dev/owner", text)); !ok || got != want {
			t.Errorf("%s\nreads as %+v, %t", text, got, ok)
		}
		if got := want.String(); got != text {
			t.Errorf("%s\nis written as\n%s", text, got)
		}
	}
}

func TestMarksThatProveNothing(t *testing.T) {
	for name, o := range map[string]*kube.Object{
		"none":                  annotated(web, "other", storedOwned),
		"cut short":             annotated(web, Annotation, storedOwned[:40]),
		"no format":             annotated(web, Annotation, strings.Replace(storedOwned, `"v":1,`, "", 1)),
		"a field of wrong type": annotated(web, Annotation, strings.Replace(storedOwned, "true", `"yes"`, 1)),
		"copied to a name":      annotated(kube.Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "copy"}, Annotation, storedOwned),
		"copied to a namespace": annotated(kube.Key{Group: "apps", Kind: "Deployment", Namespace: "copy", Name: "web"}, Annotation, storedOwned),
		"copied to a kind":      annotated(kube.Key{Group: "apps", Kind: "ReplicaSet", Namespace: "shop", Name: "web"}, Annotation, storedOwned),
		"copied to a group":     annotated(kube.Key{Group: "example.com", Kind: "Deployment", Namespace: "shop", Name: "web"}, Annotation, storedOwned),
	} {
		if got, ok := Of(o); ok || got != (Mark{}) {
			t.Errorf("%s: got %+v, %t", name, got, ok)
		}
	}
}

func TestALaterFormatIsNeitherOwnedNorFree(t *testing.T) {
	got, ok := Of(annotated(web, Annotation, `{"workflow":"flowd/app","released":true,"order":"changed","v":99}`))
	if !ok || got != (Mark{Format: 99}) {
		t.Errorf("got %+v, %t", got, ok)
	}
}

func TestOwner(t *testing.T) {
	for want, m := range map[string]Mark{
		"Widget shop/a (workflow flowd/app)": owned,
		"workflow flowd/app":                 givenUp,
		"a later release of flowd":           {Format: 99},
	} {
		if got := m.Owner(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSame(t *testing.T) {
	moved, edited, restored := owned, owned, owned
	moved.Order, edited.Hash, restored.Subject.UID = [2]int{7, 7}, "other", "u-2"
	if !owned.Same(moved) || owned.Same(edited) || owned.Same(restored) {
		t.Errorf("moved %t, edited %t, restored %t; want only moved to be the same", owned.Same(moved), owned.Same(edited), owned.Same(restored))
	}
}

func TestKept(t *testing.T) {
	for _, test := range []struct {
		annotation, text string
		want             bool
	}{
		{"flowd.dev/keep", "true", true},
		{"flowd.dev/keep", "false", false},
		{Annotation, storedGivenUp, true},
		{Annotation, storedOwned, false},
	} {
		if got := Kept(annotated(web, test.annotation, test.text)); got != test.want {
			t.Errorf("%s: %s gives %t", test.annotation, test.text, got)
		}
	}
}

// These names are stored too: another would leave finalizers that nothing releases.
func TestNames(t *testing.T) {
	long := strings.Repeat("long-name.", 9)
	for w, want := range map[Workflow]string{
		{"flowd", "app"}:      "flowd.app",
		{"flowd", long + "a"}: "flowd.long-name.long-name.long-name.long-name.long-n-387441ba83",
		{"flowd", long + "b"}: "flowd.long-name.long-name.long-name.long-name.long-n-708c9d2559",
	} {
		if w.LabelValue() != want || w.Finalizer() != "flowd.dev/"+want || w.Manager() != "flowd.dev/"+want {
			t.Errorf("%s: got %s, %s and %s, want them made from %s", w, w.LabelValue(), w.Finalizer(), w.Manager(), want)
		}
	}
}

func TestNamesAreValidWhereverTheCutFalls(t *testing.T) {
	for length := 1; length <= 63; length++ {
		w := Workflow{strings.Repeat("n", length), strings.Repeat("a-b.", 20) + "c"}
		problems := append(validation.IsValidLabelValue(w.LabelValue()), validation.IsQualifiedName(w.Finalizer())...)
		// The state Secret is named after it.
		if problems = append(problems, validation.IsDNS1123Subdomain(w.LabelValue())...); len(problems) > 0 {
			t.Errorf("%s: %v", w.LabelValue(), problems)
		}
	}
}
